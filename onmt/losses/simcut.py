"""SimCut (Gao et al. 2022)."""

import dataclasses

from onmt.losses import ForwardPass, Loss, LossOptions, PerChunk, option, register_loss


@register_loss("simcut")
class SimCut(Loss):
    """Asks a pass with some tokens blanked to predict what the plain pass does."""

    class Options(LossOptions):
        """KL(the plain pass ‖ a pass with whole token embeddings zeroed). Both passes get its gradient."""

        weight: float = option(3, "Multiplies the term. At 0 it is not computed.", ge=0)
        cutoff: float = option(0.05, "The rate at which tokens are zeroed.", ge=0, lt=1)

    def forward(self, run: ForwardPass) -> PerChunk:
        is_last = run.source.position == run.source.lengths[run.source.sentence] - 1
        source = run.batch.source.cut(self.options.cutoff, spared=is_last)
        target = run.batch.target.cut(self.options.cutoff, spared=run.target.position == 0)
        with_cuts = run.over(dataclasses.replace(run.batch, source=source, target=target))
        return PerChunk(lambda plain, cut: plain.divergence(cut).sum(), with_cuts)

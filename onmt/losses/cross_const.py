"""CrossConST (Gao et al. 2023)."""

from onmt.losses import ForwardPass, Loss, LossOptions, LossSetup, PerChunk, option, register_loss
from onmt.losses.target_as_source import TargetAsSource


@register_loss("cross_const")
class CrossConst(Loss):
    """Asks the model to translate a sentence as it copies the sentence's translation."""

    class Options(LossOptions):
        """KL(p(y | x) ‖ p(y | y)): the second pass reads the target as its source. It needs one vocabulary."""

        weight: float = option(0.25, "Multiplies the term. At 0 it is not computed.", ge=0)

    def __init__(self, options: Options, setup: LossSetup) -> None:
        super().__init__(options, setup)
        self.as_source = TargetAsSource.for_loss("cross_const", setup)

    def forward(self, run: ForwardPass) -> PerChunk:
        copying = run.over([(self.as_source(*pair), pair[1]) for pair in run.batch.examples])
        return PerChunk(lambda translated, copied: translated.divergence(copied).sum(), copying)

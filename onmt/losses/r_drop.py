"""R-Drop (Liang et al. 2021)."""

from torch import Tensor

from onmt.losses import Chunk, ForwardPass, Loss, LossOptions, LossSetup, PerChunk, option, register_loss
from onmt.losses.consistency import symmetric_divergence


@register_loss("r_drop")
class RDrop(Loss):
    """With `cross_entropy`, the authors' objective: both passes' cross entropy, and their divergence."""

    class Options(LossOptions):
        """A second pass's cross entropy, plus `alpha` times the symmetric KL divergence between the passes."""

        alpha: float = option(5, "The divergence's weight against the sum of both cross entropies.", ge=0)

    def __init__(self, options: Options, setup: LossSetup) -> None:
        super().__init__(options, setup)
        self.smoothing = setup.config.objective.label_smoothing

    def forward(self, run: ForwardPass) -> PerChunk:
        return PerChunk(self.term, run.again())

    def term(self, first: Chunk, second: Chunk) -> Tensor:
        return second.token_losses(self.smoothing).sum() + self.options.alpha * symmetric_divergence(first, second)

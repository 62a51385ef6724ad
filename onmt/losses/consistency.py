"""A symmetric divergence between two perturbed passes: R-Drop's term, with SimCut's noise on request."""

from torch import Tensor

from onmt.losses import Chunk, ForwardPass, Loss, LossOptions, PerChunk, option, register_loss


@register_loss("consistency")
class Consistency(Loss):
    """Asks two noisy passes to agree. Only the first takes cross entropy."""

    class Options(LossOptions):
        """Symmetric KL divergence between two passes with different dropout. It doubles a step's cost."""

        cutoff: float = option(0, "Zero whole token embeddings at this rate in the second pass.", ge=0, lt=1)

    def forward(self, run: ForwardPass) -> PerChunk:
        return PerChunk(symmetric_divergence, run.again(self.options.cutoff))


def symmetric_divergence(first: Chunk, second: Chunk) -> Tensor:
    """½ KL(p‖q) + ½ KL(q‖p)"""
    return (first.divergence(second) + second.divergence(first)).sum() / 2

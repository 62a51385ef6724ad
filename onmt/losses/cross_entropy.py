"""The token loss: a divergence from the label-smoothed reference (Li's Table 3)."""

import math
from typing import Literal

import torch
from torch import Tensor

from onmt.losses import Chunk, ForwardPass, Loss, LossOptions, LossSetup, PerChunk, option, register_loss


@register_loss("cross_entropy")
class CrossEntropy(Loss):
    """The term that every run has."""

    class Options(LossOptions):
        """The token loss."""

        divergence: Literal["ce", "kl", "js"] = option(
            "ce", "Cross entropy, Kullback-Leibler (the same gradient) or Jensen-Shannon."
        )

    def __init__(self, options: Options, setup: LossSetup) -> None:
        super().__init__(options, setup)
        self.smoothing, size = setup.config.objective.label_smoothing, setup.sizes.vocabulary
        self.on_others = self.smoothing / size
        self.on_reference = 1 - self.smoothing + self.on_others
        shares = ((self.on_reference, 1), (self.on_others, size - 1))
        self.reference_entropy = -sum(count * share * math.log(share) for share, count in shares if share)

    def forward(self, run: ForwardPass) -> PerChunk:
        return PerChunk(self.jensen_shannon if self.options.divergence == "js" else self.cross_entropy)

    def cross_entropy(self, chunk: Chunk) -> Tensor:
        constant = self.reference_entropy * len(chunk.labels) if self.options.divergence == "kl" else 0
        return chunk.token_losses(self.smoothing).sum() - constant

    def jensen_shannon(self, chunk: Chunk) -> Tensor:
        """H(mixture) − ½ H(p) − ½ H(q)"""
        reference = torch.full_like(chunk.logits, self.on_others).scatter_(1, chunk.labels[:, None], self.on_reference)
        mixture = ((chunk.probs + reference) / 2).clamp_min(torch.finfo(reference.dtype).tiny)
        by_token = (chunk.probs * chunk.log_probs / 2 - mixture * mixture.log()).sum(1)
        return (by_token - self.reference_entropy / 2).sum()

"""The bag-of-words loss (Ma et al. 2018)."""

import torch
from torch import Tensor, nn

from onmt.losses import Chunk, ForwardPass, Loss, LossOptions, PerChunk, register_loss


@register_loss("bag_of_words")
class BagOfWords(Loss):
    """Asks a sentence's summed logits which words its reference has, and which it lacks."""

    class Options(LossOptions):
        """Binary cross entropy between a sentence's summed logits and the set of its reference's tokens."""

    def forward(self, run: ForwardPass) -> PerChunk:
        return PerChunk(_term)


def _term(chunk: Chunk) -> Tensor:
    scores = chunk.layout.sum(chunk.logits)  # [sentences, vocabulary]
    in_bag = torch.zeros_like(scores).index_put_((chunk.layout.sentence, chunk.labels), scores.new_ones(()))
    return nn.functional.binary_cross_entropy_with_logits(scores, in_bag, reduction="sum")

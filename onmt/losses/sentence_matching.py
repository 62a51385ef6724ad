"""Sentence representation matching (Jung et al. 2022, §3), also against the encoder's own reading (Pan et al. 2021)."""

import numpy as np
import torch
from torch import Tensor, nn

from onmt.data.batch import Batch, to_device
from onmt.losses import ForwardPass, Loss, LossSetup, register_loss
from onmt.losses.matching_head import ENCODER, WORD_VECTORS, MatchingHead, MatchingOptions
from onmt.losses.sentence_encoder import SentenceEncoder
from onmt.losses.target_as_source import TargetAsSource


@register_loss("sentence_matching")
class SentenceMatching(Loss):
    """Pulls the encoder's view of a source towards a vector for its translation."""

    Options = MatchingOptions

    def __init__(self, options: MatchingOptions, setup: LossSetup) -> None:
        super().__init__(options, setup)
        widths = {WORD_VECTORS: setup.sizes.target_table, ENCODER: setup.sizes.encoder}
        target_width = widths.get(options.target) or SentenceEncoder(options.target).width
        as_source = TargetAsSource.for_loss("sentence_matching", setup) if options.target == ENCODER else None
        self.head = MatchingHead(options, (setup.sizes.encoder, target_width), as_source)
        self.source_side, self.target_side = self.head.source_side, self.head.target_side  # to be trained and saved

    def forward(self, run: ForwardPass) -> Tensor:
        source, target = self.head.source_vectors(run.encoder_states, run.source), self.head.target_vectors(run)
        match self.options.distance:
            case "hamming":
                distances = (source - target).abs().mean(1)
            case "euclidean":
                distances = torch.linalg.vector_norm(source - target, dim=1)
            case "cosine":
                distances = 1 - nn.functional.cosine_similarity(source, target)
            case _:
                cosines = nn.functional.normalize(source) @ nn.functional.normalize(target).t()  # [B, B]
                scores = (cosines / self.options.temperature).masked_fill(_equal_targets(run.batch), -torch.inf)
                distances = -scores.log_softmax(1).diagonal()
        return (distances * run.target.lengths if self.options.per_token else distances).sum()


def _equal_targets(batch: Batch) -> Tensor:
    """[B, B]: other sentences with the same target, which are no negatives."""
    first: dict[bytes, int] = {}
    keys = (np.asarray(target, np.int64).tobytes() for _, target in batch.examples)
    group = to_device(np.array([first.setdefault(key, index) for index, key in enumerate(keys)]), batch.labels.device)
    return (group[:, None] == group).fill_diagonal_(False)

"""Sentence representation matching (Jung et al. 2022, §3), also against the encoder's own reading (Pan et al. 2021)."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pydantic
import torch
from torch import Tensor, nn

from onmt.data.batch import Batch, Layout, to_device
from onmt.errors import ConfigError
from onmt.losses import ForwardPass, Loss, LossOptions, LossSetup, option, register_loss
from onmt.losses.sentence_encoder import SentenceEncoder
from onmt.losses.target_as_source import TargetAsSource

WORD_VECTORS, ENCODER = "word_vectors", "encoder"
_AGAINST_SENTENCES = {"distance": "contrastive", "pooling": "mean", "per_token": True, "weight": 0.5}


@register_loss("sentence_matching")
class SentenceMatching(Loss):
    """Pulls the encoder's view of a source towards a vector for its translation."""

    class Options(LossOptions):
        """The distance between a source's pooled encoder states and a vector for its target."""

        target: str = option(
            WORD_VECTORS,
            "`word_vectors`, `encoder`, or a frozen sentence encoder's name or folder. The last two bring "
            "[other defaults](losses.md#sentence_matching).",
        )
        structure: Literal["source_1", "source_2", "target_1", "target_2", "both_1", "none"] = option(
            "source_2", "The side that gets layers, and how many."
        )
        distance: Literal["hamming", "euclidean", "cosine", "contrastive"] = option(
            "hamming", "`hamming` is the paper's name for the mean absolute difference."
        )
        hidden_size: int = option(250, "The hidden layer, or the common space of `both_1`.", ge=1, le=65536)
        activation: Literal["sigmoid", "none"] = option("sigmoid", "Between two layers.")
        pooling: Literal["sum", "mean"] = option("sum", "Over a sentence's tokens.")
        temperature: float = option(0.1, "Divides the cosines of `contrastive`.", gt=0)
        per_token: bool = option(False, "Count a sentence's distance once for each target token, as cross entropy is.")

        @pydantic.model_validator(mode="before")
        @classmethod
        def _with_the_targets_defaults(cls, values: Any) -> Any:
            if not isinstance(values, Mapping) or (target := values.get("target")) in (None, WORD_VECTORS):
                return values
            defaults = _AGAINST_SENTENCES | {"structure": "none" if target == ENCODER else "source_1"}
            return defaults | {key: value for key, value in values.items() if value is not None}

    def __init__(self, options: Options, setup: LossSetup) -> None:
        super().__init__(options, setup)
        source, target, hidden = setup.sizes.encoder, setup.sizes.target_table, options.hidden_size
        if options.target == ENCODER:
            self.as_source, target = TargetAsSource(setup, "sentence_matching"), source
        elif options.target != WORD_VECTORS:
            self.sentence_encoder = SentenceEncoder(options.target)
            target = self.sentence_encoder.width
        if options.structure == "none" and source != target:
            raise ConfigError(
                f"losses.sentence_matching: structure none needs equal widths, not {source} and {target}."
            )
        side, _, depth = options.structure.partition("_")

        def layers(inputs: int, outputs: int) -> nn.Module:
            if depth == "1":
                return nn.Linear(inputs, hidden if side == "both" else outputs)
            activation = nn.Sigmoid() if options.activation == "sigmoid" else nn.Identity()
            return nn.Sequential(nn.Linear(inputs, hidden), activation, nn.Linear(hidden, outputs))

        self.source_side = layers(source, target) if side in ("source", "both") else nn.Identity()
        self.target_side = layers(target, source) if side in ("target", "both") else nn.Identity()

    def _pooled(self, states: Tensor, layout: Layout) -> Tensor:
        return layout.mean(states) if self.options.pooling == "mean" else layout.sum(states)

    def source_vectors(self, encoder_states: Tensor, layout: Layout) -> Tensor:  # [B, ·]
        return self.source_side(self._pooled(encoder_states, layout))

    def target_vectors(self, run: ForwardPass) -> Tensor:  # [B, ·]
        if self.options.target == ENCODER:
            vectors = self._pooled(*run.encode([self.as_source(*pair) for pair in run.batch.examples]))
        elif self.options.target != WORD_VECTORS:
            vectors = self.sentence_encoder([origin.texts[1] for origin in run.batch.origins]).to(run.encoder_states)
        elif self.options.pooling == "mean":
            vectors = run.target_vector_sums() / (run.target.lengths[:, None] - 1)  # its words, without the end symbol
        else:
            vectors = run.target_vector_sums()
        return self.target_side(vectors)

    def forward(self, run: ForwardPass) -> Tensor:
        source, target = self.source_vectors(run.encoder_states, run.source), self.target_vectors(run)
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

"""The two sentence vectors that matching compares, in training and for users."""

import functools
from collections.abc import Mapping
from typing import Any, Literal

import pydantic
from torch import Tensor, nn

from onmt.config.base import option
from onmt.data.batch import Layout
from onmt.errors import ConfigError
from onmt.losses.base import LossOptions
from onmt.losses.forward_pass import ForwardPass
from onmt.losses.sentence_encoder import SentenceEncoder
from onmt.losses.target_as_source import TargetAsSource

WORD_VECTORS, ENCODER = "word_vectors", "encoder"
_AGAINST_SENTENCES = {"distance": "contrastive", "pooling": "mean", "per_token": True, "weight": 0.5}


class MatchingOptions(LossOptions):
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


class MatchingHead:
    """Pools each side, and takes it through its layers."""

    def __init__(self, options: MatchingOptions, widths: tuple[int, int], as_source: TargetAsSource | None) -> None:
        """`widths` are those of the pooled source and target. Only the target `encoder` needs `as_source`."""
        self.options, self.as_source = options, as_source
        (source, target), hidden, (side, _, depth) = widths, options.hidden_size, options.structure.partition("_")
        if side == "none" and source != target:
            raise ConfigError(
                f"losses.sentence_matching: structure none needs equal widths, not {source} and {target}."
            )

        def layers(inputs: int, outputs: int) -> nn.Module:
            if depth == "1":
                return nn.Linear(inputs, hidden if side == "both" else outputs)
            activation = nn.Sigmoid() if options.activation == "sigmoid" else nn.Identity()
            return nn.Sequential(nn.Linear(inputs, hidden), activation, nn.Linear(hidden, outputs))

        self.source_side = layers(source, target) if side in ("source", "both") else nn.Identity()
        self.target_side = layers(target, source) if side in ("target", "both") else nn.Identity()

    @functools.cached_property
    def _sentence_encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.options.target)

    def _pooled(self, states: Tensor, layout: Layout) -> Tensor:
        return layout.mean(states) if self.options.pooling == "mean" else layout.sum(states)

    def source_vectors(self, encoder_states: Tensor, layout: Layout) -> Tensor:  # [B, ·]
        return self.source_side(self._pooled(encoder_states, layout))

    def target_vectors(self, run: ForwardPass) -> Tensor:  # [B, ·]
        if self.options.target == ENCODER and self.as_source:
            vectors = self._pooled(*run.encode([self.as_source(*pair) for pair in run.batch.examples]))
        elif self.options.target != WORD_VECTORS:
            vectors = self._sentence_encoder([origin.texts[1] for origin in run.batch.origins]).to(run.encoder_states)
        elif self.options.pooling == "mean":
            vectors = run.target_vector_sums() / (run.target.lengths[:, None] - 1)  # its words, without the end symbol
        else:
            vectors = run.target_vector_sums()
        return self.target_side(vectors)

"""What runs the network for a `Translator`."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from onmt.config.translation import SearchOptions
from onmt.data.vocab import Vocabs

if TYPE_CHECKING:
    from onmt.data.batch import Pair


@dataclasses.dataclass(frozen=True)
class Query:
    """One sentence to translate."""

    source: list[int]  # without start or end symbols
    prefix: list[int]  # the translation must start with these
    limit: int  # the most tokens to generate, counting the end symbol
    seed: int  # of this sentence's samples


@dataclasses.dataclass(frozen=True)
class Hypothesis:
    """One translation, in ids."""

    ids: list[int]  # without the end symbol
    score: float
    was_cut: bool  # it reached the limit
    attention: np.ndarray | None = None  # [its tokens, source words]


class Engine(Protocol):
    """Searches and scores in ids."""

    vocabs: Vocabs
    # Source tokens × beam that keep the device busy, for when no batch size is given.
    batch_tokens: int
    batches_at_once: int  # the most that gain from running side by side

    def search(self, queries: Sequence[Query], options: SearchOptions, with_attention: bool) -> list[list[Hypothesis]]:
        """For each query of one batch, at most `n_best` hypotheses, the best first."""

    def score(self, examples: Sequence[Pair]) -> list[float]:
        """The log-probability of each target, with its end symbol."""

"""What a source of embeddings holds for a vocabulary, and the table that is made of it."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import torch

from onmt.errors import UserError

RANDOM_RANGE = 0.1
MAX_WIDTH = 65536
EXAMPLE_COUNT = 5


@dataclasses.dataclass
class Vectors:
    """The rows that one source has for the wanted tokens."""

    origin: str  # names the source in messages
    width: int
    rows: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)  # token → float32 [width]
    composed: set[str] = dataclasses.field(default_factory=set)  # the rows that are means of pieces
    examples: list[str] = dataclasses.field(default_factory=list)  # the source's first tokens

    def add(self, token: str, row: np.ndarray, place: str) -> None:
        """The first row of a token wins, since files list the commonest first. Zeros mean "missing"."""
        if not np.isfinite(row).all():
            raise UserError(f"{self.origin}, {place}: the vector of {token!r} holds NaN or infinity.")
        if row.any():
            self.rows.setdefault(token, row)

    def under(self, other: Vectors) -> Vectors:
        """Both sources together; `other` wins where both have a token."""
        if other.width != self.width:
            raise UserError(
                f"share_embeddings needs vectors of one width, but {self.origin} has {self.width} "
                f"and {other.origin} has {other.width}."
            )
        composed = (self.composed - other.rows.keys()) | other.composed
        return Vectors(f"{self.origin} and {other.origin}", self.width, self.rows | other.rows, composed)


def random_table(size: int, width: int, seed: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(seed)
    return torch.empty(size, width).uniform_(-RANDOM_RANGE, RANDOM_RANGE, generator=generator)


def fill_table(vectors: Vectors, tokens: Sequence[str], seed: int) -> torch.Tensor:
    """[tokens, width]. A token without a vector gets a random one, as long as the others on average."""
    table = np.zeros((len(tokens), vectors.width), np.float32)
    found = np.array([token in vectors.rows for token in tokens])
    for index in np.flatnonzero(found).tolist():
        table[index] = vectors.rows[tokens[index]]
    scale = row_norms(table)[found].mean() / math.sqrt(vectors.width)
    table[~found] = np.random.default_rng(seed).normal(0, scale, ((~found).sum(), vectors.width))
    return torch.from_numpy(table)


def row_norms(table: np.ndarray) -> np.ndarray:
    # einsum sums in float64 without a second copy of the table.
    return np.sqrt(np.einsum("ij,ij->i", table, table, dtype=np.float64))

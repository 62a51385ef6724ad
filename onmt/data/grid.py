"""Batches padded to a few fixed shapes, which a CUDA graph needs."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from onmt.data.batch import Layout, Packed, to_device


class EqualGroups(NamedTuple):
    """Packed rows that form sequences of one length."""

    groups: int

    def pad_heads(self, packed: Tensor, heads: int) -> Tensor:
        return packed.view(self.groups, -1, heads, packed.size(1) // heads).transpose(1, 2)

    def pack_heads(self, padded: Tensor) -> Tensor:
        return padded.transpose(1, 2).reshape(-1, padded.size(1) * padded.size(3))


class Grid(Layout):
    """Every sentence takes `longest` places. Only the device knows how many of them are words."""

    def __init__(self, word_counts: Tensor, longest: int) -> None:
        super().__init__([longest] * len(word_counts), word_counts.device)
        self.word_counts, self.has_padding = word_counts, True

    @functools.cached_property
    def position(self) -> Tensor:
        return torch.arange(self.tokens, device=self.device) % self.longest

    @functools.cached_property
    def padding_bias(self) -> Tensor:
        return torch.where(self.position.view(self.sentences, -1) < self.word_counts[:, None], 0.0, -torch.inf)

    def pad_heads(self, packed: Tensor, heads: int) -> Tensor:
        return EqualGroups(self.sentences).pad_heads(packed, heads)

    def pack_heads(self, padded: Tensor) -> Tensor:
        return EqualGroups(self.sentences).pack_heads(padded)


def _rounded_up(size: int) -> int:
    """To 4, 8, … 32, 40, … 64, 80, …: few enough shapes, and a tenth of each dimension wasted."""
    unit = max(4, 2 ** ((size - 1).bit_length() - 3))
    return -(-size // unit) * unit


class Shape(NamedTuple):
    """The size of the grids of a source and, if there is one, its target."""

    sentences: int
    lengths: tuple[int, ...]

    @classmethod
    def around(cls, sides: Sequence[Packed]) -> Self:
        return cls(_rounded_up(sides[0].layout.sentences), tuple(_rounded_up(side.layout.longest) for side in sides))

    @property
    def tokens(self) -> list[int]:
        return [self.sentences * length for length in self.lengths]


class Padded:
    """Holds one batch after another at the same addresses: the source's grid, then the target's."""

    def __init__(self, shape: Shape, device: torch.device, is_cut: bool = False) -> None:
        self.shape, self.device = shape, device
        self.ids = torch.zeros(sum(shape.tokens), dtype=torch.long, device=device)
        self.is_kept = torch.ones_like(self.ids, dtype=torch.bool) if is_cut else None
        # A spare sentence has one word, since attention over none is not finite.
        self.word_counts = torch.ones(len(shape.lengths), shape.sentences, dtype=torch.long, device=device)

    def fill(self, sides: Sequence[Packed]) -> Tensor:
        """Gives the place of each of the sides' tokens."""
        counts, by_side = np.ones(self.word_counts.shape, np.int64), []
        for number, (side, longest) in enumerate(zip(sides, self.shape.lengths, strict=True)):
            layout = side.layout
            counts[number, : layout.sentences] = layout.host_lengths
            by_side.append(sum(self.shape.tokens[:number]) + layout.host_sentence * longest + layout.host_position)
        places = to_device(np.concatenate(by_side), self.device)
        self.word_counts.copy_(to_device(counts, self.device))
        self.ids.zero_().index_copy_(0, places, torch.cat([side.ids for side in sides]))
        if self.is_kept is not None:
            kept = [side.ids >= 0 if side.is_kept is None else side.is_kept for side in sides]
            self.is_kept.index_copy_(0, places, torch.cat(kept))
        return places

    def sides(self) -> list[Packed]:
        tokens = self.shape.tokens
        kept = [None] * len(tokens) if self.is_kept is None else self.is_kept.split(tokens)
        grids = map(Grid, self.word_counts, self.shape.lengths, strict=True)
        return list(map(Packed, self.ids.split(tokens), grids, kept, strict=True))

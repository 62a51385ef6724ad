"""Batches padded to a few fixed shapes, which a CUDA graph needs."""

import functools
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from onmt.data.batch import Batch, Layout, Packed, to_device


class EqualGroups(NamedTuple):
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
    sentences: int
    source: int
    target: int

    @classmethod
    def around(cls, batch: Batch) -> Self:
        source, target = batch.source.layout, batch.target.layout
        return cls(*map(_rounded_up, (source.sentences, source.longest, target.longest)))

    @property
    def tokens(self) -> list[int]:
        return [self.sentences * self.source, self.sentences * self.target]


class Padded:
    """Holds one batch after another at the same addresses: the source's grid, then the target's."""

    def __init__(self, shape: Shape, device: torch.device) -> None:
        self.shape, self.device = shape, device
        self.ids = torch.zeros(sum(shape.tokens), dtype=torch.long, device=device)
        # A spare sentence has one word, since attention over none is not finite.
        self.word_counts = torch.ones(2, shape.sentences, dtype=torch.long, device=device)

    def fill(self, batch: Batch) -> tuple[Tensor, ...]:
        """Gives the places of the batch's source tokens, and those of its target tokens."""
        counts, places = np.ones((2, self.shape.sentences), np.int64), []
        sides = zip((batch.source.layout, batch.target.layout), self.shape[1:], (0, self.shape.tokens[0]), strict=True)
        for side, (layout, longest, first) in enumerate(sides):
            counts[side, : layout.sentences] = layout.host_lengths
            places.append(first + layout.host_sentence * longest + layout.host_position)
        on_device = to_device(np.concatenate(places), self.device)
        self.word_counts.copy_(to_device(counts, self.device))
        self.ids.zero_().index_copy_(0, on_device, torch.cat([batch.source.ids, batch.target.ids]))
        return on_device.split([len(each) for each in places])

    def batch(self) -> Batch:
        """For the model alone: it has no labels."""
        parts = zip(self.ids.split(self.shape.tokens), self.word_counts, self.shape[1:], strict=True)
        source, target = (Packed(ids, Grid(counts, longest)) for ids, counts, longest in parts)
        return Batch(source, target, labels=self.ids[:0], examples=())

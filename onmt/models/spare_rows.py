"""A batch's tokens with a few more rows, so that a whole stack of layers has one of oneDNN's usual shapes."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from onmt.config.model import ModelOptions
from onmt.data.batch import Layout
from onmt.models.attention import Arrangement
from onmt.models.onednn import compiles, with_usual_rows


class _Route(NamedTuple):
    """Where each row of a result comes from, and which are zeros. A CPU gathers faster than it scatters."""

    origins: Tensor
    blanks: Tensor

    @classmethod
    def to(cls, places: np.ndarray, origins: np.ndarray, size: int) -> Self:
        found = np.full(size, -1)
        found[places] = origins
        return cls(torch.from_numpy(found.clip(0)), torch.from_numpy(np.flatnonzero(found < 0)))

    def take(self, rows: Tensor) -> Tensor:
        return rows.contiguous().index_select(0, self.origins).index_fill_(0, self.blanks, 0)


class _Move(torch.autograd.Function):
    """Rows along one route, and their gradient along the opposite one."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, there: _Route, back: _Route) -> Tensor:
        ctx.back = back
        return there.take(rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.back.take(gradient), None, None


class SpareRows:
    """The spare rows reach no attention, so their gradient is zero."""

    def __init__(self, layout: Layout, rows: int, heads: int) -> None:
        self.rows, self.shape = rows, (layout.sentences, heads, layout.longest)
        places = layout.host_places(heads)
        tokens = np.arange(len(places))
        self.padding = _Route.to(places, tokens, int(np.prod(self.shape)))
        self.packing = _Route.to(tokens, places, rows * heads)

    def pad_heads(self, packed: Tensor, heads: int) -> Tensor:
        return _Move.apply(packed.reshape(self.rows * heads, -1), self.padding, self.packing).view(*self.shape, -1)

    def pack_heads(self, padded: Tensor) -> Tensor:
        return _Move.apply(padded.flatten(0, 2), self.packing, self.padding).view(self.rows, -1)


def with_spare_rows(x: Tensor, layout: Layout, options: ModelOptions) -> tuple[Tensor, Arrangement]:
    """Both are unchanged, except in training through oneDNN."""
    if not (compiles(x) and torch.is_grad_enabled()):
        return x, layout
    x = with_usual_rows(x, options.dec_layers * options.width * (4 * options.width + 2 * options.transformer_ff))
    return x, SpareRows(layout, len(x), options.heads)

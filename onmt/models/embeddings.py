"""The first layer: a table, an optional projection, and positions."""

import math
from typing import Any, Protocol, cast

import torch
from torch import Tensor, nn

from onmt.config.model import ModelOptions
from onmt.data.batch import Packed
from onmt.models.dropout import Dropout

POSITIONS = 5000  # the size of OpenNMT-py's buffer


class Sinusoids(nn.Module):
    """The waves that mark positions."""

    pe: Tensor  # [POSITIONS, 1, width]

    def __init__(self, width: int, kind: str) -> None:
        super().__init__()
        half, interleaved = width // 2, kind == "SinusoidalInterleaved"
        frequencies = torch.exp(torch.arange(half) * -(math.log(10000) / (half if interleaved else half - 1)))
        angles = torch.arange(POSITIONS)[:, None] * frequencies
        waves = torch.stack([angles.sin(), angles.cos()], dim=2 if interleaved else 1)
        self.register_buffer("pe", waves.view(POSITIONS, 1, width))


class Lookup(Protocol):
    """Takes the place of a table."""

    width: int

    def __call__(self, tokens: Packed) -> Tensor: ...


class Embeddings(nn.Module):
    """From one side's tokens to the first layer's input."""

    def __init__(self, options: ModelOptions, width: int, rows: nn.Embedding | Lookup) -> None:
        super().__init__()
        self.make_embedding = nn.ModuleDict()
        self.contextual: Lookup | None
        if isinstance(rows, nn.Embedding):
            self.make_embedding["emb_luts"] = nn.ModuleList([rows])
            self.contextual, rows_width = None, rows.embedding_dim
        else:
            self.contextual, rows_width = rows, rows.width
        if options.position_encoding:
            self.make_embedding["pe"] = Sinusoids(width, options.position_encoding_type)
        self.projection = nn.Linear(rows_width, width, bias=False) if rows_width != width else None
        self.width = width
        self.dropout = Dropout()

    @property
    def table(self) -> nn.Parameter:  # [vocabulary, its own width]
        return cast(Any, self.make_embedding["emb_luts"])[0].weight

    def forward(self, tokens: Packed) -> Tensor:  # [N, width]
        rows = self.contextual(tokens) if self.contextual else nn.functional.embedding(tokens.ids, self.table)
        if tokens.is_kept is not None:
            rows = rows * tokens.is_kept[:, None]
        return self._finish(rows, tokens.layout.position)

    def step(self, ids: Tensor, position: int) -> Tensor:
        return self._finish(nn.functional.embedding(ids, self.table), position)

    def _finish(self, rows: Tensor, positions: Tensor | int) -> Tensor:
        if self.projection is not None:
            rows = self.projection(rows).to(rows.dtype)  # the residual stream stays in full precision
        if "pe" in self.make_embedding:
            waves = cast(Sinusoids, self.make_embedding["pe"]).pe[positions, 0]
            rows = torch.add(waves, rows, alpha=math.sqrt(self.width))
        return self.dropout(rows)

"""The keys and values of the positions that a Transformer has decoded."""

import math

import torch
from torch import Tensor

_SPARE_POSITIONS = 8  # beyond the source's length; a longer translation makes the buffers grow


class DecoderCache:
    """Two buffers that take turns. A new position is written in place, and choosing rows is one copy for all layers."""

    def __init__(self, layers: int, source_keys: Tensor) -> None:
        self.rows, heads, source_length, width = source_keys.shape
        self.entry, self.positions = (layers, 2, heads, width), 0
        self.usual_positions = source_length + _SPARE_POSITIONS
        self.filled, self.spare = source_keys.new_empty(0), source_keys.new_empty(0)

    def _entries(self, buffer: Tensor, rows: int) -> Tensor:
        return buffer[: self.positions * rows * math.prod(self.entry)].view(self.positions, rows, *self.entry)

    def _with_room(self, buffer: Tensor, rows: int) -> Tensor:
        if len(buffer) < (self.positions + 1) * (size := rows * math.prod(self.entry)):
            buffer.resize_(max(self.usual_positions, self.positions * 3 // 2) * size)
        return buffer

    def extended(self) -> tuple[Tensor, ...]:
        """For each layer, [keys and values, rows, heads, positions, width], whose last position is yet to fill."""
        buffer = self._with_room(self.filled, self.rows)
        self.positions += 1
        return self._entries(buffer, self.rows).permute(2, 3, 1, 4, 0, 5).unbind()

    def select(self, rows: Tensor) -> None:
        chosen = self._entries(self._with_room(self.spare, len(rows)), len(rows))
        torch.index_select(self._entries(self.filled, self.rows), 1, rows, out=chosen)
        self.filled, self.spare, self.rows = self.spare, self.filled, len(rows)

"""A Transformer's multi-head attention, with relative or rotary positions."""

from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from onmt.config.model import ModelOptions
from onmt.models.dropout import Dropout
from onmt.models.products import Linear
from onmt.runtime import full_precision

_VECTOR = 16  # floats in a CPU's widest register


class Arrangement(Protocol):
    """How packed rows group into sequences: a `Layout`, or `EqualGroups` in decoding."""

    def pad_heads(self, packed: Tensor, heads: int) -> Tensor: ...
    def pack_heads(self, padded: Tensor) -> Tensor: ...


class Memory(NamedTuple):
    """What queries attend to."""

    keys: Tensor  # [B, heads, S, H / heads]
    values: Tensor
    bias: Tensor | None = None  # [B, 1, 1, S], -inf at padding

    def select(self, indices: Tensor) -> Memory:
        bias = None if self.bias is None else self.bias.index_select(0, indices)
        return Memory(self.keys.index_select(0, indices), self.values.index_select(0, indices), bias)


class Scores(torch.autograd.Function):
    """`queries·keysᵀ`. Autograd's own gradient for the keys is transposed, and would take a slow copy."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor) -> Tensor:
        ctx.save_for_backward(queries, keys)
        return queries @ keys.mT

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        queries, keys = (each.to(gradient.dtype) for each in ctx.saved_tensors)
        return gradient @ keys, gradient.mT @ queries


def softmax_over_keys(scores: Tensor) -> Tensor:
    """A CPU's is ten times slower on rows that are shorter than a register, and five times in bf16."""
    if not scores.is_cpu:
        return scores.softmax(3)
    if (width := scores.size(3)) >= _VECTOR:
        return full_precision(scores).softmax(3).to(scores.dtype)
    widened = nn.functional.pad(scores, (0, _VECTOR - width), value=-torch.inf)
    return softmax_over_keys(widened)[..., :width].contiguous()


class MultiHeadAttention(nn.Module):
    """Takes its keys and values as a `Memory`, so that decoding can keep them."""

    def __init__(self, options: ModelOptions, attends_to_itself: bool) -> None:
        super().__init__()
        self.options, self.heads = options, options.heads
        self.linear_keys, self.linear_values, self.linear_query, self.final_linear = (
            Linear(options.width, options.width, bias=options.add_qkvbias) for _ in range(4)
        )
        self.is_rotary = attends_to_itself and options.max_relative_positions == -1
        self.max_distance = max(options.max_relative_positions, 0) if attends_to_itself else 0  # of relative positions
        if self.max_distance:
            self.relative_positions_embeddings = nn.Embedding(2 * self.max_distance + 1, options.width // self.heads)
        self.dropout = Dropout(is_on_attention=True)

    def memory(self, x: Tensor, rows: Arrangement, bias: Tensor | None = None, start: int = 0) -> Memory:
        """`start` is the position of the first of `x`, and `bias` is [B, S]."""
        keys = self._rotate(rows.pad_heads(self.linear_keys(x), self.heads), start)
        values = rows.pad_heads(self.linear_values(x), self.heads)
        return Memory(keys, values, None if bias is None else bias[:, None, None].to(keys.dtype))

    def forward(
        self,
        x: Tensor,
        rows: Arrangement,
        memory: Memory,
        causal: bool = False,
        start: int = 0,
        with_weights: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output [N, H] and, on request, the first head's weights [B, T, S]."""
        queries = self._rotate(rows.pad_heads(self.linear_query(x), self.heads), start)
        rate, weights = self.dropout.active_rate, None
        # The fused kernels know no relative positions, and the CPU's has no dropout.
        if with_weights or self.max_distance or (x.is_cpu and torch.is_grad_enabled()):
            context, weights = self._attend(queries, memory, causal, start)
        else:
            context = nn.functional.scaled_dot_product_attention(queries, *memory, rate, causal)
        output = self.final_linear(rows.pack_heads(context))
        return output, weights[:, 0] if with_weights and weights is not None else None

    def _attend(self, queries: Tensor, memory: Memory, causal: bool, start: int) -> tuple[Tensor, Tensor]:
        queries = queries * queries.size(3) ** -0.5  # before the product, which could overflow in fp16
        scores = Scores.apply(queries, memory.keys)  # [B, heads, T, S]
        length, width = scores.shape[2:]
        if self.max_distance:
            table = self.relative_positions_embeddings.weight
            key_at = torch.arange(width, device=scores.device)
            distances = key_at - torch.arange(start, start + length, device=scores.device)[:, None]
            table_rows = (distances.clamp(-self.max_distance, self.max_distance) + self.max_distance).expand_as(scores)
            scores = scores + (queries @ table.t()).gather(3, table_rows)
        bias = scores.new_full((length, width), -torch.inf).triu(1) if causal else memory.bias
        weights = softmax_over_keys(scores if bias is None else scores + bias)
        kept = self.dropout(weights)
        context = kept @ memory.values
        if self.max_distance:
            context = context + kept.new_zeros(*kept.shape[:3], len(table)).scatter_add(3, table_rows, kept) @ table
        return context, weights

    def _rotate(self, x: Tensor, start: int) -> Tensor:
        if not self.is_rotary:
            return x
        options = self.options
        size = options.rotary_dim or x.size(3)
        frequencies = options.rotary_theta ** (torch.arange(0, size, 2, device=x.device) / -size)
        angles = torch.arange(start, start + x.size(2), device=x.device)[:, None] * frequencies
        cos, sin = angles.cos(), angles.sin()
        axis = -1 if options.rotary_interleave else -2  # where the two members of a pair lie
        first, second = x[..., :size].unflatten(3, (-1, 2) if options.rotary_interleave else (2, -1)).unbind(axis)
        rotated = torch.stack([first * cos - second * sin, second * cos + first * sin], axis).flatten(3)
        return torch.cat([rotated.to(x.dtype), x[..., size:]], 3)

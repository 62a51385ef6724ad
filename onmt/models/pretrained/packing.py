"""transformers' stacks on packed tokens.

A stack is given each token as a sentence of its own, [N, 1]. Only attention and positions need to know better,
and they ask the `Call` that is under way.
"""

import contextvars
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import torch
from torch import Tensor, nn

from onmt.data.batch import Layout
from onmt.models.attention import Arrangement, Memory, Scores, softmax_over_keys
from onmt.models.onednn import compiles, usual_rows
from onmt.models.spare_rows import SpareRows

ATTENTION = "onmt_packed"  # its name among transformers' implementations

# Takes the numbers of queries and of keys, and the first query's position. Gives [1, heads, queries, keys].
PositionBias = Callable[[int, int, int], Tensor]


class Attend(Protocol):
    """Queries, keys and values are each [tokens, heads, D], and so is the result. The queries come scaled."""

    def __call__(self, layer: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor: ...


@dataclasses.dataclass(frozen=True)
class Call:
    """One call of a stack."""

    attend: Attend
    positions: Tensor  # [N], or [1] for all
    is_kept: Tensor | None = None  # [N]

    def run(self, stack: nn.Module, ids: Tensor, **arguments: Any) -> Tensor:
        token = _CALL.set(self)  # and not an attribute, since threads translate side by side
        try:
            return stack(input_ids=ids[:, None], **arguments).last_hidden_state[:, 0]
        finally:
            _CALL.reset(token)


_CALL = contextvars.ContextVar[Call]("call")


def attention(
    layer: Any, queries: Tensor, keys: Tensor, values: Tensor, _mask: None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Has the signature of transformers' `AttentionInterface`."""
    queries = queries if scaling == 1 else queries * scaling
    return _CALL.get().attend(layer, queries.squeeze(2), keys.squeeze(2), values.squeeze(2)), None


def true_positions(module: Any, _arguments: Any, _output: Tensor) -> Tensor:
    """A forward hook for a table of positions."""
    table = module.weights if hasattr(module, "weights") else module.weight  # M2M-100's is a buffer
    rows = (_CALL.get().positions + getattr(module, "offset", 0)).clamp(max=len(table) - 1)
    return nn.functional.embedding(rows, table)[:, None]


def without_cut_tokens(_module: Any, _arguments: Any, output: Tensor) -> Tensor:
    """A forward hook for a table of tokens."""
    is_kept = _CALL.get().is_kept
    return output if is_kept is None else output * is_kept[:, None, None]


class Rows(NamedTuple):
    """One side's tokens in a stack, which may have spare rows after them."""

    layout: Layout
    size: int
    arrangement: Arrangement

    @classmethod
    def of(cls, layout: Layout, heads: int, like: Tensor) -> Self:
        if not (compiles(like) and torch.is_grad_enabled()):
            return cls(layout, layout.tokens, layout)
        return cls(layout, count := usual_rows(layout.tokens), SpareRows(layout, count, heads))

    def filled(self, values: Tensor) -> Tensor:
        return nn.functional.pad(values, (0, self.size - len(values)))

    def padded(self, packed: Tensor) -> Tensor:
        return self.arrangement.pad_heads(packed, packed.size(1))

    @property
    def padding_bias(self) -> Tensor | None:
        return self.layout.padding_bias[:, None, None] if self.layout.has_padding else None

    def memory(self, keys: Tensor, values: Tensor) -> Memory:
        return Memory(self.padded(keys), self.padded(values), self.padding_bias)


def _weights(queries: Tensor, memory: Memory) -> Tensor:
    scores = Scores.apply(queries, memory.keys)
    return softmax_over_keys(scores if memory.bias is None else scores + memory.bias)


def _context(queries: Tensor, memory: Memory, dropout: Any) -> Tensor:
    if queries.is_cpu and torch.is_grad_enabled():  # the CPU's fused kernel has no dropout
        return dropout(_weights(queries, memory)) @ memory.values
    bias = None if memory.bias is None else memory.bias.to(queries.dtype).contiguous()
    return nn.functional.scaled_dot_product_attention(queries, *memory[:2], bias, dropout.active_rate, scale=1)


class WholeSentences:
    """Attention under teacher forcing: of an encoder, or with `source` of a decoder."""

    def __init__(self, own: Rows, source: Rows | None, position_bias: PositionBias | None, dropout: Any) -> None:
        self.own, self.source, self.dropout, longest = own, source, dropout, own.layout.longest
        self.bias = own.padding_bias
        if source:
            self.bias = torch.full((1, 1, longest, longest), -torch.inf, device=own.layout.device).triu(1)
        if position_bias:
            self.bias = position_bias(longest, longest, 0) + (0 if self.bias is None else self.bias)

    def __call__(self, layer: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        if layer.reads_source and self.source:
            memory = self.source.memory(keys, values)
        else:
            memory = self.own.memory(keys, values)._replace(bias=self.bias)
        return self.own.arrangement.pack_heads(_context(self.own.padded(queries), memory, self.dropout))


class Decoding:
    """A decoder's state. A sentence's rows share the keys and values of its source."""

    def __init__(
        self, decoder: nn.Module, encoded: Tensor, source: Rows, position_bias: PositionBias | None, dropout: Any
    ) -> None:
        self.decoder, self.encoded, self.source = decoder, encoded[:, None], source
        self.position_bias, self.dropout, self.position = position_bias, dropout, 0
        self.memories: dict[nn.Module, Memory] = {}
        self.earlier: dict[nn.Module, Tensor] = {}  # keys and values, [steps, 2, rows, heads, D]
        self.rows: Tensor | None = None  # chosen since the last step
        self.bias: Tensor | None = None
        self.last_queries: tuple[Tensor, Memory]

    def step(self, ids: Tensor, with_attention: bool) -> tuple[Tensor, Tensor | None]:
        """The attention is the mean of the last layer's heads."""
        self.bias = self.position_bias(1, self.position + 1, self.position) if self.position_bias else None
        call = Call(self._attend, ids.new_full((1,), self.position))
        states = call.run(self.decoder, ids, encoder_hidden_states=self.encoded, use_cache=False)
        # The layers will project whatever they are given, and its keys and values are not needed again.
        self.encoded, self.rows, self.position = self.encoded[:1], None, self.position + 1
        return states, _weights(*self.last_queries).mean(1).flatten(0, 1) if with_attention else None

    def select(self, rows: Tensor, sentences: Tensor | None) -> None:
        self.rows = rows if self.rows is None else self.rows[rows]
        if sentences is not None:
            self.memories = {layer: memory.select(sentences) for layer, memory in self.memories.items()}

    def _attend(self, layer: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        if not layer.reads_source:
            keys, values = self._extended(layer, keys, values).permute(1, 2, 3, 0, 4)
            return _context(queries[:, :, None], Memory(keys, values, self.bias), self.dropout)
        if layer not in self.memories:
            self.memories[layer] = self.source.memory(keys, values)
        memory = self.memories[layer]
        self.last_queries = queries.unflatten(0, (len(memory.keys), -1)).transpose(1, 2), memory
        return _context(*self.last_queries, self.dropout).transpose(1, 2)

    def _extended(self, layer: nn.Module, keys: Tensor, values: Tensor) -> Tensor:
        """The chosen rows' earlier steps and this one, in one copy."""
        steps = keys.new_empty(self.position + 1, 2, *keys.shape)
        if self.position and self.rows is None:
            steps[:-1] = self.earlier[layer]
        elif self.position and self.rows is not None:
            torch.index_select(self.earlier[layer], 2, self.rows, out=steps[:-1])
        steps[-1, 0], steps[-1, 1] = keys, values
        self.earlier[layer] = steps
        return steps

"""Batches as packed tokens: sentences end to end, with no padding."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Protocol, Self, cast

import numpy as np
import torch
from torch import Tensor

from onmt.data.vocab import Vocabs

Ids = Sequence[int] | np.ndarray
Pair = tuple[Ids, Ids]  # a source's and a target's words, without start or end symbols


class Origin(Protocol):
    """Where a pair stands in the user's files."""

    @property
    def corpus(self) -> str: ...
    @property
    def line(self) -> int: ...  # from 1
    @property
    def texts(self) -> tuple[str, str]: ...  # the source and the target, before any transform


class Example(tuple[Ids, Ids]):
    """A pair that knows its origin."""

    origin: Origin

    def __new__(cls, source: Ids, target: Ids, origin: Origin) -> Self:
        example = super().__new__(cls, (source, target))
        example.origin = origin
        return example

    def __getnewargs__(self) -> tuple[Any, ...]:  # for `copy` and `pickle`
        return *self, self.origin


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


class _Scatter(torch.autograd.Function):
    """Rows to distinct places among zeros. Its gradient is a gather, and the gather's is this again."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, places: Tensor, size: int) -> Tensor:
        ctx.places = places
        return rows.new_zeros(size, *rows.shape[1:]).index_put_((places,), rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, ctx.places), None, None


class _Gather(torch.autograd.Function):
    """Rows from distinct places."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, places: Tensor) -> Tensor:
        ctx.places, ctx.size = places, len(rows)
        return rows.index_select(0, places)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Scatter.apply(gradient, ctx.places, ctx.size), None


def take_rows(rows: Tensor, places: Tensor) -> Tensor:
    """`rows[places]` for distinct places, whose gradient needs no sums."""
    return _Gather.apply(rows, places)


class Layout:
    """Where each of B sentences lies among N packed tokens. Made on the host, so it never waits for a GPU."""

    def __init__(self, lengths: Sequence[int] | np.ndarray, device: torch.device) -> None:
        self.device = device
        self.host_lengths = np.asarray(lengths, np.int64)
        self.offsets = np.concatenate([[0], self.host_lengths.cumsum()])  # [B + 1]
        self.sentences, self.tokens = len(lengths), int(self.offsets[-1])
        self.longest = int(self.host_lengths.max())
        self.has_padding = self.tokens < self.sentences * self.longest
        self.host_sentence = np.repeat(np.arange(self.sentences), self.host_lengths)  # [N]
        self.host_position = np.arange(self.tokens) - self.offsets[self.host_sentence]  # [N]
        self._places: dict[int, Tensor] = {}

    @functools.cached_property
    def lengths(self) -> Tensor:  # [B]
        return to_device(self.host_lengths, self.device)

    @functools.cached_property
    def sentence(self) -> Tensor:  # [N], each token's sentence
        return to_device(self.host_sentence, self.device)

    @functools.cached_property
    def position(self) -> Tensor:  # [N], each token's place in its sentence
        return to_device(self.host_position, self.device)

    @functools.cached_property
    def padding_bias(self) -> Tensor:  # [B, T]: 0 at tokens and -inf at padding, to add to scores
        is_token = np.arange(self.longest) < self.host_lengths[:, None]
        return to_device(np.where(is_token, 0, -np.inf).astype(np.float32), self.device)

    def host_places(self, heads: int) -> np.ndarray:
        """[N·heads]: where each head of each token lies in [B, heads, T]."""
        rows = (self.host_sentence[:, None] * heads + np.arange(heads)) * self.longest
        return (rows + self.host_position[:, None]).ravel()

    def _places_by_head(self, heads: int) -> Tensor:
        if heads not in self._places:
            self._places[heads] = to_device(self.host_places(heads), self.device)
        return self._places[heads]

    def pad_heads(self, packed: Tensor, heads: int) -> Tensor:
        """[N, heads·D] → [B, heads, T, D], in one copy."""
        shape = (self.sentences, heads, self.longest)
        rows = packed.reshape(self.tokens * heads, -1)
        return _Scatter.apply(rows, self._places_by_head(heads), int(np.prod(shape))).view(*shape, -1)

    def pack_heads(self, padded: Tensor) -> Tensor:
        """[B, heads, T, D] → [N, heads·D]"""
        return take_rows(padded.flatten(0, 2), self._places_by_head(padded.size(1))).view(self.tokens, -1)

    def pad(self, packed: Tensor) -> Tensor:
        """[N, D] → [B, T, D]"""
        return self.pad_heads(packed, 1).squeeze(1)

    def pack(self, padded: Tensor) -> Tensor:
        """[B, T, D] → [N, D]"""
        return self.pack_heads(padded.unsqueeze(1))

    def sum(self, packed: Tensor) -> Tensor:
        """[N, …] → [B, …], the sum over each sentence."""
        return packed.new_zeros(self.sentences, *packed.shape[1:]).index_add(0, self.sentence, packed)

    def mean(self, packed: Tensor) -> Tensor:
        return self.sum(packed) / self.lengths.view(-1, *[1] * (packed.dim() - 1))


@dataclasses.dataclass(frozen=True)
class Packed:
    """One side of a batch: its sentences' ids end to end."""

    ids: Tensor  # [N]
    layout: Layout
    is_kept: Tensor | None = None  # [N]: where it is false, the token's embedding is zeroed

    @classmethod
    def of(cls, sentences: Sequence[Ids], device: torch.device, before: Ids = (), after: Ids = ()) -> Self:
        layout = Layout([len(before) + len(sentence) + len(after) for sentence in sentences], device)
        ids = np.full(layout.tokens, -1)
        ids[layout.offsets[:-1, None] + np.arange(len(before))] = before
        ids[layout.offsets[1:, None] + np.arange(-len(after), 0)] = after
        ids[ids < 0] = np.concatenate(sentences)
        return cls(to_device(ids, device), layout)

    def cut(self, rate: float, spared: Tensor | None = None) -> Self:
        """With whole tokens' embeddings zeroed at random, except where `spared` [N] is true."""
        is_kept = torch.rand(len(self.ids), device=self.ids.device) >= rate
        return dataclasses.replace(self, is_kept=is_kept if spared is None else is_kept | spared)


@dataclasses.dataclass(frozen=True)
class Batch:
    """Pairs as a model reads them under teacher forcing."""

    source: Packed
    target: Packed  # the decoder's input: the start symbol, then the words
    labels: Tensor  # [N], what it should predict there: the words, then the end symbol
    examples: Sequence[Pair]

    @property
    def origins(self) -> list[Origin]:
        return [cast(Example, example).origin for example in self.examples]


@dataclasses.dataclass(frozen=True)
class Collator:
    """Adds the start and end symbols that a model expects."""

    vocabs: Vocabs
    device: torch.device
    src_bos: bool = False
    src_eos: bool = False

    def source(self, sentences: Sequence[Ids]) -> Packed:
        vocab = self.vocabs.src
        return Packed.of(sentences, self.device, [vocab.bos] * self.src_bos, [vocab.eos] * self.src_eos)

    def batch(self, examples: Sequence[Pair]) -> Batch:
        sources, targets = zip(*examples, strict=True)
        return Batch(
            source=self.source(sources),
            target=Packed.of(targets, self.device, before=[self.vocabs.start]),
            labels=Packed.of(targets, self.device, after=[self.vocabs.tgt.eos]).ids,
            examples=examples,
        )

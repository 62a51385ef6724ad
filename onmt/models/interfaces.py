"""All that the losses, the search and the training loop know of a model."""

import abc
import dataclasses
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from onmt.data.batch import Collator, Layout, Packed
from onmt.data.vocab import Vocabs


@dataclasses.dataclass(frozen=True)
class Sizes:
    """The widths that a loss's own layers have to fit."""

    encoder: int
    decoder: int
    target_table: int
    vocabulary: int


@dataclasses.dataclass(frozen=True)
class Encoded:
    """What an encoder hands to its decoder."""

    states: Tensor  # [N, H]
    layout: Layout
    final: tuple[Tensor, ...] = ()  # an RNN's last h (and c), each [layers, B, H]


class OutputLayer(NamedTuple):
    """The arguments of the `linear` that gives the logits, kept apart so that it can run a few rows at a time."""

    inputs: Tensor  # [N, width]
    weight: Tensor  # [vocabulary, width]
    bias: Tensor | None


class DecoderState(Protocol):
    """A decoding in progress, owned by its caller. Each sentence has the same number of rows, together."""

    def step(self, ids: Tensor, with_attention: bool) -> tuple[Tensor, Tensor | None]:
        """Takes each row's last token [R]. Gives the outputs [R, H] and the attention [R, S]."""

    def select(self, rows: Tensor, sentences: Tensor | None) -> None:
        """Goes on with these rows, which belong to these sentences; None keeps all the sentences."""


class EncoderDecoder(nn.Module, abc.ABC):
    """Whatever gives encoder states, decoder states, an output layer and a decoding step."""

    vocabs: Vocabs
    encoder: nn.Module
    decoder: nn.Module
    has_attention = True  # its decoding steps can give attention over the source
    can_replay = False  # it runs on a padded `Grid` with no work on the host, as a CUDA graph needs

    @property
    def device(self) -> torch.device:
        return self.target_table.device

    @property
    @abc.abstractmethod
    def collator(self) -> Collator: ...

    @property
    @abc.abstractmethod
    def sizes(self) -> Sizes: ...

    @property
    @abc.abstractmethod
    def target_table(self) -> Tensor:
        """[vocabulary, its own width], before any projection."""

    @abc.abstractmethod
    def forward(self, source: Packed, target: Packed | None = None) -> tuple[Tensor, ...]:
        """The encoder's states and, given the decoder's input, the decoder's: each [its tokens, width]."""

    @abc.abstractmethod
    def output_layer(self, decoder_states: Tensor) -> OutputLayer: ...

    @abc.abstractmethod
    def start_decoding(self, source: Packed) -> DecoderState:
        """With one row for each sentence."""

    def logits(self, decoder_states: Tensor) -> Tensor:
        return nn.functional.linear(*self.output_layer(decoder_states))

    @abc.abstractmethod
    def word_vectors(self, stack: Any) -> nn.Module:
        """What `freeze_word_vecs_enc` or `_dec` freezes in the encoder or the decoder."""

    @abc.abstractmethod
    def prepack_weights(self, dtype: torch.dtype = torch.float32) -> None:
        """Arranges the weights for translating in `dtype`. They must never change again."""

    def saved_weights(self) -> dict[str, Tensor]:
        return dict(self.state_dict())

    def follow_schedule(self, dropout: float, attention_dropout: float, finished_epochs: int) -> None:
        """Training calls this before each step."""

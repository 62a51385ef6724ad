"""What a loss is, and what it can reach."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import pydantic
from torch import Tensor, nn

from onmt.config.base import Options, option
from onmt.config.train_config import TrainConfig
from onmt.data.batch import Batch
from onmt.data.prepare import TrainingData
from onmt.data.vocab import Vocabs
from onmt.model_builder import HeadSizes
from onmt.models.passes import Pass, Passes


class LossOptions(Options):
    """Every loss."""

    weight: float = option(1.0, "Multiplies the term. At 0 it is not computed.", ge=0)
    start_step: int = option(1, "The first step with this loss.", ge=0)
    ramp_steps: int = option(0, "Steps from there over which the weight grows to its full value.", ge=0)
    pressure: float | None = option(
        None, "In place of `weight`: keep the gradient on the encoder at this ratio to cross entropy's.", gt=0
    )

    @pydantic.model_validator(mode="after")
    def _one_way_to_weigh(self) -> Self:
        if self.pressure is not None and self.weight not in (0, 1):
            raise ValueError("give weight or pressure, not both.")
        return self


@dataclasses.dataclass(frozen=True)
class LossSetup:
    """What a loss can see when it is built."""

    sizes: HeadSizes
    vocabs: Vocabs
    config: TrainConfig
    data: TrainingData


class ForwardPass:
    """One pass of the model over a batch, under teacher forcing. States are packed, and in full precision."""

    def __init__(self, passes: Passes, batch: Batch, cutoff: float = 0, first: ForwardPass | None = None) -> None:
        self._passes, self.model, self.batch = passes, passes.model, batch
        self.source, self.target = batch.source.layout, batch.target.layout
        self._all: list[Pass] = first._all if first else []
        self._all.append(passes(batch, cutoff, len(self._all)))
        self.encoder_states, self.decoder_states = self._all[-1].states  # [source tokens, H], [target tokens, H]

    @property
    def target_table(self) -> Tensor:
        """[vocabulary, its own width], before any projection, and without a gradient."""
        return self.model.decoder.embeddings.table.detach()

    def target_vector_sums(self) -> Tensor:
        """[B, the table's width]: the sum of the rows of each target's words, without start or end symbols."""
        return self.target.sum(self.target_table[self.batch.target.ids] * (self.target.position > 0)[:, None])

    def again(self, cutoff: float = 0) -> ForwardPass:
        """Another pass with other dropout, and with whole token embeddings zeroed at the rate `cutoff`."""
        return ForwardPass(self._passes, self.batch, cutoff, self)

    def finish(self) -> None:
        """Carries the states' gradients on to the weights, for this pass and all that `again` made."""
        while self._all:
            self._all.pop().backward()


class PerChunk:
    """A term on the output distributions, which exist only for a few sentences at a time.

    `term` gets a `Chunk` of the main pass and one of each of `others`, and gives the sum over its sentences.
    """

    def __init__(self, term: Callable[..., Tensor], *others: ForwardPass) -> None:
        self.term, self.others = term, others


class Loss(nn.Module):
    """Its parameters are trained and saved with the model, and translation never loads them."""

    Options: Any = LossOptions

    def __init__(self, options: Any, setup: LossSetup) -> None:
        super().__init__()
        self.options = options

    def forward(self, run: ForwardPass) -> Tensor | PerChunk:
        """The sum over the batch's sentences, unweighted."""
        raise NotImplementedError

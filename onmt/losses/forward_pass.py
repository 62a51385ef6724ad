"""What a loss gets for each batch: the model's states, and ways to run it again."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from onmt.data.batch import Batch, Ids, Layout, Pair
from onmt.losses.sampling import sample
from onmt.models.interfaces import EncoderDecoder
from onmt.runtime import autocast, full_precision


@dataclasses.dataclass(frozen=True)
class Occasion:
    """What all the passes for one batch share."""

    dtype: torch.dtype  # of the model's products; the losses' own are in full precision
    step: int = 0
    chunk_size: int = 384
    logged: dict[str, list[Tensor]] = dataclasses.field(default_factory=dict)

    @contextlib.contextmanager
    def running(self, model: EncoderDecoder) -> Iterator[None]:
        with autocast(model.device, self.dtype):
            yield
        if not torch.is_grad_enabled():  # a later pass must not take over copies of weights that have no gradient
            torch.clear_autocast_cache()


class ForwardPass:
    """One pass of a model over a batch, under teacher forcing. States are packed, and in full precision."""

    def __init__(self, model: EncoderDecoder, batch: Batch, occasion: Occasion) -> None:
        self.model, self.batch, self.step, self._occasion = model, batch, occasion.step, occasion
        self.source, self.target = batch.source.layout, batch.target.layout
        with occasion.running(model):
            states = model(batch.source, batch.target)
        self.encoder_states, self.decoder_states = map(full_precision, states)  # [its side's tokens, width]
        self.output_layer = model.output_layer(self.decoder_states)

    @functools.cached_property
    def target_table(self) -> Tensor:
        """[vocabulary, its own width], before any projection, and without a gradient."""
        return self.model.target_table.detach()

    def target_vector_sums(self) -> Tensor:
        """[B, the table's width]: the sum of the rows of each target's words, without start or end symbols."""
        return self.target.sum(self.target_table[self.batch.target.ids] * (self.target.position > 0)[:, None])

    def again(self, cutoff: float = 0) -> ForwardPass:
        """Another pass with other dropout, and with whole token embeddings zeroed at the rate `cutoff`."""
        batch = self.batch
        if cutoff:
            batch = dataclasses.replace(batch, source=batch.source.cut(cutoff), target=batch.target.cut(cutoff))
        return self.over(batch)

    def over(self, pairs: Batch | Sequence[Pair], model: EncoderDecoder | None = None) -> ForwardPass:
        """A pass over another batch, or of another model."""
        model = self.model if model is None else model
        return ForwardPass(model, pairs if isinstance(pairs, Batch) else model.collator.batch(pairs), self._occasion)

    def encode(self, sources: Sequence[Ids]) -> tuple[Tensor, Layout]:
        """The encoder's states for other sources, and their layout. The decoder does not run."""
        packed = self.model.collator.source(sources)
        with self._occasion.running(self.model):
            return full_precision(self.model(packed)[0]), packed.layout

    @torch.no_grad()
    def sample(
        self, sources: Sequence[Ids], count: int, temperature: float = 1, targets: Sequence[Ids] = ()
    ) -> list[list[list[int]]]:
        """`count` translations of each source, drawn without dropout, into the languages of any `targets`."""
        with self._occasion.running(self.model):
            return sample(self.model, sources, count, temperature, targets)

    def log_probabilities(self) -> Tensor:
        """[B]: that of each target, with its end symbol. Logits are made again in the backward pass, not kept."""
        inputs, weight, bias = self.output_layer

        def surprise(rows: Tensor, labels: Tensor) -> Tensor:
            with autocast(rows.device, self._occasion.dtype):
                logits = nn.functional.linear(rows, weight, bias)
            torch.clear_autocast_cache()  # or the second computation would differ from the first
            return nn.functional.cross_entropy(full_precision(logits), labels, reduction="none")

        parts = zip(*(each.split(self._occasion.chunk_size) for each in (inputs, self.batch.labels)), strict=True)
        by_token = [checkpoint(surprise, *part, use_reentrant=False, preserve_rng_state=False) for part in parts]
        return -self.target.sum(torch.cat(by_token))

    def log(self, name: str, value: Tensor | float) -> None:
        """Reports show the mean of `value` over the batches, under `name`."""
        self._occasion.logged.setdefault(name, []).append(torch.as_tensor(value).detach().float().mean())

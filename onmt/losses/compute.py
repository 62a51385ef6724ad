"""All the losses' sums for a batch, under ordinary autograd."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from onmt.data.batch import Batch
from onmt.errors import UserError
from onmt.files import derive_seed
from onmt.losses.base import Loss, PerChunk
from onmt.losses.chunk import Chunk
from onmt.losses.forward_pass import ForwardPass, Occasion
from onmt.losses.output_layer import TOTAL, ChunkedTerms, Sums
from onmt.models.interfaces import EncoderDecoder
from onmt.runtime import autocast, product_dtype, random_stream

_GPU_LOGITS = 200_000_000  # held at once
LOGGED = "log/"  # starts the names of the numbers that losses add to the reports


class LossCompute(nn.Module):
    """The model and the losses' heads as one module, which DDP and autocast can wrap."""

    def __init__(self, model: EncoderDecoder, losses: Mapping[str, Loss], chunk_size: int | None = None) -> None:
        super().__init__()
        self.model, self.losses = model, nn.ModuleDict(losses)
        self.chunk_size = chunk_size or (384 if model.device.type == "cpu" else _GPU_LOGITS // model.sizes.vocabulary)

    def forward(self, batch: Batch, weights: Mapping[str, float], step: int = 0, seed: int | None = None) -> Sums:
        """The unweighted sum of each loss whose weight is not 0, and under `TOTAL` their weighted sum."""
        device, seed = self.model.device, int(torch.randint(2**31, ())) if seed is None else seed
        occasion = Occasion(product_dtype(self.model.target_table), step, self.chunk_size)
        whole, chunked = Sums(), dict[str, PerChunk]()
        with autocast(device, torch.float32):  # each pass goes back to the caller's precision
            with random_stream(seed, device):
                run = ForwardPass(self.model, batch, occasion)
            for name in filter(weights.get, weights):
                with random_stream(derive_seed(seed, name), device):
                    term = self.losses[name](run)
                if isinstance(term, PerChunk):
                    chunked[name] = term
                else:
                    whole[name] = _checked(name, term)
            passes = list(dict.fromkeys([run, *(other for term in chunked.values() for other in term.others)]))
            on_chunks = ChunkedTerms(
                batch,
                [each.output_layer for each in passes],
                {name: _on_chunks(name, term, passes) for name, term in chunked.items()},
                {name: weights[name] for name in chunked},
                occasion.dtype,
                self.chunk_size,
                derive_seed(seed, "chunks"),
            )
            with torch.set_grad_enabled(torch.is_grad_enabled() and bool(chunked)):  # or it would tie in the decoder
                sums = on_chunks.sums()
        sums[TOTAL] = sum((weights[name] * term for name, term in whole.items()), sums[TOTAL])
        return sums | whole | {LOGGED + name: torch.stack(each).mean() for name, each in occasion.logged.items()}


def _on_chunks(name: str, term: PerChunk, passes: list[ForwardPass]) -> Callable[[Sequence[Chunk]], Tensor]:
    if not all(np.array_equal(other.target.host_lengths, passes[0].target.host_lengths) for other in term.others):
        raise UserError(f"The loss '{name}' gives PerChunk a pass over other targets. Use its log_probabilities().")
    places = [0, *map(passes.index, term.others)]
    return lambda chunks: _checked(name, term.term(*(chunks[place] for place in places)))


def _checked(name: str, term: object) -> Tensor:
    if not isinstance(term, Tensor) or term.dim():
        found = f"a tensor of shape {tuple(term.shape)}" if isinstance(term, Tensor) else type(term).__name__
        raise UserError(f"The loss '{name}' must give one number as a tensor, its sum over the sentences, not {found}.")
    return term

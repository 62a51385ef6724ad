"""Passes beside training, which look at the model and leave no trace in it."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import cast

import torch
from torch import Tensor

from onmt.data.batch import Pair
from onmt.errors import UserError
from onmt.losses import TOTAL, Loss, LossCompute
from onmt.losses.output_layer import NLL
from onmt.losses.registry import CROSS_ENTROPY
from onmt.memory import within_memory
from onmt.runtime import autocast

_FIRST_TRY = 8  # sentences
_FP16_SCALE = 2.0**10


class Probe:
    """Takes one loss's gradient at a time, without touching the weights' own."""

    def __init__(self, compute: LossCompute, dtype: torch.dtype) -> None:
        self.compute, self.dtype = compute, dtype

    def _gradients(
        self, losses: Mapping[str, float], pairs: Sequence[Pair], step: int, seed: int, of: Mapping[str, Tensor]
    ) -> Sequence[Tensor | None]:
        """`of` are tensors that take the place of the weights with their names."""
        model = self.compute.model
        batch = model.collator.batch(pairs)
        statistics = {key: buffer.clone() for key, buffer in self.compute.named_buffers()}  # running ones must not move
        with autocast(model.device, self.dtype):
            arguments = (batch, losses, step, seed)
            total = torch.func.functional_call(self.compute, statistics | dict(of), arguments, tie_weights=False)[TOTAL]
        if not total.requires_grad:
            return [None] * len(of)
        scale = (_FP16_SCALE if self.dtype == torch.float16 else 1) / len(batch.labels)
        return torch.autograd.grad(total * scale, list(of.values()), allow_unused=True)

    def _dense(
        self, losses: Mapping[str, float], pairs: Sequence[Pair], step: int, seed: int, of: Mapping[str, Tensor]
    ) -> list[Tensor]:
        found = zip(self._gradients(losses, pairs, step, seed, of), of.values(), strict=True)
        return [torch.zeros_like(weight) if gradient is None else gradient for gradient, weight in found]

    def model_gradient(self, losses: Mapping[str, float], pairs: Sequence[Pair], step: int) -> Tensor:
        """Those of all its weights, end to end."""
        weights = {key: weight for key, weight in self.compute.model.named_parameters("model") if weight.requires_grad}
        return torch.cat([each.flatten() for each in self._dense(losses, pairs, step, 0, weights)])

    def encoder_gradients(self, name: str, pairs: Sequence[Pair], step: int, seed: int) -> list[Tensor]:
        """A table that the decoder shares counts only as the encoder uses it."""
        model = self.compute.model
        shared, named = set(model.decoder.parameters()), model.encoder.named_parameters("model.encoder")
        # Nothing else gets a stand-in: on seeing one, cuDNN's RNNs would move their weights from under the graphs.
        own = {key: w.detach().requires_grad_() if w in shared else w for key, w in named if w.requires_grad}
        return self._dense({name: 1}, pairs, step, seed, own)

    def refuse_losses_without_gradient(self, pairs: Sequence[Pair], step: int) -> None:
        weights = {key: weight for key, weight in self.compute.named_parameters() if weight.requires_grad}

        def teaches(name: str, tried: Sequence[Pair]) -> list[bool]:
            found = zip(weights, self._gradients({name: 1}, tried, step, 0, weights), strict=True)
            reached = {key: gradient for key, gradient in found if gradient is not None}
            # A head that starts at zero passes nothing back at first, but it learns.
            return [any(key.startswith("model.") for key in reached) and any(map(torch.any, reached.values()))]

        for name, loss in self.compute.losses.items():
            if name == CROSS_ENTROPY or not cast(Loss, loss).options.weight:
                continue
            tries = (within_memory(functools.partial(teaches, name), tried) for tried in (pairs[:_FIRST_TRY], pairs))
            if not any(map(any, tries)):
                raise UserError(
                    f"The loss '{name}' gives the model no gradient, so it cannot change training. "
                    "Is it computed after argmax or detach, on frozen weights alone, or from passes without dropout? "
                    f"`-losses.{name} null` removes it."
                )

    @torch.no_grad()
    def is_finite(self, pairs: Sequence[Pair]) -> bool:
        """Of the weights, and of the output without dropout."""
        model = self.compute.eval().model
        with autocast(model.device, self.dtype):
            likelihood = sum(within_memory(lambda some: [self.compute(model.collator.batch(some), {})[NLL]], pairs[:4]))
        trained = [weight for weight in self.compute.parameters() if weight.requires_grad]
        return math.isfinite(likelihood) and bool(torch.stack([weight.sum() for weight in trained]).isfinite().all())

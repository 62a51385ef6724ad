"""One update: gradients of several batches on several ranks, checked, clipped and applied."""

import contextlib
import dataclasses
import itertools
import logging
import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from onmt.data.batch import Example
from onmt.errors import UserError
from onmt.files import derive_seed
from onmt.losses.compute import CORRECT, NLL, LossCompute, Totals
from onmt.training.distributed import Ranks
from onmt.training.optimizer import Optimizer

logger = logging.getLogger(__name__)

MOST_SKIPPED_IN_A_ROW = 20
_FIRST_FP16_SCALE, _STEPS_TO_DOUBLE_SCALE = 2.0**15, 2000


@dataclasses.dataclass
class Health:
    """What non-finite steps have done so far. fp16 gradients are scaled up, or small ones would vanish."""

    fp16_scale: float = _FIRST_FP16_SCALE
    good_in_a_row: int = 0
    skipped_in_a_row: int = 0
    skipped: int = 0


@dataclasses.dataclass(frozen=True)
class Outcome:
    totals: dict[str, float]  # over all ranks
    gradient_norm: float
    signal_number: int  # 0, unless a rank was asked to stop

    @property
    def was_skipped(self) -> bool:
        return not all(map(math.isfinite, [self.gradient_norm, *self.totals.values()]))


class Updater:
    def __init__(self, compute: LossCompute, optimizer: Optimizer, ranks: Ranks, max_grad_norm: float) -> None:
        self.compute, self.optimizer, self.ranks, self.max_grad_norm = (compute, optimizer, ranks, max_grad_norm)
        self.health = Health()

    @property
    def loss_scale(self) -> float:
        return self.health.fp16_scale if self.compute.dtype == torch.float16 else 1.0

    def accumulate(
        self, batches: Sequence[Sequence[Example]], weights: Mapping[str, float], count: int, seed: int
    ) -> Totals:
        """Leaves this rank's gradients, times `loss_scale`, on the weights. `count` divides the loss."""
        most = max(map(len, batches))
        while True:
            self.optimizer.zero_grad()  # a failed try leaves some behind
            with contextlib.suppress(torch.OutOfMemoryError):
                parts = [part for batch in batches for part in itertools.batched(batch, most)]
                return self._run(parts, weights, self.loss_scale / count, seed)
            if self.compute.passes.graphs:
                logger.warning("Out of GPU memory: going on without CUDA graphs, which keep memory to themselves.")
                self.compute.passes.graphs = None
                continue
            if most == 1:
                raise UserError("Out of GPU memory on a single pair. Use filtertoolong, or a smaller model.")
            most = math.ceil(most / 2)
            logger.warning("Out of GPU memory: trying this update again, %d sentences at a time.", most)

    def _run(self, parts: Sequence[Sequence[Example]], weights: Mapping[str, float], scale: float, seed: int) -> Totals:
        collator = self.compute.model.collator
        found = [
            self.compute(collator.batch(part), weights, scale, derive_seed(seed, n)) for n, part in enumerate(parts)
        ]
        return {name: torch.stack([totals[name] for totals in found]).sum() for name in found[0]}

    def apply(self, totals: Mapping[str, Tensor], learning_rate: float, signal_number: int) -> Outcome:
        names = [NLL, CORRECT, *self.compute.losses]
        parameters, device = list(self.optimizer.parameters.values()), self.compute.model.device
        sums = torch.stack(
            [totals[name].float() if name in totals else torch.zeros((), device=device) for name in names]
        )
        if self.ranks.size > 1:
            flags = torch.tensor([signal_number, signal_number > 0, *(p.grad is not None for p in parameters)]).to(sums)
            self.ranks.add_up([sums, flags])
            signals, signalled, *has_gradient = flags.tolist()
            signal_number = int(signals // max(signalled, 1))
            for parameter, on_some_rank in zip(parameters, has_gradient, strict=True):
                if on_some_rank and parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        self.ranks.add_up(gradients)
        scaled_norm = torch.nn.utils.get_total_norm(gradients).to(sums)
        *values, norm = torch.cat([sums, scaled_norm[None] / self.loss_scale]).tolist()  # the one wait for the device
        outcome = Outcome({n: v for n, v in zip(names, values, strict=True) if n in totals}, norm, signal_number)
        if not outcome.was_skipped:
            clipping = min(1, self.max_grad_norm / (norm + 1e-6)) if self.max_grad_norm else 1
            if gradients and clipping / self.loss_scale != 1:
                torch._foreach_mul_(gradients, clipping / self.loss_scale)
            self.optimizer.step(learning_rate)
        self.optimizer.zero_grad()
        self._record(outcome)
        return outcome

    def _record(self, outcome: Outcome) -> None:
        health, is_scaled = self.health, self.compute.dtype == torch.float16
        if not outcome.was_skipped:
            health.good_in_a_row, health.skipped_in_a_row = health.good_in_a_row + 1, 0
            if is_scaled and health.good_in_a_row % _STEPS_TO_DOUBLE_SCALE == 0:
                health.fp16_scale *= 2
            return
        if is_scaled:
            health.fp16_scale /= 2
        health.good_in_a_row = 0
        health.skipped_in_a_row += 1
        health.skipped += 1
        if health.skipped_in_a_row >= MOST_SKIPPED_IN_A_ROW:
            culprits = [name for name, value in outcome.totals.items() if not math.isfinite(value) and name != NLL]
            raise UserError(
                f"Training stops: {' and '.join(culprits) or 'the gradient'} was not finite for "
                f"{MOST_SKIPPED_IN_A_ROW} steps in a row. Lower learning_rate, or use model_dtype bf16 in place of "
                "fp16. The checkpoints so far are kept."
            )

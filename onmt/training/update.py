"""One update: the gradients of several batches on several ranks, checked, clipped and applied."""

import collections
import contextlib
import dataclasses
import itertools
import logging
import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from onmt.data.batch import Pair
from onmt.errors import UserError
from onmt.files import derive_seed
from onmt.losses.compute import LOGGED, LossCompute
from onmt.losses.output_layer import TOTAL
from onmt.memory import unless_out_of_memory
from onmt.models.onednn import fastest_products
from onmt.runtime import autocast
from onmt.training.distributed import Ranks
from onmt.training.graphs import Graphs
from onmt.training.health import Health
from onmt.training.optimizer import Optimizer
from onmt.training.probe import Probe

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Plan:
    """What one update is to do on this rank."""

    batches: Sequence[Sequence[Pair]]
    weights: Mapping[str, float]  # of the losses
    count: int  # the sentences or tokens of all ranks' batches, which divide the loss
    learning_rate: float
    step: int
    seed: int


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What one update found, on all ranks together."""

    totals: dict[str, float]
    gradient_norm: float

    @property
    def is_finite(self) -> bool:
        losses = (total for name, total in self.totals.items() if not name.startswith(LOGGED))
        return all(map(math.isfinite, [self.gradient_norm, *losses]))


class Updater:
    """Wraps `LossCompute` in DDP, autocast, a gradient scaler and CUDA graphs, and takes updates."""

    def __init__(
        self, compute: LossCompute, optimizer: Optimizer, ranks: Ranks, dtype: torch.dtype, graphs: Graphs | None
    ) -> None:
        self.compute, self.optimizer, self.ranks, self.dtype, self.graphs = compute, optimizer, ranks, dtype, graphs
        self.graphs_are_checked = False
        self.parallel = ranks.in_parallel(compute)
        self.health = Health(compute.model.device, is_scaled=dtype == torch.float16)

    def update(self, plan: Plan) -> Outcome:
        with fastest_products(self.compute.model.device):
            return self._update(plan)

    def _update(self, plan: Plan) -> Outcome:
        scaler, weights = self.health.scaler, list(self.optimizer.parameters.values())
        sums = self._backward_within_memory(plan)
        if gradients := [weight.grad for weight in weights if weight.grad is not None]:  # none before any loss starts
            for _, part in self.optimizer.parts:
                scaler.unscale_(part)
            scaler.update()
        norm = nn.utils.get_total_norm(gradients)
        outcome = self._gathered(sums, norm)  # the one wait for the device
        if outcome.is_finite:
            if 0 < self.optimizer.max_grad_norm < outcome.gradient_norm:
                nn.utils.clip_grads_with_norm_(weights, self.optimizer.max_grad_norm, norm)
            self.optimizer.step(plan.learning_rate)
        self.optimizer.zero_grad()
        self.health.record(outcome.is_finite, outcome.totals)
        return outcome

    def _backward(self, batches: Sequence[Sequence[Pair]], plan: Plan) -> list[tuple[str, Tensor]]:
        model, sums = self.compute.model, []
        for number, pairs in enumerate(batches):
            batch, is_last = model.collator.batch(pairs), number == len(batches) - 1
            with self.ranks.exchanging(self.parallel, is_last), autocast(model.device, self.dtype), self._replaying():
                terms = self.parallel(batch, plan.weights, plan.step, derive_seed(plan.seed, number))
            loss = terms.pop(TOTAL) * (self.ranks.size / plan.count)  # DDP takes the ranks' mean
            with self.ranks.talking(is_last):
                if loss.requires_grad:  # unless no loss has started
                    self.health.scaler.scale(loss).backward()
            sums += [(name, term.detach()) for name, term in terms.items()]
            del loss, terms  # with all that their graph holds, before the next batch
        return sums

    def _check_graphs(self, plan: Plan) -> None:
        """Once: a graph that a library's release has broken would train on wrong gradients without a sign."""
        if self.graphs and not self.graphs_are_checked:
            probe, self.graphs_are_checked = Probe(self.compute, self.dtype), True
            if not self.graphs.agree_with_direct(
                lambda: probe.model_gradient(plan.weights, plan.batches[0], plan.step)
            ):
                logger.warning(
                    "CUDA graphs give another gradient than the model itself, so this run goes without them."
                )
                self.graphs = None

    def _replaying(self) -> contextlib.AbstractContextManager[None]:
        return self.graphs.replaying() if self.graphs else contextlib.nullcontext()

    def _backward_within_memory(self, plan: Plan) -> list[tuple[str, Tensor]]:
        most = max(map(len, plan.batches))
        while True:
            with unless_out_of_memory():
                self._check_graphs(plan)
                return self._backward([part for batch in plan.batches for part in itertools.batched(batch, most)], plan)
            self.optimizer.zero_grad()
            if self.graphs:
                logger.warning("Out of GPU memory: going on without CUDA graphs, which keep memory to themselves.")
                self.graphs = None
                continue
            if most == 1:
                raise UserError("Out of GPU memory on a single pair. Use filtertoolong, or a smaller model.")
            most = math.ceil(most / 2)
            logger.warning("Out of GPU memory: trying this update again, %d sentences at a time.", most)

    def _gathered(self, sums: Sequence[tuple[str, Tensor]], norm: Tensor) -> Outcome:
        names, values = zip(*sums, strict=True)
        *own, gradient_norm = torch.stack([each.to(values[0]) for each in (*values, norm)]).tolist()
        found = collections.defaultdict(list)
        for name, value in itertools.chain(*self.ranks.gather(list(zip(names, own, strict=True)))):
            found[name].append(value)
        totals = {name: sum(each) / (len(each) if name.startswith(LOGGED) else 1) for name, each in found.items()}
        return Outcome(totals, gradient_norm)

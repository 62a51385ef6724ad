"""The losses' weights, and the guiding pressure (Jung §3.3) that can set them."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from onmt.data.batch import Example
from onmt.errors import UserError
from onmt.losses import Loss, LossOptions
from onmt.losses.registry import CROSS_ENTROPY
from onmt.training.update import Updater

_DEFAULT_INTERVAL = 50
_SMOOTHING = 0.5  # the share of a new measurement
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-4, 1e4
_PROBE_SENTENCES = 8


@contextlib.contextmanager
def _leaving_no_trace(updater: Updater) -> Iterator[None]:
    """Extra passes must not move running statistics, or leave gradients."""
    buffers = [*updater.compute.model.buffers(), *updater.compute.losses.buffers()]
    before = [buffer.clone() for buffer in buffers]
    yield
    updater.optimizer.zero_grad()
    for buffer, value in zip(buffers, before, strict=True):
        buffer.copy_(value)


def _gradients(updater: Updater, name: str, examples: Sequence[Example], seed: int, of: nn.Module) -> list[Tensor]:
    updater.accumulate([examples], {name: 1.0}, sum(len(target) + 1 for _, target in examples), seed)
    return [torch.zeros_like(p) if p.grad is None else p.grad.clone() for p in of.parameters() if p.requires_grad]


def refuse_losses_without_gradient(updater: Updater, examples: Sequence[Example]) -> None:
    model, losses = updater.compute.model, updater.compute.losses
    with _leaving_no_trace(updater):
        for name, loss in losses.items():
            if name == CROSS_ENTROPY or not cast(Loss, loss).options.weight:
                continue
            for tried in (examples[:_PROBE_SENTENCES], examples):
                # A head that starts at zero passes nothing back at first, but it learns.
                gradients = _gradients(updater, name, tried, 0, nn.ModuleList([model, loss]))
                if any(p.grad is not None for p in model.parameters()) and any(each.any() for each in gradients):
                    break
            else:
                raise UserError(
                    f"The loss '{name}' gives the model no gradient, so it cannot change training. "
                    "Is it computed after argmax or detach, on frozen weights alone, or from passes without dropout? "
                    f"`-losses.{name} null` removes it."
                )


class LossWeights:
    def __init__(self, options: Mapping[str, LossOptions], pressure_every: int) -> None:
        self.options = options
        adapting = any(each.pressure for each in options.values())
        self.interval = pressure_every or (_DEFAULT_INTERVAL if adapting else 0)
        # For each loss with `pressure`: its smoothed gradient norm relative to cross entropy's, at equal weights.
        self.ratios: dict[str, float] = {}

    def at(self, step: int) -> dict[str, float]:
        weights = {}
        for name, options in self.options.items():
            weight = options.weight
            if options.pressure and weight and name in self.ratios:
                wanted = options.pressure * self.options[CROSS_ENTROPY].weight / self.ratios[name]
                weight = min(max(wanted, _LEAST_WEIGHT), _MOST_WEIGHT)
            steps_on = step + 1 - max(options.start_step, 1)
            weights[name] = weight * min(max(steps_on, 0) / max(options.ramp_steps, 1), 1)
        return weights

    def _guiding(self, step: int) -> tuple[list[str], list[str]]:
        """The losses beside cross entropy at this step, and those of them that still wait for a weight."""
        names = [name for name, weight in self.at(step).items() if weight and name != CROSS_ENTROPY]
        return names, [name for name in names if self.options[name].pressure and name not in self.ratios]

    def is_due(self, step: int) -> bool:
        names, unset = self._guiding(step)
        return bool(self.interval and names and self.at(step)[CROSS_ENTROPY] and (unset or step % self.interval == 0))

    def measure(self, updater: Updater, examples: Sequence[Example], step: int, seed: int) -> dict[str, float]:
        """Each term's pressure at the weights in force, and its cosine with cross entropy."""
        weights, (names, unset) = self.at(step), self._guiding(step)
        encoder, measured = updater.compute.model.encoder, []
        with _leaving_no_trace(updater):
            reference = _gradients(updater, CROSS_ENTROPY, examples, seed, encoder)
            reference_norm = nn.utils.get_total_norm(reference)
            for name in names:
                gradients = _gradients(updater, name, examples, seed, encoder)
                norm = nn.utils.get_total_norm(gradients)
                product = sum((one * other).sum() for one, other in zip(gradients, reference, strict=True))
                measured.append(torch.stack([norm / reference_norm, product / (norm * reference_norm + 1e-30)]))
        updater.ranks.add_up(measured)
        report: dict[str, float] = {}
        for name, pair in zip(names, measured, strict=True):
            ratio, cosine = (pair / updater.ranks.size).tolist()
            if self.options[name].pressure and 0 < ratio < math.inf:
                self.ratios[name] = ratio**_SMOOTHING * self.ratios.get(name, ratio) ** (1 - _SMOOTHING)
            weight = self.at(step)[name] if name in unset else weights[name]
            report |= {f"pressure/{name}": ratio * weight / weights[CROSS_ENTROPY], f"cosine/{name}": cosine}
        return report

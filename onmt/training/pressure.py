"""The losses' weights, and the guiding pressure (Jung §3.3) that can set them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from onmt.data.batch import Pair
from onmt.losses import LossOptions
from onmt.losses.registry import CROSS_ENTROPY
from onmt.memory import within_memory
from onmt.training.distributed import Ranks
from onmt.training.probe import Probe

_DEFAULT_INTERVAL = 50
_SMOOTHING = 0.5  # the share of a new measurement
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-4, 1e4


class LossWeights:
    """Each loss's weight at each step."""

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

    def measure(self, probe: Probe, ranks: Ranks, pairs: Sequence[Pair], step: int, seed: int) -> dict[str, float]:
        """Each term's pressure at the weights in force, and its cosine with cross entropy."""
        weights, (names, unset) = self.at(step), self._guiding(step)

        def ratios_and_cosines(some: Sequence[Pair]) -> list[list[list[float]]]:
            reference, found = probe.encoder_gradients(CROSS_ENTROPY, some, step, seed), []
            reference_norm = nn.utils.get_total_norm(reference)
            for name in names:
                gradients = probe.encoder_gradients(name, some, step, seed)
                norm = nn.utils.get_total_norm(gradients)
                product = sum((one * other).sum() for one, other in zip(gradients, reference, strict=True))
                found.append(torch.stack([norm / reference_norm, product / (norm * reference_norm + 1e-30)]).tolist())
            return [found]

        measured = np.mean(within_memory(ratios_and_cosines, pairs), 0)
        report: dict[str, float] = {}
        for name, (ratio, cosine) in zip(names, np.mean(ranks.gather(measured), 0).tolist(), strict=True):
            if self.options[name].pressure and 0 < ratio < math.inf:
                self.ratios[name] = ratio**_SMOOTHING * self.ratios.get(name, ratio) ** (1 - _SMOOTHING)
            weight = self.at(step)[name] if name in unset else weights[name]
            report |= {f"pressure/{name}": ratio * weight / weights[CROSS_ENTROPY], f"cosine/{name}": cosine}
        return report

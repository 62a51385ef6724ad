"""Whether a variant beats its baseline, given that both the seeds and the test sentences are samples.

The mean of the paired differences has two sources of error. The spread over seeds measures one, on few
degrees of freedom even when pooled. The other is the luck of the test set, which all seeds share and a bootstrap
measures. Each takes its own quantile (Banerjee 1961): one for both is too bold with 3 seeds.
"""

import dataclasses
import math
from collections.abc import Hashable, Sequence
from typing import Literal, Self

import numpy as np

from onmt.errors import UserError
from onmt.evaluation.metric import Array, Metric
from onmt.evaluation.resampling import bootstrap
from onmt.evaluation.seed_noise import Scores, SeedNoise, own_noise, pooled_noise

Outcome = Literal["better", "worse", "not distinguishable", "no verdict"]

POWER = 0.8
MOST_SEEDS = 30  # that a verdict would ask for
_SMALLEST_P = 1e-12


@dataclasses.dataclass(frozen=True)
class Comparison:
    """`Scorer.statistics` of one metric for each run. Both sides list the same seeds in the same order."""

    metric: Metric
    baseline: Sequence[Array]
    variant: Sequence[Array]

    def __post_init__(self) -> None:
        if len(self.baseline) != len(self.variant) or len(self.baseline) == 0:
            raise UserError(
                f"Runs are paired by seed, but the baseline has {len(self.baseline)} "
                f"and the variant {len(self.variant)}."
            )
        if len({rows.shape for rows in (*self.baseline, *self.variant)}) > 1:
            raise UserError("The runs of a comparison must be scored on the same sentences and metric.")


@dataclasses.dataclass(frozen=True)
class Evidence:
    """All that a verdict needs of a comparison. A results file holds as much."""

    baseline: Scores
    variant: Scores
    sentence_error: float  # The standard error that the test set's luck gives to all seeds alike.
    higher_is_better: bool = True
    margin: float | None = None  # The smallest difference that matters.
    pool: Hashable = None  # Comparisons in one pool share their estimate of the seeds' noise. None for no pool.

    @classmethod
    def of(
        cls, comparison: Comparison, pool: Hashable, margin: float | None = None, resamples: int = 1000, seed: int = 1
    ) -> Self:
        metric = comparison.metric
        baseline, variant = (tuple(map(metric.score, side)) for side in (comparison.baseline, comparison.variant))
        sentence_variance = 0.0
        if (seeds := len(baseline)) > 1:
            resampled = bootstrap(metric, [*comparison.baseline, *comparison.variant], resamples, seed)
            gaps = resampled[seeds:] - resampled[:seeds]  # [seeds, resamples]
            noise = gaps - gaps.mean(axis=1, keepdims=True)
            # Sentence noise that differs from seed to seed shows in both variances, and should count once.
            counted_twice = min(noise.var(axis=0, ddof=1).mean(), own_noise(baseline, variant).variance) / seeds
            sentence_variance = max(noise.mean(axis=0).var() - counted_twice, 0)
        error = math.sqrt(sentence_variance)
        return cls(baseline, variant, error, metric.higher_is_better, margin or metric.margin, pool)

    @property
    def difference(self) -> float:
        return float(np.subtract(self.variant, self.baseline).mean())


@dataclasses.dataclass(frozen=True)
class Verdict:
    """With one seed, only `difference` is known."""

    outcome: Outcome
    seeds: int
    difference: float  # The variant minus the baseline, averaged over seeds.
    interval: tuple[float, float] | None = None  # For this comparison alone, at 1 - alpha.
    p_value: float | None = None
    adjusted_p_value: float | None = None  # After Holm's correction; this decides the outcome.
    detectable_effect: float | None = None  # The true difference that gets a verdict 4 times in 5.
    equivalent_within: float | None = None  # The interval's furthest end, if that lies within the margin.
    more_seeds: int | None = None  # That would settle it, if all else held: 0 if it is settled, None if none would.
    sentence_error: float | None = None  # As in `Evidence`.

    @property
    def label(self) -> str:
        if self.outcome != "not distinguishable" or self.equivalent_within is None:
            return self.outcome
        return f"equivalent within {math.ceil(100 * self.equivalent_within) / 100:.2f}"


@dataclasses.dataclass(frozen=True)
class _Estimate:
    """A mean difference, with both of its errors."""

    evidence: Evidence
    seeds: int
    noise: SeedNoise

    def error(self, tail: float) -> float:
        """What is exceeded, on one given side, with probability `tail`."""
        from scipy.special import ndtri, stdtrit

        by_seeds = stdtrit(self.noise.freedom, tail) * math.sqrt(self.noise.variance / self.seeds)
        return math.hypot(by_seeds, ndtri(tail) * self.evidence.sentence_error)

    def p_value(self) -> float:
        """The level at which the interval just reaches zero."""
        from scipy.optimize import brentq

        size = abs(self.evidence.difference)
        if self.error(1 / 2) >= size:
            return 1.0
        if self.error(_SMALLEST_P / 2) <= size:
            return _SMALLEST_P
        return float(brentq(lambda p: self.error(p / 2) - size, _SMALLEST_P, 1))

    def equivalent_within(self, alpha: float) -> float | None:
        reach = abs(self.evidence.difference) + self.error(alpha / 2)
        return reach if self.evidence.margin and reach <= self.evidence.margin else None

    def seeds_to_settle(self, alpha: float, comparisons: int) -> int | None:
        size = abs(self.evidence.difference)
        for seeds in range(self.seeds + 1, MOST_SEEDS + 1):
            freedom = self.noise.freedom * (seeds - 1) / (self.seeds - 1)
            later = _Estimate(self.evidence, seeds, SeedNoise(self.noise.variance, freedom))
            if later.error(alpha / 2 / comparisons) < size or later.equivalent_within(alpha) is not None:
                return seeds - self.seeds
        return None

    def verdict(self, p_value: float, adjusted: float, alpha: float, comparisons: int) -> Verdict:
        difference, error, within = self.evidence.difference, self.error(alpha / 2), self.equivalent_within(alpha)
        outcome: Outcome = "not distinguishable"
        if adjusted <= alpha:
            outcome = "better" if (difference > 0) == self.evidence.higher_is_better else "worse"
        return Verdict(
            outcome,
            self.seeds,
            difference,
            (difference - error, difference + error),
            p_value,
            adjusted,
            # An effect that stands alone among the comparisons has to pass Holm's strictest step.
            detectable_effect=self.error(alpha / 2 / comparisons) + self.error(1 - POWER),
            equivalent_within=within,
            more_seeds=0 if adjusted <= alpha or within is not None else self.seeds_to_settle(alpha, comparisons),
            sentence_error=self.evidence.sentence_error,
        )


def _estimates(family: Sequence[Evidence]) -> list[_Estimate]:
    pools: dict[Hashable, list[Evidence]] = {}
    for each in family:
        pools.setdefault(each if each.pool is None else each.pool, []).append(each)
    return [
        _Estimate(each, len(each.baseline), noise)
        for pool in pools.values()
        for each, noise in zip(pool, pooled_noise([(each.baseline, each.variant) for each in pool]), strict=True)
    ]


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted so that the chance of any false finding among them stays at the chosen level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def decide(family: Sequence[Evidence], alpha: float = 0.05) -> list[Verdict]:
    """`judge`, from the scores alone. A comparison that is there twice is corrected for once."""
    estimates = _estimates([each for each in dict.fromkeys(family) if len(each.baseline) > 1])
    p_values = [each.p_value() for each in estimates]
    verdicts = {
        each.evidence: each.verdict(p_value, adjusted, alpha, len(estimates))
        for each, p_value, adjusted in zip(estimates, p_values, holm(p_values), strict=True)
    }
    return [verdicts.get(each) or Verdict("no verdict", 1, each.difference) for each in family]


def judge(
    comparisons: Sequence[Comparison],
    alpha: float = 0.05,
    resamples: int = 1000,
    seed: int = 1,
    margin: float | None = None,
) -> list[Verdict]:
    """A verdict for each comparison. The chance of any false "better" or "worse" among them is about `alpha`.

    Those that have the same `metric` object pool the noise of their seeds. `margin` replaces the metric's own.
    """
    return decide([Evidence.of(each, each.metric, margin, resamples, seed) for each in comparisons], alpha)

"""The variance that seeds give to a difference, pooled over the variants that are about equally noisy.

Three seeds give one comparison two degrees of freedom, which can show almost nothing. Pooling gives more, but by
itself it lends a noisy variant the others' calm: false verdicts then reach 20%. Three guards keep them near 5%, at the
settings that `benchmarks/verdicts.py` measures.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from onmt.evaluation.metric import Array

Scores = tuple[float, ...]  # of one variant, by seed

# The chance that a variant leaves the pool though it is no noisier than the rest.
_OUTLIER_LEVEL = 0.003
# From so few seeds, Satterthwaite's formula gives equal variances only two thirds of their degrees of freedom.
_SATTERTHWAITE_STRETCH = 1.5


@dataclasses.dataclass(frozen=True)
class SeedNoise:
    """The variance of one seed's paired difference, and the degrees of freedom of that estimate."""

    variance: float
    freedom: float


def own_noise(baseline: Scores, variant: Scores) -> SeedNoise:
    return SeedNoise(float(np.subtract(variant, baseline).var(ddof=1)), len(baseline) - 1)


def pooled_noise(pairs: Sequence[tuple[Scores, Scores]]) -> list[SeedNoise]:
    """For each distinct (baseline, variant), of two seeds or more."""
    blocks: dict[Scores, list[Scores]] = {}
    for baseline, variant in pairs:
        blocks.setdefault(baseline, [baseline]).append(variant)
    # Guard 1: a run that diverged must not cost the other variants their verdicts.
    while outlier := _outlier(blocks):
        baseline, scores = outlier
        blocks[baseline].remove(scores)
    squares, freedoms = _residuals(blocks)
    noises = []
    for baseline, variant in pairs:
        noise = own_noise(baseline, variant)
        if squares.any() and baseline in blocks[baseline] and variant in blocks[baseline]:
            # Guard 2: the pool has fewer degrees of freedom, the more a few variants dominate it.
            effective = squares.sum() ** 2 / (squares**2 / freedoms).sum()
            freedom = min(noise.freedom + _SATTERTHWAITE_STRETCH * max(effective - noise.freedom, 0), freedoms.sum())
            # Guard 3: no comparison counts as calmer than its own seeds show.
            noise = SeedNoise(max(float(2 * squares.sum() / freedoms.sum()), noise.variance), float(freedom))
        noises.append(noise)
    return noises


def _residuals(blocks: dict[Scores, list[Scores]]) -> tuple[Array, Array]:
    """For each variant that is not alone: its squares beyond the variants' and seeds' means, and their freedom."""
    squares, freedoms = [], []
    for block in (np.array(block) for block in blocks.values() if len(block) > 1):
        variants, seeds = block.shape
        centred = block - block.mean(axis=1, keepdims=True)
        squares += ((centred - centred.mean(axis=0)) ** 2).sum(axis=1).tolist()
        freedoms += [(seeds - 1) * (variants - 1) / variants] * variants
    return np.array(squares), np.array(freedoms)


def _outlier(blocks: dict[Scores, list[Scores]]) -> tuple[Scores, Scores] | None:
    """The noisiest variant, after its baseline, if an F test sets it apart from the rest."""
    from scipy.special import fdtri

    squares, freedoms = _residuals(blocks)
    members = [(baseline, scores) for baseline, block in blocks.items() if len(block) > 1 for scores in block]
    noisiest = int(np.argmax(squares / freedoms))
    variance, own_freedom = squares[noisiest] / freedoms[noisiest], len(members[noisiest][1]) - 1
    if (rest_freedom := round(freedoms.sum()) - own_freedom) <= 0:
        return None
    rest = (squares.sum() - variance * own_freedom) / rest_freedom
    is_apart = variance > rest * fdtri(own_freedom, rest_freedom, 1 - _OUTLIER_LEVEL / len(members))
    return members[noisiest] if is_apart else None

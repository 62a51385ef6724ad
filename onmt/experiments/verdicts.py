"""Which of an experiment's comparisons are judged together, and the mean effect over its grid."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from onmt.evaluation.verdict import Evidence, Verdict, decide


@dataclasses.dataclass(frozen=True)
class Entry:
    """One variant against its baseline, in one cell, on one test set and metric."""

    variant: str
    test: str
    is_primary: bool
    seeds: Sequence[int]
    evidence: Evidence


@dataclasses.dataclass(frozen=True)
class PooledEffect:
    """A variant's difference from its baselines, averaged over the cells."""

    variant: str
    test: str
    primary: bool
    cells: int
    verdict: Verdict


def pool_of(variant: str, models: Mapping[str, Hashable], decoding: Hashable) -> Hashable:
    """`models` tells apart the models of a cell's variants; `decoding`, the baseline's test sets and ways to translate.

    Only models that were trained apart are new evidence of the seeds' noise. So cells share a pool only if they
    translate alike, and a variant that decodes an earlier one's models is in none.
    """
    first = next(name for name, model in models.items() if model == models[variant])
    return decoding if first == variant else None


def cell_verdicts(entries: Sequence[Entry]) -> list[Verdict]:
    """The primary comparisons are corrected for each other, and each other test set's among themselves."""
    families: dict[str | None, list[int]] = {}
    for index, entry in enumerate(entries):
        families.setdefault(None if entry.is_primary else entry.test, []).append(index)
    verdicts: dict[int, Verdict] = {}
    for indices in families.values():
        verdicts |= zip(indices, decide([entries[index].evidence for index in indices]), strict=True)
    return [verdicts[index] for index in range(len(entries))]


def pooled_effects(entries: Sequence[Entry]) -> list[PooledEffect]:
    """For each variant and test set that two cells or more have. Cells that are the same count once."""
    groups: dict[tuple[str, str], dict[Evidence, Entry]] = {}
    for entry in entries:
        groups.setdefault((entry.test, entry.variant), {})[entry.evidence] = entry
    grids = [list(group.values()) for group in groups.values() if len(group) > 1]
    means = [(mean, len(cells)) for cells in grids if (mean := _mean_of(cells))]
    return [
        PooledEffect(mean.variant, mean.test, mean.is_primary, count, verdict)
        for (mean, count), verdict in zip(means, cell_verdicts([mean for mean, _ in means]), strict=True)
    ]


def _mean_of(cells: Sequence[Entry]) -> Entry | None:
    """Seed by seed, which holds however the cells depend on each other."""
    first = cells[0]
    if not (seeds := [seed for seed in first.seeds if all(seed in cell.seeds for cell in cells)]):
        return None
    baseline, variant = np.mean(
        [np.take([c.evidence.baseline, c.evidence.variant], list(map(c.seeds.index, seeds)), axis=1) for c in cells], 0
    ).tolist()
    evidence = dataclasses.replace(
        first.evidence,
        baseline=tuple(baseline),
        variant=tuple(variant),
        # At worst, the same sentences are lucky in every cell.
        sentence_error=float(np.mean([cell.evidence.sentence_error for cell in cells])),
    )
    return Entry(first.variant, first.test, all(cell.is_primary for cell in cells), seeds, evidence)

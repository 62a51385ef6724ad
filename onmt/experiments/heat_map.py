"""The grid as heat maps, after Figure 8 of Jung et al. (2022)."""

import dataclasses

from onmt.experiments.results import Results, Row


@dataclasses.dataclass(frozen=True)
class Tile:
    """One variant's score in one cell."""

    score: float
    difference: float | None
    gain: float  # from -1 to 1: the difference as a share of the grid's largest, and positive if it is good
    outcome: str


@dataclasses.dataclass
class HeatMap:
    """The tiles of one test set."""

    title: str
    row_axes: str
    column_axis: str
    columns: list[str] = dataclasses.field(default_factory=list)
    rows: dict[str, dict[str, Tile]] = dataclasses.field(default_factory=dict)


def _difference(row: Row, results: Results) -> float | None:
    """From the cell's baseline or, if there is one variant, from the first cell."""
    if len(results.plan.experiment.variants) > 1:
        return row.verdict.difference if row.verdict else None
    first = next(other for other in results.rows if other.test == row.test and other.scores)
    return None if first is row else row.scores[results.metric].mean - first.scores[results.metric].mean


def heat_maps(results: Results) -> list[HeatMap]:
    """The last axis runs across. The other axes run down, or the variants if there is no other."""
    if len(results.plan.cells) < 2:
        return []
    *down, across = results.plan.experiment.grid
    scored = [(row, _difference(row, results)) for row in results.rows if row.scores]
    largest = max((abs(difference or 0) for _, difference in scored), default=0) or 1
    sign = 1 if results.higher_is_better else -1

    maps: dict[str, HeatMap] = {}
    for row, difference in scored:
        values, variant = row.arm.cell.values, row.arm.variant
        title = f"{variant} on {row.test}" if down else f"{results.metric} on {row.test}"
        heat_map = maps.setdefault(title, HeatMap(title, ", ".join(down), across))
        if values[across] not in heat_map.columns:
            heat_map.columns.append(values[across])
        tile = Tile(row.scores[results.metric].mean, difference, sign * (difference or 0) / largest, row.outcome)
        heat_map.rows.setdefault(", ".join(values[axis] for axis in down) or variant, {})[values[across]] = tile
    return list(maps.values())

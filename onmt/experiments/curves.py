"""The report's sections on the course of training, from the runs' metrics files."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from onmt.experiments.arm import Arm
from onmt.experiments.charts import Line, chart
from onmt.experiments.plan import Plan
from onmt.training.run_files import read_records

_MOST_POINTS = 80

Series = dict[tuple[str, str], dict[int, dict[int, float]]]  # by kind and key, then seed, then step


@dataclasses.dataclass(frozen=True)
class Panel:
    """One chart."""

    title: str
    image: str


@dataclasses.dataclass(frozen=True)
class Group:
    """The panels of the cells that trained the same models."""

    cells: str
    panels: list[Panel]
    variant_indices: list[int]


def _series(arm: Arm) -> Series:
    series: Series = {}
    for run in arm.runs:
        for record in read_records(run.training.files.metrics) if run.training.is_finished else []:
            for key in record.keys() - {"step", "kind"}:
                by_seed = series.setdefault((record["kind"], key), {})
                by_seed.setdefault(run.seed, {})[record["step"]] = record[key]
    return series


def _line(variant_index: int, by_seed: Mapping[int, Mapping[int, float]]) -> Line:
    seeds = by_seed.values()
    steps = sorted({step for values in seeds for step in values})
    table = np.array([[step, *(values.get(step, np.nan) for values in seeds)] for step in steps])
    points = [
        (part[:, 0].mean(), np.nanmean(part[:, 1:]), *_range_of_seeds(part[:, 1:]))
        for part in np.array_split(table, min(len(steps), _MOST_POINTS))
    ]
    return Line(variant_index, *np.array(points).T)


def _range_of_seeds(part: np.ndarray) -> tuple[float, float]:
    """A seed that has stopped early has no values."""
    means = np.nanmean(part[:, ~np.isnan(part).all(axis=0)], axis=0)
    return means.min(), means.max()


def _add_gaps(series: Mapping[int, Series], metric: str) -> None:
    """Curves that differ by under a point lie on top of each other, so their difference gets a chart."""
    baseline = series[0].get(("valid", metric), {})
    for variant in series.values() if len(series) > 1 else ():
        for seed, values in variant.get(("valid", metric), {}).items():
            against = baseline.get(seed, {})
            if gaps := {step: value - against[step] for step, value in values.items() if step in against}:
                variant.setdefault(("gap", metric), {})[seed] = gaps


def _titles(metrics: Sequence[str], keys: Sequence[str]) -> dict[str, dict[tuple[str, str], str]]:
    """For each section, the title of each series that it could show."""
    terms = sorted(
        {key.removeprefix("loss/") for key in keys if key.startswith("loss/")},
        key=lambda name: (name != "cross_entropy", name),
    )
    return {
        "learning": {("valid", name): f"Validation {name}" for name in metrics}
        | {("gap", metrics[0]): f"{metrics[0]} minus the baseline’s"}
        | {("valid", "ppl"): "Validation perplexity", ("train", "ppl"): "Training perplexity"},
        "losses": {("train", f"loss/{name}"): name for name in terms},
        "pressure": {
            ("train", f"{measure}/{name}"): f"{name}: {measure}" for name in terms for measure in ("pressure", "cosine")
        },
        "layers": {
            ("valid", f"layers/{part}_{key}"): f"{part.capitalize()}: {words} of |W|"
            for part in ("encoder", "decoder")
            for key, words in (("mean", "mean"), ("std", "deviation"))
        },
    }


def _cell_names(cells: Sequence[Sequence[Arm]]) -> str:
    """Only the axes on which they agree."""
    first, *others = (arms[0].cell.values for arms in cells)
    shared = [axis for axis in first if all(other[axis] == first[axis] for other in others)]
    return ", ".join(f"{axis} = {first[axis]}" for axis in shared)


def curve_sections(plan: Plan) -> dict[str, list[Group]]:
    """A section with nothing to show is absent."""
    by_models: dict[tuple[Path, ...], list[list[Arm]]] = collections.defaultdict(list)
    for arms in plan.cells:
        by_models[tuple(arm.runs[0].training.folder for arm in arms)].append(arms)

    sections: dict[str, list[Group]] = collections.defaultdict(list)
    for folders, cells in by_models.items():
        # Variants that differ only in decoding would hide each other's lines.
        series = {i: _series(arm) for i, arm in enumerate(cells[0]) if folders.index(folders[i]) == i}
        selected = [arm.config.validation.best_metric for arm in cells[0]]
        metrics = [name for name in (*selected, *plan.metrics) if name]
        _add_gaps(series, metrics[0])
        for section, titles in _titles(metrics, [key for each in series.values() for _, key in each]).items():
            panels, shown = [], set()
            for name, title in titles.items():
                if lines := [_line(index, each[name]) for index, each in series.items() if name in each]:
                    is_ratio = name[1] == "ppl" or name[1].startswith(("loss/", "pressure/"))
                    panels.append(Panel(title, chart(lines, is_ratio)))
                    shown |= {line.variant_index for line in lines}
            if panels:
                sections[section].append(Group(_cell_names(cells), panels, sorted(shown)))
    return dict(sections)

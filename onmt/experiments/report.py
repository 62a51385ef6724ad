"""One page that needs no other file, no script and no network."""

import datetime
import itertools
import statistics
from collections.abc import Iterable
from typing import Any

import jinja2
import yaml

from onmt.experiments.charts import line_style
from onmt.experiments.curves import curve_sections
from onmt.experiments.examples import example_translations
from onmt.experiments.heat_map import heat_maps
from onmt.experiments.results import COSTS, Results
from onmt.experiments.tables import interval_text, remedy, set_label, signed


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.1f} s" if seconds < 120 else str(datetime.timedelta(seconds=round(seconds)))


def _costs(results: Results) -> list[dict[str, Any]]:
    rows = []
    for arm in results.plan.arms:
        if runs := [run for run in results.runs_of(arm) if run.status == "finished"]:
            rows.append({"arm": arm} | {key: _mean(getattr(run, key) for run in runs) for key in COSTS})
    return rows


def _embeddings(results: Results) -> list[tuple[str, dict[str, str]]]:
    """Each distinct table of the first finished seeds, after the runs that use it."""
    users: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for arm in results.plan.arms:
        for run in itertools.islice((run for run in arm.runs if run.training.is_finished), 1):
            for table in run.training.imported_tables():
                users.setdefault(tuple(table.items()), []).append(arm.name)

    def describe(names: list[str]) -> str:
        if len(names) == len(results.plan.arms):
            return "All runs"
        for arms in results.plan.cells:
            if names == [arm.name for arm in arms]:
                return arms[0].cell.name
        return "; ".join(names)

    return [(describe(names), dict(table)) for table, names in users.items()]


def _reach(results: Results) -> float:
    """Half the width of the scale that all intervals share."""
    verdicts = [row.verdict for row in results.rows if row.verdict] + [each.verdict for each in results.pooled]
    ends = [abs(end) for each in verdicts for end in each.interval or [each.difference]]
    return 1.05 * max(ends, default=0) or 1


def as_html(results: Results) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("onmt.experiments", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "signed": signed,
        "remedy": remedy,
        "set_label": set_label,
        "interval": interval_text,
        "duration": _duration,
        "whole": lambda value: "" if value is None else f"{value:,.0f}",
    }
    record = results.as_json()
    variants = list(results.plan.experiment.variants)
    return environment.get_template("report.html.jinja").render(
        results=results,
        metric=results.metric,
        experiment=results.plan.experiment,
        variants=variants,
        styles=[line_style(index) for index in range(len(variants))],
        compared=[row for row in results.rows if row.baseline],
        reach=_reach(results),
        unfinished=[run for run in results.runs if run.status != "finished"],
        curves=curve_sections(results.plan),
        heat_maps=heat_maps(results),
        embeddings=_embeddings(results),
        costs=_costs(results),
        examples=example_translations(results),
        signatures=record["signatures"],
        version=record["onmt_version"],
        as_written=yaml.safe_dump(record["experiment"], sort_keys=False, allow_unicode=True, default_flow_style=None),
    )

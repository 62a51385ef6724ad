"""Rewrites the manual's tables and figures from the files under docs/results: python -m tools.results_tables

A table follows a comment such as `<!-- results/speed/training.json -->`.
"""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.commands import ROOT
from benchmarks.reporting import Row, table
from onmt.evaluation import Verdict
from onmt.experiments.results import Spread
from onmt.experiments.stored import FORMAT, read_results
from onmt.experiments.tables import interval_text, remedy, set_label, signed

DOCS = ROOT / "docs"
_MARKED_TABLE = re.compile(r"(<!-- (results/\S+\.json) -->\n)(?:\|.*\n)*")


def _verdict_cells(verdict: dict[str, Any] | None) -> Row:
    if not verdict:
        return dict.fromkeys(("Difference", "95% interval", "Verdict"), "")
    found = Verdict(**verdict)
    return {
        "Difference": signed(found.difference),
        "95% interval": interval_text(found.interval or ()),
        "Verdict": found.label + (f"; needs {remedy(found)}" if remedy(found) else ""),
    }


def _experiment_rows(results: dict[str, Any]) -> Iterator[Row]:
    """Two variants stand side by side. Otherwise each has a row."""
    metric, variants = results["verdict_metric"], len(results["experiment"]["variants"])
    summary = sorted(results["summary"], key=lambda each: (not each["primary"], each["test"]))
    for cell in itertools.batched(summary, variants):  # the baseline comes first
        first = cell[0]
        place: Row = {"Set": set_label(first["test"], first["primary"])} | {
            axis.capitalize(): value for axis, value in first["cell"].items()
        }
        scores: Row = {each["variant"]: str(Spread(**each["scores"][metric])) for each in cell}
        rows = [place | {"Variant": variant, metric: score} for variant, score in scores.items()]
        seeds = [{"By seed": ", ".join(f"{score:.2f}" for score in each["seed_scores"][metric])} for each in cell]
        if variants == 1:
            minutes = [run["train_seconds"] / 60 for run in results["runs"] if run["cell"] == first["cell"]]
            yield rows[0] | {"Minutes of training": minutes}
        elif variants == 2:
            has_seeds = len(results["experiment"]["seeds"]) > 1
            yield place | scores | (_verdict_cells(cell[1]["verdict"]) if has_seeds else {})
        else:
            for row, by_seed, each in zip(rows, seeds, cell, strict=True):
                yield row | by_seed | _verdict_cells(each["verdict"])


def _with_pooled(rows: list[Row], results: dict[str, Any]) -> list[Row]:
    """Then a row for each variant's mean effect over the grid."""
    axes = {axis.capitalize(): "all" for axis in results["summary"][0]["cell"]}
    for each in sorted(results["pooled"], key=lambda each: not each["primary"]):
        names = {"Set": set_label(each["test"], each["primary"]), "Variant": each["variant"]}
        cells = names | axes | _verdict_cells(each["verdict"])
        rows.append({column: cells.get(column, "") for column in rows[0]})
    return rows


def with_current_tables(page: str) -> str:
    def rewrite(match: re.Match[str]) -> str:
        results = json.loads((DOCS / match[2]).read_bytes())
        if results.get("format") == FORMAT:
            results = read_results(DOCS / match[2])
        rows = results["rows"] if "rows" in results else _with_pooled(list(_experiment_rows(results)), results)
        return match[1] + "".join(f"{line}\n" for line in table(rows))

    return _MARKED_TABLE.sub(rewrite, page)


def draw_differences(results: dict[str, Any], path: Path) -> None:
    """Each variant's difference from its baseline, with the interval, in a panel for each test set."""
    from matplotlib.figure import Figure

    compared = [each for each in results["summary"] if each["verdict"]]
    tests = list(dict.fromkeys(each["test"] for each in compared))
    figure = Figure(figsize=(8, 1 + 0.32 * len(compared) / len(tests)), layout="constrained")
    panels = figure.subplots(1, len(tests), sharex=True, sharey=True, squeeze=False)[0]
    for axes, test in zip(panels, tests, strict=True):
        for each in reversed([each for each in compared if each["test"] == test]):
            name, verdict = ", ".join([*each["cell"].values(), each["variant"]]), each["verdict"]
            axes.plot(verdict["interval"], [name, name], color="#0072b2")
            axes.plot(verdict["difference"], name, "o", color="#0072b2")
        axes.axvline(0, color="#5b6470", linewidth=1)
        axes.set(title=test, xlabel=f"{results['verdict_metric']} against the baseline", ymargin=0.1)
    figure.savefig(path, dpi=110)


def main() -> None:
    for page in DOCS.glob("*.md"):
        text = page.read_text(encoding="utf-8")
        page.write_text(with_current_tables(text), encoding="utf-8")
        for name in re.findall(r"\]\((results/\S+)\.png\)", text):
            draw_differences(read_results(DOCS / f"{name}.json"), DOCS / f"{name}.png")


if __name__ == "__main__":
    main()

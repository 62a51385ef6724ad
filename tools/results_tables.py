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
from onmt.experiments.results import FORMAT, Spread
from onmt.experiments.tables import interval_text, signed

DOCS = ROOT / "docs"
_MARKED_TABLE = re.compile(r"(<!-- (results/\S+\.json) -->\n)(?:\|.*\n)*")


def _verdict_cells(verdict: dict[str, Any] | None) -> Row:
    return {
        "Difference": signed(verdict["difference"]) if verdict else "",
        "95% interval": interval_text(verdict["interval"]) if verdict else "",
        "Verdict": verdict["outcome"] if verdict else "",
    }


def _experiment_rows(results: dict[str, Any]) -> Iterator[Row]:
    """Two variants stand side by side. Otherwise each has a row."""
    metric, variants = results["verdict_metric"], len(results["experiment"]["variants"])
    summary = sorted(results["summary"], key=lambda each: each["test"], reverse=True)
    for cell in itertools.batched(summary, variants):  # the baseline comes first
        first = cell[0]
        place: Row = {"Set": first["test"]} | {axis.capitalize(): value for axis, value in first["cell"].items()}
        scores: Row = {each["variant"]: str(Spread(**each["scores"][metric])) for each in cell}
        rows = [place | {"Variant": variant, metric: score} for variant, score in scores.items()]
        if variants == 1:
            minutes = [run["train_seconds"] / 60 for run in results["runs"] if run["cell"] == first["cell"]]
            yield rows[0] | {"Minutes of training": minutes}
        elif variants == 2:
            yield place | scores | _verdict_cells(cell[1]["verdict"])
        else:
            yield from (row | _verdict_cells(each["verdict"]) for row, each in zip(rows, cell, strict=True))


def with_current_tables(page: str) -> str:
    def rewrite(match: re.Match[str]) -> str:
        results = json.loads((DOCS / match[2]).read_bytes())
        rows = list(_experiment_rows(results)) if results.get("format") == FORMAT else results["rows"]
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
            draw_differences(json.loads((DOCS / f"{name}.json").read_bytes()), DOCS / f"{name}.png")


if __name__ == "__main__":
    main()

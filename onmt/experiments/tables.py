"""The results as CSV, Markdown and LaTeX. Whatever a name holds, it stays text."""

import csv
import io
import re
from collections.abc import Callable, Sequence

from onmt.evaluation import Verdict
from onmt.experiments.results import COSTS, Results
from onmt.files import spreadsheet_text

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after the end of a row, these two would be taken for its arguments
        "*": "{*}",
        "±": r"$\pm$",
        "−": "$-$",
        "Δ": r"$\Delta$",
    }
)


def signed(value: float) -> str:
    return f"{value:+.2f}".replace("-", "−")


def interval_text(interval: Sequence[float]) -> str:
    return " to ".join(map(signed, interval))


def set_label(name: str, is_primary: bool) -> str:
    return name if is_primary else f"{name} (secondary)"


def remedy(verdict: Verdict) -> str:
    """What would settle a comparison. Nothing, if it is settled."""
    if verdict.more_seeds is None:
        return "more test sentences" if verdict.interval else "more seeds"
    return f"about {verdict.more_seeds} more seed{'s' * (verdict.more_seeds > 1)}" if verdict.more_seeds else ""


def _no_formula(value: object) -> object:
    if isinstance(value, str):
        return value if re.fullmatch(r"-[\d.]+", value) else spreadsheet_text(value)
    return round(value, 4) if isinstance(value, float) else value


def as_csv(results: Results) -> str:
    """One line for each run and test set."""
    axes, metrics = list(results.plan.experiment.grid), results.plan.metrics
    lines: list[list[object]] = [[*axes, "variant", "seed", "test", "status", *metrics, *COSTS, "folder"]]
    for arm in results.plan.arms:
        for run in results.runs_of(arm):
            costs = [getattr(run, name) for name in COSTS]
            for test in arm.tests:
                scores = map(run.scores.get(test, {}).get, metrics)
                names = [*run.cell.values(), run.variant, run.seed, test]
                lines.append([*names, run.status, *scores, *costs, run.folder])
    text = io.StringIO()
    csv.writer(text).writerows(map(_no_formula, line) for line in lines)
    return text.getvalue()


def _summary(results: Results, escape: Callable[[str], str]) -> tuple[list[list[str]], str]:
    """The heading and the rows, and `l` or `r` for the alignment of each column."""
    axes, metrics = list(results.plan.experiment.grid), results.plan.metrics
    heading = [*axes, "Test set", "Variant", "Seeds", *metrics]
    alignment = "l" * (len(axes) + 2) + "r" * (len(metrics) + 1)
    if compares := any(row.baseline for row in results.rows):
        heading += [f"Δ {results.metric}", "95% interval", "Verdict"]
        alignment += "rrl"
    lines = [heading]
    for row in results.rows:
        line = [
            *row.arm.cell.values.values(),
            set_label(row.test, row.is_primary),
            row.arm.variant,
            str(len(row.statistics)),
        ]
        line += [str(row.scores.get(metric, "")) for metric in metrics]
        if compares:
            verdict = row.verdict
            interval = interval_text(verdict.interval) if verdict and verdict.interval else ""
            line += [signed(verdict.difference) if verdict else "", interval, row.label]
        lines.append(line)
    for each in results.pooled:
        line = [*["all"] * len(axes), set_label(each.test, each.primary), each.variant, str(each.verdict.seeds)]
        interval = interval_text(each.verdict.interval) if each.verdict.interval else ""
        lines.append([*line, *[""] * len(metrics), signed(each.verdict.difference), interval, each.verdict.label])
    return [[escape(" ".join(text.split())) for text in line] for line in lines], alignment


def as_markdown(results: Results) -> str:
    (heading, *rows), alignment = _summary(results, lambda text: re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text))
    rule = ["---:" if side == "r" else "---" for side in alignment]
    return "".join(f"| {' | '.join(line)} |\n" for line in (heading, rule, *rows))


def as_latex(results: Results) -> str:
    """Needs the package booktabs."""
    lines, alignment = _summary(results, lambda text: text.translate(_LATEX))
    heading, *rows = (" & ".join(line) + r" \\" for line in lines)
    top = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", heading, r"\midrule"]
    return "\n".join([*top, *rows, r"\bottomrule", r"\end{tabular}", ""])

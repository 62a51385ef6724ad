"""The result of `evaluate`, for a person to read."""

import sys
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from onmt.evaluation.registry import higher_is_better

_UNLIMITED_WIDTH = 10_000


def print_tables(result: dict[str, Any]) -> None:
    # Names are text, never markup; and a pipe gets each row on one line.
    width = None if sys.stdout.isatty() else _UNLIMITED_WIDTH
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    labels = {name: name if higher_is_better(name) else f"{name} (lower is better)" for name in result["signatures"]}

    scores = _table(["system"], list(labels))
    for system in result["systems"]:
        scores.add_row(system["name"], *(f"{score:.2f}" for score in system["scores"].values()))
    console.print(scores)

    if others := result["systems"][1:]:
        method = result["tests"]
        tests = _table(["system", "metric"], ["difference", f"{method['confidence']:.0%} interval", "p"])
        for system in others:
            for row, (name, test) in enumerate(system["tests"].items()):
                low, high = test["interval"]
                figures = f"{test['difference']:+.2f}", f"{low:+.2f} to {high:+.2f}", f"{test['p_value']:.2g}"
                tests.add_row("" if row else system["name"], labels[name], *figures)
        print(f"\nAgainst {method['baseline']}, over {result['sentences']:,} sentences:\n")
        console.print(tests)
        print("\nThese tests cover the choice of sentences, not the seeds of training.")

    print()
    for name, signature in result["signatures"].items():
        print(f"{name:<10} {signature}")


def _table(text_columns: list[str], figure_columns: list[str]) -> Table:
    return Table(
        *(Column(header, overflow="fold") for header in text_columns),
        *(Column(header, justify="right", no_wrap=True) for header in figure_columns),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )

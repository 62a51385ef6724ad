"""A benchmark's command line, its table, and its results file."""

import argparse
import importlib.metadata
import json
import os
import platform
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from onmt.files import write_lines

Row = dict[str, str | float | list[float]]  # a list has a value for each round


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--save", type=Path, help="a JSON file for every round's figures")
    return parser


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    return [one / other for one, other in zip(above, below, strict=True)]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}".rstrip(".")


def _cell(heading: str, value: str | float | list[float]) -> str:
    if not isinstance(value, list):
        return value if isinstance(value, str) else _number(value)
    spread = f" ({_number(min(value))} to {_number(max(value))})" if "Ratio" in heading and len(set(value)) > 1 else ""
    return _number(statistics.median(value)) + spread


def table(rows: Sequence[Row]) -> list[str]:
    """Markdown lines: medians, and the range of each ratio."""
    cells = [list(rows[0]), ["---"] * len(rows[0]), *([_cell(*each) for each in row.items()] for row in rows)]
    return [f"| {' | '.join(line)} |" for line in cells]


def report(rows: Iterable[Row], arguments: argparse.Namespace) -> None:
    """Prints and saves each row as it comes."""
    settings = {key: value for key, value in vars(arguments).items() if key not in ("save", "keep")}
    machine = {"processor": platform.machine(), "cores": os.cpu_count(), "torch": importlib.metadata.version("torch")}
    done: list[Row] = []
    for row in rows:
        done.append(row)
        print(*table(done)[0 if len(done) == 1 else -1 :], sep="\n", flush=True)
        if arguments.save:
            results = {"settings": settings, "machine": machine, "rows": done}
            write_lines(arguments.save, [json.dumps(results, indent=1, default=str)])

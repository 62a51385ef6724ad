"""A benchmark's command line, its table, and its results file."""

import argparse
import importlib.metadata
import json
import os
import platform
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

Row = dict[str, str | float | list[float]]  # a list has a value for each round


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--save", type=Path, help="a JSON file for every round's figures")
    return parser


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    return [one / other for one, other in zip(above, below, strict=True)]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _cell(heading: str, value: str | float | list[float]) -> str:
    if not isinstance(value, list):
        return value if isinstance(value, str) else _number(value)
    spread = f" ({_number(min(value))} to {_number(max(value))})" if "ratio" in heading.lower() else ""
    return _number(statistics.median(value)) + spread


def report(rows: Iterable[Row], arguments: argparse.Namespace) -> None:
    """Prints each row as it comes: medians, and the range of each ratio."""
    settings = {key: value for key, value in vars(arguments).items() if key not in ("save", "keep")}
    machine = {"processor": platform.machine(), "cores": os.cpu_count(), "torch": importlib.metadata.version("torch")}
    done: list[Row] = []
    for row in rows:
        if not done:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(_cell(*each) for each in row.items())} |", flush=True)
        done.append(row)
        if arguments.save:
            arguments.save.parent.mkdir(parents=True, exist_ok=True)
            results = {"settings": settings, "machine": machine, "rows": done}
            arguments.save.write_text(json.dumps(results, indent=1, default=str) + "\n")

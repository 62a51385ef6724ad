"""Times translation's features through the Python API, the command and the server, on one line and on many.

    python -m benchmarks.features --model model.pt --src test.es --ref test.en

The model must take raw text, and have the transform `protect`. The command's times include its start-up.
"""

import functools
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import onmt
from benchmarks.commands import OURS, run
from benchmarks.latency import serving
from benchmarks.reporting import Row, new_parser, report
from onmt.files import read_lines, write_lines

_SENTENCES_IN_A_PARAGRAPH = 10


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _api_times(work: Callable[[slice], object]) -> Row:
    work(slice(1))  # imports and compiles
    return {"API, first line": _seconds(lambda: work(slice(1))), "API": _seconds(lambda: work(slice(None)))}


def _translating(model: Path, lines: Sequence[str], options: dict[str, str], source: Path) -> Row:
    translator = onmt.Translator.load(model, (), **options)
    write_lines(source, lines)
    flags = [word for key, value in options.items() for word in (f"-{key}", value)]
    row = _api_times(lambda part: translator.translate(lines[part]))
    row["Command"] = run(OURS, "onmt_translate", ["-model", model, "-src", source, "-output", "-", *flags]).seconds
    with serving(OURS, model, options) as post:
        post(lines[0])  # it listens before its model is loaded
        return row | {"Server": _seconds(functools.partial(post, *lines))}


def measure(model: Path, lines: Sequence[str], targets: Sequence[str]) -> Iterator[Row]:
    paragraphs = list(map(" ".join, itertools.batched(lines, _SENTENCES_IN_A_PARAGRAPH)))
    marked = [f"<b>{{0}}</b> {line} https://example.org/{number} 😀" for number, line in enumerate(lines)]
    cases: dict[str, tuple[Sequence[str], dict[str, str]]] = {
        "plain sentences": (lines, {}),
        "in paragraphs of ten": (paragraphs, {}),
        "with three protected spans each": (marked, {}),
        "`-mbr chrF`": (lines, {"mbr": "chrF"}),
        "`-fast`": (lines, {"fast": "true"}),
    }
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "source"), Path(folder, "target")
        for name, (given, options) in cases.items():
            yield {"Task": name, **_translating(model, given, options, source)}
        translator = onmt.Translator.load(model)
        write_lines(source, lines)
        write_lines(target, targets)
        scoring = _api_times(lambda part: translator.score(lines[part], targets[part]))
        command = run(OURS, "onmt_score", ["-model", model, "-src", source, "-tgt", target]).seconds
        yield {"Task": "scoring pairs", **scoring, "Command": command, "Server": ""}
        yield {"Task": "`embed`", **_api_times(lambda part: translator.embed(lines[part])), "Command": "", "Server": ""}


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--model", required=True, type=Path)
    parser.add_argument("--src", required=True)
    parser.add_argument("--ref", required=True)
    parser.add_argument("--lines", type=int, default=500)
    given = parser.parse_args(words)
    lines, targets = (list(read_lines(path))[: given.lines] for path in (given.src, given.ref))
    report(measure(given.model, lines, targets), given)


if __name__ == "__main__":
    main()

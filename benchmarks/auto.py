"""`recipe: auto` against a config that a person wrote, for the same minutes.

python -m benchmarks.auto --keep runs/auto --corpus Bribri 3 bzd/train bzd/dev bzd/test es bzd --score test

A corpus is its name, its minutes, the stems of its training, validation and test files, and their two endings.
What is in --keep already is not made again. Choose on `valid`, and score `test` last.
"""

import argparse
import json
import resource
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.reporting import Row, new_parser, report
from onmt import Translator, evaluate
from onmt.files import read_lines, write_lines

# The config gets all the time: its linear schedule shortens to fit.
_SYSTEMS = {"config": ["-config", str(Path(__file__).with_name("by_hand.yaml")), "-train_epochs", "1000"], "auto": []}
# On a shared machine, only CPU time is the same for both.
_TRAIN_BY_CPU_TIME = """
import time
time.monotonic = time.process_time
from onmt.bin.train import main
raise SystemExit(main())
"""


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _trained(folder: Path, flags: Sequence[object]) -> float:
    """The CPU seconds that the whole command took."""
    if not (record := folder / "seconds.json").exists():
        own = ["-save_model", folder / "model", "-log_file", folder / "log", "-seed", 1, "-num_workers", 1]
        before = _children_seconds()
        subprocess.run([sys.executable, "-c", _TRAIN_BY_CPU_TIME, *map(str, [*flags, *own])], check=True)
        write_lines(record, [json.dumps(_children_seconds() - before)])
    return json.loads(record.read_bytes())


def _rows(arguments: argparse.Namespace) -> Iterator[Row]:
    for name, minutes, *stems, source, target in arguments.corpus:
        train, valid, test = ([f"{stem}.{ending}" for ending in (source, target)] for stem in stems)
        files = ["-train_src", train[0], "-train_tgt", train[1], "-valid_src", valid[0], "-valid_tgt", valid[1]]
        for system in arguments.systems:
            folder = arguments.keep / name / system
            seconds = _trained(folder, [*_SYSTEMS[system], *files, "-train_minutes", minutes])
            if arguments.score:
                sources, references = map(list, map(read_lines, test if arguments.score == "test" else valid))
                if not (output := folder / f"{arguments.score}.txt").exists():
                    write_lines(output, Translator.load(folder / "model_best.pt").translate(sources))
                translations = list(read_lines(output))
                (scored,) = evaluate([references], {system: translations}, metrics=["chrF", "BLEU"])["systems"]
                ratio = sum(map(len, translations)) / sum(map(len, references))
                row: Row = {"Corpus": name, "Recipe": system, "CPU minutes": seconds / 60}
                yield row | scored["scores"] | {"Length ratio": f"{ratio:.2f}"}


def main() -> None:
    parser = new_parser(__doc__)
    names = ("NAME", "MINUTES", "TRAIN", "VALID", "TEST", "SRC", "TGT")
    parser.add_argument("--corpus", nargs=len(names), action="append", required=True, metavar=names)
    parser.add_argument("--systems", nargs="+", choices=_SYSTEMS, default=list(_SYSTEMS))
    parser.add_argument("--score", choices=("valid", "test"), help="otherwise it only trains")
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the models")
    arguments = parser.parse_args()
    report(_rows(arguments), arguments)


if __name__ == "__main__":
    main()

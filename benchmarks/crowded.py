"""Times training on a quiet machine, and then beside a program that keeps one core busy.

python -m benchmarks.crowded --src train.fr --tgt train.en
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.commands import OURS
from benchmarks.reporting import Row, new_parser, report
from benchmarks.training import time_once, with_vocabulary
from benchmarks.workloads import WORKLOADS, clean_copy


def measure(name: str, corpus: dict[str, str], folder: Path) -> Row:
    options = with_vocabulary(name, corpus, folder) | {"seed": 1, "model_dtype": "auto"}
    quiet = time_once(OURS, options, folder).tokens_per_second
    with subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"]) as other:
        try:
            crowded = time_once(OURS, options, folder).tokens_per_second
        finally:
            other.kill()
    return {"Workload": name, "Tokens/s, quiet": quiet, "With one core busy": crowded, "Times slower": quiet / crowded}


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--src", required=True)
    parser.add_argument("--tgt", required=True)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=["small-transformer", "small-lstm"])
    given = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as folder:
        corpus = clean_copy(given.src, given.tgt, Path(folder), most_tokens=40)
        report((measure(each, corpus, Path(folder)) for each in given.workloads), given)


if __name__ == "__main__":
    main()

"""How the time and memory of `onmt_prepare` grow: a corpus, and that corpus repeated with each copy's lines numbered.

python -m benchmarks.preparing --input europarl.fr europarl.en --langs fr en --times 1 10
"""

import resource
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.commands import OURS, run
from benchmarks.reporting import Row, new_parser, report
from onmt.files import read_lines, write_lines


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(files: list[str], langs: list[str], times: list[int], flags: list[str]) -> Iterator[Row]:
    pairs = sum(1 for _ in read_lines(files[0]))
    for copies in times:
        with tempfile.TemporaryDirectory() as folder:
            repeated = [Path(folder, language) for language in langs]
            for file, path in zip(files, repeated, strict=True):
                write_lines(path, (f"{line} {copy}" for copy in range(copies) for line in read_lines(file)))
            before = cpu_seconds()
            finished = run(OURS, "onmt_prepare", ["-input", *repeated, "-langs", *langs, "-output", folder, *flags])
            yield {"Pairs": copies * pairs, "CPU seconds": cpu_seconds() - before, "Peak MB": finished.peak_megabytes}


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--input", nargs=2, required=True, help="a file for each language")
    parser.add_argument("--langs", nargs=2, required=True)
    parser.add_argument("--times", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--drop_misaligned", action="store_true")
    given = parser.parse_args(words)
    report(measure(given.input, given.langs, given.times, ["-drop_misaligned"] * given.drop_misaligned), given)


if __name__ == "__main__":
    main()

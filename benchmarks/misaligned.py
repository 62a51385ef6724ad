"""How many wrong pairs `onmt_prepare -drop_misaligned` catches, and how many good ones it loses.

    python -m benchmarks.misaligned --input europarl.fr europarl.en --langs fr en --keep noisy

A quarter of the pairs get another line's target: the next line's, here and there (scattered) or 20 in a row (runs), or
any line's (random). The pairs are first cleaned without the matcher, so that those which count as good are distinct
and plausible. `--keep` leaves the first kind's files to train on: `all` and `kept`, and a clean `valid` and `test`.
"""

import contextlib
import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.reporting import Row, new_parser, report
from onmt.bin import prepare as command
from onmt.files import read_aligned, read_lines, write_lines

KINDS = ("scattered", "runs", "random", "none")
WRONG_ONE_IN, RUN_PAIRS, HELD_OUT_PAIRS = 4, 20, 1000


def target_places(kind: str, pairs: int) -> np.ndarray:
    """For each source, the line whose target it gets."""
    generator, places = np.random.default_rng(1), np.arange(pairs)
    chosen = generator.choice(pairs - 1, pairs // WRONG_ONE_IN, replace=False)
    if kind == "scattered":
        places[chosen] += 1
    elif kind == "random":
        places[chosen] = generator.integers(pairs, size=len(chosen))
    elif kind == "runs":
        stretch = WRONG_ONE_IN * RUN_PAIRS
        for start in range(0, pairs - stretch + 1, stretch):
            places[start + generator.integers(stretch - RUN_PAIRS) :][:RUN_PAIRS] += 1
    return places


def write_pairs(stem: Path, pairs: Iterable[Sequence[str]]) -> list[str]:
    files = [f"{stem}.src", f"{stem}.tgt"]
    for file, lines in zip(files, zip(*pairs, strict=True), strict=True):
        write_lines(file, lines)
    return files


def read_set(folder: Path, name: str, langs: list[str]) -> list[tuple[str, ...]]:
    return list(read_aligned(*(folder / f"{name}.{language}" for language in langs)))


def prepare(files: list[str], langs: list[str], folder: Path, held_out: int, *flags: str) -> None:
    words = ["-input", *files, "-langs", *langs, "-output", folder, "-valid_size", held_out, "-test_size", held_out]
    with contextlib.redirect_stderr(io.StringIO()) as log:
        if command.main([*map(str, words), *flags]):
            raise SystemExit(log.getvalue())


def measure(files: list[str], langs: list[str], most: int, kinds: list[str], keep: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        clean = Path(scratch, "clean")
        prepare(files, langs, clean, HELD_OUT_PAIRS if keep else 0)
        pairs = read_set(clean, "train", langs)[:most]
        good = set(pairs)
        for kind in kinds:
            noisy = [(pairs[line][0], pairs[other][1]) for line, other in enumerate(target_places(kind, len(pairs)))]
            folder = Path(scratch, kind)
            prepare(write_pairs(folder, noisy), langs, folder, 0, "-drop_misaligned")
            is_wrong, is_dropped = np.array([pair not in good for pair in noisy]), np.zeros(len(pairs), bool)
            is_dropped[[int(row.split("\t")[0]) - 1 for row in list(read_lines(folder / "dropped.tsv"))[1:]]] = True
            if keep and kind == kinds[0]:
                write_pairs(keep / "all", noisy)
                write_pairs(keep / "kept", read_set(folder, "train", langs))
                for name in ("valid", "test"):
                    write_pairs(keep / name, read_set(clean, name, langs))
            yield {
                "Wrong pairs": kind,
                "Pairs": len(pairs),
                "Caught, %": 100 * is_dropped[is_wrong].mean() if is_wrong.any() else "",
                "Good ones lost, %": 100 * is_dropped[~is_wrong].mean(),
            }


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--input", nargs="+", required=True, help="a well-aligned corpus, as onmt_prepare takes it")
    parser.add_argument("--langs", nargs=2, required=True)
    parser.add_argument("--pairs", type=int, default=20_000, help="how many to use, from its start")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--keep", type=Path, help="a folder for the files to train on")
    given = parser.parse_args(words)
    report(measure(given.input, given.langs, given.pairs, given.kinds, given.keep), given)


if __name__ == "__main__":
    main()

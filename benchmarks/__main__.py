"""Runs the benchmarks one after another, beside OpenNMT-py, Eole and CTranslate2. Keep the machine quiet.

    tools/setup_peers.sh --eole
    python -m benchmarks --corpus corpora/multi30k --large europarl.fr europarl.en

Each is also a module with its own flags, such as `python -m benchmarks.training -h`.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks import (
    crowded,
    everyday,
    fast,
    large_corpus,
    latency,
    losses,
    scoring,
    time_to_quality,
    training,
    translation,
)
from onmt.errors import UserError

Benchmark = tuple[Callable[[Sequence[str]], None], list[object]]


def benchmarks(given: argparse.Namespace) -> dict[str, Benchmark]:
    """Those whose inputs were given, each with its flags."""

    def files(split: str, *flags: str) -> list[object]:
        paths = (given.corpus / f"{split}.{language}" for language in given.languages)
        return [word for pair in zip(flags, paths, strict=False) for word in pair]

    every_tool = ["--tools", *training.CONTENDERS]
    race = ["--corpus", given.corpus, "--languages", *given.languages, "--keep", given.keep]
    models = given.model or [given.keep / time_to_quality.PEER_MODEL, given.keep / time_to_quality.OUR_MODEL]
    found: dict[str, Benchmark] = {
        "training": (training.main, [*files("train", "--src", "--tgt"), *every_tool]),
        "crowded": (crowded.main, files("train", "--src", "--tgt")),
        "time_to_quality": (time_to_quality.main, race),
        "translation": (translation.main, [*files(given.test, "--src", "--ref"), "--model", *models]),
        "fast": (fast.main, [*files(given.test, "--src", "--ref"), "--model", models[-1]]),
        "latency": (latency.main, [*files(given.test, "--src"), "--model", models[0]]),
    }
    if given.large:
        large = ["--src", given.large[0], "--tgt", given.large[1]]
        papers = ["--workloads", "paper-transformer", "paper-lstm", "--rounds", 2, *every_tool]
        found |= {
            "training_papers": (training.main, [*large, *papers]),
            "losses": (losses.main, large),
            "everyday": (everyday.main, [*large, "--model", models[-1]]),
            "large_corpus": (large_corpus.main, large),
        }
    if given.scored:
        found["scoring"] = (scoring.main, given.scored)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True, help="tokenised train.*, val.* and test files")
    parser.add_argument("--languages", nargs=2, default=["fr", "en"])
    parser.add_argument("--test", default="test2016", help="the test files' name")
    parser.add_argument("--large", nargs=2, metavar=("SRC", "TGT"), help="raw text, for the papers' sizes")
    parser.add_argument("--scored", nargs=3, metavar=("REFERENCE", "BASELINE", "SYSTEM"), help="for scoring")
    parser.add_argument("--model", nargs="+", type=Path, help="by default, the two that time_to_quality trains")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="such as: training translation")
    parser.add_argument("--keep", type=Path, default=Path("runs/benchmarks"), help="a folder for models and results")
    given = parser.parse_args()
    found = benchmarks(given)
    if unknown := set(given.only or []) - set(found):
        parser.error(f"with these inputs, --only takes {', '.join(found)}, and not {', '.join(unknown)}")
    for name in given.only or found:
        print(f"\n## {name}\n", flush=True)
        benchmark, words = found[name]
        try:
            benchmark([*map(str, words), "--save", str(given.keep / f"{name}.json")])
        except UserError as error:
            raise SystemExit(f"error: {error}") from error


if __name__ == "__main__":
    main()

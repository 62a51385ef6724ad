"""Times the other things that users wait for, beside OpenNMT-py where it does the same.

    python -m benchmarks.everyday --src large.fr --tgt large.en --model model.pt

Every command starts with an empty cache. The model should have been trained with `sentencepiece`.
"""

import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.commands import OPENNMT, OURS, Finished, run, write_config
from benchmarks.reporting import Row, new_parser, ratios, report
from onmt.checkpoint.storage import load_checkpoint
from onmt.files import read_lines, write_lines

_VECTORS, _WANTED_VECTORS = 2_000_000, 32_000
_MOSES_PAIRS = 50_000


def _compare(task: str, work: Callable[[str], Finished], tools: Sequence[str], rounds: int) -> Row:
    ours, *peer = zip(*([work(tool) for tool in tools] for _ in range(rounds)), strict=True)
    seconds, peer_seconds = [each.seconds for each in ours], [each.seconds for own in peer for each in own]
    return {
        "Task": task,
        "Seconds": seconds,
        "Peak MB": [each.peak_megabytes for each in ours],
        "OpenNMT-py's seconds": peer_seconds or "",
        "Ratio": ratios(peer_seconds, seconds) if peer else "",
    }


def _counting(source: str, target: str, **options: Any) -> Callable[[str], Finished]:
    def count(tool: str) -> Finished:
        with tempfile.TemporaryDirectory() as folder:
            files = {name: f"{folder}/{name}" for name in ("src_vocab", "tgt_vocab", "save_data")}
            corpus = {"data": {"train": {"path_src": source, "path_tgt": target}}, "n_sample": -1}
            cache = {"cache_dir": folder} if tool == OURS else {}
            config = write_config(Path(folder, "config.yaml"), corpus | files | cache | options)
            return run(tool, "onmt_build_vocab", ["-config", config])

    return count


def _importing(folder: Path) -> Callable[[str], Finished]:
    rows = [" ".join(f"{x:.4f}" for x in row) for row in np.random.default_rng(1).normal(size=(1000, 300))]
    write_lines(folder / "vectors", (f"w{n} {row}" for n, row in zip(range(_VECTORS), itertools.cycle(rows))))
    write_lines(folder / "words", (f"w{n}" for n in range(0, _VECTORS, _VECTORS // _WANTED_VECTORS)))
    files = ["-source", folder / "vectors", "-vocab", folder / "words"]
    numbers = itertools.count()
    return lambda tool: run(
        tool, "onmt_import_embeddings", ["-type", "GloVe", *files, "-output", folder / f"{next(numbers)}.pt"]
    )


def measure(source: str, target: str, model: Path, folder: Path, rounds: int) -> Iterator[Row]:
    both, pairs = (OURS, OPENNMT), sum(1 for _ in read_lines(source))
    yield _compare("`onmt_train -h`", lambda tool: run(tool, "onmt_train", ["-h"]), both, rounds)
    yield _compare(f"Count the words of {pairs:,} pairs", _counting(source, target), both, rounds)

    (folder / "pieces").write_bytes(load_checkpoint(model).all_assets()["src_subword_model"])
    pieces = {f"{side}_subword_model": str(folder / "pieces") for side in ("src", "tgt")}
    splitting = _counting(source, target, transforms=["sentencepiece"], **pieces)
    yield _compare("The same, through SentencePiece", splitting, both, 1)
    moses = _counting(source, target, transforms=["moses"], src_lang="fr", tgt_lang="en", n_sample=_MOSES_PAIRS)
    yield _compare(f"{_MOSES_PAIRS:,} of them, through Moses", moses, [OURS], 1)
    yield _compare(f"Import {_WANTED_VECTORS:,} of {_VECTORS:,} vectors (4.5 GB)", _importing(folder), [OURS], 1)


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--src", required=True)
    parser.add_argument("--tgt", required=True)
    parser.add_argument("--model", required=True, type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as folder:
        report(measure(given.src, given.tgt, given.model, Path(folder), given.rounds), given)


if __name__ == "__main__":
    main()

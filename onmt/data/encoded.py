"""A corpus tokenised once onto the disk, from which pairs are read in any order.

Tokens are numbered in order of appearance, so one pass serves both for counting and for training,
whatever the vocabulary. Memory holds 12 bytes for each pair.
"""

import array
import collections
import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from onmt.config.data import SIDES, Side
from onmt.data.cache import cached
from onmt.data.corpus import Corpus, Pair, encode_pairs
from onmt.data.subwords import Assets
from onmt.data.transforms import SUBWORD_TRANSFORMS
from onmt.files import derive_seed, fingerprint
from onmt.progress import progress_bar

_LAYOUT_VERSION = 1
# Each chunk numbers its words anew, which larger chunks save unless tokenising takes far longer.
_CHUNK_PAIRS, _SLOW_CHUNK_PAIRS = 20000, 5000
_CHUNKS_FOR_WORKERS = 3  # fewer do not repay starting the processes
_LINES_NAMED = 5


class EncodedCorpus:
    def __init__(self, corpus: Corpus, assets: Assets, cache_dir: Path, workers: int, most_lines: int | None) -> None:
        self.corpus = corpus
        self.pipelines = corpus.pipelines(assets, training=True)
        self.sampled = any(pipeline.sampled for pipeline in self.pipelines.values())
        self.fingerprint = fingerprint(_LAYOUT_VERSION, corpus.fingerprint(assets), most_lines)

        def build(folder: Path) -> None:
            pairs = itertools.islice(corpus.pairs(), most_lines)
            _write(folder, _encode_all(corpus, assets, pairs, workers, self.sampled), corpus.name)

        self.folder = cached(cache_dir, f"corpus-{self.fingerprint}", build)
        summary = json.loads((self.folder / "summary.json").read_bytes())
        self.counts: dict[Side, dict[str, int]] = summary["counts"]  # in order of the tokens' numbers
        self.dropped: dict[str, int] = summary["dropped"]
        self.first_dropped_lines: dict[str, list[int]] = summary["first_dropped_lines"]
        self.lengths = np.fromfile(self.folder / "lengths", np.uint16).reshape(-1, 2)  # [pairs, side]
        # With sampling, training starts again from the text each time.
        self._ends = np.fromfile(self.folder / ("text_ends" if self.sampled else "numbers_ends"), np.int64)

    def __len__(self) -> int:
        return len(self.lengths)

    def _records(self, name: str, indices: Iterable[int]) -> Iterator[bytes]:
        # Plain reads, since a memory map would count the whole file as this process's memory.
        with open(self.folder / name, "rb", buffering=0) as stream:
            for index in indices:
                start = stream.seek(self._ends[index - 1] if index else 0)
                yield stream.read(self._ends[index] - start)

    def numbers(self, indices: list[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for index, record in zip(indices, self._records("numbers", indices), strict=True):
            pair = np.frombuffer(record, np.int32)
            yield pair[: self.lengths[index, 0]], pair[self.lengths[index, 0] :]

    def texts(self, indices: list[int]) -> list[Pair]:
        return [tuple(record.decode().split("\n")) for record in self._records("text", indices)]

    def sentences(self, side: Side) -> Iterator[list[str]]:
        """One side's tokens, in the corpus's order."""
        tokens = np.array(list(self.counts[side]), dtype=object)
        with open(self.folder / "numbers", "rb") as stream:
            for source_length, target_length in self.lengths:
                source, target = stream.read(4 * int(source_length)), stream.read(4 * int(target_length))
                yield tokens[np.frombuffer(source if side == "src" else target, np.int32)].tolist()


@dataclasses.dataclass
class _Chunk:
    tokens: list[list[str]]  # for each side, by their numbers in this chunk
    numbers: list[np.ndarray]  # for each side, all kept sentences end to end
    lengths: np.ndarray  # [kept pairs, side]
    dropped: dict[int, str]
    texts: list[bytes]


def _numbering() -> dict[str, int]:
    return collections.defaultdict(itertools.count().__next__)


def _encode(corpus: Corpus, assets: Assets, pairs: list[Pair], index: int, keep_text: bool) -> _Chunk:
    numberings = {side: _numbering() for side in SIDES}

    def number(tokens: list[str], side: Side) -> array.array:
        return array.array("i", list(map(numberings[side].__getitem__, tokens)))

    kept, dropped = encode_pairs(corpus.pipelines(assets, training=True), pairs, derive_seed(index), number)
    chunk = _Chunk([], [], np.empty((len(kept), 2), np.uint16), dropped, [])
    for column, numbering in enumerate(numberings.values()):
        sentences = [pair[column] for pair in kept]
        numbers = np.frombuffer(b"".join(sentences), np.int32)
        is_kept = np.bincount(numbers, minlength=len(numbering)) > 0  # some are only in dropped pairs
        chunk.numbers.append((is_kept.cumsum(dtype=np.int32) - 1)[numbers])
        chunk.tokens.append(list(itertools.compress(numbering, is_kept.tolist())))
        chunk.lengths[:, column] = list(map(len, sentences))
    if keep_text:
        chunk.texts = ["\n".join(pair).encode() for line, pair in enumerate(pairs) if line not in dropped]
    return chunk


def _encode_all(
    corpus: Corpus, assets: Assets, pairs: Iterable[Pair], workers: int, keep_text: bool
) -> Iterator[_Chunk]:
    is_slow = any(name == "moses" or name in SUBWORD_TRANSFORMS for name in corpus.transforms.transforms)
    parts = itertools.batched(pairs, _SLOW_CHUNK_PAIRS if is_slow else _CHUNK_PAIRS)
    jobs = ((corpus, assets, chunk, index, keep_text) for index, chunk in enumerate(parts))
    first = list(itertools.islice(jobs, _CHUNKS_FOR_WORKERS if workers > 1 else 0))
    jobs_again = itertools.chain(first, jobs)
    if len(first) < _CHUNKS_FOR_WORKERS:
        return itertools.starmap(_encode, jobs_again)
    import joblib

    return joblib.Parallel(workers, return_as="generator", batch_size=1)(
        joblib.delayed(_encode)(*job) for job in jobs_again
    )


def _write(folder: Path, encoded: Iterable[_Chunk], name: str) -> None:
    def append(file_name: str, content: bytes) -> int:
        with open(folder / file_name, "ab") as stream:
            start = stream.tell()
            stream.write(content)
        return start

    for file_name in ("lengths", "numbers_ends", "text_ends"):
        append(file_name, b"")
    numberings = [_numbering(), _numbering()]
    counts = [np.zeros(0, np.int64), np.zeros(0, np.int64)]
    dropped: collections.Counter[str] = collections.Counter()
    first_lines, lines_before = collections.defaultdict(list), 0
    with progress_bar() as progress:
        task = progress.add_task(f"Reading {name}", total=None)
        for chunk in encoded:
            side_of_token = np.repeat(np.tile([0, 1], len(chunk.lengths)), chunk.lengths.ravel())
            interleaved = np.empty(len(side_of_token), np.int32)
            for side, numbering in enumerate(numberings):
                renumbered = np.fromiter(map(numbering.__getitem__, chunk.tokens[side]), np.int32)
                interleaved[side_of_token == side] = renumbered[chunk.numbers[side]]
                counts[side].resize(len(numbering), refcheck=False)
                counts[side][renumbered] += np.bincount(chunk.numbers[side])
            append("lengths", chunk.lengths.tobytes())
            start = append("numbers", interleaved.tobytes())
            append("numbers_ends", (start + 4 * chunk.lengths.sum(1, dtype=np.int64).cumsum()).tobytes())
            start = append("text", b"".join(chunk.texts))
            append("text_ends", (start + np.fromiter(map(len, chunk.texts), np.int64).cumsum()).tobytes())
            for line, reason in chunk.dropped.items():
                dropped[reason] += 1
                if dropped[reason] <= _LINES_NAMED:
                    first_lines[reason].append(lines_before + line + 1)
            lines_before += len(chunk.lengths) + len(chunk.dropped)
            progress.update(task, completed=lines_before)
    by_side = {side: dict(zip(numberings[i], counts[i].tolist(), strict=True)) for i, side in enumerate(SIDES)}
    summary = {"counts": by_side, "dropped": dropped, "first_dropped_lines": first_lines}
    (folder / "summary.json").write_bytes(json.dumps(summary).encode())

"""A corpus tokenised once onto the disk, from which pairs are read in any order.

Tokens are numbered in order of appearance, so one pass serves both for counting and for training,
whatever the vocabulary. Memory holds 12 bytes for each pair, and 8 more once its text is asked for.
"""

import collections
import dataclasses
import functools
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from onmt.config.data import SIDES, Side
from onmt.data.cache import cached
from onmt.data.corpus import Corpus, Dropped, Pair, unusable_pairs
from onmt.data.numbering import Tokens
from onmt.data.transform import Assets
from onmt.data.transforms import SUBWORD_TRANSFORMS, Pipeline, tokenize_pairs
from onmt.errors import UserError
from onmt.files import derive_seed, file_digest, fingerprint
from onmt.progress import progress_bar

_CACHE_VERSION = 3  # raise it when the files' layout changes, or what a transform makes of some text
_FINGERPRINT_VERSION = 1  # checkpoints hold fingerprints, and lose their place in the data if this changes
# Each chunk numbers its words anew, which larger chunks save unless tokenising takes far longer.
_CHUNK_PAIRS, _SLOW_CHUNK_PAIRS = 20000, 5000
_CHUNKS_FOR_WORKERS = 3  # fewer do not repay starting the processes


class _Records:
    """A file of byte strings end to end, beside a file of where each ends."""

    def __init__(self, path: Path) -> None:
        self.path, self.ends = path, np.fromfile(f"{path}_ends", np.int64)

    def read(self, indices: Iterable[int]) -> Iterator[bytes]:
        # Plain reads, since a memory map would count the whole file as this process's memory.
        with open(self.path, "rb", buffering=0) as stream:
            for index in indices:
                start = stream.seek(self.ends.item(index - 1) if index else 0)
                yield stream.read(self.ends.item(index) - start)


class EncodedCorpus:
    """The usable pairs of a corpus, by their index among those."""

    def __init__(self, corpus: Corpus, assets: Assets, cache_dir: Path, workers: int, most_lines: int | None) -> None:
        self.corpus, self._cache_dir = corpus, cache_dir
        self.pipelines = corpus.pipelines(assets, training=True)
        self.sampled = any(pipeline.sampled for pipeline in self.pipelines.values())
        # An older run's fingerprint left out the files that onmt_tokenize's arguments name.
        known = {k: v for k, v in assets.items() if not (corpus.transforms.legacy_text and "_onmttok_" in k)}
        self.fingerprint = fingerprint(_FINGERPRINT_VERSION, corpus.fingerprint(known), most_lines)

        def build(folder: Path) -> None:
            _write(folder, _encode_all(self.pipelines, itertools.islice(corpus.pairs(), most_lines), workers), corpus)

        name = f"corpus-{fingerprint(_CACHE_VERSION, corpus.fingerprint(assets), most_lines)}"
        self.folder = cached(cache_dir, name, build)
        summary = json.loads((self.folder / "summary.json").read_bytes())
        self.counts: dict[Side, dict[str, int]] = summary["counts"]  # in order of the tokens' numbers
        self.dropped = Dropped(**summary["dropped"])
        self.lengths = np.fromfile(self.folder / "lengths", np.uint16).reshape(-1, 2)  # [pairs, side]

    def __len__(self) -> int:
        return len(self.lengths)

    @functools.cached_property
    def _numbers(self) -> _Records:
        return _Records(self.folder / "numbers")

    @functools.cached_property
    def _kept_before_dropped(self) -> np.ndarray:
        dropped = np.fromfile(self.folder / "dropped", np.int64)
        return dropped - np.arange(len(dropped))

    @functools.cached_property
    def _texts(self) -> _Records:
        """Copied on first use, since a compressed file cannot be read in any order."""
        name = f"text-{fingerprint(_CACHE_VERSION, self.corpus.digests)}"
        return _Records(cached(self._cache_dir, name, functools.partial(_write_texts, self.corpus)) / "text")

    def numbers(self, indices: list[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for index, record in zip(indices, self._numbers.read(indices), strict=True):
            pair = np.frombuffer(record, np.int32)
            yield pair[: self.lengths[index, 0]], pair[self.lengths[index, 0] :]

    def lines(self, indices: list[int]) -> np.ndarray:
        """In the user's files, from 1."""
        return indices + self._kept_before_dropped.searchsorted(indices, "right") + 1

    def texts(self, indices: list[int]) -> list[Pair]:
        parts = (record.decode().partition("\n") for record in self._texts.read(self.lines(indices) - 1))
        return [(source, target) for source, _, target in parts]

    def sentences(self, side: Side) -> Iterator[list[str]]:
        """One side's tokens, in the corpus's order."""
        tokens = np.array(list(self.counts[side]), dtype=object)
        with open(self.folder / "numbers", "rb") as stream:
            for source_length, target_length in self.lengths:
                source, target = stream.read(4 * int(source_length)), stream.read(4 * int(target_length))
                yield tokens[np.frombuffer(source if side == "src" else target, np.int32)].tolist()


@dataclasses.dataclass(slots=True)
class EncodedLine:
    """Where a pair stands in the user's files, looked up only when it is asked for."""

    encoded: EncodedCorpus
    index: int

    @property
    def corpus(self) -> str:
        return self.encoded.corpus.name

    @property
    def line(self) -> int:
        return int(self.encoded.lines([self.index])[0])

    @property
    def texts(self) -> Pair:
        return self.encoded.texts([self.index])[0]


@dataclasses.dataclass
class _Chunk:
    """Some consecutive lines, tokenised."""

    tokens: list[list[str]]  # for each side, by their numbers in this chunk
    numbers: list[np.ndarray]  # for each side, all kept sentences end to end
    lengths: np.ndarray  # [kept pairs, side]
    dropped: dict[int, str]


def _encode(pipelines: dict[Side, Pipeline], pairs: Sequence[Pair], index: int) -> _Chunk:
    sides = list(map(Tokens.of, tokenize_pairs(pipelines, pairs, derive_seed(index)).values()))
    lengths = np.stack([each.lengths.clip(0, pipelines[s].most_tokens) for s, each in zip(SIDES, sides, strict=True)])
    dropped = unusable_pairs(pipelines, pairs, zip(*lengths.tolist(), strict=True))
    lengths[:, list(dropped)] = 0
    tokens, numbers = zip(*(each.cut(own).numbered() for each, own in zip(sides, lengths, strict=True)), strict=True)
    return _Chunk(list(tokens), list(numbers), lengths.T[lengths[0] > 0].astype(np.uint16), dropped)


def _encode_all(pipelines: dict[Side, Pipeline], pairs: Iterable[Pair], workers: int) -> Iterator[_Chunk]:
    is_slow = any(name == "moses" or name in SUBWORD_TRANSFORMS for name in pipelines["src"].options.transforms)
    parts = itertools.batched(pairs, _SLOW_CHUNK_PAIRS if is_slow else _CHUNK_PAIRS)
    jobs = ((pipelines, chunk, index) for index, chunk in enumerate(parts))
    first = list(itertools.islice(jobs, _CHUNKS_FOR_WORKERS if workers > 1 else 0))
    jobs_again = itertools.chain(first, jobs)
    if len(first) < _CHUNKS_FOR_WORKERS:
        return itertools.starmap(_encode, jobs_again)
    import joblib

    return joblib.Parallel(workers, return_as="generator", batch_size=1)(
        joblib.delayed(_encode)(*job) for job in jobs_again
    )


def _append(path: Path, content: bytes) -> int:
    """Where the content starts."""
    with open(path, "ab") as stream:
        start = stream.tell()
        stream.write(content)
    return start


def _append_records(path: Path, content: bytes, sizes: np.ndarray) -> None:
    _append(Path(f"{path}_ends"), (_append(path, content) + sizes.cumsum(dtype=np.int64)).tobytes())


def _write_texts(corpus: Corpus, folder: Path) -> None:
    if list(map(file_digest, corpus.paths)) != corpus.digests:
        raise UserError(f"Corpus {corpus.describe()} has changed since training began.")
    for pairs in itertools.batched(corpus.pairs(), _CHUNK_PAIRS):
        records = ["\n".join(pair).encode() for pair in pairs]
        _append_records(folder / "text", b"".join(records), np.fromiter(map(len, records), np.int64))


def _write(folder: Path, encoded: Iterable[_Chunk], corpus: Corpus) -> None:
    numberings: list[dict[str, int]] = [collections.defaultdict(itertools.count().__next__) for _ in SIDES]
    counts = [np.zeros(0, np.int64), np.zeros(0, np.int64)]
    dropped, lines_before = Dropped(), 0
    with progress_bar() as progress:
        task = progress.add_task(f"Reading {corpus.name}", total=None)
        for chunk in encoded:
            side_of_token = np.repeat(np.tile(np.array([0, 1], np.int8), len(chunk.lengths)), chunk.lengths.ravel())
            interleaved = np.empty(len(side_of_token), np.int32)
            for side, own in enumerate(numberings):
                renumbered = np.fromiter(map(own.__getitem__, chunk.tokens[side]), np.int32)
                interleaved[side_of_token == side] = renumbered[chunk.numbers[side]]
                counts[side].resize(len(own), refcheck=False)
                counts[side][renumbered] += np.bincount(chunk.numbers[side])
            _append(folder / "lengths", chunk.lengths.tobytes())
            _append_records(folder / "numbers", interleaved.tobytes(), 4 * chunk.lengths.sum(1))
            _append(folder / "dropped", (lines_before + np.fromiter(chunk.dropped, np.int64)).tobytes())
            dropped.add(chunk.dropped, lines_before)
            lines_before += len(chunk.lengths) + len(chunk.dropped)
            progress.update(task, completed=lines_before)
    corpus.refuse_if_empty(lines_before - sum(dropped.counts.values()), dropped)  # here, so that it is not cached
    by_side = {side: dict(zip(numberings[i], counts[i].tolist(), strict=True)) for i, side in enumerate(SIDES)}
    summary = {"counts": by_side, "dropped": dataclasses.asdict(dropped)}
    (folder / "summary.json").write_bytes(json.dumps(summary).encode())

"""The endless, resumable stream of training batches. The seed and a position decide all of it."""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from onmt.config.data import SIDES, BatchOptions
from onmt.data.batch import Example
from onmt.data.batching import cut_points
from onmt.data.corpus import encode_pairs, to_ids
from onmt.data.encoded import EncodedCorpus, EncodedLine
from onmt.data.joining import varied_pairs
from onmt.data.vocab import Vocabs
from onmt.errors import UserError
from onmt.files import derive_seed

_ADDED_SYMBOLS = np.array([0, 2], np.uint16)  # a target costs its start and end symbols too, as in OpenNMT-py


@dataclasses.dataclass(frozen=True)
class Position:
    """A place in the stream, for one seed and one way of cutting batches."""

    bucket: int = 0  # counted over all epochs
    batch: int = 0


@dataclasses.dataclass(frozen=True)
class PlannedBatch:
    """Every rank knows every batch's size, but reads only its own."""

    sentences: int
    target_tokens: int  # with the end symbols
    read: Callable[[], list[Example]]
    following: Position
    epochs_done: float


@dataclasses.dataclass(frozen=True)
class Update:
    """The batches of one step."""

    planned: list[PlannedBatch]  # of all ranks
    own: list[list[Example]]


@dataclasses.dataclass(frozen=True)
class _Draw:
    """One corpus's part of a bucket."""

    lengths: np.ndarray  # [pairs, side]
    read: Callable[[np.ndarray], list[Example]]  # takes rows of `lengths`


class _Shuffled:
    """One corpus, repeated for ever, in a new order each time."""

    def __init__(self, encoded: EncodedCorpus, vocabs: Vocabs, seed: int) -> None:
        self.encoded, self.vocabs, self.seed = encoded, vocabs, seed
        self.ids = [np.array(vocabs[side].encode(encoded.counts[side], side), np.int32) for side in SIDES]
        self._lap, self._order = -1, np.zeros(0, np.uint32)

    def _indices(self, start: int, stop: int) -> np.ndarray:
        size, parts = len(self.encoded), [np.zeros(0, np.uint32)]
        for lap in range(start // size, math.ceil(stop / size)):
            if lap != self._lap:
                self._lap, self._order = lap, np.arange(size, dtype=np.uint32)
                np.random.default_rng([self.seed, lap]).shuffle(self._order)
            parts.append(self._order[max(start - lap * size, 0) : stop - lap * size])
        return np.concatenate(parts)

    def draw(self, start: int, stop: int) -> _Draw:
        return self.take(self._indices(start, stop), derive_seed(self.seed, start))

    def take(self, indices: np.ndarray, seed: int) -> _Draw:
        if self.encoded.sampled or self.encoded.corpus.join_pairs or self.encoded.corpus.made_up_words:
            return self._sample(indices, seed)

        def read(rows: np.ndarray) -> list[Example]:
            wanted = indices[rows].tolist()
            return [
                Example(self.ids[0][source], self.ids[1][target], EncodedLine(self.encoded, index))
                for index, (source, target) in zip(wanted, self.encoded.numbers(wanted), strict=True)
            ]

        return _Draw(self.encoded.lengths[indices], read)

    def _sample(self, indices: np.ndarray, seed: int) -> _Draw:
        """From the text again, since it gives other tokens each time."""
        examples: list[Example] = []
        for start in range(0, len(indices), 5000):
            wanted = indices[start : start + 5000].tolist()
            own_seed = derive_seed(seed, start)
            lines = varied_pairs(self.encoded, wanted, own_seed)
            pairs = [line.texts for line in lines]
            usable, unusable = encode_pairs(self.encoded.pipelines, pairs, own_seed, to_ids(self.vocabs))
            origins = (line for row, line in enumerate(lines) if row not in unusable)
            examples += [Example(np.array(source), np.array(target), next(origins)) for source, target in usable]
        lengths = np.array([list(map(len, example)) for example in examples], np.uint16).reshape(-1, 2)
        return _Draw(lengths, lambda rows: [examples[row] for row in rows])


class _Bucket:
    """Pairs from every corpus, cut into batches that come in a random order."""

    def __init__(self, draws: Sequence[_Draw], options: BatchOptions, generator: np.random.Generator) -> None:
        self.draws, self.lengths = draws, np.concatenate([draw.lengths for draw in draws])
        mixed = generator.permutation(len(self.lengths))  # or sorting would keep the corpora apart
        costs = self.lengths[mixed] + _ADDED_SYMBOLS
        order, self.bounds = cut_points(costs, options.batch_size, options.batch_type, options.batch_size_multiple)
        self.rows, self.turns = mixed[order], generator.permutation(len(self.bounds) - 1)
        # The share of the examples that comes before each batch, and then 1.
        self.shares = np.append(0, np.diff(self.bounds)[self.turns].cumsum()) / max(len(self.rows), 1)

    def __len__(self) -> int:
        return len(self.turns)

    def batch(self, number: int, following: Position, epochs_done: float) -> PlannedBatch:
        rows = self.rows[self.bounds[self.turns[number]] : self.bounds[self.turns[number] + 1]]
        tokens = int(self.lengths[rows, 1].sum()) + len(rows)
        return PlannedBatch(len(rows), tokens, functools.partial(self._read, rows), following, epochs_done)

    def _read(self, rows: np.ndarray) -> list[Example]:
        examples = []
        for draw in self.draws:
            examples += draw.read(rows[rows < len(draw.lengths)])
            rows = rows[rows >= len(draw.lengths)] - len(draw.lengths)
        return examples


class Loader:
    """An epoch is as many pairs as the corpora hold together, shared out by their weights."""

    def __init__(self, corpora: Sequence[EncodedCorpus], vocabs: Vocabs, options: BatchOptions, seed: int) -> None:
        self.options, self.seed = options, seed
        self.streams = [_Shuffled(each, vocabs, derive_seed(seed, "order", n)) for n, each in enumerate(corpora)]
        pairs, weights = sum(map(len, corpora)), [each.corpus.weight for each in corpora]
        self.quotas = [max(1, round(pairs * weight / sum(weights))) for weight in weights]
        self.buckets_in_epoch = min(math.ceil(pairs / options.bucket_size), max(self.quotas))

    @functools.cached_property
    def batches_in_epoch(self) -> int:
        """Exact if an epoch fits one bucket; otherwise an estimate from the first."""
        return len(self._plan(0)) * self.buckets_in_epoch

    def position_at(self, epochs: float) -> Position:
        """Where as many examples have been read as in `epochs`, to the nearest batch."""
        bucket, share = divmod(epochs * self.buckets_in_epoch, 1)
        return Position(int(bucket), int(np.abs(self._plan(int(bucket)).shares - share).argmin()))

    def mixed_batch(self, seed: int) -> list[Example]:
        """Random pairs, about a batch of them. A real batch has one length, so it is a poor sample."""
        generator, examples = np.random.default_rng(seed), []
        for stream, quota in zip(self.streams, self.quotas, strict=True):
            count = math.ceil(self.options.batch_size * quota / sum(self.quotas))
            indices = generator.integers(len(stream.encoded), size=count)
            if self.options.batch_type == "tokens":
                costs = (stream.encoded.lengths[indices] + _ADDED_SYMBOLS).max(1)
                indices = indices[: costs.cumsum(dtype=np.int64).searchsorted(count) + 1]
            draw = stream.take(indices, seed)
            examples += draw.read(np.arange(len(draw.lengths)))
        return examples

    def _plan(self, number: int) -> _Bucket:
        per_epoch = self.buckets_in_epoch
        draws = [
            stream.draw(quota * number // per_epoch, quota * (number + 1) // per_epoch)
            for stream, quota in zip(self.streams, self.quotas, strict=True)
        ]
        return _Bucket(draws, self.options, np.random.default_rng([derive_seed(self.seed, "batches"), number]))

    def batches(self, start: Position) -> Generator[PlannedBatch]:
        empty_buckets = 0
        with ThreadPoolExecutor(1) as ahead:
            upcoming = ahead.submit(self._plan, start.bucket)
            for bucket in itertools.count(start.bucket):
                plan, upcoming = upcoming.result(), ahead.submit(self._plan, bucket + 1)
                empty_buckets = 0 if plan else empty_buckets + 1
                if empty_buckets > 100:
                    raise UserError("filtertoolong drops every sampled pair. Raise src_seq_length and tgt_seq_length.")
                for number in range(start.batch if bucket == start.bucket else 0, len(plan)):
                    following = Position(bucket, number + 1) if number + 1 < len(plan) else Position(bucket + 1)
                    yield plan.batch(
                        number, following, (bucket + float(plan.shares[number + 1])) / self.buckets_in_epoch
                    )

    def updates(self, start: Position, sizes: Iterator[int], rank: int, ranks: int) -> Generator[Update]:
        """`sizes` counts each update's batches on all ranks. The next is read while this one is in use."""

        def read() -> Update:
            planned = list(itertools.islice(batches, next(sizes)))
            return Update(planned, [batch.read() for batch in planned[rank::ranks]])

        with contextlib.closing(self.batches(start)) as batches, ThreadPoolExecutor(1) as ahead:
            upcoming = ahead.submit(read)
            while True:
                update, upcoming = upcoming.result(), ahead.submit(read)
                yield update

"""A parallel corpus as text: its files, its transforms, and the pairs that it cannot use."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import cast

from onmt.config.data import MAX_SENTENCE_TOKENS, SIDES, CorpusOptions, Side, language_code
from onmt.config.transforms import TransformOptions
from onmt.data.transform import Assets
from onmt.data.transforms import Pipeline, apply_to_pairs
from onmt.data.vocab import Vocabs
from onmt.errors import UserError
from onmt.files import STANDARD_STREAM, file_digest, fingerprint, read_aligned
from onmt.paths import exists, is_dir, is_file

BLANK = "a side is blank"
FILTERED = "filtertoolong"
OVER_LIMIT = f"over the limit of {MAX_SENTENCE_TOKENS:,} tokens"
OVER_POSITIONS = "more tokens than the pretrained model has positions"
TOO_LONG = {OVER_LIMIT, OVER_POSITIONS}

Pair = tuple[str, str]

_LINES_NAMED = 5


@dataclasses.dataclass
class Dropped:
    """The pairs that cannot be used, by reason."""

    counts: dict[str, int] = dataclasses.field(default_factory=dict)
    first_lines: dict[str, list[int]] = dataclasses.field(default_factory=dict)

    def add(self, reasons: Mapping[int, str], lines_before: int = 0) -> None:
        for index, reason in reasons.items():
            self.counts[reason] = self.counts.get(reason, 0) + 1
            if self.counts[reason] <= _LINES_NAMED:
                self.first_lines.setdefault(reason, []).append(lines_before + index + 1)

    def where(self, reason: str) -> str:
        return name_lines(self.first_lines[reason], self.counts[reason])

    def describe(self, without_lines: Container[str] = ()) -> str:
        """To go on from a clause."""
        return "".join(
            f"; {count:,} dropped ({reason}{'' if reason in without_lines else f': {self.where(reason)}'})"
            for reason, count in self.counts.items()
        )


def name_lines(lines: Sequence[int], count: int) -> str:
    """`lines` are the first of `count`."""
    return f"line {', '.join(map(str, lines[:_LINES_NAMED]))}{', …' if count > _LINES_NAMED else ''}"


@dataclasses.dataclass(frozen=True)
class Corpus:
    """One direction of a corpus under `data`."""

    name: str
    paths: tuple[str, str]
    transforms: TransformOptions
    weight: float = 1
    join_pairs: float = 0
    made_up_words: float = 0
    is_reversed: bool = False

    @classmethod
    def of(cls, name: str, options: CorpusOptions, transforms: TransformOptions) -> Corpus:
        paths = (options.path_src, options.path_tgt)
        for path in paths:
            if path == STANDARD_STREAM or (exists(path) and not is_file(path) and not is_dir(path)):
                raise UserError(
                    f"Corpus {name}: {path} is a pipe or a device, and a corpus is read more than once. "
                    "Name a file. A compressed one is read as it is."
                )
        own = transforms.for_corpus(options)
        return cls(name, paths, own, options.weight or 1.0, options.join_pairs, options.made_up_words)

    def reversed(self) -> Corpus:
        """Target to source. Each side of the model keeps its subwords, and takes the other's language."""
        languages = {"src_lang": self.transforms.tgt_lang, "tgt_lang": self.transforms.src_lang}
        transforms = self.transforms.model_copy(update=languages)
        return dataclasses.replace(self, paths=self.paths[::-1], transforms=transforms, is_reversed=True)

    @property
    def languages(self) -> tuple[str, str]:
        return language_code(self.transforms.src_lang), language_code(self.transforms.tgt_lang)

    @property
    def direction_name(self) -> str:
        """Such as `valid.fr-de`."""
        source, target = self.languages
        if source and target and source != target:
            return f"{self.name}.{source}-{target}"
        return self.name + ".reversed" * self.is_reversed

    def pairs(self) -> Iterator[Pair]:
        return cast(Iterator[Pair], read_aligned(*self.paths, allow_blank_tail=True))

    @functools.cached_property
    def digests(self) -> list[str]:
        return [file_digest(path) for path in self.paths]

    def fingerprint(self, assets: Assets) -> str:
        """Equal for the same text through the same transforms, wherever the files are."""
        models = {name: hashlib.sha256(content).hexdigest() for name, content in assets.items()}
        return fingerprint(self.digests, self.transforms.identity(), models)

    def pipelines(self, assets: Assets, training: bool) -> dict[Side, Pipeline]:
        return {side: Pipeline(self.transforms, side, assets, training) for side in SIDES}

    def describe(self) -> str:
        return f"{self.name}{', reversed' * self.is_reversed} ({self.paths[0]}, {self.paths[1]})"

    def refuse_if_empty(self, usable_pairs: int, dropped: Dropped) -> None:
        if not usable_pairs:
            raise UserError(f"Corpus {self.describe()} has no usable pair{dropped.describe()}.")


@dataclasses.dataclass(frozen=True)
class CorpusLine:
    """Where a pair stands in the user's files."""

    corpus: str
    line: int
    texts: Pair


def to_ids(vocabs: Vocabs) -> Callable[[list[str], Side], list[int]]:
    """For text that the vocabulary was not counted on, whose pieces it may have to spell, as in translation."""
    return lambda tokens, side: vocabs.encode(vocabs[side].spell(tokens), side)


def encode_pairs[Numbers: Sequence[int]](
    pipelines: dict[Side, Pipeline], pairs: Sequence[Pair], seed: int, encode: Callable[[list[str], Side], Numbers]
) -> tuple[list[tuple[Numbers, Numbers]], dict[int, str]]:
    """The numbers of each usable pair's tokens, and the reason for each index that cannot be used."""
    sources, targets = apply_to_pairs(pipelines, pairs, seed, encode)
    unusable = unusable_pairs(pipelines, pairs, zip(map(len, sources), map(len, targets), strict=True))
    return [pair for index, pair in enumerate(zip(sources, targets, strict=True)) if index not in unusable], unusable


def unusable_pairs(
    pipelines: dict[Side, Pipeline], pairs: Sequence[Pair], lengths: Iterable[Sequence[int]]
) -> dict[int, str]:
    """The reason for each such index, from the `lengths` of each pair's sides in tokens."""
    filters = pipelines["src"].training and "filtertoolong" in pipelines["src"].options.transforms
    longest = text.conventions.longest if (text := pipelines["src"].pretrained) else MAX_SENTENCE_TOKENS
    unusable = {}
    for index, (source, target) in enumerate(lengths):
        if not source or not target:
            unusable[index] = FILTERED if filters and all(map(str.strip, pairs[index])) else BLANK
        elif source > MAX_SENTENCE_TOKENS or target > MAX_SENTENCE_TOKENS:
            unusable[index] = OVER_LIMIT
        elif source > longest or target > longest:
            unusable[index] = OVER_POSITIONS
    return unusable

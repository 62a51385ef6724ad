"""A parallel corpus as text: its files, its transforms, and the pairs that it cannot use."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Iterator, Sequence

from onmt.config.data import MAX_SENTENCE_TOKENS, SIDES, CorpusOptions, Side
from onmt.config.transforms import TransformOptions
from onmt.data.subwords import Assets
from onmt.data.transforms import Pipeline
from onmt.errors import UserError
from onmt.files import file_digest, fingerprint, read_aligned

BLANK = "a side is blank"
FILTERED = "filtertoolong"
OVER_LIMIT = f"over the limit of {MAX_SENTENCE_TOKENS:,} tokens"

Pair = tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Corpus:
    name: str
    paths: tuple[str, str]
    transforms: TransformOptions
    weight: float = 1

    @classmethod
    def of(cls, name: str, options: CorpusOptions, transforms: TransformOptions) -> Corpus:
        return cls(name, (options.path_src, options.path_tgt), transforms.for_corpus(options), options.weight)

    def reversed(self) -> Corpus:
        """Target to source. Each side of the model keeps its subwords, and takes the other's language."""
        languages = {"src_lang": self.transforms.tgt_lang, "tgt_lang": self.transforms.src_lang}
        transforms = self.transforms.model_copy(update=languages)
        return Corpus(f"{self.name}, reversed", self.paths[::-1], transforms, self.weight)

    def pairs(self) -> Iterator[Pair]:
        return read_aligned(*self.paths, allow_blank_tail=True)

    @functools.cached_property
    def digests(self) -> list[str]:
        return [file_digest(path) for path in self.paths]

    def fingerprint(self, assets: Assets) -> str:
        """Equal for the same text through the same transforms, wherever the files are."""
        paths = {f"{side}_subword_{name}" for side in SIDES for name in ("model", "vocab")}
        models = {name: hashlib.sha256(content).hexdigest() for name, content in assets.items()}
        return fingerprint(self.digests, self.transforms.model_dump(exclude=paths), models)

    def pipelines(self, assets: Assets, training: bool) -> dict[Side, Pipeline]:
        return {side: Pipeline(self.transforms, side, assets, training) for side in SIDES}

    def describe(self) -> str:
        return f"{self.name} ({self.paths[0]}, {self.paths[1]})"

    def refuse_if_empty(self, usable_pairs: int, why: str = "") -> None:
        if not usable_pairs:
            raise UserError(f"Corpus {self.describe()} has no usable pair{why}.")


def encode_pairs[Numbers: Sequence[int]](
    pipelines: dict[Side, Pipeline], pairs: Sequence[Pair], seed: int, encode: Callable[[list[str], Side], Numbers]
) -> tuple[list[tuple[Numbers, Numbers]], dict[int, str]]:
    """The numbers of each usable pair's tokens, and the reason for each index that cannot be used."""

    def encoded(column: int, side: Side) -> list[Numbers]:
        lines = [pair[column] for pair in pairs]
        return pipelines[side].apply_all(lines, seed + column, lambda tokens: encode(tokens, side))

    filters = pipelines["src"].training and "filtertoolong" in pipelines["src"].options.transforms
    usable, unusable = [], {}
    for index, (source, target) in enumerate(zip(encoded(0, "src"), encoded(1, "tgt"), strict=True)):
        if not source or not target:
            unusable[index] = FILTERED if filters and all(map(str.strip, pairs[index])) else BLANK
        elif len(source) > MAX_SENTENCE_TOKENS or len(target) > MAX_SENTENCE_TOKENS:
            unusable[index] = OVER_LIMIT
        else:
            usable.append((source, target))
    return usable, unusable

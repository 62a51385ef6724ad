"""Raw text in, detokenised text out."""

import dataclasses
import functools
import secrets
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from onmt.config.data import MAX_SENTENCE_TOKENS
from onmt.config.transforms import TransformOptions
from onmt.config.translation import SearchOptions, translation_options
from onmt.data.batching import cut_batches
from onmt.data.subwords import Assets
from onmt.data.transforms import Pipeline, split_tokens
from onmt.data.vocab import UNK
from onmt.errors import UserError
from onmt.files import StrPath, derive_seed, read_lines
from onmt.runtime import keep_freed_memory, side_by_side, within_memory
from onmt.translate.engine import Engine, Hypothesis, Query
from onmt.translate.loading import load_model

_ROW_COST = 8  # in source tokens: a row's logits take memory however short its source


@dataclasses.dataclass(frozen=True)
class Translation:
    text: str = ""
    score: float = 0.0  # the log-probability, with the length and coverage penalties
    tokens: Sequence[str] = ()
    was_cut: bool = False  # it reached the length limit
    attention: np.ndarray | None = None  # [tokens, source tokens], on request


@dataclasses.dataclass(frozen=True)
class Source:
    """A line as the model reads it."""

    tokens: list[str]
    prefix: list[str]  # of the translation
    stays_split: bool  # it came in pieces, so its translation goes back in pieces

    @property
    def is_too_long(self) -> bool:
        return max(len(self.tokens), len(self.prefix)) > MAX_SENTENCE_TOKENS


class Translator:
    def __init__(
        self,
        engine: Engine,
        transforms: TransformOptions,
        assets: Assets,
        options: SearchOptions,
        own_transforms: bool = True,
    ) -> None:
        """`own_transforms` says that the user did not ask for them, so text in pieces may pass them by."""
        self.engine, self.options, self.own_transforms = engine, options, own_transforms
        self.source_pipeline = Pipeline(transforms, "src", assets)
        self.target_pipeline = Pipeline(transforms, "tgt", assets)
        self._phrase_table = functools.cache(_read_phrase_table)
        self._phrase_table(options.phrase_table)  # so that a bad one is found before any work

    @classmethod
    def load(cls, model: StrPath | Sequence[StrPath], **options: Any) -> Self:
        """Takes checkpoints or a CTranslate2 folder, and the engine, search and transform options."""
        given = translation_options(options)
        paths = model if isinstance(model, Sequence) and not isinstance(model, str) else [model]
        search = SearchOptions.pick(given)
        keep_freed_memory()
        return cls(*load_model(paths, given), search, "transforms" not in given)

    def translate(self, lines: Iterable[str], **options: Any) -> list[str]:
        """The best translation of each line. `options` replace the search options for this call."""
        return [found[0].text for found in self.n_best(lines, **options)]

    def n_best(
        self, lines: Iterable[str], prefixes: Sequence[str] | None = None, with_attention: bool = False, **options: Any
    ) -> list[list[Translation]]:
        """`n_best` translations of each line, each starting with its entry of `prefixes`."""
        search_options = SearchOptions.parse(self.options.model_dump() | options) if options else self.options
        return self.search(self._read_or_refuse(lines, prefixes), search_options, with_attention)

    def score(self, lines: Iterable[str], translations: Sequence[str]) -> list[float]:
        """The log-probability of each translation. That of a blank line's is 0."""
        return self.score_prefixes(self._read_or_refuse(lines, translations, whole=True))

    def _read_or_refuse(self, lines: Iterable[str], targets: Sequence[str] | None, whole: bool = False) -> list[Source]:
        if isinstance(lines, str) or isinstance(targets, str):
            raise UserError("Give a list of sentences, such as ['Bonjour.'], not one string.")
        lines = list(lines)
        if targets is not None and len(targets) != len(lines):
            raise UserError(f"There are {len(lines)} sentences, but {len(targets)} targets or prefixes.")
        sources = self.read_all(lines, targets, whole)
        for number, source in enumerate(sources, start=1):
            if source.is_too_long:
                raise UserError(f"Sentence {number} is over the limit of {MAX_SENTENCE_TOKENS:,} tokens. Split it.")
        return sources

    def read(self, line: str, target: str = "") -> Source:
        return self.read_all([line], [target])[0]

    def read_all(self, lines: Sequence[str], targets: Sequence[str] | None = None, whole: bool = False) -> list[Source]:
        """`targets` are the starts of the translations, or with `whole`, all of them."""
        targets, sources = targets or [""] * len(lines), []
        in_pieces = zip(self.source_pipeline.are_split(lines), self.target_pipeline.are_split(targets), strict=True)
        for line, target, (line_is_split, target_is_split) in zip(lines, targets, in_pieces, strict=True):
            if self.own_transforms and line_is_split:
                sources.append(Source(split_tokens(line), split_tokens(target), stays_split=True))
                continue
            prefix = self.target_pipeline.apply(target, target_is_split, without=() if whole else ["suffix"])
            tokens = self.source_pipeline.apply(line, line_is_split)
            sources.append(Source(tokens, prefix or self.target_pipeline.prefix_tokens(), stays_split=False))
        return sources

    def _batches(self, sources: Sequence[Source], options: SearchOptions) -> list[list[int]]:
        """Blank and overlong lines are in none."""
        usable = np.array([i for i, each in enumerate(sources) if each.tokens and not each.is_too_long], int)
        lengths = np.array([max(len(sources[i].tokens), len(sources[i].prefix)) for i in usable], int)[:, None]
        if options.batch_size:
            cuts = cut_batches(lengths, options.batch_size, options.batch_type)
        else:
            cuts = cut_batches(lengths + _ROW_COST, self.engine.batch_tokens // options.beam_size, "tokens")
        return [usable[cut].tolist() for cut in cuts]

    def _encode(self, source: Source) -> tuple[list[int], list[int]]:
        return self.engine.vocabs.src.encode(source.tokens, "src"), self.engine.vocabs.tgt.encode(source.prefix, "tgt")

    def search(
        self, sources: Sequence[Source], options: SearchOptions, with_attention: bool = False, first_line: int = 0
    ) -> list[list[Translation]]:
        """Exactly `n_best` for each source; blank ones for a source that is blank or too long."""
        seed = options.seed if options.seed >= 0 else secrets.randbits(32)

        def query(index: int) -> Query:
            source, prefix = self._encode(sources[index])
            own_seed = derive_seed(seed, first_line + index) if options.samples else 0
            return Query(source, prefix, options.length_limit(len(source), len(prefix)), own_seed)

        def search(queries: Sequence[Query]) -> list[list[Hypothesis]]:
            return self.engine.search(queries, options, with_attention or options.replace_unk)

        results: list[list[Translation]] = [[] for _ in sources]
        batches, at_once = self._batches(sources, options)[::-1], self.engine.batches_at_once  # the slowest first
        searched = side_by_side(lambda batch: within_memory(search, list(map(query, batch))), batches, at_once)
        for batch, found in zip(batches, searched, strict=True):
            for index, hypotheses in zip(batch, found, strict=True):
                results[index] = [self._write(sources[index], each, options) for each in hypotheses]
        return [found + (found[-1:] or [Translation()]) * (options.n_best - len(found)) for found in results]

    def score_prefixes(self, sources: Sequence[Source]) -> list[float]:
        """Takes each source's prefix as its whole translation."""
        scores = np.zeros(len(sources))
        for batch in self._batches(sources, self.options):
            scores[batch] = within_memory(self.engine.score, [self._encode(sources[index]) for index in batch])
        return scores.tolist()

    def _write(self, source: Source, hypothesis: Hypothesis, options: SearchOptions) -> Translation:
        tokens = [self.engine.vocabs.tgt.tokens[index] for index in hypothesis.ids]
        tokens[: len(source.prefix)] = source.prefix[: len(tokens)]  # as given, even if unknown
        if options.replace_unk and hypothesis.attention is not None:
            phrases = self._phrase_table(options.phrase_table)
            attended = [source.tokens[index] for index in hypothesis.attention.argmax(1)]
            tokens = [
                phrases.get(word, word) if each == UNK else each for each, word in zip(tokens, attended, strict=True)
            ]
        text = " ".join(tokens) if source.stays_split else self.target_pipeline.undo(tokens)
        return Translation(text, hypothesis.score, tokens, hypothesis.was_cut, hypothesis.attention)


def _read_phrase_table(path: str | None) -> dict[str, str]:
    phrases = {}
    for number, line in enumerate(read_lines(path) if path else [], start=1):
        fields = [" ".join(split_tokens(field)) for field in line.split("|||")]
        if len(fields) > 1:
            phrases[fields[0]] = fields[1]
        elif fields[0]:
            raise UserError(f"{path}, line {number}: expected `source|||target`.")
    return phrases

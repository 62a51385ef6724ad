"""Raw text in, detokenised text out."""

import dataclasses
import functools
import os
import secrets
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from onmt.config.transforms import TransformOptions
from onmt.config.translation import SearchOptions, translation_options
from onmt.data.batching import cut_batches
from onmt.data.transform import Assets, split_tokens
from onmt.data.vocab import UNK
from onmt.errors import UserError
from onmt.files import StrPath, derive_seed, read_lines
from onmt.memory import within_memory
from onmt.plugins import load_plugins
from onmt.translate.engine import Engine, Hypothesis, Query
from onmt.translate.loading import load_model
from onmt.translate.mbr import Mbr
from onmt.translate.sentences import join_sentences
from onmt.translate.tags import languages_of
from onmt.translate.text import Sentence, Source, TextPath

if TYPE_CHECKING:
    from onmt.translate.matcher import Matcher

_ROW_COST = 8  # in source tokens: a row's logits take memory however short its source

# One for all lines, or one for each.
Languages = str | Sequence[str | None] | None


@dataclasses.dataclass(frozen=True)
class Translation:
    """One translation of a line."""

    text: str = ""
    score: float = 0.0  # the log-probability, with the length and coverage penalties
    tokens: Sequence[str] = ()
    was_cut: bool = False  # it reached the length limit
    attention: np.ndarray | None = None  # [tokens, source tokens], on request


class _Origin(NamedTuple):
    """A given pair, as a loss expects to find it."""

    corpus: str
    line: int
    texts: tuple[str, str]


class Translator:
    """A model on an engine, with its way of reading and writing text."""

    def __init__(
        self,
        engine: Engine,
        transforms: TransformOptions,
        assets: Assets,
        options: SearchOptions,
        own_transforms: bool = True,
    ) -> None:
        """`own_transforms` says that the user did not ask for them, so text in pieces may pass them by."""
        self.engine, self.options = engine, options
        self.text = TextPath(transforms, assets, engine.vocabs, own_transforms)
        self._phrase_table = functools.cache(_read_phrase_table)
        self._phrase_table(options.phrase_table)  # so that a bad one is found before any work
        if options.mbr:
            Mbr(options)

    @classmethod
    def load(cls, model: StrPath | Sequence[StrPath], plugins: Sequence[StrPath] = (), **options: Any) -> Self:
        """Takes checkpoints, Hugging Face models or a CTranslate2 folder, and the options of `onmt_translate`."""
        given = translation_options(options)
        SearchOptions.pick(given)  # a bad one is refused before the model is read
        load_plugins(_paths(plugins), forget_earlier=False)
        return cls(*load_model(_paths(model), given), "transforms" not in given)

    @property
    def languages(self) -> list[str]:
        """What `tgt_lang` chooses among. A model of one language has none."""
        return list(languages_of(self.text.options))

    def warm_up(self) -> None:
        """Finds the faults that show only in use."""
        sources = self.read_all(["a"], tgt_lang=next(iter(self.languages), None))
        self.search(sources, self.options.model_copy(update={"max_length": 1, "min_length": 0}))
        self.text.write(sources[0].sentences, [[UNK]])

    def translate(self, lines: Iterable[str], **options: Any) -> list[str]:
        """The best translation of each line. `options` are `tgt_lang`, and search options for this call."""
        return [found[0].text for found in self.n_best(lines, **options)]

    def n_best(
        self,
        lines: Iterable[str],
        prefixes: Sequence[str] | None = None,
        with_attention: bool = False,
        tgt_lang: Languages = None,
        **options: Any,
    ) -> list[list[Translation]]:
        """`n_best` translations of each line, each starting with its entry of `prefixes`."""
        search = SearchOptions.parse(self.options.model_dump() | options) if options else self.options
        return self.search(self._read_or_refuse(lines, prefixes, False, tgt_lang, search), search, with_attention)

    def score(self, lines: Iterable[str], translations: Sequence[str], tgt_lang: Languages = None) -> list[float]:
        """The log-probability of each translation. That of a blank line's is 0."""
        return self.score_prefixes(self._read_or_refuse(lines, translations, True, tgt_lang))

    def embed(self, lines: Iterable[str], tgt_lang: Languages = None) -> np.ndarray:
        """[lines, width]: vectors of length 1, and zeros for a blank line."""
        matcher = self.matcher()
        if tgt_lang is None and self.text.options.languages and not self.text.options.src_tag:
            tgt_lang = self.languages[0]  # the same for all, so that the vectors can be compared
        sentences = [source.sentences[0] for source in self._read_or_refuse(lines, None, True, tgt_lang)]
        vectors = np.zeros((len(sentences), matcher.width), np.float32)
        for batch in self._batches(sentences, self.options):
            vectors[batch] = within_memory(matcher.embed, [self._encode(sentences[index])[0] for index in batch])
        return vectors

    def match(self, lines: Sequence[str], translations: Sequence[str], tgt_lang: Languages = None) -> list[float]:
        """The cosine between each pair's vectors, as `sentence_matching` makes them; nan if a side is blank."""
        return self.match_prefixes(self._read_or_refuse(lines, translations, True, tgt_lang), lines, translations)

    def matcher(self, for_pairs: bool = False) -> Matcher:
        if for_pairs and not self._matcher.has_head:
            raise UserError("The model was trained without sentence_matching, so it cannot match pairs.")
        return self._matcher

    @functools.cached_property
    def _matcher(self) -> Matcher:
        # They import torch and the losses, which translating may not need.
        from onmt.translate.matcher import Matcher
        from onmt.translate.torch_engine import TorchEngine

        engine = self.engine
        if not isinstance(engine, TorchEngine) or engine.record is None:
            raise UserError(
                "Sentence vectors need one checkpoint on `-engine pytorch`, not CTranslate2 or an ensemble."
            )
        return Matcher(engine.models[0], engine.dtype, engine.record)

    def _read_or_refuse(
        self,
        lines: Iterable[str],
        targets: Sequence[str] | None,
        whole: bool = False,
        tgt_lang: Languages = None,
        options: SearchOptions | None = None,
    ) -> list[Source]:
        if isinstance(lines, str) or isinstance(targets, str):
            raise UserError("Give a list of sentences, such as ['Bonjour.'], not one string.")
        sources = self.read_all(list(lines), targets, whole, tgt_lang, options=options)
        for number, source in enumerate(sources, start=1):
            if source.is_too_long:
                raise UserError(f"Sentence {number} is over the limit of {source.longest:,} tokens. Split it.")
        return sources

    def read(self, line: str, target: str = "", tgt_lang: str | None = None) -> Source:
        return self.read_all([line], [target], tgt_lang=tgt_lang)[0]

    def read_all(
        self,
        lines: Sequence[str],
        targets: Sequence[str] | None = None,
        whole: bool = False,
        tgt_lang: Languages = None,
        first_line: int = 0,
        options: SearchOptions | None = None,
    ) -> list[Source]:
        """`targets` are the starts of the translations, or with `whole`, all of them."""
        targets = [""] * len(lines) if targets is None else targets
        languages = [tgt_lang] * len(lines) if tgt_lang is None or isinstance(tgt_lang, str) else tgt_lang
        for name, each in (("targets or prefixes", targets), ("languages", languages)):
            if len(each) != len(lines):
                raise UserError(f"There are {len(lines)} sentences, but {len(each)} {name}.")
        return self.text.read(lines, targets, languages, whole, (options or self.options).split_sentences, first_line)

    def _batches(self, sentences: Sequence[Sentence], options: SearchOptions) -> list[list[int]]:
        """Blank and overlong sentences are in none."""
        longest = self.engine.vocabs.src.longest
        fitting = (i for i, each in enumerate(sentences) if each.tokens and each.length <= longest)
        usable = np.fromiter(fitting, int)
        lengths = np.array([sentences[i].length for i in usable], int)[:, None]
        if options.batch_size:
            cuts = cut_batches(lengths, options.batch_size, options.batch_type)
        else:
            cuts = cut_batches(lengths + _ROW_COST, self.engine.batch_tokens // options.beam_size, "tokens")
        return [usable[cut].tolist() for cut in cuts]

    def _encode(self, sentence: Sentence) -> tuple[list[int], list[int]]:
        vocabs = self.engine.vocabs
        return vocabs.src.encode(sentence.tokens, "src"), vocabs.tgt.encode(sentence.prefix, "tgt")

    def search(
        self, sources: Sequence[Source], options: SearchOptions, with_attention: bool = False, first_line: int = 0
    ) -> list[list[Translation]]:
        """Exactly `n_best` for each source; blank ones for a source that is blank or too long."""
        seed = options.seed if options.seed >= 0 else secrets.randbits(32)
        by_line = [[] if source.is_too_long else source.sentences for source in sources]
        sentences = [sentence for each in by_line for sentence in each]
        seeds = [
            derive_seed(seed, line, *([place] if place else [])) if options.samples else 0
            for line, each in enumerate(by_line, first_line)
            for place in range(len(each))
        ]
        searching = Mbr.candidate_search(options) if options.mbr else options
        found = iter(self._search_sentences(sentences, seeds, searching, with_attention))
        if options.mbr:
            by_language = functools.cache(lambda language: Mbr(options, language or self.text.options.tgt_lang))
            pairs = zip(sentences, found, strict=True)
            found = iter([by_language(each.language).best(each.text, candidates) for each, candidates in pairs])
        results = []
        for each in by_line:
            ranks = zip(*(_padded(next(found), options.n_best) for _ in each), strict=True)
            results.append(_padded([_joined(parts, options) for parts in ranks], options.n_best))
        return results

    def _search_sentences(
        self, sentences: Sequence[Sentence], seeds: Sequence[int], options: SearchOptions, with_attention: bool
    ) -> list[list[Translation]]:
        def query(index: int) -> Query:
            source, prefix = self._encode(sentences[index])
            limit = min(options.length_limit(len(source), len(prefix)), self.engine.vocabs.tgt.positions)
            return Query(source, prefix, limit, seeds[index])

        def search(queries: Sequence[Query]) -> list[list[Hypothesis]]:
            return self.engine.search(queries, options, with_attention or options.replace_unk)

        results: list[list[Translation]] = [
            [Translation(each.text.strip(" "))] if each.is_copied else [] for each in sentences
        ]
        batches, at_once = self._batches(sentences, options)[::-1], self.engine.batches_at_once  # the slowest first
        searched = _side_by_side(lambda batch: within_memory(search, list(map(query, batch))), batches, at_once)
        for batch, found in zip(batches, searched, strict=True):
            flat = [(index, each) for index, hypotheses in zip(batch, found, strict=True) for each in hypotheses]
            tokens = [self._tokens(sentences[index], each, options) for index, each in flat]
            texts = self.text.write([sentences[index] for index, _ in flat], tokens)
            for (index, each), text, pieces in zip(flat, texts, tokens, strict=True):
                results[index].append(Translation(text, each.score, pieces, each.was_cut, each.attention))
        return results

    def score_prefixes(self, sources: Sequence[Source]) -> list[float]:
        """Takes each source's prefix as its whole translation."""
        sentences, scores = [source.sentences[0] for source in sources], np.zeros(len(sources))
        for batch in self._batches(sentences, self.options):
            scores[batch] = within_memory(self.engine.score, [self._encode(sentences[index]) for index in batch])
        return scores.tolist()

    def match_prefixes(self, sources: Sequence[Source], lines: Sequence[str], targets: Sequence[str]) -> list[float]:
        """Takes each source's prefix as its whole translation. A sentence encoder reads the raw `targets`."""
        from onmt.data.batch import Example

        matcher, cosines = self.matcher(for_pairs=True), np.full(len(sources), np.nan)
        pairs = zip(sources, targets, strict=True)
        sentences = [source.sentences[0] if target.strip() else Sentence("") for source, target in pairs]
        for batch in self._batches(sentences, self.options):
            origins = [_Origin("", index + 1, (lines[index], targets[index])) for index in batch]
            examples = [Example(*self._encode(sentences[each.line - 1]), each) for each in origins]
            cosines[batch] = within_memory(matcher.match, examples)
        return cosines.tolist()

    def _tokens(self, sentence: Sentence, hypothesis: Hypothesis, options: SearchOptions) -> list[str]:
        tokens = [self.engine.vocabs.tgt.tokens[index] for index in hypothesis.ids]
        tokens[: len(sentence.prefix)] = sentence.prefix[: len(tokens)]  # as given, even if unknown
        if not options.replace_unk or hypothesis.attention is None:
            return tokens
        phrases = self._phrase_table(options.phrase_table)
        attended = [sentence.tokens[index] for index in hypothesis.attention.argmax(1)]
        return [phrases.get(word, word) if each == UNK else each for each, word in zip(tokens, attended, strict=True)]


def _paths(given: StrPath | Sequence[StrPath]) -> list[str]:
    return list(map(os.path.expanduser, [given] if isinstance(given, str | os.PathLike) else given))


def _padded(found: list[Translation], count: int) -> list[Translation]:
    return found + (found[-1:] or [Translation()]) * (count - len(found))


def _joined(parts: Sequence[Translation], options: SearchOptions) -> Translation:
    """The sentences' log-probabilities add, and the length penalty is that of the whole line."""
    if len(parts) == 1:
        return parts[0]
    steps = [len(part.tokens) + (not part.was_cut) for part in parts]
    log_prob = sum(part.score * options.length_divisor(each) for part, each in zip(parts, steps, strict=True))
    blocks = [part.attention for part in parts if part.attention is not None]
    return Translation(
        join_sentences([part.text for part in parts]),
        log_prob / options.length_divisor(sum(steps)),
        [token for part in parts for token in part.tokens],
        any(part.was_cut for part in parts),
        _along_the_diagonal(blocks) if blocks else None,
    )


def _along_the_diagonal(blocks: Sequence[np.ndarray]) -> np.ndarray:
    ends = np.cumsum([block.shape[1] for block in blocks])
    placed = zip(blocks, ends, strict=True)
    return np.vstack([np.pad(block, [(0, 0), (end - block.shape[1], ends[-1] - end)]) for block, end in placed])


def _side_by_side[Item, Result](work: Callable[[Item], Result], items: Sequence[Item], at_once: int) -> list[Result]:
    if at_once == 1:
        return list(map(work, items))
    from onmt.runtime import side_by_side  # it imports torch, which CTranslate2 does without

    return side_by_side(work, items, at_once)


def _read_phrase_table(path: str | None) -> dict[str, str]:
    phrases = {}
    for number, line in enumerate(read_lines(path) if path else [], start=1):
        fields = [" ".join(split_tokens(field)) for field in line.split("|||")]
        if len(fields) > 1:
            phrases[fields[0]] = fields[1]
        elif fields[0]:
            raise UserError(f"{path}, line {number}: expected `source|||target`.")
    return phrases

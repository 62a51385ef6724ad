"""`tune_search`: the length penalty and the blocking of repeats that suit a model, chosen on validation data."""

import collections
import contextlib
import dataclasses
import itertools
import logging
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from onmt.checkpoint.storage import load_checkpoint, save_checkpoint
from onmt.config.translation import SearchOptions
from onmt.data.batch import Pair
from onmt.data.corpus import Corpus
from onmt.evaluation import Scorer
from onmt.training.deadline import OutOfTime, PunctualEngine
from onmt.translate.engine import Engine, Hypothesis, Query
from onmt.translate.translator import Translator

logger = logging.getLogger(__name__)

_ALPHAS = (1.0, 0.6, 1.5, 2.0)
_BLOCKED_SIZE = 4
_LEAST_SHARES = (0.9, 1.1)  # of the usual length, which translations that stay too short are made to reach
_METRICS = ("chrF", "BLEU")
# In their sum. Blocking and a least length must gain more, since each also rules out some right translations.
_LEAST_GAIN, _PRICE_OF_A_RULE = 0.2, 0.5
# A poor model's chrF grows with length alone, and its BLEU may gain from leaving most of a sentence out.
_SHORTEST_RATIO, _LONGEST_RATIO = 0.92, 1.1
_LINES_AT_ONCE, _MOST_LINES = 40, 1000


def candidates(token_ratio: float | None = None) -> list[dict[str, Any]]:
    """The plainest first. A translation that may not end repeats itself, so a least length comes with blocking."""
    blocking: dict[str, float] = {"block_ngram_repeat": _BLOCKED_SIZE}
    longer = [blocking | {"min_length_ratio": round(token_ratio * share, 2)} for share in _LEAST_SHARES if token_ratio]
    rules: list[dict[str, float]] = [{}, blocking, *longer]
    return [{"finish_beam": True, "alpha": alpha, **each} for each in rules for alpha in _ALPHAS]


class Reranking:
    """An engine that searches once for all length penalties, which only rank what the beam has found."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.vocabs, self.batch_tokens = engine, engine.vocabs, engine.batch_tokens
        self.batches_at_once, self._found = engine.batches_at_once, dict[tuple[Any, ...], list[list[Hypothesis]]]()

    def search(self, queries: Sequence[Query], options: SearchOptions, with_attention: bool) -> list[list[Hypothesis]]:
        key = (options.block_ngram_repeat, options.min_length_ratio, *(tuple(query.source) for query in queries))
        if key not in self._found:
            every = options.model_copy(update={"length_penalty": "none", "n_best": 10 * options.beam_size})
            self._found[key] = self.engine.search(queries, every, with_attention)

        def score(each: Hypothesis) -> float:
            return each.score / options.length_divisor(len(each.ids) + (not each.was_cut))

        return [sorted(found, key=score, reverse=True)[:1] for found in self._found[key]]

    def score(self, examples: Sequence[Pair]) -> list[float]:
        return self.engine.score(examples)


class _Tally:
    """What each candidate has scored on one validation set so far."""

    def __init__(self, translator: Translator, corpus: Corpus, tokenize: str | None, most_lines: int) -> None:
        pairs = [pair for pair in corpus.pairs() if all(map(str.strip, pair))]
        self.pairs = random.Random(0).sample(pairs, min(len(pairs), most_lines))
        self.translator, self.lowercase = translator, "lowercase" in corpus.transforms.transforms
        references, language = [[target for _, target in self.pairs]], corpus.transforms.tgt_lang or None
        self.scorer = Scorer(_METRICS, references, self.lowercase, tokenize, tgt_lang=language)
        self.rows: dict[str, list[np.ndarray]] = collections.defaultdict(list)  # each [candidates, lines, statistics]
        self.lines, self.reference_length, self.lengths = 0, 0, list[list[int]]()

    def shortfall(self) -> float | None:
        """The usual target tokens for each source token, if the first lines come out too short."""
        lines, references = zip(*self.pairs[:_LINES_AT_ONCE], strict=True)
        found = self.translator.search(self.translator.read_all(lines), SearchOptions.parse(candidates()[0]))
        if sum(len(each[0].text) for each in found) >= _SHORTEST_RATIO * sum(map(len, references)):
            return None
        lines, references = zip(*self.pairs[: 4 * _LINES_AT_ONCE], strict=True)
        pairs = [source.sentences[0] for source in self.translator.read_all(lines, references, whole=True)]
        return sum(len(each.prefix) for each in pairs) / max(sum(len(each.tokens) for each in pairs), 1)

    def add_lines(self, searches: Sequence[Mapping[str, Any]]) -> None:
        lines, references = zip(*self.pairs[self.lines : self.lines + _LINES_AT_ONCE], strict=True)
        sources = self.translator.read_all(lines)
        systems = [
            [found[0].text for found in self.translator.search(sources, SearchOptions.parse(candidate))]
            for candidate in searches
        ]
        # Most candidates agree on most lines, so each translation is scored once.
        distinct = list(dict.fromkeys(pair for system in systems for pair in enumerate(system)))
        places = {pair: place for place, pair in enumerate(distinct)}
        scorer = Scorer(_METRICS, [[references[line] for line, _ in distinct]], self.lowercase, self.scorer.tokenize)
        for name, statistics in scorer.statistics([text for _, text in distinct]).items():
            self.rows[name].append(statistics[[[places[pair] for pair in enumerate(system)] for system in systems]])
        self.lines += len(lines)
        self.reference_length += sum(map(len, references))
        self.lengths.append([sum(map(len, system)) for system in systems])

    def results(self) -> np.ndarray:
        """[candidates, the metrics and the length ratio]"""
        scores = [self.scorer.metrics[name].from_totals(np.hstack(rows).sum(1)) for name, rows in self.rows.items()]
        return np.column_stack([*scores, np.sum(self.lengths, 0) / self.reference_length])


def best_candidate(searches: Sequence[Mapping[str, Any]], results: np.ndarray) -> int:
    """By `_Tally.results`. Each must gain over the best before it."""
    ratios = results[:, -1]
    merits = results[:, :-1].sum(1) - 100 * np.abs(ratios - ratios.clip(_SHORTEST_RATIO, _LONGEST_RATIO))
    merits -= [_PRICE_OF_A_RULE * len(each.keys() & {"block_ngram_repeat", "min_length_ratio"}) for each in searches]
    best = 0
    for index, merit in enumerate(merits):
        best = index if merit > merits[best] + _LEAST_GAIN else best
    return best


def tune_search(
    paths: Sequence[Path],
    corpora: Sequence[Corpus],
    tokenize: str | None,
    device: torch.device,
    ends: float,
) -> None:
    """Tunes the first checkpoint, on as many lines as fit before the time `ends`, and stores the result in all."""
    if all(load_checkpoint(path).default_search for path in paths):
        return
    checkpoint = load_checkpoint(paths[0])
    punctual = PunctualEngine([checkpoint.build_model().to(device).eval()])
    punctual.ends, engine = ends, Reranking(punctual)
    translators = [Translator(engine, each.transforms, checkpoint.assets, SearchOptions.parse({})) for each in corpora]
    most_lines = max(_MOST_LINES // len(corpora), _LINES_AT_ONCE)
    tallies = [_Tally(*each, tokenize, most_lines) for each in zip(translators, corpora, strict=True)]
    del checkpoint  # its file is about to be replaced
    with contextlib.suppress(OutOfTime):
        # One least length cannot suit several directions.
        searches = candidates(tallies[0].shortfall() if len(tallies) == 1 else None)
        for _, tally in itertools.product(range(0, most_lines, _LINES_AT_ONCE), tallies):
            if tally.lines < len(tally.pairs):
                tally.add_lines(searches)
    if not (tallies := [tally for tally in tallies if tally.lines]):
        logger.warning("No time is left to tune the search. `-train_from latest` does it.")
        return
    results = np.mean([tally.results() for tally in tallies], 0)
    best = best_candidate(searches, results)
    logger.info(
        "Search, tuned on %d validation lines: %s. There it has chrF %.1f, BLEU %.1f and a length ratio of %.2f.",
        sum(tally.lines for tally in tallies),
        ", ".join(f"{key} {str(value).lower()}" for key, value in searches[best].items()),
        *results[best],
    )
    for path in paths:
        checkpoint = load_checkpoint(path)
        options = checkpoint.options | {"default_search": searches[best]}
        save_checkpoint(dataclasses.replace(checkpoint, options=options), path)

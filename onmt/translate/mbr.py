"""Minimum Bayes risk decoding: of many candidates, the one that a metric finds closest to all of them."""

import collections
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from onmt.config.evaluation import DEFAULT_MBR_CANDIDATES
from onmt.config.translation import SearchOptions

if TYPE_CHECKING:
    from onmt.translate.translator import Translation


class Mbr:
    """Chooses among the candidates of a search, on any engine."""

    def __init__(self, options: SearchOptions, language: str = "") -> None:
        # sacreBLEU takes time to import, which other translations should not pay.
        from onmt.evaluation import sentence_utility

        self._utility = sentence_utility(str(options.mbr), language or None)
        self._n_best = options.n_best

    @staticmethod
    def candidate_search(options: SearchOptions) -> SearchOptions:
        count = max(options.mbr_candidates or max(DEFAULT_MBR_CANDIDATES, options.beam_size), options.n_best)
        return options.model_copy(update={"beam_size": count, "n_best": count})

    def best(self, source: str, candidates: Sequence[Translation]) -> list[Translation]:
        """`candidates` come likeliest first, and keep that order among equals. A repeated one has as many votes."""
        votes = collections.Counter(each.text for each in candidates)
        texts = list(votes)
        firsts = {each.text: each for each in reversed(candidates)}
        hypotheses, references = [text for text in texts for _ in texts], texts * len(texts)
        utilities = self._utility([source] * len(hypotheses), hypotheses, references).reshape(len(texts), len(texts))
        expected = (utilities @ list(votes.values())).round(6)
        return [firsts[texts[index]] for index in np.argsort(-expected, kind="stable")[: self._n_best]]

"""Any metric as a score for each sentence, for minimum risk training and decoding."""

import functools
from collections.abc import Callable

import numpy as np

from onmt.evaluation.language import unspaced_tokenizer
from onmt.evaluation.metric import Array, Text
from onmt.evaluation.registry import metric_name
from onmt.evaluation.sacre import ChrfPlusPlus
from onmt.evaluation.scorer import Scorer, composed

Utility = Callable[[Text, Text, Text], Array]


def sentence_utility(name: str, language: str | None = None) -> Utility:
    """A function of sources, hypotheses and references, three equal lists, that scores each triple out of 100.

    Higher is better, so TER gives 100 − TER. A blank reference gives 0. Texts that recur are read once.
    """
    name = metric_name(name)
    if name in ("BLEU", "chrF", "chrF++"):
        return functools.partial(_by_ngrams, name, language)
    Scorer([name], [["."]], sources=["."], tgt_lang=language)  # loads a model, or fails, before any work
    return functools.partial(_by_scorer, name, language)


def _by_ngrams(name: str, language: str | None, _sources: Text, hypotheses: Text, references: Text) -> Array:
    from onmt.evaluation.ngrams import Pairs  # which imports SciPy

    if not hypotheses:
        return np.zeros(0)
    normalize = functools.cache(composed)
    pairs = Pairs(list(map(normalize, hypotheses)), list(map(normalize, references)))
    if name == "BLEU":
        return pairs.bleu(unspaced_tokenizer(language, set(references)) or "13a")
    return pairs.chrf(ChrfPlusPlus.word_order if name == "chrF++" else 0)


def _by_scorer(name: str, language: str | None, sources: Text, hypotheses: Text, references: Text) -> Array:
    triples = list(zip(sources, hypotheses, references, strict=True))
    scores = {}
    if distinct := [triple for triple in dict.fromkeys(triples) if triple[2].strip()]:
        sources, hypotheses, references = zip(*distinct, strict=True)
        scorer = Scorer([name], [references], sources=sources, tgt_lang=language)
        metric = scorer.metrics[name]
        values = metric.from_totals(scorer.statistics(hypotheses)[name])
        scores = dict(zip(distinct, values if metric.higher_is_better else 100 - values, strict=True))
    return np.array([scores.get(triple, 0.0) for triple in triples])

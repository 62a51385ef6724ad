"""BLEU, chrF, chrF++ and TER: sacreBLEU's, through the methods that its own paired tests use."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import sacrebleu
from sacrebleu.metrics.base import Metric as SacreBleuMetric

from onmt.errors import ConfigError, suggestion
from onmt.evaluation.edit_rate import QuickTer
from onmt.evaluation.metric import Array, Metric, Task, Text


@functools.cache
def tokenizer(name: str) -> Callable[[str], str]:
    known = sacrebleu.BLEU.TOKENIZERS
    if name not in known:
        raise ConfigError(f"tokenize: '{name}' is not one of {', '.join(known)}.{suggestion(name, known)}")
    try:
        return sacrebleu.BLEU(tokenize=name).tokenizer
    except (ImportError, OSError, RuntimeError) as error:
        raise ConfigError(f"tokenize: cannot load '{name}'. {' '.join(str(error).split())}") from error


def _by_file(task: Task) -> list[Any]:
    """The references as sacreBLEU takes them, with None for an absent one."""
    return list(itertools.zip_longest(*task.references))


class _Wrapped(Metric):
    """One of sacreBLEU's metrics, which holds the references."""

    def __init__(self, task: Task, metric: SacreBleuMetric) -> None:
        super().__init__(task)
        self._metric = metric
        self.signature = str(metric.get_signature())

    def statistics(self, hypotheses: Text) -> Array:
        return np.array(self._metric._extract_corpus_statistics(hypotheses, None), dtype=np.float64)

    def from_totals(self, totals: Array) -> Array:
        return np.array([self._metric._compute_score_from_stats(row).score for row in totals.tolist()])


class Bleu(_Wrapped):
    """The precision of word n-grams, with a penalty for being short."""

    def __init__(self, task: Task) -> None:
        # `force` drops the warning about tokenised text, which is what the papers score.
        bleu = sacrebleu.BLEU(task.options.lowercase, force=True, tokenize=task.tokenize, references=_by_file(task))
        super().__init__(task, bleu)


class Chrf(_Wrapped):
    """The F-score of character n-grams."""

    word_order = 0

    def __init__(self, task: Task) -> None:
        chrf = sacrebleu.CHRF(word_order=self.word_order, lowercase=task.options.lowercase, references=_by_file(task))
        super().__init__(task, chrf)


class ChrfPlusPlus(Chrf):
    """chrF with words and pairs of words among its n-grams."""

    word_order = 2


class Ter(_Wrapped):
    """The edits and shifts that turn a translation into its reference, for each word of that."""

    higher_is_better = False
    is_quadratic = True

    def __init__(self, task: Task) -> None:
        # tercom's own support for Asian text parts only Han characters, so the rest is split beforehand.
        is_chinese = task.word_tokenize == "zh"
        first_split = "none" if is_chinese else task.word_tokenize
        self._split = tokenizer(first_split)
        ter = QuickTer(
            normalized=task.options.ter_normalized or is_chinese,
            asian_support=is_chinese,
            case_sensitive=task.options.ter_case_sensitive,
            references=[[line and self._split(line) for line in lines] for lines in _by_file(task)],
        )
        super().__init__(task, ter)
        if first_split != "none":
            self.signature += f"|pretok:{first_split}"

    def statistics(self, hypotheses: Text) -> Array:
        return super().statistics(list(map(self._split, hypotheses)))

"""ROUGE-L and token precision, both on the words as they stand."""

import abc
import operator

import numpy as np
from rapidfuzz.distance import LCSseq

from onmt.evaluation.metric import Array, RatioMetric, Task, Text
from onmt.evaluation.sacre import tokenizer

ROUGE_BETA = 1.2


class _TokenOverlap(RatioMetric):
    """A metric of the words that a translation shares with its references."""

    variant: str

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._tokenize = tokenizer(task.word_tokenize)
        case = "lc" if self.options.lowercase else "mixed"
        self.signature = self._sign(case=case, tok=task.word_tokenize, variant=self.variant)

    def statistics(self, hypotheses: Text) -> Array:
        sentences = zip(hypotheses, self.task.references, strict=True)
        return np.array([self._row(*map(self._tokens, [text, *lines])) for text, lines in sentences], dtype=np.float64)

    def _tokens(self, line: str) -> list[str]:
        return self._tokenize(line.lower() if self.options.lowercase else line).split()

    @abc.abstractmethod
    def _row(self, hypothesis: list[str], *references: list[str]) -> tuple[float, float]: ...


class RougeL(_TokenOverlap):
    """The mean F-score of the longest common subsequence. Precision and recall each take their best."""

    variant = "nlg-eval"

    def _row(self, hypothesis: list[str], *references: list[str]) -> tuple[float, float]:
        common = [LCSseq.similarity(hypothesis, reference) for reference in references]
        if not any(common):
            return 0, 1
        precision = max(common) / len(hypothesis)
        recall = max(size / len(tokens) for size, tokens in zip(common, references, strict=True) if size)
        return (1 + ROUGE_BETA**2) * precision * recall / (recall + ROUGE_BETA**2 * precision), 1


class TokenPrecision(_TokenOverlap):
    """The share of reference positions at which the translation has the same token (Jung et al. 2022)."""

    variant = "position"

    def _row(self, hypothesis: list[str], *references: list[str]) -> tuple[float, float]:
        rows = [
            (sum(map(operator.eq, hypothesis, tokens, strict=False)), len(tokens)) for tokens in references if tokens
        ]
        # Lengths break ties, so that the order of the references does not matter.
        return max(rows, key=lambda row: (row[0] / row[1], row[1]), default=(0, 0))

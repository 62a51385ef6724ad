"""Scoring against one set of references."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from onmt.config.evaluation import MAX_ALIGNED_WORDS, MetricOptions
from onmt.errors import UserError
from onmt.evaluation.metric import Array, Task, Text
from onmt.evaluation.registry import build_metric, metric_name
from onmt.evaluation.sacre import tokenizer
from onmt.plugins import load_plugins


def composed(line: str) -> str:
    return unicodedata.normalize("NFC", line)


class Scorer:
    """Scores any number of systems. `references` holds one list of sentences for each reference.

    `options` are the other fields of `MetricOptions`. `names` are those of the references, for messages.
    """

    def __init__(
        self,
        metrics: Sequence[str],
        references: Sequence[Text],
        lowercase: bool = False,
        tokenize: str | None = None,
        *,
        sources: Text | None = None,
        names: Text = (),
        **options: Any,
    ) -> None:
        settings = MetricOptions.parse({"lowercase": lowercase, "tokenize": tokenize, **options})
        load_plugins(settings.plugins, forget_earlier=False)
        _check_references(references)
        self.sentences = len(references[0])
        # A blank reference is an absent one, and a sentence that has none is not scored.
        present = [[composed(line) for line in lines if line.strip()] for lines in zip(*references, strict=True)]
        self._kept = [index for index, lines in enumerate(present) if lines]
        self.scored = len(self._kept)
        kept_sources = None if sources is None else self._kept_lines(sources, "sources")
        self._task = Task([present[index] for index in self._kept], kept_sources, settings)
        self.tokenize = self._task.tokenize
        tokenizer(self.tokenize)  # A bad name is refused even if no metric would use it.
        self.metrics = {name: build_metric(name, self._task) for name in dict.fromkeys(map(metric_name, metrics))}
        self.signatures = {name: metric.signature for name, metric in self.metrics.items()}
        for index, lines in enumerate(references):
            self._refuse_long_lines(lines, names[index] if names else "The reference")

    def statistics(self, hypotheses: Text, name: str = "The translation") -> dict[str, Array]:
        """For each metric, a row for each sentence: all that scores, tests and verdicts need."""
        kept = self._kept_lines(hypotheses, "translations")
        self._refuse_long_lines(hypotheses, name)
        return {key: self._for_all_lines(metric.statistics(kept)) for key, metric in self.metrics.items()}

    def score(self, hypotheses: Text) -> dict[str, float]:
        """Each metric's score, out of 100."""
        return {name: self.metrics[name].score(rows) for name, rows in self.statistics(hypotheses).items()}

    def _kept_lines(self, lines: Text, kind: str) -> list[str]:
        if isinstance(lines, str):
            raise UserError(f"The {kind} must be a list of sentences, not one string.")
        if len(lines) != self.sentences:
            raise UserError(f"There are {len(lines):,} {kind} for {self.sentences:,} references.")
        return [composed(lines[index]) for index in self._kept]

    def _for_all_lines(self, kept_rows: Array) -> Array:
        rows = np.zeros((self.sentences, kept_rows.shape[1]))
        rows[self._kept] = kept_rows
        return rows

    def _refuse_long_lines(self, lines: Text, name: str) -> None:
        slow = [key for key, metric in self.metrics.items() if metric.is_quadratic]
        split = tokenizer(self._task.word_tokenize)
        for number, line in enumerate(lines if slow else (), start=1):
            if len(line) > MAX_ALIGNED_WORDS and (words := len(split(line).split())) > MAX_ALIGNED_WORDS:
                raise UserError(
                    f"{name}, line {number}: {words:,} words, over the limit of {MAX_ALIGNED_WORDS:,} for "
                    f"{' and '.join(slow)}. Put a sentence or a paragraph on each line, or choose other metrics: "
                    "BLEU and chrF have no limit."
                )


def _check_references(references: Sequence[Text]) -> None:
    if any(isinstance(reference, str) for reference in references):
        raise UserError("Each reference must be a list of sentences, not one string.")
    sizes = [len(reference) for reference in references]
    if len(set(sizes)) > 1:
        raise UserError(f"The references must have the same number of sentences, not {sizes}.")
    if not any(line.strip() for reference in references for line in reference):
        raise UserError("There are no reference sentences to score against.")

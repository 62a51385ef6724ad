"""What every metric is: a row of numbers for each sentence, and a score from the rows' sum."""

import abc
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import numpy.typing as npt

import onmt
from onmt.config.evaluation import MetricOptions
from onmt.evaluation.language import unspaced_tokenizer

Array = npt.NDArray[np.float64]
Text = Sequence[str]


@dataclasses.dataclass(frozen=True)
class Task:
    """The sentences that translations are held to, and how to read them."""

    references: Sequence[Text]  # [sentences, one or more], none of them blank
    sources: Text | None
    options: MetricOptions

    def all_references(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self.references)

    @functools.cached_property
    def _unspaced(self) -> str | None:
        return unspaced_tokenizer(self.options.tgt_lang, self.all_references())

    @property
    def tokenize(self) -> str:
        """The tokeniser of BLEU and METEOR."""
        return self.options.tokenize or self._unspaced or "13a"

    @property
    def word_tokenize(self) -> str:
        """That of the metrics which take words as they stand, if the language has spaces."""
        return self.tokenize if self._unspaced else "none"


class Metric(abc.ABC):
    """Text is read once; any resampling of the sentences is then only another sum of the rows."""

    higher_is_better = True
    margin: float | None = 1.0  # the smallest difference that matters, unless the user says
    needs_source = False
    is_quadratic = False  # in the words of a line, so that their number has a limit
    signature: str

    def __init__(self, task: Task) -> None:
        self.task, self.options = task, task.options

    @abc.abstractmethod
    def statistics(self, hypotheses: Text) -> Array:
        """[sentences, statistics]"""

    @abc.abstractmethod
    def from_totals(self, totals: Array) -> Array:
        """Scores out of 100: [samples, statistics] -> [samples]."""

    def score(self, statistics: Array) -> float:
        return float(self.from_totals(statistics.sum(axis=0, keepdims=True))[0])

    def _sign(self, **settings: str) -> str:
        counts = set(map(len, self.task.references))
        fields = {"nrefs": "var" if len(counts) > 1 else counts.pop(), **settings, "onmt": onmt.__version__}
        return "|".join(f"{key}:{value}" for key, value in fields.items())


class RatioMetric(Metric):
    """A metric whose rows are (amount, out of). A mean over sentences has 1 for the second."""

    def from_totals(self, totals: Array) -> Array:
        amount, out_of = totals.T
        return 100 * np.divide(amount, out_of, out=np.zeros_like(amount), where=out_of > 0)


class PairMetric(RatioMetric):
    """A metric that gives a translation a score for each reference. The best counts, and sentences are averaged."""

    margin = None  # Each model spreads its scores differently.

    @abc.abstractmethod
    def score_pairs(self, sources: Text, hypotheses: Text, references: Text) -> Array:
        """[pairs], out of 100."""

    def statistics(self, hypotheses: Text) -> Array:
        sentences = zip(self.task.sources or [""] * len(hypotheses), hypotheses, self.task.references, strict=True)
        triples = [(source, text, reference) for source, text, references in sentences for reference in references]
        scores = self.score_pairs(*map(list, zip(*triples, strict=True)))
        starts = np.cumsum([0, *map(len, self.task.references[:-1])])
        best = (np.maximum if self.higher_is_better else np.minimum).reduceat(scores, starts)
        return np.stack([best / 100, np.ones_like(best)], axis=1)

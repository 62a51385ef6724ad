"""Where a table comes from, and the steps from there to the table and its report."""

import dataclasses
import logging
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import torch

from onmt.config.embeddings import DEFAULT_BERT, EmbeddingsLookup, EmbeddingsType
from onmt.data.vocab import is_word
from onmt.embeddings.bert import bert_vectors, exact_vocabulary
from onmt.embeddings.pieces import unescape
from onmt.embeddings.report import Coverage, coverage, describe, explain_missing, statistics
from onmt.embeddings.tensor_files import read_table
from onmt.embeddings.vector_files import read_vectors
from onmt.embeddings.vectors import Vectors, fill_table, random_table
from onmt.errors import UserError
from onmt.files import derive_seed

logger = logging.getLogger(__name__)

LOW_COVERAGE = 0.8


@dataclasses.dataclass(frozen=True)
class Source:
    """A kind of table, and the file or model that holds it, if any."""

    kind: EmbeddingsType | Literal["table"]
    location: str | None
    lookup: EmbeddingsLookup = "compose"

    @property
    def is_trained(self) -> bool:
        return self.kind == "word2vec" and not self.location

    @property
    def is_vector_file(self) -> bool:
        return self.kind not in ("table", "bert") and bool(self.location)

    @property
    def bert(self) -> str:
        return self.location or DEFAULT_BERT

    def fixed_vocabulary(self) -> list[str] | None:
        return exact_vocabulary(self.bert) if (self.kind, self.lookup) == ("bert", "exact") else None

    def read(self, tokens: Sequence[str]) -> Vectors:
        """For a source that is neither random nor trained."""
        if self.kind == "bert":
            return bert_vectors(self.bert, words_of(tokens), compose=self.lookup == "compose")
        assert self.location
        if self.kind == "table":
            return read_table(self.location, tokens)
        return _read_either_spelling(self.location, words_of(tokens))


def words_of(tokens: Sequence[str]) -> Collection[str]:
    """In order, and quick to search."""
    return dict.fromkeys(filter(is_word, tokens))


def _read_either_spelling(path: str, words: Collection[str]) -> Vectors:
    """Moses writes `l&apos;` where published vectors have `l'`, and some text and some files have accents apart."""
    plain = [(word, unicodedata.normalize(form, unescape(word))) for form in ("NFC", "NFD") for word in words]
    vectors = read_vectors(path, {*words, *(spelling for _, spelling in plain)})
    for word, spelling in plain:
        if spelling in vectors.rows and (word not in vectors.rows or word in vectors.composed):
            vectors.rows[word] = vectors.rows[spelling]
            if spelling not in vectors.composed:
                vectors.composed.discard(word)
    return vectors


@dataclasses.dataclass(frozen=True)
class Table:
    """A finished table, with what was measured of it."""

    name: str
    tokens: Sequence[str]
    weights: torch.Tensor  # [tokens, width]
    origin: str
    measures: Mapping[str, str]

    @property
    def shape(self) -> str:
        return f"{len(self.weights):,} x {self.weights.shape[1]}"

    @property
    def report(self) -> str:
        return describe(f"The {self.name}: {self.shape}, from {self.origin}", self.measures)


@dataclasses.dataclass(frozen=True)
class TableRequest:
    """The vocabulary that a table is wanted for."""

    name: str  # such as "src embeddings"
    tokens: Sequence[str]
    counts: Mapping[str, int]  # of the text on which coverage is measured; may be empty
    seed: int

    def __post_init__(self) -> None:
        if not any(map(is_word, self.tokens)):
            raise UserError(f"The vocabulary of the {self.name} has only special tokens.")

    def random(self, width: int) -> Table:
        weights = random_table(len(self.tokens), width, self._own_seed())
        return self._table(weights, "a uniform distribution", set(words_of(self.tokens)), set())

    def filled(self, vectors: Vectors) -> Table:
        self.require_overlap(vectors)
        found = vectors.rows.keys() & words_of(self.tokens)
        self._warn_of_low_coverage(vectors, found)
        weights = fill_table(vectors, self.tokens, self._own_seed())
        return self._table(weights, vectors.origin, found, found & vectors.composed)

    def require_overlap(self, vectors: Vectors) -> None:
        words = words_of(self.tokens)
        if vectors.rows.keys().isdisjoint(words):
            raise UserError(
                f"{vectors.origin} has no vector for any word of the {self.name}. "
                + explain_missing(vectors, words, list(words))
            )

    def _warn_of_low_coverage(self, vectors: Vectors, found: set[str]) -> None:
        words = words_of(self.tokens)
        # Words that are outside the vocabulary are no fault of the vectors.
        counts = {word: count for word in words if (count := self.counts.get(word))}
        share = Coverage.of(counts, found).tokens if counts else len(found) / len(words)
        if share < LOW_COVERAGE:
            missing = sorted((word for word in words if word not in found), key=lambda w: -counts.get(w, 0))
            logger.warning(
                "%s covers only %.1f%% of the %s for the %s; the rest get random vectors. %s",
                *(vectors.origin, 100 * share, "text" if counts else "vocabulary", self.name),
                explain_missing(vectors, words, missing),
            )

    def _own_seed(self) -> int:
        return derive_seed(self.seed, self.name, list(self.tokens))

    def _table(self, weights: torch.Tensor, origin: str, found: set[str], composed: set[str]) -> Table:
        measures = coverage(words_of(self.tokens), found, composed, self.counts) | statistics(weights)
        return Table(self.name, self.tokens, weights, origin, measures)

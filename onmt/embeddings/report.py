"""Coverage and statistics of a table, as in Tables 6 and 10 of Jung et al. (2022)."""

import dataclasses
import math
from collections.abc import Collection, Container, Mapping, Sequence
from typing import Self

import numpy as np
import torch

from onmt.embeddings.pieces import subword_marks
from onmt.embeddings.vectors import EXAMPLE_COUNT, Vectors, row_norms


@dataclasses.dataclass(frozen=True)
class Summary:
    """The range and the spread of some numbers."""

    least: float
    most: float
    mean: float
    std: float

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        flat = values.reshape(-1)
        mean = flat.mean(dtype=np.float64)
        variance = np.einsum("i,i->", flat, flat, dtype=np.float64) / flat.size - mean**2
        return cls(float(flat.min()), float(flat.max()), float(mean), math.sqrt(max(variance, 0)))

    def __str__(self) -> str:
        return f"min {self.least:.4f}, max {self.most:.4f}, mean {self.mean:.4f}, std {self.std:.4f}"


def describe(title: str, facts: Mapping[str, str]) -> str:
    return "\n".join([title, *(f"  {f'{label}:':<12}{text}" for label, text in facts.items())])


def statistics(table: torch.Tensor) -> dict[str, str]:
    values = table.detach().float().numpy()
    return {"elements": str(Summary.of(values)), "row norms": str(Summary.of(row_norms(values)))}


@dataclasses.dataclass(frozen=True)
class Coverage:
    """The shares of a text, from 0 to 1, that a dictionary holds."""

    types: float
    tokens: float

    @classmethod
    def of(cls, counts: Mapping[str, int], dictionary: Container[str]) -> Self:
        held = [count for word, count in counts.items() if word in dictionary]
        return cls(len(held) / len(counts), sum(held) / sum(counts.values()))

    def __str__(self) -> str:
        return f"{self.types:.2%} of word types, {self.tokens:.2%} of tokens"


def coverage(words: Collection[str], found: set[str], composed: set[str], counts: Mapping[str, int]) -> dict[str, str]:
    """`found` are the `words` that have a vector, and `composed` those of them that are means of pieces."""
    share = f"{len(found):,} of {len(words):,} words ({len(found) / len(words):.2%}) have a vector"
    facts = {"vocabulary": share + (f", {len(composed):,} of them from pieces" if composed else "")}
    if counts:
        facts["coverage"] = str(Coverage.of(counts, found))
    if counts and composed:
        facts["held whole"] = str(Coverage.of(counts, found - composed))
    return facts


def explain_missing(vectors: Vectors, words: Collection[str], missing: Sequence[str]) -> str:
    """Why `missing`, commonest first, may have no vectors."""
    facts = f"Missing: {', '.join(map(repr, missing[:EXAMPLE_COUNT]))}."
    if vectors.examples:
        facts += f" The source begins with: {', '.join(map(repr, vectors.examples))}."
    if marks := subword_marks(words):
        cause = (
            f"The vocabulary holds subwords (marked {marks[0]}), which a source of whole words lacks. Train "
            "word2vec on the corpus (embeddings_type: word2vec, with no file), or use embeddings_type: bert."
        )
    elif 2 * sum(word != word.lower() for word in missing) > len(missing):
        cause = "Most missing words have capitals. If the vectors are lower-cased, add the lowercase transform."
    else:
        cause = "Are the vectors for this language, and for text that is tokenised and cased like yours?"
    return f"{facts} {cause}"

"""Subword regularisation with a SentencePiece model.

The library samples too, but salts its generator in each process, so a run could be neither repeated nor resumed.
"""

import functools
import itertools
import math
import random
from collections.abc import Callable
from typing import Any

# For each end position in a word: the starts of the pieces that end there, and their shares.
_Lattice = list[tuple[list[int], list[float]]]


class PieceSampler:
    """Draws one of a line's segmentations."""

    def __init__(
        self, processor: Any, model: Any, nbest: int, alpha: float, spacer: str, generator: random.Random
    ) -> None:
        """`model` is the processor's parsed description."""
        self.random = generator
        self.processor, self.nbest, self.alpha, self.spacer = processor, nbest, alpha, spacer
        self.scores = {each.piece: each.score for each in model.pieces if each.type == each.NORMAL}
        self.longest = max(map(len, self.scores))
        self.is_bpe = model.trainer_spec.model_type == model.trainer_spec.BPE
        self._lattice: Callable[[str], _Lattice] = functools.lru_cache(20_000)(self._build_lattice)

    def sample(self, line: str) -> list[str]:
        if self.nbest > 1 and not self.is_bpe:
            candidates = self.processor.nbest_encode_as_pieces(line, self.nbest)
            totals = [sum(self.scores.get(piece, 0) for piece in each) for each in candidates]
            return self.random.choices(candidates, [math.exp(self.alpha * (each - totals[0])) for each in totals])[0]
        words: list[list[str]] = []
        for piece in self.processor.encode(line, out_type=str):
            if not words or piece.startswith(self.spacer):
                words.append([])
            words[-1].append(piece)
        return [piece for word in words for piece in self._resample(word)]

    def _resample(self, pieces: list[str]) -> list[str]:
        word = "".join(pieces)
        if not all(each in self.scores for each in (*pieces, *word)):  # bytes and symbols stay as they are
            return pieces
        return self._merge_with_dropout(word) if self.is_bpe else self._walk_back(word)

    def _build_lattice(self, word: str) -> _Lattice:
        log_totals, lattice = [0.0], [([0], [1.0])]
        for end in range(1, len(word) + 1):
            starts = [start for start in range(max(0, end - self.longest), end) if word[start:end] in self.scores]
            weights = [log_totals[start] + self.alpha * self.scores[word[start:end]] for start in starts]
            shares = [math.exp(weight - max(weights)) for weight in weights]
            log_totals.append(max(weights) + math.log(sum(shares)))
            lattice.append((starts, shares))
        return lattice

    def _walk_back(self, word: str) -> list[str]:
        """Any segmentation, with its probability to the power alpha (Kudo 2018)."""
        lattice, cuts = self._lattice(word), [len(word)]
        while cuts[-1]:
            cuts += self.random.choices(*lattice[cuts[-1]])
        return [word[start:end] for start, end in itertools.pairwise(reversed(cuts))]

    def _merge_with_dropout(self, word: str) -> list[str]:
        """BPE-dropout (Provilkov et al. 2020), at the rate alpha."""
        symbols = list(word)
        while True:
            merges = [(place, left + right) for place, (left, right) in enumerate(itertools.pairwise(symbols))]
            kept = [each for each in merges if each[1] in self.scores and self.random.random() >= self.alpha]
            if not kept:
                return symbols
            place, merged = max(kept, key=lambda each: self.scores[each[1]])
            symbols[place : place + 2] = [merged]

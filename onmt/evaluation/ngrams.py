"""sacreBLEU's sentence-level chrF and BLEU for many pairs at once, where texts recur among the pairs.

A text is a set of features "the kth occurrence of this n-gram". The clipped matches of two texts are then the size
of their sets' intersection, and those of all pairs are one sparse product.
"""

from collections.abc import Sequence

import numpy as np
import sacrebleu
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from onmt.evaluation.metric import Array, Text
from onmt.evaluation.sacre import tokenizer

_BLEU_ORDER = 4


class Pairs:
    """Pairs of a hypothesis and a reference, as indices into their distinct texts."""

    def __init__(self, hypotheses: Text, references: Text) -> None:
        indices = {text: index for index, text in enumerate(dict.fromkeys([*hypotheses, *references]))}
        self._texts = list(indices)
        self._hypotheses, self._references = (
            np.fromiter(map(indices.__getitem__, side), np.int64) for side in (hypotheses, references)
        )
        links = sparse.coo_array((np.ones(len(hypotheses)), (self._hypotheses, self._references)), (len(indices),) * 2)
        # Texts that no chain of pairs joins get different features, so that the product skips them.
        self._groups = connected_components(links, directed=False)[1].astype(np.int64)

    def chrf(self, word_order: int) -> Array:
        chrf = sacrebleu.CHRF()
        characters = ["".join(text.split()) for text in self._texts]
        code_points = np.frombuffer("".join(characters).encode("utf-32-le", "surrogatepass"), np.uint32)
        counts = self._counts(code_points, list(map(len, characters)), chrf.char_order)
        if word_order:
            words = list(map(chrf._remove_punctuation, self._texts))
            counts = np.concatenate([counts, self._word_counts(words, word_order)], axis=1)
        in_hypothesis, in_reference, matches = counts
        orders = np.maximum((in_hypothesis * in_reference > 0).sum(axis=0), 1)
        precision, recall = (_ratio(matches, total).sum(axis=0) / orders for total in (in_hypothesis, in_reference))
        return 100 * _ratio((1 + chrf.beta**2) * precision * recall, chrf.beta**2 * precision + recall)

    def bleu(self, tokenize: str) -> Array:
        """With exponential smoothing, and only the orders that the hypothesis is long enough for."""
        words = [tokenizer(tokenize)(text.rstrip()).split() for text in self._texts]
        in_hypothesis, in_reference, matches = self._word_counts(words, _BLEU_ORDER)
        smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=0))
        precisions = np.where(in_hypothesis > 0, _ratio(smoothed, in_hypothesis), 1)
        mean = precisions.prod(axis=0) ** _ratio(np.ones(1), (in_hypothesis > 0).sum(axis=0))
        brevity = np.exp(np.minimum(1 - _ratio(in_reference[0], in_hypothesis[0]), 0))
        return 100 * brevity * mean * (matches[0] > 0)

    def _word_counts(self, texts: Sequence[Text], most: int) -> Array:
        numbers: dict[str, int] = {}
        symbols = np.array([numbers.setdefault(word, len(numbers)) for words in texts for word in words], np.int64)
        return self._counts(symbols, list(map(len, texts)), most)

    def _counts(self, symbols: np.ndarray, sizes: Sequence[int], most: int) -> Array:
        """[3, orders, pairs]: the n-grams in the hypothesis, in the reference, and in both."""
        lengths = np.array(sizes)
        ends, base = np.cumsum(lengths), int(symbols.max(initial=0)) + 1
        # For each n-gram: its text, the position of its next symbol, and a number that equal n-grams share.
        texts, positions = np.repeat(np.arange(len(lengths)), lengths), np.arange(len(symbols))
        grams = self._groups[texts]
        counts = np.zeros((3, most, len(self._hypotheses)))
        for order in range(most):
            goes_on = positions < ends[texts]
            keys = grams[goes_on] * base + symbols[positions[goes_on]]
            by_key = np.argsort(keys, kind="stable")  # which keeps the texts in order among equal keys
            keys, texts, positions = keys[by_key], texts[goes_on][by_key], positions[goes_on][by_key] + 1
            is_new = np.diff(keys, prepend=-1) != 0
            grams = _run_starts(is_new)
            occurrences = np.arange(len(keys)) - _run_starts(is_new | (np.diff(texts, prepend=-1) != 0))
            ones, shape = np.ones(len(keys), np.int32), (len(lengths), len(keys))
            features = sparse.csr_array((ones, (texts, grams + occurrences)), shape)
            counts[:2, order] = np.maximum(lengths - order, 0)[[self._hypotheses, self._references]]
            counts[2, order] = (features @ features.T).sorted_indices()[self._hypotheses, self._references]
        return counts


def _run_starts(is_start: np.ndarray) -> np.ndarray:
    """For each item, the index at which its run begins."""
    return np.maximum.accumulate(np.where(is_start, np.arange(len(is_start)), 0))


def _ratio(amount: Array, total: Array) -> Array:
    return amount / np.where(total > 0, total, np.inf)

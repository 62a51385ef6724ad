"""sacreBLEU's TER with the same results, sooner.

Nearly all of TER's time goes into the edit distance of each candidate shift, which sacreBLEU computes in
Python. Its search stays; rapidfuzz computes those distances wherever the two provably agree, and NumPy the rest.
"""

import functools
import math
from typing import Any

import numpy as np
import sacrebleu
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import lib_ter


class _Distances:
    """The edit distance that the search calls. Only the words as they stand need a trace of the edits."""

    def __init__(self, reference: list[str]) -> None:
        self.unshifted: list[str] = []
        self._reference = reference
        self._with_trace = lib_ter.BeamEditDistance(reference)
        self._matches = functools.cache(lambda word: np.array([False, *(word == each for each in reference)]))

    def __call__(self, words: list[str]) -> tuple[int, str]:
        if words is self.unshifted:
            return self._with_trace(words)
        distance = Levenshtein.distance(words, self._reference)
        # sacreBLEU looks only in a band around the diagonal. A path strays from that by at most the
        # greater of its insertions and deletions, and by 1 for rounding.
        stray = (distance + abs(len(words) - len(self._reference))) // 2 + 1
        is_the_same = stray < lib_ter._BEAM_WIDTH or self._a_best_path_is_in_band(words)
        return distance if is_the_same else self._within_band(words), ""

    def _within_band(self, words: list[str]) -> int:
        """sacreBLEU's table, a row at a time. Each cell is kept less its column, which makes insertions free."""
        size, slope = len(self._reference), len(self._reference) / len(words)
        width = lib_ter._BEAM_WIDTH + (math.ceil(slope / 2) if slope / 2 > lib_ter._BEAM_WIDTH else 0)
        row = np.zeros(size + 2)  # column j is at j + 1
        row[0] = np.inf
        for index, word in enumerate(words, start=1):
            centre = math.floor(index * slope)
            start, end = max(centre - width, 0), size + 1 if index == len(words) else min(centre + width, size + 1)
            cells = np.minimum(row[start:end] - self._matches(word)[start:end], row[start + 1 : end + 1] + 1)
            row.fill(np.inf)
            np.minimum.accumulate(cells, out=row[start + 1 : end + 1])
        return int(row[-1]) + size

    def _a_best_path_is_in_band(self, words: list[str]) -> bool:
        """The path is straight between its corners. The margin is for rounding."""
        slope = len(self._reference) / len(words)
        corners = Levenshtein.opcodes(words, self._reference)
        return all(abs(each.dest_end - slope * each.src_end) < lib_ter._BEAM_WIDTH - 2 for each in corners)


def count_edits(hypothesis: list[str], reference: list[str]) -> int:
    if not reference:
        return len(hypothesis)
    distances = _Distances(reference)
    distances.unshifted = hypothesis
    shifts = tried = 0
    while True:
        gain, shifted, tried = lib_ter._shift(distances.unshifted, reference, distances, tried)
        if gain <= 0 or tried >= lib_ter._MAX_SHIFT_CANDIDATES:
            return shifts + distances(distances.unshifted)[0]
        distances.unshifted = shifted
        shifts += 1


class QuickTer(sacrebleu.TER):
    """sacreBLEU's TER, on those distances."""

    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict[str, Any]) -> list[float]:
        references = ref_kwargs["ref_words"]
        edits = min(count_edits(hypothesis.split(), reference) for reference in references)
        return [edits, sum(map(len, references)) / len(references)]

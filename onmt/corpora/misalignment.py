"""Finding the pairs that are not translations, by comparing each with pairs that are known to be wrong."""

import itertools
import logging
from collections.abc import Callable, Iterable

import numpy as np

from onmt.corpora.matcher import Bags, Matcher
from onmt.progress import progress_bar

logger = logging.getLogger(__name__)

type Pairs = Iterable[tuple[str, str]]

FEWEST_PAIRS = 500
MOST_TRAINING_PAIRS = 100_000
MOST_CHARACTERS = 1000
CHUNK_PAIRS = 20_000
FOLDS, BLOCK_PAIRS = 4, 32
# Each source is compared with the targets at these distances: its own, its neighbours', and one that is unrelated.
REACH, FAR = 3, 97
OFFSETS = [*range(-REACH, REACH + 1), FAR]
RIVAL_WEIGHT = 0.7
LENGTH_WEIGHT_IF_SHIFTED, LENGTH_WEIGHT_IF_UNRELATED = 0.02, 0.04
FEWEST_READABLE = 0.5


def find_misaligned(read: Callable[[], Pairs], count: int) -> np.ndarray:
    """True for each of the `count` pairs that is wrong. `read` gives them in the file's order, and is called twice."""
    if count >= FEWEST_PAIRS:
        cosines, lengths = _compare(read(), _train(read(), count), count)
        if _readable_share(cosines) >= FEWEST_READABLE:
            return _judge(cosines, lengths)
    logger.warning(
        "No pair is dropped as misaligned: the matcher cannot learn enough from these %s pairs to judge them. "
        "Either they are too few, or nearly all are out of step.",
        f"{count:,}",
    )
    return np.zeros(count, bool)


def _fold(places: np.ndarray) -> np.ndarray:
    """Neighbours share a fold, so that a matcher has seen neither a pair nor its rivals."""
    return places // BLOCK_PAIRS % FOLDS


def _sides(pairs: Pairs) -> tuple[list[str], list[str]]:
    sources, targets = ([sentence[:MOST_CHARACTERS] for sentence in side] for side in zip(*pairs, strict=True))
    return sources, targets


def _train(pairs: Pairs, count: int) -> tuple[Bags, list[Matcher]]:
    """A matcher for each fold, trained on the others: it would learn a wrong pair of its own by heart."""
    is_sampled = np.random.default_rng(0).random(count) < MOST_TRAINING_PAIRS / count
    sources, targets = _sides(itertools.compress(pairs, is_sampled))
    bags, folds = Bags(sources + targets), _fold(np.flatnonzero(is_sampled))
    source_bags, target_bags = bags(sources), bags(targets)
    with progress_bar() as progress:
        return bags, [
            Matcher(source_bags[folds != fold], target_bags[folds != fold], seed=fold)
            for fold in progress.track(range(FOLDS), description="Training the matcher")
        ]


def _compare(pairs: Pairs, trained: tuple[Bags, list[Matcher]], count: int) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """For each offset, the cosine of each source with the target that far on; and the lengths, [2, pairs]."""
    bags, matchers = trained
    cosines = {offset: np.empty(count, np.float32) for offset in OFFSETS}
    lengths = np.empty((2, count), np.float32)
    with progress_bar() as progress:
        remaining = iter(progress.track(pairs, count, description="Matching"))
        for places in np.array_split(np.arange(count), 1 + count // CHUNK_PAIRS):
            sides = _sides(itertools.islice(remaining, len(places)))
            lengths[:, places] = [list(map(len, side)) for side in sides]
            source_bags, target_bags = map(bags, sides)
            for fold, matcher in enumerate(matchers):
                rows = np.flatnonzero(_fold(places) == fold)
                sources, targets = matcher.embed(source_bags[rows]), matcher.embed(target_bags)
                for offset in OFFSETS:
                    cosines[offset][places[rows]] = np.vecdot(sources, targets.take(rows + offset, 0, mode="wrap"))
            # Another translation of the same source is no rival, and is not known to be wrong.
            texts = np.array(sides[0], object)
            for offset in filter(None, OFFSETS):
                repeats = places[texts == np.roll(texts, -offset)]
                cosines[offset][repeats] = cosines[FAR][repeats]
    return cosines, lengths


def _readable_share(cosines: dict[int, np.ndarray]) -> float:
    """The sources for which the matcher finds a translation nearby, beyond those that chance would give."""
    clear = np.quantile(cosines[FAR], 0.98)
    return float(sum((cosines[offset] > clear).mean() - 0.02 for offset in (-1, 0, 1)))


def _judge(cosines: dict[int, np.ndarray], lengths: np.ndarray) -> np.ndarray:
    """Two tests: does a neighbour fit one of the sentences better, and is the pair no closer than unrelated ones?"""
    sources, targets = lengths[0], lengths[1] * np.median(lengths[0] / lengths[1])

    def length_gap(offset: int) -> np.ndarray:
        others = np.roll(targets, -offset)
        return np.abs(sources - others) / np.sqrt(sources + others)

    usual_gap, rivals = max(np.median(length_gap(0)), 0.1), _best_rival(cosines, 0)

    def closeness(offset: int, length_weight: float) -> np.ndarray:
        return cosines[offset] - length_weight * np.minimum(length_gap(offset) / usual_gap, 10)

    def margin(offset: int, best_rival: np.ndarray) -> np.ndarray:
        return closeness(offset, LENGTH_WEIGHT_IF_SHIFTED) - RIVAL_WEIGHT * best_rival

    # Targets two lines away are known to be wrong, even where the corpus has slipped by one.
    margins, wrong_margins = margin(0, rivals), np.concatenate([margin(d, _best_rival(cosines, d)) for d in (-2, 2)])
    wrong_margins.sort()
    thresholds = np.full_like(margins, _threshold(margins, wrong_margins, quantile=0.5, cost=0.5))
    # Where neighbours are wrong, more pairs are, so each kind of surroundings gets a threshold of its own.
    wrong_neighbours = np.convolve(margins <= thresholds, [1, 1, 0, 1, 1], "same")
    for group in (wrong_neighbours == number for number in np.unique(wrong_neighbours)):
        thresholds[group] = _threshold(margins[group], wrong_margins, quantile=0.5, cost=0.5)
    is_shifted = margins <= thresholds

    scores = closeness(0, LENGTH_WEIGHT_IF_UNRELATED)
    unrelated = np.sort(closeness(FAR, LENGTH_WEIGHT_IF_UNRELATED)[margin(FAR, rivals) > thresholds])
    return is_shifted | (scores <= _threshold(scores[~is_shifted], unrelated, quantile=0.25, cost=1))


def _best_rival(cosines: dict[int, np.ndarray], offset: int) -> np.ndarray:
    """The best cosine that the source has with another target nearby, or the target with another source."""
    best = np.full_like(cosines[0], -1)
    for other in range(-REACH, REACH + 1):
        if other != offset:
            np.maximum(best, np.roll(cosines[other], other - offset), out=best)
            if other != 0:  # the source of a wrong pair has often lost its translation, so a made-up one does too
                np.maximum(best, cosines[other], out=best)
    return best


def _threshold(scores: np.ndarray, wrong_scores: np.ndarray, quantile: float, cost: float) -> float:
    """The score up to which dropping catches the most wrong pairs, less `cost` for each good pair that goes too.

    Hardly a good pair is below that `quantile` of the sorted `wrong_scores`, so those there tell how many are wrong.
    """
    if not len(scores) or not len(wrong_scores):
        return -np.inf
    ordered = np.sort(scores)
    below = np.searchsorted(ordered, wrong_scores[int(quantile * len(wrong_scores))])
    wrong_count = np.clip((below - 2 * np.sqrt(below)) / quantile, 0, len(scores))  # less what chance may have added
    caught = wrong_count * np.searchsorted(wrong_scores, ordered, "right") / len(wrong_scores)
    gains = caught - cost * (np.arange(1, len(scores) + 1) - caught)
    return ordered[gains.argmax()] if gains.max() > 0 else -np.inf

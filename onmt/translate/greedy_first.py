"""Pruning for an engine whose beam cannot shrink: only a sentence whose greedy translation is in doubt gets one."""

from collections.abc import Callable, Sequence

from onmt.config.translation import SearchOptions
from onmt.translate.engine import Hypothesis, Query

LEAST_SURE_LOG_PROB = -0.2  # the mean over a translation's tokens
# One sentence in so many is tried first, if there are enough. With fewer sure ones, the greedy pass would not pay.
_PROBE_EVERY, _FEWEST_PROBED, _LEAST_SURE_SHARE = 16, 16, 0.33

Searching = Callable[[Sequence[Query], SearchOptions], list[list[Hypothesis]]]


def greedy_first(search: Searching, queries: Sequence[Query], options: SearchOptions) -> list[list[Hypothesis]]:
    greedy, found = options.model_copy(update={"beam_size": 1}), dict[int, list[Hypothesis]]()

    def keep_the_sure(indices: Sequence[int]) -> None:
        for index, ranks in zip(indices, search([queries[index] for index in indices], greedy), strict=True):
            if _is_sure(ranks[0], options):
                found[index] = ranks

    probed = range(0, len(queries), _PROBE_EVERY) if len(queries) >= _PROBE_EVERY * _FEWEST_PROBED else range(0)
    keep_the_sure(probed)
    if len(found) >= _LEAST_SURE_SHARE * len(probed):
        keep_the_sure([index for index in range(len(queries)) if index not in probed])
    doubtful = [index for index in range(len(queries)) if index not in found]
    found |= zip(doubtful, search([queries[index] for index in doubtful], options), strict=True)
    return [found[index] for index in range(len(queries))]


def _is_sure(best: Hypothesis, options: SearchOptions) -> bool:
    steps = len(best.ids) + 1
    return not best.was_cut and best.score * options.length_divisor(steps) >= LEAST_SURE_LOG_PROB * steps

"""A search's records on the host: the hypotheses so far, those that have ended, and OpenNMT-py's rule for stopping."""

from collections.abc import Sequence

import numpy as np

from onmt.config.translation import SearchOptions
from onmt.translate.engine import Hypothesis, Query


class Ledger:
    """Takes the candidates of each step, which may be several steps after the device made them."""

    def __init__(self, queries: Sequence[Query], options: SearchOptions, end: int) -> None:
        self.queries, self.options, self.end = queries, options, end
        self.finished: list[list[Hypothesis]] = [[] for _ in queries]
        self.running = np.arange(len(queries))  # the queries that the device works on
        self.limits = np.array([query.limit for query in queries])
        self.ended, self.to_beat = np.zeros(len(queries), int), np.full(len(queries), -np.inf)
        self.best_has_ended, self.is_done = np.zeros((2, len(queries)), bool)
        self.history = np.zeros((len(queries), 0), int)  # [rows, steps]
        self.attention: np.ndarray | None = None  # [rows, steps, S]

    def record(
        self,
        rows: np.ndarray,
        tokens: np.ndarray,
        scores: np.ndarray,
        penalties: np.ndarray | None,
        attention: np.ndarray | None,
    ) -> np.ndarray:
        """Gives whether each candidate goes on. All are [running, beam], but `attention` is [old rows, S]."""
        options, running = self.options, self.running
        self.history = np.concatenate([self.history[rows.ravel()], tokens.reshape(-1, 1)], 1)
        if attention is not None:
            earlier = [] if self.attention is None else [self.attention]
            self.attention = np.concatenate([*earlier, attention[:, None]], 1)[rows.ravel()]
        ends, alive = tokens == self.end, (scores > -np.inf) & ~self.is_done[running, None]
        stored = alive & (ends | (self.limits[running, None] <= self.history.shape[1]))
        going_on = alive & ~stored
        if stored.any():
            self._store(stored, ends, self._final_scores(scores, 0 if penalties is None else penalties))
            self.ended[running] += stored.sum(1)
            self.best_has_ended[running] |= ends[:, 0]
            if options.follows_transformers:
                for index in running[stored.any(1) & (self.ended[running] >= options.beam_size)]:
                    self.to_beat[index] = sorted(each.score for each in self.finished[index])[-options.beam_size]
            elif options.finish_beam and not options.samples:
                going_on[self.best_has_ended[running] & (self.ended[running] >= options.beam_size)] = False
            elif not options.samples:
                going_on[ends[:, 0] & (self.ended[running] >= options.n_best)] = False
        if options.follows_transformers:  # done once the best so far would not be among the beam's best translations
            best = np.where(going_on, self._final_scores(scores, 0), -np.inf).max(1)
            going_on[best <= self.to_beat[running]] = False
            self.keep(np.arange(len(running)), np.arange(rows.size).reshape(rows.shape)[:, : options.beam_size].ravel())
            going_on = going_on[:, : options.beam_size]
        self.is_done[running] = ~going_on.any(1)
        return going_on

    def keep(self, sentences: np.ndarray, rows: np.ndarray) -> None:
        self.running, self.history = self.running[sentences], self.history[rows]
        self.attention = None if self.attention is None else self.attention[rows]

    def _final_scores(self, scores: np.ndarray, penalties: np.ndarray | float) -> np.ndarray:
        divisor = self.options.length_divisor(self.history.shape[1])
        return (scores - penalties) / divisor if self.options.stepwise_penalty else scores / divisor - penalties

    def _store(self, stored: np.ndarray, ends: np.ndarray, scores: np.ndarray) -> None:
        (places, _), rows = stored.nonzero(), np.flatnonzero(stored)
        columns = self.running[places], rows, self.history[rows], ends[stored], scores[stored]
        for index, row, ids, has_ended, score in zip(*(each.tolist() for each in columns), strict=True):
            length, attention = len(ids) - has_ended, None
            if self.attention is not None:
                attention = self.attention[row, :length, : len(self.queries[index].source)].copy()
            self.finished[index].append(Hypothesis(ids[:length], score, not has_ended, attention))

    def results(self) -> list[list[Hypothesis]]:
        return [sorted(found, key=lambda each: -each.score)[: self.options.n_best] for found in self.finished]

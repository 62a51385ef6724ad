"""Beam search and sampling over a batch, with OpenNMT-py's scores and its rule for stopping.

It sees only log-probabilities and attention, whatever the network. No sentence depends on its neighbours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from onmt.config.translation import SearchOptions
from onmt.data.vocab import Vocab
from onmt.translate.choices import best_candidates, sampled_candidates
from onmt.translate.constraints import Constraints
from onmt.translate.engine import Hypothesis, Query


class Following(NamedTuple):
    """What the decoder needs for the next step."""

    ids: Tensor  # each row's last token
    rows: Tensor | None  # the old row of each new one, unless they are the same
    sentences: Tensor | None  # the sentences that go on, unless all do


class Search:
    """The hypotheses of a batch of sentences, a step at a time."""

    def __init__(
        self, queries: Sequence[Query], options: SearchOptions, vocab: Vocab, device: torch.device, keep_attention: bool
    ) -> None:
        self.queries, self.options, self.end, self.device = queries, options, vocab.eos, device
        self.constraints = Constraints(options, vocab, device)
        self.penalises_coverage = options.coverage_penalty != "none" and options.beta != 0
        self.needs_attention = keep_attention or self.penalises_coverage
        self.longest_source = max(len(query.source) for query in queries)
        self.streams = [np.random.default_rng(query.seed) for query in queries if options.samples]
        self.finished: list[list[Hypothesis]] = [[] for _ in queries]
        self.running = list(range(len(queries)))
        self.best_has_ended = np.zeros(len(queries), bool)
        # A sentence starts with one row. A row that has ended has the score -inf.
        self.scores = torch.zeros(len(queries), 1, device=device)  # [running, rows]
        self.history = torch.zeros(len(queries), 0, dtype=torch.long, device=device)  # [all rows, steps]
        self.attention = torch.zeros(len(queries), 0, self.longest_source, device=device)  # [all rows, steps, S]

    def advance(self, log_probs: Tensor, attention: Tensor | None) -> Following | None:
        """Takes each row's next distribution. None means that every sentence is done."""
        options, (sentences, rows_each) = self.options, self.scores.shape
        self.constraints.apply(log_probs, self.history, [self.queries[index] for index in self.running])
        log_probs = log_probs.view(sentences, rows_each, -1)
        penalties = torch.zeros_like(self.scores)
        if attention is not None:
            self.attention = torch.cat([self.attention, attention[:, None]], 1)
            penalties = self._coverage_penalties() if self.penalises_coverage else penalties

        if options.samples:
            uniforms = 1 - np.stack([self.streams[index].random(options.beam_size) for index in self.running])
            row, tokens = sampled_candidates(log_probs, torch.from_numpy(uniforms).float().to(self.device), options)
        else:
            ranking = self.scores - penalties if options.stepwise_penalty else self.scores
            row, tokens = best_candidates(log_probs, ranking, options.beam_size)
        sentence = torch.arange(sentences, device=self.device)[:, None]
        self.scores = self.scores.gather(1, row) + log_probs[sentence, row, tokens]
        rows = (sentence * rows_each + row).flatten()
        self.history = torch.cat([self.history[rows], tokens.view(-1, 1)], 1)
        self.attention = self.attention[rows]

        going_on = self._store_ended(tokens == self.end, penalties.gather(1, row))
        if not going_on:
            return None
        if len(going_on) == sentences:
            return Following(tokens.flatten(), None if options.beam_size == 1 else rows, None)
        kept = torch.tensor(going_on, device=self.device)
        kept_rows = (kept[:, None] * tokens.size(1) + torch.arange(tokens.size(1), device=self.device)).flatten()
        self.running, self.scores = [self.running[place] for place in going_on], self.scores[kept]
        self.history, self.attention = self.history[kept_rows], self.attention[kept_rows]
        return Following(self.history[:, -1], rows[kept_rows], kept)

    def _coverage_penalties(self) -> Tensor:
        coverage = self.attention.sum(1).unflatten(0, self.scores.shape)  # [running, rows, S]
        lengths = torch.tensor([len(self.queries[index].source) for index in self.running], device=self.device)
        is_word = torch.arange(self.longest_source, device=self.device) < lengths[:, None, None]
        is_wu = self.options.coverage_penalty == "wu"
        by_word = -coverage.clamp(1e-20, 1).log() if is_wu else coverage.clamp(min=1) - 1
        return self.options.beta * (by_word * is_word).sum(2)

    def _store_ended(self, is_end: Tensor, penalties: Tensor) -> list[int]:
        """Stores the hypotheses that end here. Gives the places of the sentences that go on."""
        options, steps, rows_each = self.options, self.history.size(1), is_end.size(1)
        divisor = options.length_divisor(steps)
        finals = (self.scores - penalties) / divisor if options.stepwise_penalty else self.scores / divisor - penalties
        final_scores, ends = finals.cpu().numpy(), is_end.cpu().numpy()
        alive = final_scores > -np.inf
        at_limit = np.array([self.queries[index].limit <= steps for index in self.running])
        stored = alive & (ends | at_limit[:, None])
        history = self.history.cpu().numpy() if stored.any() else np.zeros(0)
        for place, row in zip(*stored.nonzero(), strict=True):
            index, flat, length = self.running[place], place * rows_each + row, steps - int(ends[place, row])
            attention = None
            if self.needs_attention:
                attention = self.attention[flat, :length, : len(self.queries[index].source)].cpu().numpy().copy()
            ids, score = history[flat, :length].tolist(), float(final_scores[place, row])
            self.finished[index].append(Hypothesis(ids, score, length == steps, attention))
        self.scores = self.scores.masked_fill(is_end, -torch.inf)
        done = ~(alive & ~stored).any(1)
        if not options.samples:
            ended = np.array([len(self.finished[index]) for index in self.running])
            self.best_has_ended[self.running] |= ends[:, 0]
            if options.finish_beam:
                done |= self.best_has_ended[self.running] & (ended >= options.beam_size)
            else:
                done |= ends[:, 0] & (ended >= options.n_best)
        return np.flatnonzero(~done).tolist()

    def results(self) -> list[list[Hypothesis]]:
        return [sorted(found, key=lambda each: -each.score)[: self.options.n_best] for found in self.finished]

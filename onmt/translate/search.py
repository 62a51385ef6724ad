"""Beam search and sampling over a batch, with OpenNMT-py's scores.

It sees only log-probabilities and attention, whatever the network. No sentence depends on its neighbours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from onmt.config.translation import SearchOptions
from onmt.data.batch import to_device
from onmt.data.vocab import Vocab
from onmt.translate.choices import best_candidates, sampled_candidates
from onmt.translate.constraints import Constraints
from onmt.translate.engine import Query
from onmt.translate.ledger import Ledger

# The host waits for a GPU only this often, and a sentence that is done runs along until then.
STEPS_BETWEEN_WAITS = {"cuda": 4, "mps": 4}
PRUNING_MARGIN = 2.0  # in log-probability behind a sentence's best candidate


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
        self.constraints, self.ledger = (
            Constraints(queries, options, vocab, device),
            Ledger(queries, options, vocab.eos),
        )
        self.penalises_coverage = options.coverage_penalty != "none" and options.beta != 0
        self.needs_attention = keep_attention or self.penalises_coverage
        self.longest_source = max(len(query.source) for query in queries)
        self.streams = [np.random.default_rng(query.seed) for query in queries if options.samples]
        self.steps, self.last_step = 0, max(query.limit for query in queries)
        self.between_waits = STEPS_BETWEEN_WAITS.get(device.type, 1)
        self.prunes = options.prunes and self.between_waits == 1
        self.unrecorded: list[tuple[Tensor | None, ...]] = []
        # A sentence starts with one hypothesis. One that has ended has the score -inf.
        self.scores = torch.zeros(len(queries), 1, device=device)  # [running, hypotheses]
        self.places = torch.arange(len(queries), device=device)[:, None]  # the decoder's row for each of them
        self.owners = np.arange(len(queries))  # the query of each row
        self.coverage = torch.zeros(len(queries), self.longest_source, device=device)  # [rows, S]

    def advance(self, log_probs: Tensor, attention: Tensor | None) -> Following | None:
        """Takes each row's next distribution. None means that every sentence is done."""
        options, penalties = self.options, None
        self.constraints.apply(log_probs, self.steps, self.owners)
        self.steps += 1
        if attention is not None and self.penalises_coverage:
            self.coverage = self.coverage + attention
            penalties = self._coverage_penalties()[self.places]

        if options.samples:
            uniforms = 1 - np.stack([self.streams[index].random(options.beam_size) for index in self.ledger.running])
            by_sentence = log_probs.unflatten(0, self.scores.shape)
            parents, tokens = sampled_candidates(by_sentence, to_device(uniforms.astype("f"), self.device), options)
        else:
            ranking = self.scores - penalties if penalties is not None and options.stepwise_penalty else self.scores
            parents, tokens = best_candidates(
                log_probs, self.places, ranking, options.beam_size * (1 + options.follows_transformers)
            )
            if options.follows_transformers:
                parents, tokens, is_late = self._endings_last(parents, tokens)
        rows = self.places.gather(1, parents)
        scores = self.scores.gather(1, parents) + log_probs[rows, tokens]
        penalties = None if penalties is None else penalties.gather(1, parents)
        self.unrecorded.append((rows, tokens, scores, penalties, attention))
        if options.follows_transformers:
            scores.masked_fill_(is_late, -torch.inf)
            rows, tokens, scores = (each[:, : options.beam_size] for each in (rows, tokens, scores))
        self.scores = scores.masked_fill(tokens == self.end, -torch.inf)

        waits = len(self.unrecorded) == self.between_waits or self.steps == self.last_step
        going_on = self._record() if waits else np.ones(tokens.shape, bool)
        if not going_on.any():
            return None
        narrow = self._without_weak_rows if self.prunes else self._without_done_sentences
        following = narrow(going_on, tokens.flatten(), rows.flatten())
        self.constraints.follow(following.ids, following.rows)
        if self.penalises_coverage and following.rows is not None:
            self.coverage = self.coverage[following.rows]
        return following

    def _endings_last(self, parents: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of twice the beam's candidates. Also says which end, but were not among the beam's best."""
        ends, places = (tokens == self.end).sort(stable=True)
        return parents.gather(1, places), tokens.gather(1, places), ends & (places >= self.options.beam_size)

    def _record(self) -> np.ndarray:
        for step in self.unrecorded:
            going_on = self.ledger.record(*(None if each is None else each.cpu().numpy() for each in step))  # type: ignore[arg-type]
        self.unrecorded.clear()
        return going_on

    def _without_done_sentences(self, going_on: np.ndarray, tokens: Tensor, rows: Tensor) -> Following:
        sentences, beam = np.flatnonzero(going_on.any(1)), going_on.shape[1]
        following = Following(tokens, None if self.options.beam_size == 1 else rows, None)
        if len(sentences) < len(going_on):
            self.ledger.keep(sentences, kept := (sentences[:, None] * beam + np.arange(beam)).ravel())
            kept_rows, kept_sentences = to_device(kept, self.device), to_device(sentences, self.device)
            self.scores = self.scores[kept_sentences]
            following = Following(tokens[kept_rows], rows[kept_rows], kept_sentences)
        if self.places.shape != self.scores.shape:
            self.places = torch.arange(self.scores.numel(), device=self.device).view_as(self.scores)
            self.owners = self.ledger.running.repeat(beam)
        return following

    def _without_weak_rows(self, going_on: np.ndarray, tokens: Tensor, rows: Tensor) -> Following:
        """Sentences are left with different numbers of rows, so the decoder takes each row for a sentence."""
        scores = self.scores.numpy()
        going_on &= scores >= scores.max(1, keepdims=True) - PRUNING_MARGIN
        sentences, kept = np.flatnonzero(going_on.any(1)), np.flatnonzero(going_on)
        self.owners = self.ledger.running[kept // going_on.shape[1]]
        self.ledger.keep(sentences, kept)
        self.scores = torch.from_numpy(np.where(going_on, scores, -np.inf)[sentences])
        self.places = torch.from_numpy((going_on.cumsum().reshape(going_on.shape) - 1)[sentences])
        kept_rows = torch.from_numpy(rows.numpy()[kept])
        return Following(torch.from_numpy(tokens.numpy()[kept]), kept_rows, kept_rows)

    def _coverage_penalties(self) -> Tensor:
        lengths = np.array([len(query.source) for query in self.queries])[self.owners]
        is_word = to_device(np.arange(self.longest_source) < lengths[:, None], self.device)
        is_wu = self.options.coverage_penalty == "wu"
        by_word = -self.coverage.clamp(1e-20, 1).log() if is_wu else self.coverage.clamp(min=1) - 1
        return self.options.beta * (by_word * is_word).sum(1)

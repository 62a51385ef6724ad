"""What the next token may not be."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from onmt.config.translation import SearchOptions
from onmt.data.batch import to_device
from onmt.data.vocab import Vocab
from onmt.translate.engine import Query


class Constraints:
    """Bans, least lengths, repeats and forced prefixes."""

    def __init__(self, queries: Sequence[Query], options: SearchOptions, vocab: Vocab, device: torch.device) -> None:
        self.blocked_size, self.end, self.device = options.block_ngram_repeat, vocab.eos, device
        banned = vocab.never_written + [vocab.unk] * options.ban_unk_token
        self.banned = torch.tensor(banned, dtype=torch.long, device=device)
        self.given = torch.tensor(list(vocab.given), dtype=torch.long, device=device)
        exempt = [vocab.ids[token] for token in options.ignore_when_blocking if token in vocab.ids]
        self.exempt = torch.tensor(exempt, dtype=torch.long, device=device)
        self.least_lengths = np.array([options.least_length(len(query.source)) for query in queries])
        self.longest_least = int(self.least_lengths.max())
        self.prefixes = np.full((max(len(query.prefix) for query in queries), len(queries)), -1)  # [steps, queries]
        for index, query in enumerate(queries):
            self.prefixes[: len(query.prefix), index] = query.prefix
        self.history = torch.zeros(len(queries), 0, dtype=torch.long, device=device)  # [rows, steps], for blocking

    def follow(self, tokens: Tensor, rows: Tensor | None) -> None:
        if self.blocked_size:
            self.history = torch.cat([self.history if rows is None else self.history[rows], tokens[:, None]], 1)

    def apply(self, log_probs: Tensor, step: int, owners: np.ndarray) -> None:
        """Sets what is ruled out to -inf. `log_probs` is [rows, vocabulary], and `owners` has each row's query."""
        if is_forcing := step < len(self.prefixes):
            wanted = self.prefixes[step, owners]
            forced, tokens = (
                to_device(each, self.device) for each in (np.flatnonzero(wanted >= 0), wanted[wanted >= 0])
            )
            kept = log_probs[forced, tokens].masked_fill_(torch.isin(tokens, self.given), 0)
        log_probs.index_fill_(1, self.banned, -torch.inf)
        if step < self.longest_least:
            log_probs[:, self.end].masked_fill_(to_device(step < self.least_lengths[owners], self.device), -torch.inf)
        if 0 < (size := self.blocked_size) <= step:
            ngrams = self.history.unfold(1, size, 1)  # [rows, earlier n-grams, size]
            repeats = (ngrams[:, :, :-1] == self.history[:, None, step - size + 1 :]).all(2)
            repeats &= ~torch.isin(ngrams, self.exempt).any(2)
            log_probs.scatter_add_(1, ngrams[:, :, -1], torch.where(repeats, -torch.inf, 0).to(log_probs.dtype))
        if is_forcing:
            log_probs.index_fill_(0, forced, -torch.inf)[forced, tokens] = kept

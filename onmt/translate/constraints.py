"""What the next token may not be."""

from collections.abc import Sequence

import torch
from torch import Tensor

from onmt.config.translation import SearchOptions
from onmt.data.vocab import Vocab
from onmt.translate.engine import Query


class Constraints:
    """Bans, least lengths, repeats and forced prefixes."""

    def __init__(self, options: SearchOptions, vocab: Vocab, device: torch.device) -> None:
        self.options, self.end = options, vocab.eos
        banned = vocab.never_written + [vocab.unk] * options.ban_unk_token
        self.banned = torch.tensor(banned, dtype=torch.long, device=device)
        exempt = [vocab.ids[token] for token in options.ignore_when_blocking if token in vocab.ids]
        self.exempt = torch.tensor(exempt, dtype=torch.long, device=device)

    def apply(self, log_probs: Tensor, history: Tensor, queries: Sequence[Query]) -> None:
        """Sets what is ruled out to -inf. `log_probs` is [rows, vocabulary] and `history` [rows, steps]."""
        step, by_sentence = history.size(1), log_probs.unflatten(0, (len(queries), -1))
        forced = [(index, query.prefix[step]) for index, query in enumerate(queries) if step < len(query.prefix)]
        sentences, tokens = [index for index, _ in forced], [token for _, token in forced]
        kept = by_sentence[sentences, :, tokens] if forced else None
        log_probs.index_fill_(1, self.banned, -torch.inf)
        if self.options.min_length_ratio or step < self.options.min_length:
            short = [i for i, query in enumerate(queries) if step < self.options.least_length(len(query.source))]
            by_sentence[short, :, self.end] = -torch.inf
        if 0 < (size := self.options.block_ngram_repeat) <= step:
            ngrams = history.unfold(1, size, 1)  # [rows, earlier n-grams, size]
            repeats = (ngrams[:, :, :-1] == history[:, None, step - size + 1 :]).all(2)
            repeats &= ~torch.isin(ngrams, self.exempt).any(2)
            log_probs.scatter_add_(1, ngrams[:, :, -1], torch.where(repeats, -torch.inf, 0).to(log_probs.dtype))
        if kept is not None:
            by_sentence[sentences] = -torch.inf
            by_sentence[sentences, :, tokens] = kept

"""One model or an ensemble, on PyTorch."""

import contextlib
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.config.translation import SearchOptions
from onmt.data.batch import Pair
from onmt.data.shortlist import Shortlist
from onmt.errors import ConfigError
from onmt.models.interfaces import EncoderDecoder
from onmt.runtime import autocast, full_precision
from onmt.translate.engine import Hypothesis, Query
from onmt.translate.narrowing import Narrowed
from onmt.translate.search import Search

_SCORED_AT_ONCE = 512


class TorchEngine:
    """Searches and scores with the mean of its models' distributions."""

    def __init__(
        self,
        models: Sequence[EncoderDecoder],
        dtype: torch.dtype | None = None,
        average_probs: bool = False,
        record: Checkpoint | None = None,
        shortlist: Shortlist | None = None,
    ) -> None:
        """Without a `dtype`, products run in that of the caller's autocast. Sentence vectors need the `record`."""
        self.record, self.shortlist = record, shortlist
        self.models, self.dtype, self.average_probs = models, dtype, average_probs
        self.vocabs, self.device = models[0].vocabs, models[0].device
        # More threads would wait for Python's lock, so further cores go to each one's products.
        self.batch_tokens, self.batches_at_once = (10240, 4) if self.device.type == "cpu" else (40960, 1)

    def _precision(self) -> contextlib.AbstractContextManager[object]:
        return autocast(self.device, self.dtype) if self.dtype else contextlib.nullcontext()

    def _logits(self, states: Sequence[Tensor]) -> list[Tensor]:
        return [model.logits(each) for model, each in zip(self.models, states, strict=True)]

    def _log_probs(self, logits: Sequence[Tensor]) -> Tensor:
        logits = list(map(full_precision, logits))
        if len(logits) == 1:
            return torch.log_softmax(logits[0], 1, out=logits[0])
        if self.average_probs:
            return torch.stack(logits).log_softmax(2).logsumexp(0) - math.log(len(logits))
        return torch.stack(logits).mean(0).log_softmax(1)

    @torch.inference_mode()
    def search(self, queries: Sequence[Query], options: SearchOptions, with_attention: bool) -> list[list[Hypothesis]]:
        narrowed = Narrowed(self.models, self.shortlist, queries) if self.shortlist and options.narrows else None
        queries, vocab = (narrowed.queries, narrowed.vocab) if narrowed else (queries, self.vocabs.tgt)
        search = Search(queries, options, vocab, self.device, with_attention)
        if search.needs_attention and not all(model.has_attention for model in self.models):
            raise ConfigError("replace_unk, attn_debug and coverage_penalty need a model with attention.")
        with self._precision():
            sources = [query.source for query in queries]
            states = [model.start_decoding(model.collator.source(sources)) for model in self.models]
            ids = torch.full((len(queries),), self.vocabs.start, device=self.device)
            while True:
                outputs, weights = zip(*(state.step(ids, search.needs_attention) for state in states), strict=True)
                attention = self._over_words(weights, search.longest_source) if search.needs_attention else None
                logits = narrowed.logits(outputs) if narrowed else self._logits(outputs)
                if (following := search.advance(self._log_probs(logits), attention)) is None:
                    return narrowed.widen(search.ledger.results()) if narrowed else search.ledger.results()
                ids = narrowed.ids[following.ids] if narrowed else following.ids
                if following.rows is not None:
                    for state in states:
                        state.select(following.rows, following.sentences)

    def _over_words(self, weights: Sequence[Tensor], words: int) -> Tensor:
        """The members' mean attention, without the column of a start symbol."""
        starts = [int(model.collator.src_bos) for model in self.models]
        return torch.stack([each[:, n : n + words].float() for each, n in zip(weights, starts, strict=True)]).mean(0)

    @torch.no_grad()
    def score(self, examples: Sequence[Pair]) -> list[float]:
        batches = [model.collator.batch(examples) for model in self.models]
        with self._precision():
            states = [model(batch.source, batch.target)[1] for model, batch in zip(self.models, batches, strict=True)]
            pieces = zip(*(each.split(_SCORED_AT_ONCE) for each in (batches[0].labels, *states)), strict=True)
            by_token = [
                self._log_probs(self._logits(parts)).gather(1, labels[:, None])[:, 0] for labels, *parts in pieces
            ]
        is_given = torch.isin(batches[0].labels, batches[0].labels.new_tensor(list(self.vocabs.tgt.given)))
        return batches[0].target.layout.sum(torch.cat(by_token).masked_fill(is_given, 0)).tolist()

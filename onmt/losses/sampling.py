"""Translations drawn from a model's own distributions, for losses that learn from them."""

from collections.abc import Sequence

import torch

from onmt.data.batch import Ids
from onmt.models.interfaces import EncoderDecoder


def sample(model: EncoderDecoder, sources: Sequence[Ids], count: int, temperature: float) -> list[list[list[int]]]:
    """`count` for each source, without the end symbol, and at most twice the longest source plus 10 tokens long."""
    end, device, was_training = model.vocabs.tgt.eos, model.device, model.training
    state = model.eval().start_decoding(model.collator.source(sources))
    state.select(torch.arange(len(sources), device=device).repeat_interleave(count), None)
    ids = torch.full((len(sources) * count,), model.vocabs.start, device=device)
    steps, has_ended = list[torch.Tensor](), torch.zeros_like(ids, dtype=torch.bool)
    while len(steps) < 2 * max(map(len, sources)) + 10 and not has_ended.all():
        cumulative = (model.logits(state.step(ids, False)[0]).float() / temperature).softmax(1).cumsum(1)
        ids = torch.searchsorted(cumulative, torch.rand(len(ids), 1, device=device) * cumulative[:, -1:])[:, 0]
        ids = ids.clamp(max=cumulative.size(1) - 1)  # for a distribution that is not finite
        steps.append(ids)
        has_ended |= ids == end
    model.train(was_training)
    rows = [row[: [*row, end].index(end)] for row in torch.stack(steps, 1).tolist()]
    return [rows[start : start + count] for start in range(0, len(rows), count)]

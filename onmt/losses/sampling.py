"""Translations drawn from a model's own distributions, for losses that learn from them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from onmt.data.batch import Ids
from onmt.models.interfaces import EncoderDecoder


def sample(
    model: EncoderDecoder, sources: Sequence[Ids], count: int, temperature: float, targets: Sequence[Ids] = ()
) -> list[list[list[int]]]:
    """`count` for each source, without the end symbol, and at most twice the longest source plus 10 tokens long.

    A model such as NLLB is told its language by the first token, which is then that of the source's target.
    """
    end, device, was_training = model.vocabs.tgt.eos, model.device, model.training
    state = model.eval().start_decoding(model.collator.source(sources))
    state.select(torch.arange(len(sources), device=device).repeat_interleave(count), None)
    rows = torch.arange(len(sources) * count, device=device)  # those that are still being decoded
    ids, has_ended = torch.full_like(rows, model.vocabs.start), torch.zeros_like(rows, dtype=torch.bool)
    drawn = torch.full((2 * max(map(len, sources)) + 10, len(rows)), end, device=device)
    codes = [int(target[0]) for target in targets if model.vocabs.tgt.given]
    for step, place in enumerate(drawn, 1):
        logits = model.logits(state.step(ids, False)[0]).float()
        ids = ids.new_tensor(codes).repeat_interleave(count) if codes and step == 1 else _draw(logits, temperature)
        place[rows] = ids
        has_ended |= ids == end
        if step % 4 == 0:  # a look at `has_ended` waits for a GPU
            if not len(sentences := (~has_ended).view(-1, count).any(1).nonzero()[:, 0]):
                break
            if len(sentences) * count < len(rows):
                kept = (sentences[:, None] * count + torch.arange(count, device=device)).flatten()
                state.select(kept, sentences)
                rows, ids, has_ended = rows[kept], ids[kept], has_ended[kept]
    model.train(was_training)
    found = [row[: [*row, end].index(end)] for row in drawn.t().tolist()]
    return [found[start : start + count] for start in range(0, len(found), count)]


def _draw(logits: Tensor, temperature: float) -> Tensor:
    if not temperature:  # torch's `argmax` is slow on a CPU
        return torch.from_numpy(logits.numpy().argmax(1)) if logits.is_cpu else logits.argmax(1)
    cumulative = (logits / temperature).softmax(1).cumsum(1)
    ids = torch.searchsorted(cumulative, torch.rand(len(logits), 1, device=logits.device) * cumulative[:, -1:])[:, 0]
    return ids.clamp(max=cumulative.size(1) - 1)  # for a distribution that is not finite

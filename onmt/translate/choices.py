"""Choosing each sentence's next hypotheses: the best ones, or samples.

Both give the chosen hypotheses of each sentence and their next tokens, each [sentences, beam].
"""

import functools

import torch
from torch import Tensor

from onmt.config.translation import SearchOptions


@functools.cache
def _group_size(size: int, beam: int) -> int:
    return max(n for n in range(1, 33) if size % n == 0 and (n == 1 or size // n >= beam))


def best_candidates(log_probs: Tensor, places: Tensor, scores: Tensor, beam: int) -> tuple[Tensor, Tensor]:
    """The largest sums of a hypothesis's score and a token's log-probability, the best first.

    `places` [sentences, hypotheses] are the rows of `log_probs` that go with `scores`. `topk` costs far more for each
    element than `amax`. The best candidates lie in the groups with the best maxima, so only those are searched.
    """
    members = _group_size(log_probs.size(1), beam)
    grouped = log_probs.unflatten(1, (members, groups := log_probs.size(1) // members))
    maxima = (grouped.amax(1)[places] + scores[:, :, None]).flatten(1)
    best_groups = maxima.topk(min(beam, maxima.size(1))).indices
    parent, group = best_groups // groups, best_groups % groups
    candidates = (grouped[places.gather(1, parent), :, group] + scores.gather(1, parent)[:, :, None]).flatten(1)
    best = candidates.topk(min(beam, candidates.size(1))).indices
    chosen = best // members
    return parent.gather(1, chosen), group.gather(1, chosen).add_(best % members, alpha=groups)


def sampled_candidates(log_probs: Tensor, uniforms: Tensor, options: SearchOptions) -> tuple[Tensor, Tensor]:
    """Each row of `log_probs` [sentences, rows, vocabulary] goes on. `uniforms` come from each sentence's stream."""
    sentences, rows, size = log_probs.shape
    top_k = 1 if options.random_sampling_temp == 0 else options.random_sampling_topk
    likeliest, tokens = log_probs.topk(min(top_k, size) if top_k > 0 else size)
    probs = (likeliest / (options.random_sampling_temp or 1)).softmax(2)
    if options.random_sampling_topp:
        probs = probs * (probs.cumsum(2) - probs < options.random_sampling_topp)
    cumulative = probs.cumsum(2).nan_to_num()
    # At the first step, one row gives all of a sentence's samples.
    picks = torch.searchsorted(cumulative, uniforms.view(sentences, rows, -1) * cumulative[:, :, -1:])
    row = torch.arange(uniforms.size(1), device=tokens.device).clamp(max=rows - 1).expand_as(uniforms)
    return row, tokens.gather(2, picks).view_as(uniforms)

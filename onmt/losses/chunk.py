"""The output distributions of a few whole sentences, and the gradient of their logits.

Any function of `logits` works, through autograd. `token_losses`, `sum_probs` and `divergence` are shortcuts whose
gradients are written out. The first two fill the probabilities' own memory.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from onmt.data.batch import Layout
from onmt.models.onednn import without_compiling
from onmt.runtime import full_precision


class Chunk:
    """The output distributions of n tokens, which are s whole sentences."""

    def __init__(
        self, logits: Tensor, labels: Tensor, layout: Layout, sentences: slice, needs_gradient: bool = True
    ) -> None:
        self._logits, self._needs_gradient = full_precision(logits), needs_gradient
        self.labels = labels  # [n], the reference tokens, with the end symbol
        self.layout = layout
        self.sentences = sentences  # where those are in the batch
        self.leaves: list[Tensor] = []  # where the terms' autograd graphs begin
        self.logits = self._leaf(self._logits)  # [n, vocabulary]
        self._smoothings: list[tuple[int, float]] = []  # for each leaf of `token_losses`, by its place
        self._sum_weights: list[tuple[int, Tensor]] = []

    def _leaf(self, value: Tensor) -> Tensor:
        self.leaves.append(value.detach().requires_grad_(self._needs_gradient))
        return self.leaves[-1]

    @functools.cached_property
    def log_probs(self) -> Tensor:
        return self.logits.log_softmax(1)

    @functools.cached_property
    def probs(self) -> Tensor:
        return self.log_probs.exp()

    @functools.cached_property
    def _probs(self) -> Tensor:
        return self._logits.softmax(1)

    @functools.cached_property
    def _summary(self) -> tuple[Tensor, Tensor, Tensor]:
        """For each token: the reference's logit, the largest logit, and the log of the softmax's sum."""
        largest = self._logits.amax(1)
        # Taken at the likeliest token, whose probability cannot underflow.
        return (self._logits.gather(1, self.labels[:, None])[:, 0], largest, largest - self._probs.amax(1).log())

    def likelihood(self) -> tuple[Tensor, Tensor]:
        """The plain negative log-likelihood, and the number of references that are the prediction."""
        reference, largest, normaliser = self._summary
        surprise = normaliser - reference
        if not surprise.is_cpu:
            return surprise.sum(), (self._logits.argmax(1) == self.labels).sum()
        # A CPU's `argmax` is slow, and only a likeliest token whose probability is at most ½ can have an equal.
        is_correct = reference == largest
        may_tie = is_correct & (surprise > 0.99 * math.log(2))
        is_correct[may_tie] = torch.from_numpy(self._logits[may_tie].numpy().argmax(1)) == self.labels[may_tie]
        return surprise.sum(), is_correct.sum()

    def token_losses(self, smoothing: float = 0) -> Tensor:
        """[n]: the cross entropy against each smoothed reference."""
        reference, _, normaliser = self._summary
        expected_logit = torch.lerp(reference, self._logits.mean(1), smoothing) if smoothing else reference
        self._smoothings.append((len(self.leaves), smoothing))
        return self._leaf(normaliser - expected_logit)

    def divergence(self, other: Chunk) -> Tensor:
        """[n]: KL(this ‖ other)."""
        gap = other._summary[2] - self._summary[2]
        return _Divergence.apply(self.logits, other.logits, self._probs, other._probs, gap)

    def _weights(self, weights: Tensor | None) -> Tensor:
        return self._logits.new_ones(len(self.labels)) if weights is None else weights.detach().to(self._logits)

    def sum_probs(self, weights: Tensor | None = None) -> Tensor:
        """[s, vocabulary]: each sentence's sum of predicted distributions, with `weights` [n] as constants."""
        weights, lengths = self._weights(weights), self.layout.lengths
        rows, starts = torch.arange(len(weights), device=weights.device), lengths.cumsum(0) - lengths
        sums = torch.nn.functional.embedding_bag(rows, self._probs, starts, mode="sum", per_sample_weights=weights)
        self._sum_weights.append((len(self.leaves), weights))
        return self._leaf(sums)

    def sum_references(self, smoothing: float = 0, weights: Tensor | None = None) -> Tensor:
        """[s, vocabulary]: the same sum of the smoothed reference distributions."""
        weights, size = self._weights(weights), self._logits.size(1)
        spread = (self.layout.sum(weights)[:, None] * (smoothing / size)).repeat(1, size)
        return spread.index_put_((self.layout.sentence, self.labels), weights * (1 - smoothing), accumulate=True)

    def _expected(self, vectors: Tensor) -> Tensor:
        """[n, 1]: each token's distribution times its sentence's row of `vectors`."""
        if not vectors.is_cpu:  # one product with every sentence's row costs a GPU less than a launch for each
            return (self._probs @ vectors.t()).gather(1, self.layout.sentence[:, None])
        blocks = self._probs.split(self.layout.host_lengths.tolist())
        return torch.cat([block @ vector for block, vector in zip(blocks, vectors, strict=True)])[:, None]

    def logit_gradient(self, of_leaves: Sequence[Tensor | None], may_overwrite: bool) -> Tensor | None:
        """From the gradients of `leaves`. With `may_overwrite`, it uses up the chunk."""
        losses = [(g, smoothing) for place, smoothing in self._smoothings if (g := of_leaves[place]) is not None]
        sums = [(g, weights[:, None]) for place, weights in self._sum_weights if (g := of_leaves[place]) is not None]
        if not losses and not sums:
            return of_leaves[0]
        probs, zeros = self._probs, self._logits.new_zeros(len(self.labels))
        # Cross entropy gives c·(p − q).
        factor = sum((c for c, _ in losses), zeros)[:, None]
        spread = sum((c * smoothing for c, smoothing in losses), zeros)[:, None]
        on_reference = spread - factor
        if sums:  # A sum with gradient g and weight w gives p ⊙ w·(g − p·g).
            factor = factor - sum(w * self._expected(g) for g, w in sums)
            members = self.layout.sentence[:, None] == torch.arange(self.layout.sentences, device=probs.device)
            columns = [factor, *(w * members for _, w in sums)]
            rows = [torch.ones_like(probs[:1]), *(g for g, _ in sums)]
            with without_compiling():
                factor = torch.mm(torch.cat(columns, 1), torch.cat(rows), out=self._logits if may_overwrite else None)
        spread, out = spread / -probs.size(1), probs if may_overwrite else None
        if probs.is_cpu:  # whose `addcmul` is not vectorised when it broadcasts
            gradient = torch.mul(probs, factor, out=out).add_(spread)
        else:
            gradient = torch.addcmul(spread, probs, factor, out=out)
        gradient.scatter_add_(1, self.labels[:, None], on_reference)
        return gradient if of_leaves[0] is None else gradient.add_(of_leaves[0])


class _Divergence(torch.autograd.Function):
    """KL(p ‖ q) = p·(y − z) + gap, for logits y and z whose log-sum-exps differ by `gap`."""

    @staticmethod
    def forward(ctx: Any, y: Tensor, z: Tensor, p: Tensor, q: Tensor, gap: Tensor) -> Tensor:
        weighted = (y - z).mul_(p)
        expected = weighted.sum(1)
        ctx.save_for_backward(weighted, expected, p, q)
        return expected + gap

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weighted, expected, p, q = ctx.saved_tensors
        of_y = of_z = None
        if ctx.needs_input_grad[0]:
            of_y = torch.addcmul(weighted, p, expected[:, None], value=-1).mul_(gradient[:, None])
        if ctx.needs_input_grad[1]:
            of_z = (q - p).mul_(gradient[:, None])
        return of_y, of_z, None, None, None

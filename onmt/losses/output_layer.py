"""The output layer and the terms on its distributions, a few sentences at a time, as one node of autograd's graph.

A chunk's gradient is made while its logits exist, so they are computed once and never kept for a whole batch.
"""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from onmt.data.batch import Batch, Layout
from onmt.losses.chunk import Chunk
from onmt.losses.output_products import OutputProducts
from onmt.models.interfaces import OutputLayer
from onmt.runtime import autocast, random_stream

# Beside the losses' names among the sums.
TOTAL, NLL, CORRECT = "_total", "_nll", "_correct"
Sums = dict[str, Tensor]
Gradients = list[Tensor | None]


@dataclasses.dataclass
class ChunkedTerms:
    """Terms on the distributions that several passes give for one batch's targets."""

    batch: Batch
    layers: Sequence[OutputLayer]  # one for each pass, the main one first
    terms: Mapping[str, Callable[[Sequence[Chunk]], Tensor]]  # each takes a chunk of every pass
    weights: Mapping[str, float]
    dtype: torch.dtype  # of the products
    chunk_size: int
    seed: int

    def __post_init__(self) -> None:
        self.tensors = list(dict.fromkeys(each for layer in self.layers for each in layer if each is not None))
        # Values that also depend on other tensors, such as a head's, keep their own autograd graph for those.
        self.entangled: list[tuple[str, Tensor]] = []

    def sums(self) -> Sums:
        """Each term's sum, their weighted total, and the main pass's likelihood."""
        self.is_training = torch.is_grad_enabled()
        sums = dict(zip([TOTAL, NLL, CORRECT, *self.terms], _AllChunks.apply(self, *self.tensors), strict=True))
        for name, value in self.entangled:
            gradient_alone = value - value.detach()
            sums[name], sums[TOTAL] = sums[name] + gradient_alone, sums[TOTAL] + self.weights[name] * gradient_alone
        self.entangled = []
        return sums

    def run(self, factors: Mapping[str, float | Tensor]) -> tuple[list[Tensor], Gradients]:
        """The likelihood's and the terms' sums, and the gradient of `Σ factor · term` for each of `tensors`."""
        target, parts = self.batch.target.layout, collections.defaultdict(list)
        products = OutputProducts(self.tensors, self.dtype)
        with random_stream(self.seed, target.device), autocast(target.device, torch.float32):
            for sentences in _cut(target, self.chunk_size):
                with torch.set_grad_enabled(self.is_training):
                    for name, value in self._run_chunk(sentences, products, factors).items():
                        parts[name].append(value.detach())
            gradients = list(map(products.gradients().get, self.tensors))
        return [torch.stack(values).sum() for values in parts.values()], gradients

    def _run_chunk(self, sentences: slice, products: OutputProducts, factors: Mapping[str, float | Tensor]) -> Sums:
        layout = self.batch.target.layout
        tokens = slice(*layout.offsets[[sentences.start, sentences.stop]])
        if sentences != slice(0, layout.sentences):
            layout = Layout(layout.host_lengths[sentences], layout.device)
        labels = self.batch.labels[tokens]
        chunks = [
            Chunk(products.logits(layer, tokens), labels, layout, sentences, self.is_training and _learns(layer))
            for layer in self.layers
        ]
        likelihood = dict(zip((NLL, CORRECT), chunks[0].likelihood(), strict=True))
        values = {name: term(chunks) for name, term in self.terms.items()}
        leaves = [leaf for chunk in chunks for leaf in chunk.leaves if leaf.requires_grad]
        entangled = [(name, value) for name, value in values.items() if _reaches_beyond(value, leaves)]
        self.entangled += entangled
        weighted = [factors[name] * value for name, value in values.items() if value.requires_grad and name in factors]
        if weighted and leaves:
            found = torch.autograd.grad(weighted, leaves, retain_graph=bool(entangled), allow_unused=True)
            of_leaf = dict(zip(leaves, found, strict=True))
            with torch.no_grad():
                for layer, chunk in zip(self.layers, chunks, strict=True):
                    of_logits = chunk.logit_gradient(list(map(of_leaf.get, chunk.leaves)), not entangled)
                    if of_logits is not None:
                        products.add_gradients(layer, tokens, of_logits)
        return likelihood | values


class _AllChunks(torch.autograd.Function):
    """The total's gradient is ready when `forward` ends. That of a single term takes another walk over the chunks."""

    @staticmethod
    def forward(ctx: Any, chunked: ChunkedTerms, *_tensors: Tensor) -> tuple[Tensor, ...]:
        # The first term, cross entropy, has the factor 1 whatever its weight. That suits fp16's range, and a loss scale
        # from outside could not mend an overflow in here.
        ctx.chunked, ctx.unit = chunked, next(iter(chunked.weights.values()), 1)
        (nll, correct, *sums), ctx.ready = chunked.run({name: w / ctx.unit for name, w in chunked.weights.items()})
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(nll, correct)
        weighted = (chunked.weights[name] * each for name, each in zip(chunked.terms, sums, strict=True))
        return sum(weighted, torch.zeros_like(nll)), nll, correct, *sums

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, of_total: Tensor | None, _nll: None, _correct: None, *of_sums: Tensor | None) -> Any:
        chunked, ready, ctx.ready = ctx.chunked, ctx.ready, None
        if ready is not None and of_total is not None and all(each is None for each in of_sums):
            scale = of_total * ctx.unit
            return None, *(None if each is None else each.mul_(scale) for each in ready)
        factors = {name: each for name, each in zip(chunked.terms, of_sums, strict=True) if each is not None}
        if of_total is not None:
            factors = {name: of_total * weight + factors.get(name, 0) for name, weight in chunked.weights.items()}
        return None, *chunked.run(factors)[1]


def _learns(layer: OutputLayer) -> bool:
    return any(each is not None and each.requires_grad for each in layer)


def _reaches_beyond(value: Tensor, leaves: Sequence[Tensor]) -> bool:
    """Whether `value` has a gradient for anything but `leaves`."""
    own, waiting, seen = set(leaves), [value.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is None or node in seen:
            continue
        if hasattr(node, "variable") and node.variable not in own:
            return True
        seen.add(node)
        waiting += [following for following, _ in node.next_functions]
    return False


def _cut(layout: Layout, size: int) -> Iterator[slice]:
    """Runs of whole sentences, of about equal size and about `size` tokens at most."""
    marks = np.linspace(0, layout.tokens, -(-layout.tokens // size) + 1)
    return itertools.starmap(slice, itertools.pairwise(np.unique(layout.offsets.searchsorted(marks)).tolist()))

"""The weighted sum of all the losses, and its gradient."""

import collections
import itertools
from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from onmt.data.batch import Batch, Layout
from onmt.errors import UserError
from onmt.files import derive_seed
from onmt.losses.base import ForwardPass, Loss, PerChunk
from onmt.losses.chunk import Chunk
from onmt.models.model import Model
from onmt.models.passes import Passes
from onmt.runtime import random_stream

# Beside the losses' names in the totals.
NLL, CORRECT = "_nll", "_correct"
Totals = dict[str, Tensor]


class LossCompute:
    """Projects onto the vocabulary once, a chunk of sentences at a time, for every term that needs it."""

    def __init__(
        self,
        model: Model,
        losses: Mapping[str, Loss],
        dtype: torch.dtype = torch.float32,
        chunk_size: int | None = None,
        use_graphs: bool = False,
    ) -> None:
        self.model, self.losses, self.dtype = model, nn.ModuleDict(losses), dtype
        self.chunk_size = chunk_size or (384 if model.device.type == "cpu" else 4096)
        self.passes = Passes(model, dtype, use_graphs)

    def __call__(self, batch: Batch, weights: Mapping[str, float], scale: float = 1, seed: int = 0) -> Totals:
        """Each term's unweighted sum. Unless gradients are off, adds those of `scale · Σ weight · term`.

        The backward pass is part of this call, so that no chunk's logits outlive it.
        """
        device = self.model.device
        with random_stream(seed, device):
            run = ForwardPass(self.passes, batch)
        factors = {name: scale * weight for name, weight in weights.items() if weight}
        whole: Totals = {}
        chunked: dict[str, PerChunk] = {}
        for name in factors:
            with random_stream(derive_seed(seed, name), device):
                term = self.losses[name](run)
            if isinstance(term, PerChunk):
                chunked[name] = term
            else:
                whole[name] = _checked(name, term)
        passes = dict.fromkeys([run, *(other for term in chunked.values() for other in term.others)])
        outputs = {each: _OutputLayer(self.model, each.decoder_states, self.dtype) for each in passes}
        with random_stream(derive_seed(seed, "chunks"), device):
            totals = self._over_chunks(run, outputs, chunked, factors)

        roots = [(layer.states, layer.state_gradient) for layer in outputs.values() if layer.has_gradient]
        roots += [(term, torch.full_like(term, factors[name])) for name, term in whole.items()]
        if roots := [(root, gradient) for root, gradient in roots if root.requires_grad]:
            torch.autograd.backward([root for root, _ in roots], [gradient for _, gradient in roots])
        run.finish()
        return totals | {name: term.detach() for name, term in whole.items()}

    def _over_chunks(
        self,
        run: ForwardPass,
        outputs: Mapping[ForwardPass, _OutputLayer],
        terms: Mapping[str, PerChunk],
        factors: Mapping[str, float],
    ) -> Totals:
        parts = collections.defaultdict(list)
        for sentences in _cut(run.target, self.chunk_size):
            tokens = slice(*run.target.offsets[[sentences.start, sentences.stop]])
            layout = Layout(run.target.host_lengths[sentences], run.target.device)
            labels = run.batch.labels[tokens]
            chunks = {each: Chunk(layer.logits(tokens), labels, layout, sentences) for each, layer in outputs.items()}
            for name, value in zip((NLL, CORRECT), chunks[run].likelihood(), strict=True):
                parts[name].append(value)
            values = {
                name: _checked(name, each.term(chunks[run], *(chunks[other] for other in each.others)))
                for name, each in terms.items()
            }
            if weighted := [factors[name] * value for name, value in values.items() if value.requires_grad]:
                # A term may also lean on work done for the whole batch, which the next chunk needs again.
                torch.stack(weighted).sum().backward(retain_graph=True)
                for each, layer in outputs.items():
                    layer.add_gradient(tokens, chunks[each].logit_gradient())
            for name in values:
                parts[name].append(values[name].detach())
            del chunks, values, weighted  # before the next logits are made
        return {name: torch.stack(values).sum() for name, values in parts.items()}


def _checked(name: str, term: object) -> Tensor:
    if not isinstance(term, Tensor) or term.dim():
        found = f"a tensor of shape {tuple(term.shape)}" if isinstance(term, Tensor) else type(term).__name__
        raise UserError(f"The loss '{name}' must give one number as a tensor, its sum over the sentences, not {found}.")
    return term


def _cut(layout: Layout, size: int) -> Iterator[slice]:
    """Runs of whole sentences, of about equal size and about `size` tokens at most."""
    marks = np.linspace(0, layout.tokens, -(-layout.tokens // size) + 1)
    return itertools.starmap(slice, itertools.pairwise(np.unique(layout.offsets.searchsorted(marks)).tolist()))


class _OutputLayer:
    """The output layer outside autograd: its weight's gradient grows in place, chunk by chunk."""

    def __init__(self, model: Model, decoder_states: Tensor, dtype: torch.dtype) -> None:
        self.generator, self.states = model.generator, model.generator_input(decoder_states)
        dtype = self.states.dtype if dtype == torch.float32 else dtype
        self.inputs, self.weight, self.bias = (
            tensor.detach().to(dtype) for tensor in (self.states, self.generator.weight, self.generator.bias)
        )
        self.state_gradient, self.has_gradient = torch.zeros_like(self.states), False

    def logits(self, tokens: slice) -> Tensor:
        return nn.functional.linear(self.inputs[tokens], self.weight, self.bias)

    @torch.no_grad()
    def add_gradient(self, tokens: slice, of_logits: Tensor | None) -> None:
        if of_logits is None:
            return
        self.has_gradient = True
        weight, bias = self.generator.weight, self.generator.bias
        if bias.requires_grad:
            bias.grad = of_logits.sum(0) if bias.grad is None else bias.grad.add_(of_logits.sum(0))
        of_logits = of_logits.to(self.weight.dtype)
        self.state_gradient[tokens] = of_logits @ self.weight
        if not weight.requires_grad:
            return
        if weight.grad is None:
            weight.grad = (of_logits.t() @ self.inputs[tokens]).to(weight.dtype)
        elif weight.dtype == of_logits.dtype:
            weight.grad.addmm_(of_logits.t(), self.inputs[tokens])
        else:
            weight.grad += of_logits.t() @ self.inputs[tokens]

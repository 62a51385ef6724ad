"""Products that a recurrent layer repeats at each step, whose constant side gets its gradient once, at the end."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from onmt.models import onednn
from onmt.models.products import Product, prepared
from onmt.runtime import autocast, product_dtype

# From each step's gradient and input, the constants' gradients.
_Collect = Callable[[Sequence[Tensor], Sequence[Tensor]], tuple[Tensor | None, ...]]


def stepwise(weight: Tensor, bias: Tensor | None = None) -> Product:
    """A linear layer for one sequence of steps."""
    if not torch.is_grad_enabled():
        return prepared(weight, bias)

    def collect(of_outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> tuple[Tensor | None, ...]:
        dtype = of_outputs[0].dtype
        gradients, rows = (onednn.with_usual_rows(torch.cat([*each]).to(dtype)) for each in (of_outputs, inputs))
        return gradients.t() @ rows, gradients.sum(0) if bias is not None and bias.requires_grad else None

    return _repeated(*_in_training(weight, bias), collect, weight, bias)


def stepwise_by_sentence(matrices: Tensor) -> Product:
    """`x[i] ↦ x[i]·matrices[i]`, for [B, 1, ·] on a CPU. Later steps may have only the first few sentences."""

    def times(constant: Tensor) -> Product:
        def product(x: Tensor) -> Tensor:
            with onednn.without_compiling(), autocast(x.device, torch.float32):
                return torch.bmm(x.to(constant.dtype), constant[: len(x)])

        return product

    def collect(of_outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> tuple[Tensor]:
        gradients, rows = (pad_sequence([x[:, 0].to(matrices.dtype) for x in each]) for each in (of_outputs, inputs))
        with onednn.without_compiling():
            return (rows.mT @ gradients,)

    return _repeated(times(matrices.detach()), times(matrices.detach().mT), collect, matrices)


def _in_training(weight: Tensor, bias: Tensor | None) -> tuple[Product, Product]:
    """The product, and that of its gradient."""
    dtype = product_dtype(weight)
    if onednn.compiles(weight):
        return _packed(weight, bias, dtype), _packed(weight.t(), None, dtype)
    if not weight.is_cpu or dtype.itemsize == 2:
        return prepared(weight, bias), prepared(weight.t())
    weight, shift = weight.detach(), 0 if bias is None else bias.detach()
    # BLAS shares out the rows, and each thread would copy the whole weight. Here each has a part of it.
    parts = weight.unflatten(1, (math.gcd(torch.get_num_threads(), weight.size(1)), -1)).transpose(0, 1)

    def forward(x: Tensor) -> Tensor:
        return torch.add((weight @ x.t()).t(), shift, out=x.new_empty(len(x), len(weight)))

    def backward(gradient: Tensor) -> Tensor:
        return torch.bmm(gradient.expand(len(parts), -1, -1), parts).transpose(0, 1).flatten(1)

    return forward, backward


def _packed(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Product:
    """The copy is made on first use, so that the forward one is gone before the backward one exists."""
    ready = functools.cache(lambda: onednn.packed(weight.detach().to(dtype)))
    bias = None if bias is None else bias.detach().to(dtype)
    return lambda x: onednn.affine(onednn.with_usual_rows(x.to(dtype)), ready(), bias)[: len(x)]


def _repeated(forward: Product, backward: Product, collect: _Collect, *constants: Tensor | None) -> Product:
    records: list[tuple[Tensor, Tensor]] = []
    collector = _CollectSteps.apply(records, collect, *constants)
    return lambda x: _Step.apply(x, collector, forward, backward, records)


class _Step(torch.autograd.Function):
    """One step's product, which leaves its constants' gradients to `_CollectSteps`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, _collector: Tensor, forward: Product, backward: Product, records: list) -> Tensor:
        ctx.save_for_backward(x)
        ctx.product, ctx.records = backward, records
        return forward(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if ctx.needs_input_grad[1]:
            ctx.records.append((gradient, ctx.saved_tensors[0]))
        return ctx.product(gradient) if ctx.needs_input_grad[0] else None, None, None, None, None


class _CollectSteps(torch.autograd.Function):
    """Every step takes its output, so autograd runs its backward after theirs."""

    @staticmethod
    def forward(ctx: Any, records: list, collect: _Collect, first: Tensor, *_others: Tensor | None) -> Tensor:
        ctx.records, ctx.collect = records, collect
        return first.new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        of_outputs, inputs = zip(*ctx.records, strict=True)
        ctx.records.clear()
        return None, None, *ctx.collect(of_outputs, inputs)

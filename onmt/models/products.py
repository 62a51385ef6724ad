"""Products of one weight with a few rows at a time, as in recurrent layers and in decoding."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from onmt.runtime import product_dtype

Product = Callable[[Tensor], Tensor]
# oneDNN compiles a kernel for each number of rows, which does not pay for tiny weights.
_LEAST_PACKED_ELEMENTS, _MOST_UNPADDED_ROWS = 2**14, 16
_LEAST_SHARED_ROWS = _LEAST_ROW_MULTIPLE = 32


def prepared(weight: Tensor, bias: Tensor | None = None) -> Product:
    """`x ↦ x·weightᵀ + bias`, without gradients.

    BLAS rearranges the weight at each call, and on AMD's cores it leaves the widest instructions unused.
    """
    dtype = product_dtype(weight)
    weight, bias = weight.detach().to(dtype), None if bias is None else bias.detach().to(dtype)
    if not weight.is_cpu or weight.numel() < _LEAST_PACKED_ELEMENTS or not _can_pack(dtype):
        return lambda x: nn.functional.linear(x.to(dtype), weight, bias)
    packed = functools.cache(lambda: torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 64))
    linear = torch.ops.mkldnn._linear_pointwise.default

    def product(x: Tensor) -> Tensor:
        x, rows = x if x.dtype == dtype else x.to(dtype), x.size(0)
        if rows <= _MOST_UNPADDED_ROWS or not (missing := -rows % max(2 ** (rows.bit_length() - 4), 16)):
            return linear(x, packed(), bias, "none", [], "")
        return linear(torch.cat([x, x[:missing]]), packed(), bias, "none", [], "")[:rows]

    return product


@functools.cache
def _can_pack(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def once_for_each(product: Product, x: Tensor, keys: Tensor | None) -> Tensor:
    """`product(x)`, where rows with equal `keys` are equal, as in a beam."""
    if keys is None or not x.is_cpu or len(x) < _LEAST_SHARED_ROWS:
        return product(x)
    _, firsts, places = np.unique(keys.numpy(), return_index=True, return_inverse=True)
    return product(x[torch.from_numpy(firsts)]).index_select(0, torch.from_numpy(places))


def with_usual_rows(x: Tensor) -> Tensor:
    """With zeros after them, in bf16 on a CPU: there each new shape of a product takes 5 ms to compile."""
    if not x.is_cpu or x.dtype != torch.bfloat16:
        return x
    multiple = max(2 ** (len(x).bit_length() - 4), _LEAST_ROW_MULTIPLE)
    return torch.cat([x, x.new_zeros(-len(x) % multiple, x.size(1))])


class Linear(nn.Linear):
    """After `prepack_weights`, the weights must not change, and products without gradients are faster."""

    _product: Product | None = None

    def prepack_weights(self) -> None:
        self._product = prepared(self.weight, self.bias)

    def forward(self, x: Tensor) -> Tensor:
        if self._product is not None and not torch.is_grad_enabled():
            return self._product(x)
        if not x.is_cpu or x.dim() != 2 or (dtype := product_dtype(x)) != torch.bfloat16:
            return super().forward(x)
        return super().forward(with_usual_rows(x.to(dtype)))[: len(x)]


def _in_training(weight: Tensor, bias: Tensor | None) -> tuple[Product, Product]:
    """The product, and that of its gradient. Weights that change at each update do not repay rearranging."""
    if not weight.is_cpu or product_dtype(weight) != torch.float32:
        return prepared(weight, bias), prepared(weight.t())
    weight, shift = weight.detach(), 0 if bias is None else bias.detach()
    # BLAS shares out the rows, and each thread would copy the whole weight. Here each has a part of it.
    parts = weight.unflatten(1, (math.gcd(torch.get_num_threads(), weight.size(1)), -1)).transpose(0, 1)

    def forward(x: Tensor) -> Tensor:
        return torch.add((weight @ x.t()).t(), shift, out=x.new_empty(len(x), len(weight)))

    def backward(gradient: Tensor) -> Tensor:
        return torch.bmm(gradient.expand(len(parts), -1, -1), parts).transpose(0, 1).flatten(1)

    return forward, backward


def stepwise(weight: Tensor, bias: Tensor | None = None) -> Product:
    """A linear layer for one sequence of steps, whose weight gradient is one large product at the end."""
    if not torch.is_grad_enabled():
        return prepared(weight, bias)
    forward, backward = _in_training(weight, bias)
    records: list[tuple[Tensor, Tensor]] = []
    collector = _CollectSteps.apply(records, weight, bias)
    return lambda x: _Step.apply(x, collector, forward, backward, records)


class _Step(torch.autograd.Function):
    """One step's product, which leaves its weight's gradient to `_CollectSteps`."""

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
    def forward(ctx: Any, records: list, weight: Tensor, _bias: Tensor | None) -> Tensor:
        ctx.records = records
        return weight.new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        gradients, inputs = (torch.cat(parts) for parts in zip(*ctx.records, strict=True))
        ctx.records.clear()
        of_bias = gradients.sum(0) if ctx.needs_input_grad[2] else None
        return None, gradients.t() @ inputs.to(gradients.dtype), of_bias

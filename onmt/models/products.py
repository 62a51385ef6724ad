"""Products of one weight with a few rows at a time, as in recurrent layers and in decoding."""

import functools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from onmt.models import onednn
from onmt.runtime import onednn_supports, product_dtype

Product = Callable[[Tensor], Tensor]
# oneDNN compiles a kernel for each number of rows, which does not pay for tiny weights.
_LEAST_PACKED_ELEMENTS, _MOST_UNPADDED_ROWS = 2**14, 8
_LEAST_SHARED_ROWS, _LEAST_BLAS_ROWS = 32, 64
_LEAST_MULTIPLICATIONS = 2**20  # fewer take BLAS less time than oneDNN needs to start


def prepared(weight: Tensor, bias: Tensor | None = None) -> Product:
    """`x ↦ x·weightᵀ + bias`, without gradients.

    BLAS rearranges the weight at each call, and on AMD's cores it leaves the widest instructions unused.
    """
    dtype = product_dtype(weight)
    weight, bias = weight.detach().to(dtype), None if bias is None else bias.detach().to(dtype)
    if not weight.is_cpu or weight.numel() < _LEAST_PACKED_ELEMENTS or not onednn_supports(dtype):
        return lambda x: nn.functional.linear(x.to(dtype), weight, bias)
    packed = functools.cache(lambda: onednn.packed(weight))
    fewest_rows = _LEAST_MULTIPLICATIONS / weight.numel() if dtype == torch.float32 else 0
    blas_keeps_up = dtype == torch.float32 and not onednn.beats_mkl()

    def product(x: Tensor) -> Tensor:
        x, rows = x if x.dtype == dtype else x.to(dtype), x.size(0)
        if rows < fewest_rows or (blas_keeps_up and rows >= _LEAST_BLAS_ROWS):  # BLAS needs no padding
            return nn.functional.linear(x, weight, bias)
        if rows <= _MOST_UNPADDED_ROWS or not (missing := -rows % max(2 ** (rows.bit_length() - 3), 8)):
            return onednn.affine(x, packed(), bias)
        return onednn.affine(torch.cat([x, x[:missing]]), packed(), bias)[:rows]

    return product


def once_for_each(product: Product, x: Tensor, keys: Tensor | None) -> Tensor:
    """`product(x)`, where rows with equal `keys` are equal, as in a beam."""
    if keys is None or not x.is_cpu or len(x) < _LEAST_SHARED_ROWS:
        return product(x)
    _, firsts, places = np.unique(keys.numpy(), return_index=True, return_inverse=True)
    return product(x[torch.from_numpy(firsts)]).index_select(0, torch.from_numpy(places))


class Linear(nn.Linear):
    """After `prepack_weights`, the weights must not change, and products without gradients are faster."""

    _product: Product | None = None

    def prepack_weights(self) -> None:
        self._product = prepared(self.weight, self.bias)

    def forward(self, x: Tensor) -> Tensor:
        if self._product is not None and not torch.is_grad_enabled():
            return self._product(x)
        return onednn.linear(x, self.weight, self.bias)

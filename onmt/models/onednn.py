"""Training's products on a CPU, through oneDNN, which compiles a kernel for each shape: 1 ms and 0.7 MB."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from onmt.runtime import onednn_supports, product_dtype

_MOST_KERNELS, _LEAST_ROW_MULTIPLE = 192, 8
_WORTH_COMPILING = 1e10  # multiplications
# This allows bf16 inside fp32 products, which is what sends them to oneDNN. Only AMX units take up the offer.
_THROUGH_ONEDNN = "bf16"
_BACKEND: Any = torch.backends.mkldnn  # its attributes come from a class that replaces the module


@contextlib.contextmanager
def _fp32_precision(precision: str) -> Iterator[None]:
    products = _BACKEND.matmul
    before, products.fp32_precision = products.fp32_precision, precision
    try:
        yield
    finally:
        products.fp32_precision = before


@functools.cache
def beats_mkl() -> bool:
    """MKL leaves AVX-512 unused on AMD's cores, where oneDNN is then more than twice as fast."""
    cpu = torch.cpu.get_capabilities()
    if "AMD" not in cpu.get("cpu_name", "") or not cpu.get("avx512_f") or cpu.get("amx_bf16"):
        return False
    fine = torch.full((256, 256), 1 + 2**-20)
    with _fp32_precision(_THROUGH_ONEDNN), torch.autocast("cpu", enabled=False):
        return torch.equal(fine @ torch.eye(256), fine)  # a release that did round must not pass for fp32


def fastest_products(device: torch.device) -> contextlib.AbstractContextManager[None]:
    """Inside, fp32 products go through oneDNN where that is faster. They keep all their precision."""
    if device.type != "cpu":
        return contextlib.nullcontext()
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):  # read at the first product
        os.environ.setdefault(cache, str(_MOST_KERNELS))
    return _fp32_precision(_THROUGH_ONEDNN) if beats_mkl() else contextlib.nullcontext()


def without_compiling() -> contextlib.AbstractContextManager[None]:
    """For small fp32 products whose shapes seldom recur."""
    return _fp32_precision("ieee")


def compiles(x: Tensor) -> bool:
    """Whether products of `x` go through oneDNN at this point."""
    if not x.is_cpu:
        return False
    dtype = product_dtype(x)
    is_sent = dtype == torch.float32 and _BACKEND.matmul.fp32_precision == _THROUGH_ONEDNN
    return (is_sent or dtype == torch.bfloat16) and onednn_supports(dtype)


def usual_rows(rows: int, weights: int = 0) -> int:
    """Eight numbers between one power of two and the next, which waste 4% of the rows on average.

    With many `weights` to multiply by, that would cost more than compiling.
    """
    multiple = 2 ** max(rows.bit_length() - 4, 0) if rows * weights < _WORTH_COMPILING else 1
    return rows + -rows % max(multiple, _LEAST_ROW_MULTIPLE)


def with_usual_rows(x: Tensor, weights: int = 0) -> Tensor:
    """With rows of zeros at its end, if that saves compiling."""
    missing = usual_rows(len(x), weights) - len(x)
    return torch.cat([x, x.new_zeros(missing, x.size(1))]) if missing and compiles(x) else x


def first_rows(x: Tensor, rows: int) -> Tensor:
    return x if len(x) == rows else x[:rows]  # even a whole slice costs its gradient a copy


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if x.dim() != 2 or not len(x) % _LEAST_ROW_MULTIPLE or not compiles(x):  # a stack may have chosen its rows
        return torch.nn.functional.linear(x, weight, bias)
    return first_rows(torch.nn.functional.linear(with_usual_rows(x.to(product_dtype(x))), weight, bias), len(x))


def packed(weight: Tensor) -> Tensor:
    """In the order in which oneDNN reads it, for `affine`. Otherwise each product rearranges it."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 64)


def affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`x·weightᵀ + bias` in one pass, without gradients."""
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")

"""Muon (Jordan et al. 2024): momentum, made nearly orthogonal, for hidden weight matrices.

PyTorch's own works in bf16, which many CPUs only emulate, and takes one matrix at a time.
"""

import collections
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_COEFFICIENTS, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
_ADAM_RMS = 0.2  # of a typical Adam update, so that one learning rate serves both


def orthogonalise(matrices: Tensor, in_bf16: bool = False) -> Tensor:
    """Newton-Schulz iterations on [count, rows, columns]: singular values go to about 1."""
    if matrices.size(1) > matrices.size(2):  # the smaller Gram matrix is cheaper
        return orthogonalise(matrices.mT, in_bf16).mT
    linear, cubic, quintic = _COEFFICIENTS
    x = matrices / torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).clamp_min(1e-12)
    x = x.bfloat16() if in_bf16 or x.is_cuda else x
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        factor.diagonal(dim1=1, dim2=2).add_(linear)
        x = factor @ x
    return x


class Muon(torch.optim.Optimizer):
    """Takes all the matrices of one shape at once."""

    def __init__(self, matrices: Iterable[Tensor], momentum: float, weight_decay: float, in_bf16: bool) -> None:
        """`in_bf16` is for a CPU, where these products are a third of a small model's work."""
        super().__init__(matrices, {"lr": 0.0, "momentum": momentum, "weight_decay": weight_decay})
        self.in_bf16 = in_bf16

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_shape = collections.defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                if "momentum_buffer" not in (state := self.state[matrix]):
                    state["momentum_buffer"] = torch.zeros_like(matrix)
                by_shape[matrix.shape].append((matrix, matrix.grad, state["momentum_buffer"]))
        for shape, members in by_shape.items():
            matrices, gradients, momenta = (list(each) for each in zip(*members, strict=True))
            torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
            torch._foreach_lerp_(gradients, momenta, group["momentum"])  # Nesterov's
            updates = orthogonalise(torch.stack(gradients), self.in_bf16).contiguous().to(matrices[0].dtype)
            torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(matrices, updates.unbind(), alpha=-group["lr"] * _ADAM_RMS * max(shape) ** 0.5)

"""Dropout that is cheap on a CPU, where PyTorch's own costs as much as a narrow matrix product."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


def _draw(like: Tensor, rate: float) -> tuple[Tensor, float]:
    """Zeros and ones in a byte each, from 16 random bits, and the factor that keeps the mean."""
    dropped_levels = min(round(rate * _LEVELS), _LEVELS - 1)
    generator = np.random.SFC64(int(torch.randint(2**62, ())))  # so that torch's seed decides the mask
    bits = generator.random_raw(-(-like.numel() // 4)).view(np.int16)[: like.numel()]
    is_kept = (bits >= dropped_levels - _LEVELS // 2).view(np.uint8)
    return torch.from_numpy(is_kept).view(like.shape), _LEVELS / (_LEVELS - dropped_levels)


def _masked(x: Tensor, is_kept: Tensor, factor: float, out: Tensor | None = None) -> Tensor:
    mask = is_kept.to(x.dtype).mul_(factor)
    return torch.mul(x, mask, out=mask if out is None else out)


class _Dropout(torch.autograd.Function):
    """Keeps a byte for each element, where a plain product would keep a float."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, is_kept: Tensor, factor: float) -> Tensor:
        ctx.factor = factor
        ctx.save_for_backward(is_kept)
        return _masked(x, is_kept, factor)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Dropout.apply(gradient, ctx.saved_tensors[0], ctx.factor), None, None


class _ReluDropout(torch.autograd.Function):
    """In place, and without keeping the mask: the output's zeros are all that the gradient needs."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, is_kept: Tensor, factor: float) -> Tensor:
        ctx.factor = factor
        _masked(x, is_kept, factor, out=x).relu_()
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return torch.ops.aten.threshold_backward(gradient, ctx.saved_tensors[0], 0).mul_(ctx.factor), None, None


class Dropout(nn.Module):
    """Dropout whose `rate` the model sets from the schedule."""

    def __init__(self, is_on_attention: bool = False) -> None:
        super().__init__()
        self.is_on_attention, self.rate = is_on_attention, 0.0

    @property
    def active_rate(self) -> float:
        return self.rate if self.training else 0.0

    def forward(self, x: Tensor) -> Tensor:
        if not self.active_rate:
            return x
        if not x.is_cpu:
            return nn.functional.dropout(x, self.rate)
        return _Dropout.apply(x, *_draw(x, self.rate))

    def after_relu(self, x: Tensor) -> Tensor:
        """dropout(relu(x)), which overwrites `x`."""
        is_fused = x.is_cpu and x.requires_grad and self.active_rate
        return _ReluDropout.apply(x, *_draw(x, self.rate)) if is_fused else self(x.relu_())

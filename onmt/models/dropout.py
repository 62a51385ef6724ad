"""Dropout that is cheap on a CPU, where PyTorch's own costs as much as a narrow matrix product."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


def _scaled_mask(like: Tensor, rate: float) -> tuple[Tensor, float]:
    """From 16 random bits each: zero, or the factor that keeps the mean. Also that factor."""
    dropped_levels = min(round(rate * _LEVELS), _LEVELS - 1)
    factor = like.new_tensor(_LEVELS / (_LEVELS - dropped_levels))
    generator = np.random.SFC64(int(torch.randint(2**62, ())))  # so that torch's seed decides the mask
    bits = generator.random_raw(-(-like.numel() // 4)).view(np.int16)[: like.numel()]
    is_kept = torch.from_numpy(bits).view(like.shape).ge_(dropped_levels - _LEVELS // 2)
    if like.dtype.itemsize == 2:  # the factor's own bits, which saves a conversion
        return is_kept.mul_(int(factor.view(torch.int16))).view(like.dtype), float(factor)
    return is_kept.to(like.dtype).mul_(factor), float(factor)


class _ReluDropout(torch.autograd.Function):
    """In place, and without keeping the mask: the output's zeros are all that the gradient needs."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float) -> Tensor:
        mask, ctx.factor = _scaled_mask(x, rate)
        x.mul_(mask).relu_()
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.ops.aten.threshold_backward(gradient, ctx.saved_tensors[0], 0).mul_(ctx.factor), None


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
        return x * _scaled_mask(x, self.rate)[0]

    def after_relu(self, x: Tensor) -> Tensor:
        """dropout(relu(x)), which overwrites `x`."""
        is_fused = x.is_cpu and x.requires_grad and self.active_rate
        return _ReluDropout.apply(x, self.rate) if is_fused else self(x.relu_())

"""Dropout that is cheap on a CPU, where PyTorch's own costs as much as a narrow matrix product."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


def _keep_mask(like: Tensor, rate: float) -> tuple[Tensor, float]:
    """Zeros and ones from 16 random bits each, and the factor that keeps the mean."""
    dropped_levels = min(round(rate * _LEVELS), _LEVELS - 1)
    generator = np.random.SFC64(int(torch.randint(2**62, ())))  # so that torch's seed decides the mask
    bits = generator.random_raw(-(-like.numel() // 4)).view(np.int16)[: like.numel()]
    mask = torch.from_numpy(bits).view(like.shape).float().ge_(dropped_levels - _LEVELS // 2)
    return mask.to(like.dtype), _LEVELS / (_LEVELS - dropped_levels)


class _ReluDropout(torch.autograd.Function):
    """In place, and without keeping the mask: the output's zeros are all that the gradient needs."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float) -> Tensor:
        ctx.factor = 1
        if rate:
            mask, ctx.factor = _keep_mask(x, rate)
            torch.addcmul(x.new_zeros(()), x, mask, value=ctx.factor, out=x)
        x.relu_()
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        is_kept = ctx.saved_tensors[0].sign()  # ReLU's own gradient branches on each element, at five times the cost
        return torch.addcmul(is_kept.new_zeros(()), gradient, is_kept, value=ctx.factor, out=is_kept), None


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
        mask, factor = _keep_mask(x, self.rate)
        return x * mask.mul_(factor)

    def after_relu(self, x: Tensor) -> Tensor:
        """dropout(relu(x)), which overwrites `x`."""
        return _ReluDropout.apply(x, self.active_rate) if x.is_cpu and x.requires_grad else self(x.relu_())

"""Building layers from a checkpoint's options, which may claim far more than the checkpoint holds."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class OverAllowance(Exception):
    """The layers would have more numbers than they may."""


class Allowance(TorchFunctionMode):
    """Counts each tensor that a layer asks for before it exists, and skips random weights, which are to be replaced.

    The meta device would do, but its first use takes seconds of imports.
    """

    def __init__(self, numbers: int) -> None:
        super().__init__()
        self.numbers = numbers

    def spend(self, numbers: int) -> None:
        self.numbers -= numbers
        if self.numbers < 0:
            raise OverAllowance

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.nn.init.uniform_, torch.nn.init.normal_, torch.nn.init.kaiming_uniform_):
            return kwargs["tensor"]
        if func in (torch.empty, torch.zeros, torch.ones) and args:
            self.spend(math.prod(args if isinstance(args[0], int) else args[0]))
        return func(*args, **kwargs or {})

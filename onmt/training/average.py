"""A moving average of the weights, which validation and checkpoints use in their place."""

import contextlib
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn

from onmt.config.training import OptimizerOptions


class MovingAverage:
    """The averages of the trainable weights."""

    def __init__(self, model: nn.Module, options: OptimizerOptions) -> None:
        self.options = options
        self.weights = {n: p.detach() for n, p in model.named_parameters() if p.requires_grad and options.average_decay}
        self.averages = {name: weight.clone() for name, weight in self.weights.items()}

    def update(self, step: int) -> None:
        if self.weights and step % self.options.average_every == 0:
            share = 1.0 if step == 1 else max(self.options.average_decay, 9 / (step + 10))
            torch._foreach_lerp_(list(self.averages.values()), list(self.weights.values()), share)

    @contextlib.contextmanager
    def applied(self) -> Iterator[dict[str, Tensor]]:
        """Puts the averages into the model, and gives the weights that they stand in for."""
        plain = {name: weight.clone() for name, weight in self.weights.items()}
        self.set_weights(self.averages)
        try:
            yield plain
        finally:
            self.set_weights(plain)

    def set_weights(self, values: Mapping[str, Tensor]) -> None:
        for name in self.weights.keys() & values.keys():
            self.weights[name].copy_(values[name])

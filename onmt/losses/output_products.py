"""The output layers' products in one precision, and the gradients that grow from chunk to chunk."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from onmt.models.interfaces import OutputLayer
from onmt.models.onednn import affine, compiles, usual_rows, with_usual_rows
from onmt.runtime import full_precision

_MOST_WAITING = 64_000_000  # elements of logits' gradients, in bf16
_LARGE_WEIGHT = 2**22
_WORDS = 2000  # at a time, so that their gradient is still in the cache when it is widened


@dataclasses.dataclass
class _Waiting:
    """The gradients of consecutive chunks' logits. In bf16, a CPU cannot add a product to a sum in fp32."""

    layer: OutputLayer
    room: Tensor  # [rows, vocabulary]
    tokens: slice

    def has_room_for(self, tokens: slice) -> bool:
        return tokens.start == self.tokens.stop and usual_rows(int(tokens.stop - self.tokens.start)) <= len(self.room)

    def add(self, tokens: slice, of_logits: Tensor) -> None:
        self.room.narrow(0, tokens.start - self.tokens.start, len(of_logits)).copy_(of_logits)
        self.tokens = slice(self.tokens.start, tokens.stop)

    def of_logits(self) -> Tensor:
        rows = int(self.tokens.stop - self.tokens.start)
        usual = usual_rows(rows, self.layer.weight.numel())
        self.room[rows:usual] = 0
        return self.room[:usual]


class OutputProducts:
    """For one walk over a batch's chunks."""

    def __init__(self, tensors: Sequence[Tensor], dtype: torch.dtype) -> None:
        self.operands = {tensor: tensor.detach().to(dtype) for tensor in tensors}
        self._gradients: dict[Tensor, Tensor] = {}
        self._waiting: dict[Tensor, _Waiting] = {}  # by their layer's inputs

    def logits(self, layer: OutputLayer, tokens: slice) -> Tensor:
        rows, weight = self.operands[layer.inputs][tokens], self.operands[layer.weight]
        bias = None if layer.bias is None else self.operands[layer.bias]
        if not compiles(rows):
            return nn.functional.linear(rows, weight, bias)
        return affine(_fitted(rows, weight), weight, bias)[: len(rows)]

    def add_gradients(self, layer: OutputLayer, tokens: slice, of_logits: Tensor) -> None:
        weight, gradients = self.operands[layer.weight], self._gradients
        if layer.bias is not None and layer.bias.requires_grad:
            gradients[layer.bias] = of_logits.sum(0) + gradients.get(layer.bias, 0)
        if weight.dtype != torch.bfloat16 or not compiles(weight):
            self._multiply(layer, tokens, _fitted(of_logits.to(weight.dtype), weight))
            return
        if layer.inputs in self._waiting and not self._waiting[layer.inputs].has_room_for(tokens):
            self._settle(layer.inputs)
        if layer.inputs not in self._waiting:
            rows = max(min(len(layer.inputs) - int(tokens.start), _MOST_WAITING // len(weight)), len(of_logits))
            room = weight.new_empty(usual_rows(rows), len(weight))
            self._waiting[layer.inputs] = _Waiting(layer, room, slice(tokens.start, tokens.start))
        self._waiting[layer.inputs].add(tokens, of_logits)

    @torch.no_grad()
    def gradients(self) -> dict[Tensor, Tensor]:
        for inputs in list(self._waiting):
            self._settle(inputs)
        return self._gradients

    def _settle(self, inputs: Tensor) -> None:
        waiting = self._waiting.pop(inputs)
        self._multiply(waiting.layer, waiting.tokens, waiting.of_logits())

    def _multiply(self, layer: OutputLayer, tokens: slice, of_logits: Tensor) -> None:
        inputs, weight, gradients = self.operands[layer.inputs][tokens], self.operands[layer.weight], self._gradients
        if layer.inputs.requires_grad:
            if layer.inputs not in gradients:
                gradients[layer.inputs] = torch.zeros_like(layer.inputs)
            gradients[layer.inputs][tokens] = (of_logits @ weight)[: len(inputs)]
        if not layer.weight.requires_grad:
            return
        if missing := len(of_logits) - len(inputs):
            inputs = nn.functional.pad(inputs, (0, 0, 0, missing))
        if layer.weight in gradients and weight.dtype == layer.weight.dtype:
            gradients[layer.weight].addmm_(of_logits.t(), inputs)
        elif weight.is_cpu and weight.dtype != layer.weight.dtype:
            if layer.weight not in gradients:
                gradients[layer.weight] = torch.zeros_like(layer.weight)
            for total, part in zip(gradients[layer.weight].split(_WORDS), of_logits.t().split(_WORDS), strict=True):
                total += part @ inputs
        elif layer.weight in gradients:
            gradients[layer.weight] += _summed_in_full_precision(of_logits.t(), inputs)
        else:
            gradients[layer.weight] = _summed_in_full_precision(of_logits.t(), inputs)


def _fitted(rows: Tensor, weight: Tensor) -> Tensor:
    """A large layer's rows stay as they are: copying its logits would cost more than compiling."""
    return rows if weight.numel() > _LARGE_WEIGHT else with_usual_rows(rows)


def _summed_in_full_precision(left: Tensor, right: Tensor) -> Tensor:
    if left.is_cuda and left.dtype.itemsize == 2:
        return torch.mm(left, right, out_dtype=torch.float32)
    return full_precision(left @ right)

"""LSTM and GRU cells, and the order in which they read packed tokens."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from onmt.data.batch import Layout, take_rows, to_device
from onmt.data.grid import Grid
from onmt.runtime import full_precision

CellState = tuple[Tensor, ...]  # (h, c) or (h,), each [rows, width]


class CellWeights(NamedTuple):
    """One layer's weights in one direction, under PyTorch's names."""

    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor
    bias_hh: Tensor

    @classmethod
    def of(cls, module: nn.Module, suffix: str = "") -> CellWeights:
        return cls(*(getattr(module, name + suffix) for name in cls._fields))


def _tanh(x: Tensor) -> Tensor:
    return (x * 2).sigmoid_().mul_(2).sub_(1)  # several times as fast as PyTorch's own


def tanh(x: Tensor) -> Tensor:
    if not x.is_cpu:
        return x.tanh()
    return (full_precision(x) * 2).sigmoid() * 2 - 1


class _LstmCell(torch.autograd.Function):
    """All four gates go through one sigmoid, forwards and backwards, since tanh(x) = 2·sigmoid(2x) − 1."""

    @staticmethod
    def forward(ctx: Any, from_input: Tensor, from_state: Tensor, old_memory: Tensor) -> CellState:
        gates = from_input + from_state
        entering, forgetting, candidate, leaving = gates.chunk(4, 1)
        candidate.mul_(2)
        gates.sigmoid_()
        memory = (forgetting * old_memory).addcmul_(entering, candidate, value=2).sub_(entering)
        ctx.save_for_backward(gates, old_memory, memory)
        return _tanh(memory).mul_(leaving), memory

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, of_output: Tensor, of_memory: Tensor) -> tuple[Tensor, ...]:
        gates, old_memory, memory = ctx.saved_tensors
        entering, forgetting, candidate, leaving = gates.chunk(4, 1)
        squashed, of_gates = _tanh(memory), torch.empty_like(gates)
        of_entering, of_forgetting, of_candidate, of_leaving = of_gates.chunk(4, 1)
        of_memory = torch.ops.aten.tanh_backward(of_output * leaving, squashed).add_(of_memory)
        torch.addcmul(-of_memory, of_memory, candidate, value=2, out=of_entering)
        torch.mul(of_memory, old_memory, out=of_forgetting)
        torch.mul(of_memory, entering, out=of_candidate).mul_(4)
        torch.mul(of_output, squashed, out=of_leaving)
        torch.ops.aten.sigmoid_backward(of_gates, gates, grad_input=of_gates)
        return of_gates, of_gates, of_memory.mul_(forgetting)


def cell(from_input: Tensor, from_state: Tensor, state: CellState) -> CellState:
    """One step, given both products with their biases, in PyTorch's order of gates."""
    if from_input.is_cuda:  # one kernel, in the products' precision
        gates, kept = (from_input.to(from_state.dtype), from_state), state[-1].to(from_state.dtype)
        if len(state) == 2:
            return tuple(torch.ops.aten._thnn_fused_lstm_cell(*gates, kept)[:2])
        return tuple(torch.ops.aten._thnn_fused_gru_cell(*gates, kept)[:1])
    from_input = full_precision(from_input)
    if len(state) == 2:
        return _LstmCell.apply(from_input, from_state, full_precision(state[1]))
    sizes = [2 * state[0].size(1), state[0].size(1)]
    (input_gates, input_candidate), (state_gates, state_candidate) = (
        from_input.split(sizes, 1),
        from_state.split(sizes, 1),
    )
    reset, update = (input_gates + state_gates).sigmoid().chunk(2, 1)
    return (torch.lerp((input_candidate + reset * state_candidate).tanh(), state[0], update),)


class TimeOrder:
    """Tokens step by step, longest sentence first, so that finished sentences drop off the end."""

    sizes: list[int]  # sentences still running at each step

    def __init__(self, layout: Layout, backwards: bool = False) -> None:
        indices = self._on_grid(layout, backwards) if isinstance(layout, Grid) else self._packed(layout, backwards)
        # `last` is where each sentence ends, longest first, among the tokens in the order of steps.
        self.longest_first, self.rank, self._places, self._tokens, self.last = indices

    def _packed(self, layout: Layout, backwards: bool) -> list[Tensor]:
        longest_first = np.argsort(-layout.host_lengths, kind="stable")
        rank = np.argsort(longest_first)
        step = layout.host_position
        if backwards:
            step = layout.host_lengths[layout.host_sentence] - 1 - step
        sizes = np.bincount(step)
        self.sizes, starts = sizes.tolist(), sizes.cumsum() - sizes
        places = starts[step] + rank[layout.host_sentence]
        last = starts[layout.host_lengths[longest_first] - 1] + np.arange(layout.sentences)
        return [to_device(each, layout.device) for each in (longest_first, rank, places, np.argsort(places), last)]

    def _on_grid(self, grid: Grid, backwards: bool) -> list[Tensor]:
        """No sentence drops off. In both directions its padding comes last, where it changes nothing."""
        self.sizes = [grid.sentences] * grid.longest
        sentence, ends = torch.arange(grid.sentences, device=grid.device), grid.word_counts - 1
        step = grid.position.view(grid.sentences, -1)
        if backwards:
            step = torch.where(step <= ends[:, None], ends[:, None] - step, step)
        places, tokens = step * grid.sentences + sentence[:, None], step.t() + sentence * grid.longest
        return [sentence, sentence, places.flatten(), tokens.flatten(), ends * grid.sentences + sentence]

    def by_step(self, packed: Tensor) -> Tensor:
        return take_rows(packed, self._tokens)

    def by_sentence(self, in_steps: Tensor) -> Tensor:
        return take_rows(in_steps, self._places)

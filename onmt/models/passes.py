"""Running the model forwards, and later backwards: directly, or by replaying CUDA graphs.

Python needs longer to launch a translation model's kernels than a GPU needs to run them. A graph launches them all
at once.
"""

import contextlib
import gc
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from onmt.data.batch import Batch
from onmt.data.grid import Padded, Shape
from onmt.models.model import Model
from onmt.runtime import autocast, full_precision

MOST_GRAPHS = 256  # further shapes run directly
_FREE_PADDING = 4096  # tokens. Beyond these, a batch of very unequal sentences is better left packed


class Pass(NamedTuple):
    states: Sequence[Tensor]  # the encoder's and the decoder's: packed, in full precision, as autograd's leaves
    backward: Callable[[], None]  # carries their gradients on to the weights


class Passes:
    def __init__(self, model: Model, dtype: torch.dtype, use_graphs: bool = False) -> None:
        self.model, self.dtype = model, dtype
        # Batch statistics would count the padding, and BERT draws its layer on the host.
        is_static = not (model.options.batch_norm_decay or model.options.src_contextual_model)
        self.graphs = Graphs(model, dtype) if use_graphs and is_static and model.device.type == "cuda" else None

    def __call__(self, batch: Batch, cutoff: float, number: int) -> Pass:
        """`number` tells apart the passes that wait for their gradients at the same time."""
        is_training = self.model.training and torch.is_grad_enabled()
        if self.graphs and is_training and (replay := self.graphs.find(batch, cutoff, number)):
            return replay(batch)
        with autocast(self.model.device, self.dtype):
            output = self.model(batch, cutoff)
        roots = [full_precision(each) for each in output]
        states = [root.detach().requires_grad_(root.requires_grad) for root in roots]

        def backward() -> None:
            pairs = [(root, leaf.grad) for root, leaf in zip(roots, states, strict=True) if leaf.grad is not None]
            if pairs:
                torch.autograd.backward([root for root, _ in pairs], [gradient for _, gradient in pairs])

        return Pass(states, backward)


class _Workspace:
    """Memory that graphs share, since only one of them is in use at a time."""

    def __init__(self, model: Model) -> None:
        self.pool = torch.cuda.graph_pool_handle()
        self._rows = torch.empty(0, model.options.width, device=model.device)

    def rows(self, count: int) -> Tensor:
        if count > len(self._rows):
            self._rows = self._rows.new_empty(2 ** count.bit_length(), self._rows.size(1))
        return self._rows[:count]


class _Replay:
    """One shape's forward and backward graphs. States leave through `rows`, and their gradients enter there."""

    def __init__(self, padded: Padded, rows: Tensor, gradients: dict[Tensor, Tensor]) -> None:
        self.padded, self.rows, self.gradients = padded, rows, gradients
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        self.is_trainable: list[bool] = []  # for the encoder's states and the decoder's

    def __call__(self, batch: Batch) -> Pass:
        places = self.padded.fill(batch)
        self.forward.replay()
        states = [self.rows[own].requires_grad_(flag) for own, flag in zip(places, self.is_trainable, strict=True)]

        def backward() -> None:
            if pairs := [(own, leaf.grad) for own, leaf in zip(places, states, strict=True) if leaf.grad is not None]:
                self.rows.zero_()
                for own, gradient in pairs:
                    self.rows.index_copy_(0, own, gradient)
                self._attach_gradients()
                self.backward.replay()

        return Pass(states, backward)

    def _attach_gradients(self) -> None:
        """Makes each weight's gradient the tensor to which the graph adds."""
        unused = []
        for weight, gradient in self.gradients.items():
            if (present := weight.grad) is None:
                unused.append(gradient)
            elif present is not gradient:
                gradient.copy_(present)
            weight.grad = gradient
        if unused:
            torch._foreach_zero_(unused)


class Graphs:
    def __init__(self, model: Model, dtype: torch.dtype) -> None:
        self.model, self.dtype, self.stream = model, dtype, torch.cuda.Stream(model.device)
        self.gradients: dict[Tensor, Tensor] = {}
        self.workspaces: dict[int, _Workspace] = {}
        self.replays: dict[tuple[Shape, float, int], _Replay] = {}
        self.dropout_rates = model.dropout_rates

    def find(self, batch: Batch, cutoff: float, number: int) -> _Replay | None:
        shape, tokens = Shape.around(batch), batch.source.layout.tokens + batch.target.layout.tokens
        if sum(shape.tokens) > 2 * tokens + _FREE_PADDING:
            return None
        if self.dropout_rates != self.model.dropout_rates:  # they are constants in a graph
            self.dropout_rates, self.replays, self.workspaces = self.model.dropout_rates, {}, {}
        key = (shape, cutoff, number)
        if key not in self.replays and len(self.replays) < MOST_GRAPHS:
            if number not in self.workspaces:
                self.workspaces[number] = _Workspace(self.model)
            self.replays[key] = self._capture(shape, cutoff, self.workspaces[number])
        return self.replays.get(key)

    def _capture(self, shape: Shape, cutoff: float, workspace: _Workspace) -> _Replay:
        model = self.model
        replay = _Replay(Padded(shape, model.device), workspace.rows(sum(shape.tokens)), self.gradients)
        # New leaves, so that no part of an earlier autograd graph, on another stream, is drawn into the capture.
        leaves = {weight: weight.detach().requires_grad_() for weight in model.parameters() if weight.requires_grad}
        # Each module once: `functional_call` would not restore one that it met under two names.
        places = (each for name, part in model.named_modules() for each in part.named_parameters(name, recurse=False))
        stand_ins = {name: leaves[weight] for name, weight in places if weight in leaves}

        def forward() -> Tensor:
            with autocast(model.device, self.dtype):
                output = torch.func.functional_call(
                    model, stand_ins, (replay.padded.batch(), cutoff), tie_weights=False
                )
            replay.is_trainable = [each.requires_grad for each in output]
            states = torch.cat([full_precision(each) for each in output])
            replay.rows.copy_(states.detach())
            return states

        def backward(states: Tensor) -> dict[Tensor, Tensor]:
            if not states.requires_grad:
                return {}
            found = torch.autograd.grad(states, list(leaves.values()), replay.rows, allow_unused=True)
            return {weight: each for weight, each in zip(leaves, found, strict=True) if each is not None}

        if not self.replays:  # libraries set themselves up at their first call, which cannot be captured
            with torch.random.fork_rng([model.device]), self._on_stream():
                used = list(backward(forward()))
            self.gradients |= {weight: torch.zeros_like(weight) for weight in used if weight not in self.gradients}
            gc.collect()  # nor may an old graph be destroyed during a capture
            torch.cuda.empty_cache()
        with self._capturing(replay.forward, workspace):
            states = forward()
        with self._capturing(replay.backward, workspace):
            if found := backward(states):
                torch._foreach_add_([self.gradients[weight] for weight in found], list(found.values()))
        return replay

    @contextlib.contextmanager
    def _on_stream(self) -> Iterator[None]:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            yield
        torch.cuda.current_stream().wait_stream(self.stream)

    @contextlib.contextmanager
    def _capturing(self, graph: torch.cuda.CUDAGraph, workspace: _Workspace) -> Iterator[None]:
        """`torch.cuda.graph` would wait for the device and empty the allocator's cache each time."""
        with self._on_stream():
            graph.capture_begin(workspace.pool, capture_error_mode="thread_local")
            try:
                yield
            finally:
                graph.capture_end()

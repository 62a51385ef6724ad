"""CUDA graphs of a model's passes, under ordinary autograd.

Python needs longer to launch a translation model's kernels than a GPU needs to run them. A graph launches them all
at once.
"""

import contextlib
import gc
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from onmt.data.batch import Packed
from onmt.data.grid import Grid, Padded, Shape
from onmt.models.dropout import Dropout
from onmt.models.interfaces import EncoderDecoder
from onmt.models.products import Linear
from onmt.runtime import autocast, full_precision

MOST_GRAPHS = 256  # further shapes run directly
_MOST_DIFFERENCE = 0.2  # of a gradient's norm. Half precision alone makes a few hundredths
_FREE_PADDING = 4096  # tokens. Beyond these, a batch of very unequal sentences is better left packed


class _Workspace:
    """Memory that many graphs share. It serves one pass at a time, from its forward to its backward."""

    def __init__(self, model: EncoderDecoder) -> None:
        self.pool = torch.cuda.graph_pool_handle()
        self._rows = torch.empty(0, model.sizes.decoder, device=model.device)
        self.users: weakref.WeakSet[Any] = weakref.WeakSet()  # a pass whose loss is dropped leaves by itself

    def rows(self, count: int) -> Tensor:
        if count > len(self._rows):
            self._rows = self._rows.new_empty(2 ** count.bit_length(), self._rows.size(1))
        return self._rows[:count]


class _Recording:
    """One shape's forward and backward graphs. States leave through `rows`, and their gradients enter there."""

    def __init__(self, padded: Padded, workspace: _Workspace) -> None:
        self.padded, self.workspace, self.rows = padded, workspace, workspace.rows(sum(padded.shape.tokens))
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        self.is_trainable: list[bool] = []  # for each side's states
        self.weights: list[Tensor] = []  # those that the pass uses
        self.gradients = torch.empty(0)  # theirs, end to end


def _shaped_like(flat: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    return [part.view(each.shape) for part, each in zip(flat.split([t.numel() for t in tensors]), tensors, strict=True)]


class _Replay(torch.autograd.Function):
    """A pass as one node of autograd's graph, which gives all its weights' gradients at once."""

    @staticmethod
    def forward(ctx: Any, recording: _Recording, sides: Sequence[Packed], *_weights: Tensor) -> Tensor:
        ctx.recording, ctx.places = recording, recording.padded.fill(sides)
        recording.workspace.users.add(ctx)
        recording.forward.replay()
        return recording.rows[ctx.places]

    @staticmethod
    def backward(ctx: Any, of_states: Tensor) -> tuple[Tensor | None, ...]:
        recording: _Recording = ctx.recording
        recording.workspace.users.remove(ctx)
        recording.rows.zero_().index_copy_(0, ctx.places, of_states)
        recording.backward.replay()
        return None, None, *_shaped_like(recording.gradients.clone(), recording.weights)


class Graphs:
    """Inside `replaying`, each shape of the model's training passes is recorded once, and then replayed."""

    def __init__(self, model: EncoderDecoder, dtype: torch.dtype) -> None:
        self.model, self.dtype, self.stream = model, dtype, torch.cuda.Stream(model.device)
        self.direct = model.forward
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.gradients = self.weights[0].new_empty(sum(weight.numel() for weight in self.weights))
        self.workspaces: list[_Workspace] = []
        self.recordings: dict[tuple[Shape, bool, _Workspace], _Recording] = {}

    def agree_with_direct(self, gradients: Callable[[], Tensor]) -> bool:
        """Whether `gradients` gives the same with and without graphs. Dropout is off, since its masks would differ."""
        rates = {part: part.rate for part in self.model.modules() if isinstance(part, Dropout)}
        try:
            for part in rates:
                part.rate = 0
            direct = gradients()
            with self.replaying():
                difference = (gradients() - direct).norm()
        finally:
            for part, rate in rates.items():
                part.rate = rate
            self.forget()
        return not direct.norm().isfinite() or bool(difference <= _MOST_DIFFERENCE * direct.norm())

    def forget(self) -> None:
        """For when what the graphs hold fixed has changed, such as dropout's rates."""
        self.workspaces, self.recordings = [], {}

    @contextlib.contextmanager
    def replaying(self) -> Iterator[None]:
        vars(self.model)["forward"] = self._forward
        try:
            yield
        finally:
            del vars(self.model)["forward"]

    def _forward(self, source: Packed, target: Packed | None = None) -> tuple[Tensor, ...]:
        sides = [source] if target is None else [source, target]
        is_being_recorded = isinstance(source.layout, Grid)
        if (
            is_being_recorded
            or not (self.model.training and torch.is_grad_enabled())
            or not (recording := self._find(sides))
        ):
            return self.direct(*sides)
        states = _Replay.apply(recording, sides, *recording.weights).split([len(side.ids) for side in sides])
        return tuple(each if flag else each.detach() for each, flag in zip(states, recording.is_trainable, strict=True))

    def _find(self, sides: Sequence[Packed]) -> _Recording | None:
        shape, is_cut = Shape.around(sides), any(side.is_kept is not None for side in sides)
        if sum(shape.tokens) > 2 * sum(len(side.ids) for side in sides) + _FREE_PADDING:
            return None
        if not (workspace := next((each for each in self.workspaces if not each.users), None)):
            self.workspaces.append(workspace := _Workspace(self.model))
        key = (shape, is_cut, workspace)
        if key not in self.recordings and len(self.recordings) < MOST_GRAPHS:
            self.recordings[key] = self._record(_Recording(Padded(shape, self.model.device, is_cut), workspace))
        return self.recordings.get(key)

    def _stand_ins(self) -> dict[Tensor, Tensor]:
        """New leaves, so that no part of an earlier autograd graph, on another stream, is drawn into a capture.

        Those of linear layers take the products' precision here, together, and not in a kernel for each.
        """
        leaves = {weight: weight.detach() for weight in self.weights}
        layers = [
            part for part in (*self.model.encoder.modules(), *self.model.decoder.modules()) if type(part) is Linear
        ]
        halved = [w for layer in layers for w in layer.parameters() if w in leaves and w.dtype != self.dtype]
        if halved:
            leaves |= {weight: torch.empty_like(weight, dtype=self.dtype) for weight in halved}
            torch._foreach_copy_([leaves[weight] for weight in halved], [weight.detach() for weight in halved])
        return {weight: leaf.requires_grad_() for weight, leaf in leaves.items()}

    def _run_forward(self, recording: _Recording) -> tuple[Tensor, dict[Tensor, Tensor]]:
        leaves = self._stand_ins()
        named = {name: leaves[w] for name, w in self.model.named_parameters(remove_duplicate=False) if w in leaves}
        with autocast(self.model.device, self.dtype):
            output = torch.func.functional_call(self.model, named, tuple(recording.padded.sides()), tie_weights=False)
        recording.is_trainable = [each.requires_grad for each in output]
        states = torch.cat([full_precision(each) for each in output])
        recording.rows.copy_(states.detach())
        torch.clear_autocast_cache()  # its copies of the weights lie in the graph's memory
        return states, leaves

    def _run_backward(self, recording: _Recording, states: Tensor, leaves: dict[Tensor, Tensor]) -> None:
        if not states.requires_grad:
            return
        with autocast(self.model.device, torch.float32):
            found = torch.autograd.grad(states, list(leaves.values()), recording.rows, allow_unused=True)
        used = {weight: each for weight, each in zip(leaves, found, strict=True) if each is not None}
        recording.weights = list(used)
        recording.gradients = self.gradients[: sum(weight.numel() for weight in used)]
        place = dict(zip(used, _shaped_like(recording.gradients, recording.weights), strict=True))
        for dtype in dict.fromkeys(each.dtype for each in used.values()):  # a list of mixed types takes a slow path
            alike = [weight for weight, each in used.items() if each.dtype == dtype]
            torch._foreach_copy_([place[weight] for weight in alike], [used[weight] for weight in alike])

    def _record(self, recording: _Recording) -> _Recording:
        if not self.recordings:  # libraries set themselves up at their first call, which cannot be captured
            with torch.random.fork_rng([self.model.device]), self._on_stream():
                self._run_backward(recording, *self._run_forward(recording))
            gc.collect()  # nor may an old graph be destroyed during a capture
            torch.cuda.empty_cache()
        with self._capturing(recording.forward, recording.workspace):
            states, leaves = self._run_forward(recording)
        with self._capturing(recording.backward, recording.workspace):
            self._run_backward(recording, states, leaves)
        return recording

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

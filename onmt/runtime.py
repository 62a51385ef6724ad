"""The device, the precision, the random streams and the threads of this process."""

import contextlib
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import torch

from onmt.devices import device_kind
from onmt.errors import ConfigError

logger = logging.getLogger(__name__)


def choose_device(device: str | None, gpu: int | None) -> torch.device:
    """`device` is the option of that name, and `gpu` the index asked for in OpenNMT-py's way."""
    kind = device_kind(device, gpu, lambda: torch.cuda.device_count() if torch.cuda.is_available() else 0)
    if kind == "mps" and not torch.backends.mps.is_available():
        raise ConfigError("device: MPS is not available here. Use `-device cpu`.")
    if kind != "cuda":
        return torch.device(kind)
    torch.cuda.set_device(gpu or 0)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each shape, and few batches share one
    return torch.device("cuda", gpu or 0)


def compute_dtype(name: str, device: torch.device) -> torch.dtype:
    if name == "auto":
        return torch.bfloat16 if _bf16_is_faster(device.type) else torch.float32
    dtype = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}[name]
    if device.type == "cpu" and dtype.itemsize == 2 and not onednn_supports(dtype):  # PyTorch's own loops take over
        logger.warning("%s is far slower than fp32 on this CPU, so this runs in fp32.", name)
        return torch.float32
    return dtype


@functools.cache
def onednn_supports(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _bf16_is_faster(kind: str) -> bool:
    """By the hardware's units, and not by a timing, which a busy machine could turn either way."""
    if kind == "cpu":
        return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    return kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def autocast(device: torch.device, dtype: torch.dtype) -> contextlib.AbstractContextManager[object]:
    """Products run in `dtype` inside, whatever they do outside."""
    is_half = dtype.itemsize == 2
    if not is_half and not torch.is_autocast_enabled(device.type):
        return contextlib.nullcontext()
    return torch.autocast(device.type, dtype if is_half else None, enabled=is_half)


def product_dtype(like: torch.Tensor) -> torch.dtype:
    """The type in which matrix products run at this point."""
    kind = like.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else like.dtype


def full_precision(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


@contextlib.contextmanager
def random_stream(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Draws inside come from `seed`, and leave the surrounding stream where it was."""
    generators: list[Any] = [torch.default_generator]
    if device is not None and device.type == "cuda":
        generators.append(torch.cuda.default_generators[device.index or 0])
    elif device is not None and device.type == "mps":  # whose generator is private
        mps = torch.mps
        generators.append(
            SimpleNamespace(get_state=mps.get_rng_state, manual_seed=mps.manual_seed, set_state=mps.set_rng_state)
        )
    states = [generator.get_state() for generator in generators]
    for generator in generators:
        generator.manual_seed(seed)
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)


def side_by_side[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], most_at_once: int
) -> list[Result]:
    """`map` in threads that share out torch's cores, which small operations use better apart than together."""
    cores = torch.get_num_threads()
    if (workers := min(most_at_once, len(items), cores)) < 2:
        return list(map(work, items))

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call copies the process's setting, and would undo the next
        torch.set_num_threads(cores // workers)

    try:
        with ThreadPoolExecutor(workers, initializer=take_share) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(cores)

"""Which device the options ask for, whichever library will run on it."""

import logging
from collections.abc import Callable

from onmt.errors import ConfigError

logger = logging.getLogger(__name__)


def device_kind(device: str | None, gpu: int | None, count_gpus: Callable[[], int]) -> str:
    """`device` is the option of that name, and `gpu` the index asked for in OpenNMT-py's way."""
    if device in ("cpu", "mps") or (device is None and gpu is None):
        return device or "cpu"
    if not (gpus := count_gpus()) and device != "cuda":
        if device is None:
            logger.warning("No CUDA GPU is available, so this runs on the CPU. On a Mac, try `-device mps`.")
        return "cpu"
    if (gpu or 0) >= gpus:
        raise ConfigError(f"device: GPU {gpu or 0} was asked for, but this machine has {gpus}. Use `-device cpu`.")
    return "cuda"

"""The allocator of this process, and work that may not fit on a GPU. Nothing here imports torch."""

import contextlib
import ctypes
import os
import platform
from collections.abc import Callable, Iterator, Sequence

from onmt.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_MXFAST = -1, -3, -4, 1
_HUGE_BYTES = 2**25  # the highest threshold that glibc takes


def is_out_of_memory(error: BaseException) -> bool:
    return type(error).__name__ == "OutOfMemoryError" or str(error).startswith("MPS backend out of memory")


@contextlib.contextmanager
def unless_out_of_memory() -> Iterator[None]:
    """Leaves the block if the device runs out of memory, which frees the failed try's tensors."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise


def within_memory[Item, Result](work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
    """`work(items)`, in halves and halves of those if the GPU runs out of memory."""
    with unless_out_of_memory():
        return work(items)
    if len(items) == 1:
        raise UserError("Out of GPU memory on a single sentence. Split long lines, or use a smaller beam or the CPU.")
    return within_memory(work, items[: len(items) // 2]) + within_memory(work, items[len(items) // 2 :])


def keep_freed_memory(except_huge_blocks: bool = False) -> None:
    """Stops glibc from returning large blocks to the kernel, which would zero them again at each step.

    In training, huge ones seldom fit the gaps that the others leave, and would make the heap a tenth larger.
    """
    if platform.libc_ver()[0] == "glibc":
        # Huge pages make new memory six times cheaper. Torch reads this at its first large tensor.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _HUGE_BYTES)
        libc.mallopt(_M_MMAP_MAX, 2**16 if except_huge_blocks else 0)
        libc.mallopt(_M_MXFAST, 0)  # small freed blocks would keep the large ones around them from joining
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)

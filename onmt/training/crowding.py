"""Keeps training from collapsing when other programs want its cores.

OpenMP's threads spin between operations. That is fastest on a quiet machine, but on a crowded one they spin on the
core that a partner is waiting for. Fewer threads would change the rounding, and so the result for a seed.
"""

import contextlib
import ctypes
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import torch

_SECONDS_BETWEEN_LOOKS = 0.25
_MOST_WAITING = 0.15  # seconds without a core in each second, over all our threads
_THREADS = Path("/proc/self/task")
_OMP_PAUSE_SOFT = 1


def _seconds_waited() -> float:
    """How long this process's threads have been ready to run, but without a core."""
    nanoseconds = 0
    for thread in _THREADS.iterdir():
        with contextlib.suppress(OSError):  # it has just ended
            nanoseconds += int((thread / "schedstat").read_text().split()[1])
    return nanoseconds / 1e9


def _watch(stop: threading.Event) -> None:
    """GNU OpenMP hardly spins while it has more threads than there are cores, so an idle team is the switch."""
    library, is_sleeping = ctypes.CDLL(None), False
    then, waited_then = time.monotonic(), _seconds_waited()
    while not stop.wait(_SECONDS_BETWEEN_LOOKS):
        now, waited = time.monotonic(), _seconds_waited()
        is_crowded = waited - waited_then > _MOST_WAITING * (now - then)
        if is_crowded and not is_sleeping:
            library.GOMP_parallel(library.getpid, None, len(os.sched_getaffinity(0)) + 1, 0)
        elif is_sleeping and not is_crowded:
            library.omp_pause_resource_all(_OMP_PAUSE_SOFT)  # ends this thread's team only
        then, waited_then, is_sleeping = now, waited, is_crowded


@contextlib.contextmanager
def sleeping_when_crowded() -> Iterator[None]:
    """Inside, torch's threads sleep between operations for as long as they have to queue for cores."""
    if torch.get_num_threads() == 1 or not _THREADS.exists() or not hasattr(ctypes.CDLL(None), "GOMP_parallel"):
        yield
        return
    stop = threading.Event()
    watcher = threading.Thread(target=_watch, args=(stop,), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()

"""Being stopped from outside: by a signal, or by the end of the parent process."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator

from onmt.errors import UserError

# Slurm sends SIGTERM when it pre-empts a job, and submitit has it send SIGUSR2 before the time limit.
_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, name)]


class Interrupted(UserError):
    """The run has saved itself and stopped before its end."""

    def __init__(self, message: str, signal_number: int = signal.SIGINT) -> None:
        super().__init__(message)
        self.signal_number, self.exit_status = signal_number, 128 + signal_number


@contextlib.contextmanager
def catching_signals(receive: Callable[[int], None]) -> Iterator[None]:
    """Only the main thread can catch signals; in another, this does nothing."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = _STOPPING if is_main else []
    earlier = {number: signal.signal(number, lambda received, _: receive(received)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def end_with_parent() -> None:
    """A run that outlived the process that started it would keep the next one out of its `save_model`."""

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()

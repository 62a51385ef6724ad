"""The workers' end of the pipe. Like them, it runs on Python 3.11, and imports nothing from this package."""

import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

_answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # what a library prints is no answer


def _answer(kind: str, value: object = None) -> None:
    pickle.dump((kind, value), _answers)
    _answers.flush()


def report_progress() -> None:
    _answer("progress")


def serve(*functions: Callable[..., Any]) -> None:
    """Answers calls until the input ends, which it does however the caller stops."""
    by_name = {function.__name__: function for function in functions}
    requests: queue.SimpleQueue[tuple[str, tuple[Any, ...]]] = queue.SimpleQueue()

    def read_requests() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    # A scheduler signals every process of a job, and the caller may need us while it saves its work.
    for name in {"SIGTERM", "SIGUSR1", "SIGUSR2"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    _answers.write(b"ready\n")
    _answers.flush()
    threading.Thread(target=read_requests, daemon=True).start()
    while True:
        name, arguments = requests.get()
        try:
            result = by_name[name](*arguments)
        except Exception as error:
            _answer("error", str(error) or type(error).__name__)
        else:
            _answer("result", result)

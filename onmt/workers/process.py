"""Calls a function of a worker script. `python -m onmt.workers.process` fetches all that the scripts need."""

import atexit
import contextlib
import importlib.util
import os
import pickle
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

from onmt.errors import UserError

Library = Literal["gensim", "pyonmttok"]

# These would give the worker our own Python, or our builds of its libraries.
_NOT_INHERITED = {"PYTHONHOME", "PYTHONPATH", "PYTHONSAFEPATH", "UV_PYTHON", "VIRTUAL_ENV"}
_SHOWN_CHARACTERS = 1000


class WorkerError(UserError):
    """The library raised an exception, whose message this is."""


class Worker:
    """One library's process, started by the first call. Threads take turns."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, function: str, *arguments: Any, on_progress: Callable[[], object] = lambda: None) -> Any:
        with self._turn:
            try:
                if not self._process:
                    self._start()
                kind, value = self._exchange((function, arguments), on_progress)
            except BaseException:  # the next call must not get this one's answer
                self.close()
                raise
        if kind == "error":
            raise WorkerError(value)
        return value

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            # Leaving the block closes the worker's input, which ends it even in the middle of a call.
            with contextlib.suppress(BrokenPipeError), self._output, process:
                pass

    def _start(self) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            command(self.library),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            env={name: value for name, value in os.environ.items() if name not in _NOT_INHERITED},
            start_new_session=True,  # after Ctrl-C, training still validates and saves
        )
        assert self._process.stdout
        if not self._process.stdout.readline():
            raise UserError(
                f"{self.library} runs on an older Python, and uv could not set that up. It needs the network once: "
                f"run `{shlex.quote(sys.executable)} -m {__spec__.name}` while this machine, or one that shares its "
                f"home folder, is online. uv said:\n{self._last_output()}"
            )

    def _exchange(self, request: object, on_progress: Callable[[], object]) -> tuple[str, Any]:
        assert self._process and self._process.stdin and self._process.stdout
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            while (answer := pickle.load(self._process.stdout))[0] == "progress":
                on_progress()
        except (BrokenPipeError, EOFError, pickle.UnpicklingError) as error:
            status = self._process.wait()
            raise UserError(f"{self.library} stopped, with status {status}. {self._last_output()}") from error
        return answer

    def _last_output(self) -> str:
        self._output.seek(0)
        return self._output.read().decode(errors="replace").strip()[-_SHOWN_CHARACTERS:]


def command(library: Library) -> list[str]:
    script = str(Path(__file__).with_name(f"{library}_script.py"))
    if importlib.util.find_spec(library):  # such as conda-forge's build
        return [sys.executable, script]
    from uv import find_uv_bin

    return [find_uv_bin(), "run", "--quiet", "--script", script]


PYONMTTOK = Worker("pyonmttok")
atexit.register(PYONMTTOK.close)
if hasattr(os, "register_at_fork"):  # two processes on one pipe would get each other's answers
    os.register_at_fork(after_in_child=lambda: Worker.__init__(PYONMTTOK, "pyonmttok"))

if __name__ == "__main__":
    try:
        for worker in (Worker("gensim"), PYONMTTOK):
            with worker:
                print(f"{worker.library} {worker.call('version')} is ready.")
    except UserError as failure:
        sys.exit(f"error: {failure}")

"""Jobs as processes of this machine."""

import multiprocessing
import os
import sys
from multiprocessing.connection import Connection
from typing import Any

import torch

from onmt.experiments.job import Job
from onmt.training.interruption import Interrupted, end_with_parent

_LONGEST_FAILURE = 2000  # characters, which a pipe takes without a reader


def _work(job: Job, gpu: str | None, threads: int, result: Connection) -> None:
    end_with_parent()
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    torch.set_num_threads(threads)
    job.training.folder.mkdir(parents=True, exist_ok=True)
    with open(job.training.log, "ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    try:
        failure = job()
    except Interrupted as interruption:
        failure = str(interruption)
    result.send(failure and failure[:_LONGEST_FAILURE])


class LocalRun:
    """A job in a process of its own."""

    def __init__(self, job: Job, slot: int, slots: int) -> None:
        # A fork server imports torch once, and its children's peak memory owes nothing to this process.
        context: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
        context.set_forkserver_preload([__name__, "torch._dynamo"])  # which every optimiser imports
        count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",") if visible else list(map(str, range(count)))
        gpu = gpus[slot % count] if count and slots > 1 else None
        threads = max(1, torch.get_num_threads() // slots)
        self._result, sending = context.Pipe(duplex=False)
        self._process = context.Process(target=_work, args=(job, gpu, threads, sending))
        self._process.start()
        sending.close()

    def is_done(self) -> bool:
        return not self._process.is_alive()

    def failure(self) -> str | None:
        with self._result:
            if not (status := self._process.exitcode):
                return self._result.recv()
        if status < 0:
            return f"Its process was ended by signal {-status}. If that is 9, memory may have run out."
        return f"Its process ended with status {status}."

    def stop(self) -> None:
        self._process.terminate()

    def wait(self) -> None:
        self._process.join()

"""Running jobs side by side, each after the one that it goes on from."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from onmt.experiments.job import Job
from onmt.progress import progress_bar
from onmt.training.interruption import Interrupted, catching_signals

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.1


class Started(Protocol):
    """A job that is under way."""

    def is_done(self) -> bool: ...

    def failure(self) -> str | None:
        """Once it is done: why it failed, if it did."""

    def stop(self) -> None:
        """Asks it to save itself and end."""

    def wait(self) -> None:
        """After `stop`."""


# Takes a job and its slot, which no other running job has.
Start = Callable[[Job, int], Started]


def run_jobs(jobs: Sequence[Job], start: Start, slots: int) -> dict[Path, str]:
    """Gives the reason for each failure, by the run's folder."""
    waiting, signals = list(jobs), list[int]()
    running: dict[int, tuple[Job, Started]] = {}
    failures: dict[Path, str] = {}

    def ended(job: Job, failure: str | None) -> None:
        count = f"[{len(jobs) - len(waiting) - len(running)}/{len(jobs)}]"
        if failure is None:
            logger.info("%s Finished %s.", count, job.name)
        else:
            failures[job.training.folder] = failure
            logger.info("%s Failed: %s. %s", count, job.name, failure)
        progress.advance(task)

    with progress_bar() as progress, catching_signals(signals.append):
        task = progress.add_task("Runs", total=len(jobs))
        try:
            while (waiting or running) and not signals:
                for slot, (job, started) in list(running.items()):
                    if started.is_done():
                        del running[slot]
                        ended(job, started.failure())
                for job in list(waiting):
                    parent = None if job.training.is_finished else job.training.parent
                    if parent and not parent.is_finished:
                        if parent.folder in failures:
                            waiting.remove(job)
                            ended(job, "The run that it goes on from has failed.")
                    elif len(running) < slots and not signals:
                        slot = min(set(range(slots)) - running.keys())
                        logger.info("Starting %s. Its log is %s.", job.name, job.training.log)
                        waiting.remove(job)
                        running[slot] = job, start(job, slot)
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        finally:
            for _, started in running.values():
                started.stop()
            for _, started in running.values():
                started.wait()
    if signals:
        raise Interrupted("Interrupted. The same command goes on from here.", signals[0])
    return failures

"""`train_minutes`: the clock of a run, and the steps that it still allows."""

import contextlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from torch import Tensor

from onmt.translate.torch_engine import TorchEngine

_RECENT_SECONDS = 3.0  # over which the present speed is taken
_LEAVING_SECONDS, _MOST_LEAVING_SHARE = 1.5, 0.06  # for the last save, and the end of the process
_CLOSING_MARGIN, _MOST_RESERVED_SHARE = 1.25, 0.5
# Translating the validation set in each way takes up to this many times as long as a validation.
_TUNING_VALIDATIONS, _MOST_TUNING_SHARE = 10, 0.08


class OutOfTime(Exception):
    """A search has been given up."""


class PunctualEngine(TorchEngine):
    """Gives a search up at the time `ends`. A weak model's can take many times as long as was thought."""

    ends = math.inf

    def _log_probs(self, states: Sequence[Tensor]) -> Tensor:
        if time.monotonic() > self.ends:
            raise OutOfTime
        return super()._log_probs(states)


class Deadline:
    """Steps are counted at their mean pace, so that a linear schedule falls evenly in time, whatever the load."""

    def __init__(self, minutes: float, started: float, tunes_search: bool, earlier: Mapping[str, Any]) -> None:
        """`started` is on the monotonic clock. `earlier` is the `state` of the run that this one resumes."""
        self.started, self.seconds, self.tunes_search = started - earlier.get("spent", 0), 60 * minutes, tunes_search
        self.has_run_out = earlier.get("has_run_out", False) and self.seconds <= earlier["seconds"]
        load = max((time.monotonic() - started) / time.process_time(), 1)
        self._leaving = min(_LEAVING_SECONDS * load, _MOST_LEAVING_SHARE * self.seconds)
        self.closing_steps = 1.0  # what validating and saving cost, counted in steps since the load changes both alike
        self._steps, self._first_step_ended = 0, 0.0
        self._step_seconds = 0.0

    @property
    def spent(self) -> float:
        return time.monotonic() - self.started

    @property
    def left(self) -> float:
        return self.seconds - self.spent

    @property
    def tuning_ends(self) -> float:
        return self.started + self.seconds - self._leaving

    @property
    def validation_ends(self) -> float:
        """It may take half of the tuning's time."""
        return self.tuning_ends - self._tuning_seconds() / 2

    def _tuning_seconds(self) -> float:
        wanted = _TUNING_VALIDATIONS * self.closing_steps * self._step_seconds
        return min(wanted, _MOST_TUNING_SHARE * self.seconds) if self.tunes_search else 0

    def state(self) -> dict[str, Any]:
        return {"seconds": self.seconds, "spent": self.spent, "has_run_out": self.has_run_out}

    def steps_left(self) -> float:
        """With time for the last validation, the save and the search's tuning. The next step counts in any case."""
        if self._steps < 2:
            return math.inf if self.left > 0 else 1
        closing = _CLOSING_MARGIN * self.closing_steps * self._step_seconds + self._tuning_seconds()
        # A stall of a moment must not end a run that has most of its time before it.
        reserved = min(closing + self._leaving, _MOST_RESERVED_SHARE * self.seconds)
        pace = (self.spent - self._first_step_ended) / (self._steps - 1)
        return max(1, int((self.left - reserved) / pace))

    @contextlib.contextmanager
    def stepping(self) -> Iterator[None]:
        """The first step also waits for the data and for memory, so it says nothing of the others."""
        since = self.spent
        yield
        seconds, self._steps = self.spent - since, self._steps + 1
        self._first_step_ended = self.spent if self._steps == 1 else self._first_step_ended
        share = max(1 - math.exp(-seconds / _RECENT_SECONDS), 1 / max(self._steps - 1, 1))
        self._step_seconds += share * (seconds - self._step_seconds)

    @contextlib.contextmanager
    def validating(self) -> Iterator[None]:
        since = self.spent
        yield
        self.closing_steps = 1 + (self.spent - since) / self._step_seconds

"""What happens in a run, as data. Any part emits an event, and the writers that listen decide where it goes."""

import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Literal


@dataclasses.dataclass(frozen=True)
class TableImported:
    """An embedding table is ready. `facts` has `side`, `origin`, `shape`, and its coverage and statistics by label."""

    facts: Mapping[str, str]


@dataclasses.dataclass(frozen=True)
class Started:
    """Training goes on from `step`, which is 0 in a new run. What was reported of later steps no longer holds."""

    step: int
    last_step: int


@dataclasses.dataclass(frozen=True)
class Stepped:
    """An update has been taken. Under `train_minutes`, the last step moves."""

    step: int
    epochs: float
    last_step: int


@dataclasses.dataclass(frozen=True)
class Measured:
    """A report on the latest steps, or a validation. Values that are None or not finite count as absent."""

    kind: Literal["train", "valid"]
    step: int
    epochs: float
    values: Mapping[str, float | None]


type Event = TableImported | Started | Stepped | Measured

_listeners = contextvars.ContextVar[tuple[Callable[[Event], None], ...]]("listeners", default=())


def emit(event: Event) -> None:
    for listener in _listeners.get():
        listener(event)


@contextlib.contextmanager
def listening(listener: Callable[[Event], None]) -> Iterator[None]:
    """Hands `listener` every event of this thread."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)

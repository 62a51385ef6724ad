"""What every writer has in common."""

import contextlib
import math

from onmt.events import Event, Measured, Started, Stepped, TableImported


class Writer(contextlib.ExitStack):
    """Takes the events that it has a method for. What it opens goes on its stack, and is closed when the run ends."""

    def __call__(self, event: Event) -> None:
        match event:
            case TableImported():
                self.table_imported(event)
            case Started():
                self.started(event)
            case Stepped():
                self.stepped(event)
            case Measured():
                finite = {key: each for key, each in event.values.items() if each is not None and math.isfinite(each)}
                self.measured(event, finite)

    def table_imported(self, event: TableImported) -> None: ...

    def started(self, event: Started) -> None: ...

    def stepped(self, event: Stepped) -> None: ...

    def measured(self, event: Measured, numbers: dict[str, float]) -> None: ...

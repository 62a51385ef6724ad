"""The log's lines on progress, and the bar."""

import datetime
import logging
import time

from onmt.events import Measured, Started, Stepped
from onmt.progress import progress_bar
from onmt.training.writers.base import Writer

logger = logging.getLogger(__name__)

_NOT_SHOWN = ("weight/", "cosine/", "layers/", "loss/cross_entropy", "seconds", "peak_", "gradient_", "tokens_")


class TerminalWriter(Writer):
    """Logs a line for each report and validation, and shows a bar on a terminal."""

    def started(self, event: Started) -> None:
        self.start, self.last_step, self.start_time = event, event.last_step, time.monotonic()
        self.bar = self.enter_context(progress_bar())
        self.task = self.bar.add_task("Training", total=event.last_step, completed=event.step)

    def stepped(self, event: Stepped) -> None:
        self.last_step = event.last_step
        self.bar.update(self.task, completed=event.step, total=event.last_step, description=f"Epoch {event.epochs:.2f}")

    def measured(self, event: Measured, numbers: dict[str, float]) -> None:
        parts = [
            f"{key.removeprefix('loss/')} {value:.4g}"
            for key, value in numbers.items()
            if not key.startswith(_NOT_SHOWN) and (value or key != "skipped")
        ]
        if event.kind == "valid":
            logger.info("Validation at step %d: %s", event.step, "; ".join(parts))
            return
        seconds_per_step = (time.monotonic() - self.start_time) / (event.step - self.start.step)
        left = datetime.timedelta(seconds=round(seconds_per_step * (self.last_step - event.step)))
        parts += [f"{numbers.get('tokens_per_second', 0):.0f} tokens/s", f"{left} left"]
        logger.info("Step %d/%d, epoch %.2f: %s", event.step, self.last_step, event.epochs, "; ".join(parts))

"""The progress bar, the log lines, the metrics file and TensorBoard."""

import collections
import contextlib
import datetime
import json
import logging
import math
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import torch

from onmt.config.run import RunOptions
from onmt.files import read_lines, write_lines
from onmt.losses.compute import CORRECT, NLL
from onmt.progress import progress_bar

logger = logging.getLogger(__name__)


class Window:
    """Sums over some batches."""

    def __init__(self) -> None:
        self.sums: dict[str, float] = collections.defaultdict(float)
        self.counts: dict[str, int] = collections.defaultdict(int)
        self.tokens, self.started = 0, time.monotonic()

    def add(self, totals: Mapping[str, float], tokens: int, count: int) -> None:
        """`count` is what the losses are divided by."""
        self.tokens += tokens
        for name, total in totals.items():
            self.sums[name] += total
            self.counts[name] += count

    def means(self) -> dict[str, float]:
        if not self.tokens:
            return {}
        terms = {f"loss/{n}": total / self.counts[n] for n, total in self.sums.items() if n not in (NLL, CORRECT)}
        perplexity = math.exp(min(self.sums[NLL] / self.tokens, 100))
        return {"ppl": perplexity, "accuracy": 100 * self.sums[CORRECT] / self.tokens, **terms}


def peak_memory_mb(device: torch.device) -> float | None:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**20
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def read_metrics(path: Path) -> list[dict[str, Any]]:
    records = []
    for line in read_lines(path) if path.exists() else []:
        with contextlib.suppress(json.JSONDecodeError):  # a kill can cut the last line
            records.append(json.loads(line))
    return records


class Reporter(contextlib.ExitStack):
    """Only the first rank's writes anything."""

    def __init__(self, options: RunOptions, path: Path, first_step: int, last_step: int, active: bool) -> None:
        super().__init__()
        self.options, self.path, self.active = options, path, active
        self.first_step, self.last_step, self.started = first_step, last_step, time.monotonic()
        self.progress = progress_bar(active)
        self.task = self.progress.add_task("Training", total=last_step, completed=first_step)
        self.board: Any = None

    def __enter__(self) -> Self:
        if not self.active:
            return self
        # Steps after the checkpoint are about to be taken again.
        write_lines(self.path, [json.dumps(r) for r in read_metrics(self.path) if r["step"] <= self.first_step])
        self.enter_context(self.progress)
        if self.options.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            folder = Path(self.options.tensorboard_log_dir, *Path(self.options.save_model).resolve().parts[-2:])
            self.board = self.enter_context(SummaryWriter(folder, purge_step=self.first_step + 1))
        return self

    def advance(self, step: int, epochs: float) -> None:
        self.progress.update(self.task, completed=step, description=f"Epoch {epochs:.2f}")

    def record(self, kind: str, step: int, epochs: float, values: Mapping[str, float | None]) -> None:
        """`kind` is "train" or "valid"."""
        if not self.active:
            return
        numbers = {key: value for key, value in values.items() if value is not None and math.isfinite(value)}
        with open(self.path, "a", encoding="utf-8") as stream:
            print(json.dumps({"step": step, "kind": kind, "epoch": epochs, **numbers}), file=stream)
        for key, value in numbers.items() if self.board else ():
            self.board.add_scalar(f"{kind}/{key}", value, step)
        logger.info("%s", self._line(kind, step, epochs, numbers))

    def _line(self, kind: str, step: int, epochs: float, numbers: Mapping[str, float]) -> str:
        in_file_only = (
            "weight/",
            "cosine/",
            "layers/",
            "loss/cross_entropy",
            "seconds",
            "peak_",
            "gradient_",
            "tokens_",
        )
        shown = {key: value for key, value in numbers.items() if not key.startswith(in_file_only)}
        parts = [
            f"{key.removeprefix('loss/')} {value:.4g}" for key, value in shown.items() if value or key != "skipped"
        ]
        if kind == "valid":
            return f"Validation at step {step}: {'; '.join(parts)}"
        left = (time.monotonic() - self.started) / (step - self.first_step) * (self.last_step - step)
        parts += [f"{numbers['tokens_per_second']:.0f} tokens/s", f"{datetime.timedelta(seconds=round(left))} left"]
        return f"Step {step}/{self.last_step}, epoch {epochs:.2f}: {'; '.join(parts)}"

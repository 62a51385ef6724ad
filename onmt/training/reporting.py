"""Where a run's events go."""

import collections
import contextlib
import math
import time
from collections.abc import Iterator, Mapping

from onmt.config.train_config import TrainConfig
from onmt.events import listening
from onmt.losses.compute import CORRECT, NLL
from onmt.training.run_files import RunFiles, read_records
from onmt.training.writers.json_lines import JsonLinesWriter
from onmt.training.writers.terminal import TerminalWriter
from onmt.training.writers.trackers import MlflowWriter, TensorBoardWriter, WandbWriter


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


@contextlib.contextmanager
def reporting(config: TrainConfig, files: RunFiles) -> Iterator[None]:
    """Has the writers that `config` asks for listen to the run."""
    run = config.run
    asked = {TensorBoardWriter: run.tensorboard, WandbWriter: run.wandb_project, MlflowWriter: run.mlflow_experiment}
    trackers = [tracker(config, files) for tracker, is_asked in asked.items() if is_asked]
    with contextlib.ExitStack() as stack:
        for writer in (JsonLinesWriter(files), *trackers, TerminalWriter()):
            stack.enter_context(listening(stack.enter_context(writer)))
        yield


read_metrics = read_records

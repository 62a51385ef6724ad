"""Where a run's events go."""

import contextlib
from collections.abc import Iterator

from onmt.config.train_config import TrainConfig
from onmt.events import listening
from onmt.training.run_files import RunFiles
from onmt.training.writers.json_lines import JsonLinesWriter
from onmt.training.writers.terminal import TerminalWriter
from onmt.training.writers.trackers import MlflowWriter, TensorBoardWriter, WandbWriter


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

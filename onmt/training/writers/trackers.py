"""TensorBoard, Weights & Biases and MLflow. Each is set up by its own environment variables."""

import logging
import re
import time
from pathlib import Path
from typing import Any

from onmt.config.train_config import TrainConfig
from onmt.errors import UserError, import_extra
from onmt.events import Event, Measured, Started
from onmt.training.interruption import Interrupted
from onmt.training.run_files import RunFiles
from onmt.training.writers.base import Writer

logger = logging.getLogger(__name__)


class Tracker(Writer):
    """A writer that hands numbers to other software, whose failure in the middle must not end the run."""

    name: str

    def __init__(self, config: TrainConfig, files: RunFiles) -> None:
        super().__init__()
        self.config, self.files, self.has_failed = config, files, False
        self.run_name = "/".join(Path(files.save_model).resolve().parts[1:][-2:])

    def __call__(self, event: Event) -> None:
        if self.has_failed:
            return
        try:
            super().__call__(event)
        except Exception as error:
            if isinstance(event, Started):
                raise UserError(f"{self.name} cannot start: {error}") from error
            self.has_failed = True
            logger.warning(
                "%s has failed, and gets no more of what goes to %s: %s", self.name, self.files.metrics, error
            )

    def measured(self, event: Measured, numbers: dict[str, float]) -> None:
        self.send(event.step, {f"{event.kind}/{key}": value for key, value in numbers.items()})

    def send(self, step: int, numbers: dict[str, float]) -> None:
        raise NotImplementedError


class TensorBoardWriter(Tracker):
    """Writes event files under `tensorboard_log_dir`."""

    name = "TensorBoard"

    def started(self, event: Started) -> None:
        from torch.utils.tensorboard import SummaryWriter

        folder = Path(self.config.run.tensorboard_log_dir, self.run_name)
        self.board = self.enter_context(SummaryWriter(folder, purge_step=event.step + 1))

    def send(self, step: int, numbers: dict[str, float]) -> None:
        for key, value in numbers.items():
            self.board.add_scalar(key, value, step)


class WandbWriter(Tracker):
    """Keeps one run of Weights & Biases, however often training resumes."""

    name = "Weights & Biases"

    def __init__(self, config: TrainConfig, files: RunFiles) -> None:
        super().__init__(config, files)
        self.wandb = import_extra("wandb", "wandb")

    def started(self, event: Started) -> None:
        run = self.wandb.init(
            project=self.config.run.wandb_project,
            id=self.files.run_id,
            name=self.run_name,
            config=self.config.flat(),
            dir=self.files.folder,
            resume="allow",
            reinit="create_new",
            # The console would bring it the log, in which `verbose` and errors quote the user's text.
            settings=self.wandb.Settings(console="off"),
        )
        self.run = self.enter_context(run)
        self.run.define_metric("*", step_metric="step")  # its own counter refuses the steps that a resume repeats

    def send(self, step: int, numbers: dict[str, float]) -> None:
        self.run.log({"step": step, **numbers})


class MlflowWriter(Tracker):
    """Keeps one run of MLflow, however often training resumes."""

    name = "MLflow"
    _TAG = "onmt_run_id"

    def __init__(self, config: TrainConfig, files: RunFiles) -> None:
        super().__init__(config, files)
        self.mlflow = import_extra("mlflow", "mlflow")

    def started(self, event: Started) -> None:
        self.client, name = self.mlflow.MlflowClient(), self.config.run.mlflow_experiment
        experiment = self.client.get_experiment_by_name(name)
        experiment_id = experiment.experiment_id if experiment else self.client.create_experiment(name)
        if earlier := self.client.search_runs([experiment_id], f"tags.{self._TAG} = '{self.files.run_id}'"):
            self.id = earlier[0].info.run_id
            self.client.update_run(self.id, status="RUNNING")
        else:  # MLflow lets no parameter change, so they are those of the first start
            tags = {self._TAG: self.files.run_id}
            self.id = self.client.create_run(experiment_id, tags=tags, run_name=self.run_name).info.run_id
            options = [self.mlflow.entities.Param(key, str(value)) for key, value in self.config.flat().items()]
            self.client.log_batch(self.id, params=options)
        self.push(self._end)

    def send(self, step: int, numbers: dict[str, float]) -> None:
        now, metric = round(1000 * time.time()), self.mlflow.entities.Metric
        metrics = [metric(re.sub(r"[^\w/. -]", "_", key), value, now, step) for key, value in numbers.items()]
        self.client.log_batch(self.id, metrics)

    def _end(self, error_type: type[BaseException] | None, *_: Any) -> None:
        if not self.has_failed:
            status = "FINISHED" if error_type is None else "KILLED" if error_type is Interrupted else "FAILED"
            self.client.set_terminated(self.id, status)

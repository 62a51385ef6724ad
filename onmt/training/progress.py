"""How far a run has come, and where it ends."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

from onmt.config.train_config import TrainConfig
from onmt.data.loader import Loader, Position, Update
from onmt.data.prepare import TrainingData
from onmt.files import fingerprint
from onmt.training.schedule import scheduled

logger = logging.getLogger(__name__)


class Progress:
    """The step, the time and the place in the data."""

    def __init__(self, config: TrainConfig, data: TrainingData, ranks: int) -> None:
        self.run, self.batches, self.ranks = config.run, config.batches, ranks
        self.step, self.seconds, self.epochs, self.position = 0, 0.0, 0.0, Position()
        self.data_first_step = 0  # when this data began, from which `train_epochs` counts
        self.data_fingerprint = data.fingerprint
        # A position means the same only while all of this stays.
        cuts = config.batches.model_dump(include={"batch_size", "batch_type", "batch_size_multiple", "bucket_size"})
        weights = [encoded.corpus.weight for encoded in data.corpora]
        self.data_order = fingerprint(data.fingerprint, weights, cuts, config.run.seed)

    def batches_in_step(self, step: int) -> int:
        return self.ranks * scheduled(self.batches.accum_count, self.batches.accum_steps, step)

    def last_step(self, loader: Loader) -> int:
        run = self.run
        if not (epochs := 1 if run.single_pass else run.train_epochs):
            return run.train_steps
        step, batches_left = self.data_first_step, epochs * loader.batches_in_epoch()
        while batches_left > 0:
            step += 1
            batches_left -= self.batches_in_step(step)
        return min(step, run.train_steps) if run.train_steps and "train_steps" in run.model_fields_set else step

    def advance(self, update: Update) -> None:
        last = update.planned[-1]
        self.step, self.position, self.epochs = self.step + 1, last.following, last.epochs_done

    def state(self) -> dict[str, Any]:
        return {
            "seconds": self.seconds,
            "data": {
                "fingerprint": self.data_fingerprint,
                "order": self.data_order,
                "position": dataclasses.asdict(self.position),
                "epochs": self.epochs,
                "first_step": self.data_first_step,
            },
        }

    def restore(self, step: int, resume: Mapping[str, Any]) -> None:
        self.step = self.data_first_step = step
        if not step or "data" not in resume:
            return
        self.seconds, data = resume["seconds"], resume["data"]
        if data["order"] == self.data_order:
            self.position, self.epochs = Position(**data["position"]), data["epochs"]
        else:
            logger.info("The data, the batches or the seed have changed, so the data starts from its beginning.")
        if data["fingerprint"] == self.data_fingerprint:
            self.data_first_step = data["first_step"]

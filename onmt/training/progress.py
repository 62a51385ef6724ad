"""How far a run has come, and where it ends."""

import dataclasses
import logging
import math
from collections.abc import Mapping
from typing import Any

from onmt.config.train_config import TrainConfig
from onmt.data.loader import Loader, Position, Update
from onmt.data.prepare import TrainingData
from onmt.files import fingerprint
from onmt.training.deadline import Deadline
from onmt.training.schedule import scheduled

logger = logging.getLogger(__name__)


class Progress:
    """The step, the time and the place in the data.

    `train_epochs` counts examples, so a resumed run may change its batches, `accum_count` and ranks.
    """

    def __init__(self, config: TrainConfig, data: TrainingData, ranks: int) -> None:
        self.run, self.batches, self.ranks = config.run, config.batches, ranks
        self.step, self.seconds = 0, 0.0
        self.deadline: Deadline | None = None
        # These count from when this data began.
        self.data_first_step, self.epochs, self.position, self.batches_done = 0, 0.0, Position(), 0
        self.data_fingerprint = data.fingerprint
        # A position means the same only while all of this stays.
        cuts = config.batches.model_dump(include={"batch_size", "batch_type", "batch_size_multiple", "bucket_size"})
        weights = [encoded.corpus.weight for encoded in data.corpora]
        joining = [[each.corpus.name, each.corpus.join_pairs] for each in data.corpora if each.corpus.join_pairs]
        made_up = [[n, each.corpus.made_up_words] for n, each in enumerate(data.corpora) if each.corpus.made_up_words]
        self.data_order = fingerprint(data.fingerprint, weights, cuts, config.run.seed, *joining, *made_up)
        self._stored_place: Mapping[str, Any] | None = None

    def batches_in_step(self, step: int) -> int:
        return self.ranks * scheduled(self.batches.accum_count, self.batches.accum_steps, step)

    def last_step(self, loader: Loader) -> int:
        """To call before the first step, since a restored run finds its place in `loader` here."""
        if stored := self._stored_place:
            self._find_place(stored, loader)
            self._stored_place = None
        return self._end(loader, self.step, self.batches_done)

    def length(self, loader: Loader) -> int:
        """The last step, had every step been of today's size."""
        return self._end(loader, self.data_first_step, 0)

    def _end(self, loader: Loader, step: int, batches_done: int) -> int:
        run = self.run
        if not (epochs := 1 if run.single_pass else run.train_epochs):
            return run.train_steps
        batches_left = epochs * loader.batches_in_epoch - batches_done
        while batches_left > 0:
            step += 1
            batches_left -= self.batches_in_step(step)
        return min(step, run.train_steps) if run.train_steps and "train_steps" in run.model_fields_set else step

    def _find_place(self, stored: Mapping[str, Any], loader: Loader) -> None:
        about = round(self.epochs * loader.batches_in_epoch)
        if stored["order"] != self.data_order:
            logger.info(
                "The order of the data has changed. It goes on after as many examples: epoch %.2f.", self.epochs
            )
            self.position, self.batches_done = loader.position_at(self.epochs), about
            return
        self.position = Position(**stored["position"])
        if "batches" in stored:
            self.batches_done = stored["batches"]
        else:  # an older checkpoint's steps tell exactly, unless they were of another size
            by_steps = sum(map(self.batches_in_step, range(self.data_first_step + 1, self.step + 1)))
            self.batches_done = by_steps if math.isclose(by_steps, about, rel_tol=0.1) else about

    def advance(self, update: Update) -> None:
        last = update.planned[-1]
        self.step, self.position, self.epochs = self.step + 1, last.following, last.epochs_done
        self.batches_done += len(update.planned)

    def state(self) -> dict[str, Any]:
        return {
            "seconds": self.seconds,
            **({"deadline": self.deadline.state()} if self.deadline else {}),
            "data": {
                "fingerprint": self.data_fingerprint,
                "order": self.data_order,
                "position": dataclasses.asdict(self.position),
                "epochs": self.epochs,
                "batches": self.batches_done,
                "first_step": self.data_first_step,
            },
        }

    def restore(self, step: int, resume: Mapping[str, Any]) -> None:
        self.step = self.data_first_step = step
        if not step or "data" not in resume:
            return
        self.seconds, data = resume["seconds"], resume["data"]
        if data["fingerprint"] == self.data_fingerprint:
            self.data_first_step, self.epochs, self._stored_place = data["first_step"], data["epochs"], data
        else:
            logger.info("The data has changed, so it starts from its beginning.")

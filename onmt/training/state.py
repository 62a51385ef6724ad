"""The parts of a run that change, into a checkpoint and back.

Random streams need no saving: each is derived from the seed, the step and the rank.
"""

import dataclasses
import logging
from typing import Any, cast

from torch import Tensor

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.config.train_config import TrainConfig
from onmt.data.prepare import TrainingData
from onmt.data.transform import Assets
from onmt.losses import Loss
from onmt.training.continuation import first_step, optimizer_state
from onmt.training.learner import Learner
from onmt.training.optimizer import HEAD_PREFIX, family
from onmt.training.progress import Progress
from onmt.training.selection import Selection, Standing
from onmt.training.validation import Validator

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class TrainingState:
    """A run's parts. Only the loop holds them together; none of them knows another."""

    config: TrainConfig
    data: TrainingData
    learner: Learner
    progress: Progress
    selection: Selection
    validator: Validator | None
    shortlist: Assets

    @property
    def step(self) -> int:
        return self.progress.step

    @property
    def _losses(self) -> dict[str, Loss]:
        return cast(dict[str, Loss], dict(self.learner.compute.losses.items()))

    def checkpoint(self, unaveraged: dict[str, Tensor]) -> Checkpoint:
        model, updater = self.learner.compute.model, self.learner.updater
        states = updater.optimizer.state()
        names = [name for name in updater.optimizer.parameters if not name.startswith(HEAD_PREFIX)]
        by_position = {
            "state": {position: states[name] for position, name in enumerate(names) if name in states},
            "param_groups": [{**updater.optimizer.settings(), "params": list(range(len(names)))}],
        }
        resume: dict[str, Any] = {
            "optimized": names,
            "heads_optimizer": {name: state for name, state in states.items() if name.startswith(HEAD_PREFIX)},
            "unaveraged": unaveraged,
            "health": updater.health.state(),
            "pressure_ratios": self.learner.loss_weights.ratios,
            **self.progress.state(),
        }
        if self.validator:
            standing = dataclasses.asdict(self.selection.standing)
            resume["validation"] = {"fingerprint": self.validator.fingerprint, **standing}
        optim = {"training_step": self.step + 1, "decay_step": self.step + 1, "optimizer": by_position}
        heads = {
            f"{name}.{key}": each for name, loss in self._losses.items() for key, each in loss.trained_state().items()
        }
        assets = {**self.data.assets, **self.shortlist}
        return Checkpoint(model.saved_weights(), model.vocabs, self.config.flat(), assets, optim, heads, resume)

    def restore(self, checkpoint: Checkpoint, is_same_run: bool) -> None:
        """The model has the checkpoint's weights already."""
        run, resume, learner = self.config.run, checkpoint.resume, self.learner
        self.progress.restore(first_step(checkpoint, run), resume)
        for name, loss in self._losses.items():
            if not loss.load_trained_state(checkpoint.heads, prefix=f"{name}."):
                logger.info("The checkpoint has no weights that fit the loss %s, so its own start afresh.", name)
        learner.loss_weights.ratios = dict(resume.get("pressure_ratios", {}))
        if run.reset_optim in ("none", "keep_states") and not run.update_vocab:
            if family(checkpoint.options.get("optim", "sgd")) == family(self.config.optimizer.optim):
                learner.updater.optimizer.load_state(optimizer_state(checkpoint, learner.compute.model))
            else:
                logger.info("The optimiser is of another kind, so its state starts afresh.")
        if not self.step or "data" not in resume:
            return
        learner.average.set_weights(resume.get("unaveraged", {}))
        learner.updater.health.restore(resume["health"])
        standing = dict(resume.get("validation", {}))
        if self.validator and standing.pop("fingerprint", None) == self.validator.fingerprint:
            self.selection.standing = Standing(**standing)
            if self.selection.should_stop and not is_same_run:  # that run has ended, and this one begins
                self.selection.standing.without_progress = 0

"""The training loop."""

import contextlib
import itertools
import logging
import math
import time
from collections.abc import Iterator

import torch

from onmt.data.loader import Loader, Update
from onmt.errors import UserError
from onmt.events import Measured, Started, Stepped, emit
from onmt.paths import exists
from onmt.runtime import autocast
from onmt.training.crowding import sleeping_when_crowded
from onmt.training.deadline import Deadline, OutOfTime
from onmt.training.interruption import Interrupted, catching_signals
from onmt.training.run_files import RunFiles
from onmt.training.schedule import learning_rate
from onmt.training.state import TrainingState
from onmt.training.validation import Validator
from onmt.training.window import peak_memory_mb

logger = logging.getLogger(__name__)


class Trainer:
    """Decides when to step, report, validate, save and stop."""

    def __init__(self, state: TrainingState, files: RunFiles, deadline: Deadline | None = None) -> None:
        self.state, self.files, self.config = state, files, state.config
        self.learner, self.progress, self.ranks = state.learner, state.progress, state.learner.updater.ranks
        self.model = self.learner.compute.model
        self.loader = Loader(state.data.corpora, self.model.vocabs, self.config.batches, self.config.run.seed)
        self.last_step = self.progress.last_step(self.loader)
        self.length, self.signal_number = self.progress.length(self.loader), 0
        self.sample = self.loader.mixed_batch(0) + self.loader.mixed_batch(1)
        self.planned_last_step, self.progress.deadline = self.last_step, deadline
        if deadline:
            self.last_step = state.step if deadline.has_run_out else self.last_step
            deadline.closing_steps = 1 + self._steps_for_validation()
        self.learner.enter_step(state.step + 1, self.progress.epochs)
        self.learner.probe.refuse_losses_without_gradient(self.sample, self.last_step)

    @property
    def is_finished(self) -> bool:
        return self.progress.step >= self.last_step or self.state.selection.should_stop

    def run(self) -> None:
        learner, progress, run = self.learner, self.progress, self.config.run
        if self.ranks.is_first:
            self._settle_files()
        emit(Started(progress.step, self.last_step))
        sizes = map(progress.batches_in_step, itertools.count(progress.step + 1))
        updates = self.loader.updates(progress.position, sizes, self.ranks.rank, self.ranks.size)
        with contextlib.closing(updates), catching_signals(self._signalled), sleeping_when_crowded():
            learner.window.started = time.monotonic()
            clock_start = time.monotonic() - progress.seconds
            while not self.is_finished:
                step = progress.step + 1
                with self._on_the_clock():
                    self._take_step(next(updates), step)
                progress.seconds = time.monotonic() - clock_start
                emit(Stepped(step, progress.epochs, self.last_step))
                if step % run.report_every == 0 or step == self.last_step:
                    costs = {"seconds": progress.seconds, "peak_memory_mb": peak_memory_mb(self.model.device)}
                    emit(Measured("train", step, progress.epochs, {**learner.report(), **costs}))
                with learner.window.paused():  # the speed is that of the steps alone
                    self._after_step(step, max(self.ranks.gather(self.signal_number)))
        if self.state.selection.should_stop:
            logger.info("Stopped early: no progress in %s.", " and ".join(self.state.selection.criteria))

    def _steps_for_validation(self) -> float:
        """A guess, until one has been timed."""
        if not (validator := self.state.validator):
            return 0
        in_step = sum(len(target) for _, target in self.sample) / 2 * self.progress.batches_in_step(self.state.step + 1)
        return validator.cost_in_tokens() / in_step * self.ranks.size

    @contextlib.contextmanager
    def _on_the_clock(self) -> Iterator[None]:
        """Moves the run's end to where the minutes will be used up, and times the step inside."""
        if not (deadline := self.progress.deadline):
            yield
            return
        step = self.progress.step
        last_step = self.ranks.share(int(min(self.planned_last_step, step + deadline.steps_left())))
        self.length, self.last_step = self.length + last_step - self.last_step, last_step
        deadline.has_run_out = step + 1 == last_step < self.planned_last_step
        with deadline.stepping():
            yield

    def _take_step(self, update: Update, step: int) -> None:
        self.learner.enter_step(step, self.progress.epochs)
        rate = learning_rate(self.config.optimizer, step, self.last_step, self.model.sizes.decoder, self.length)
        self.learner.take_step(update, step, rate, self.loader.mixed_batch)
        self.progress.advance(update)

    def _validation_is_due(self, step: int) -> bool:
        if step == self.last_step or step % self.config.validation.valid_steps:
            return step == self.last_step
        deadline = self.progress.deadline  # whose time for the last validation this one must not take
        return not deadline or self.ranks.share(deadline.steps_left() > 2 * deadline.closing_steps)

    def _after_step(self, step: int, signal_number: int) -> None:
        every = self.config.run.save_checkpoint_steps
        is_best = self._validation_is_due(step) and self._validate()
        self._save(best=is_best, numbered=bool((every and step % every == 0) or self.is_finished or signal_number))
        if signal_number or self.is_finished:
            self.ranks.share(None)  # a rank that left before the save's end would have it killed
        if signal_number and not self.is_finished:
            raise Interrupted(f"Interrupted at step {step}. Go on with `-train_from latest`.", signal_number)

    def _settle_files(self) -> None:
        state, files = self.state, self.files
        if not exists(files.best):  # it is another run's, or it has been deleted
            state.selection.forget_best()
        if self.is_finished:  # a kill can fall between the best checkpoint and the numbered one
            self._save(best=False, numbered=not exists(files.at_step(state.step)))
        elif exists(files.best) and state.validator and not state.selection.has_best:
            kept = files.set_best_aside(state.step)
            logger.warning("Validation has changed, so its scores start afresh. The best model so far is now %s.", kept)

    def _signalled(self, number: int) -> None:
        self.signal_number = number

    def _validate(self) -> bool:
        """Whether the model is the best so far."""
        if self.state.validator is None:
            return False
        selection, step = self.state.selection, self.progress.step
        if scores := self.ranks.share(self._scores(self.state.validator) if self.ranks.is_first else {}):
            return selection.add(step, scores)
        logger.warning("The validation at step %d is given up, since train_minutes has no time for it.", step)
        return selection.add_unscored(step)

    def _scores(self, validator: Validator) -> dict[str, float]:
        """Empty if the time runs out."""
        progress, deadline, device = self.progress, self.progress.deadline, self.model.device
        ends, weights = deadline.validation_ends if deadline else math.inf, self.learner.loss_weights.at(progress.step)
        # A search has a new shape at each step, which a CPU would compile a bf16 kernel for.
        dtype = torch.float32 if device.type == "cpu" else self.learner.updater.dtype
        self.learner.compute.eval()
        try:
            timing = deadline.validating() if deadline else contextlib.nullcontext()
            with timing, self.learner.average.applied(), autocast(device, dtype):
                scores = validator(progress.step, weights, ends)
        except OutOfTime:
            return {}
        emit(Measured("valid", progress.step, progress.epochs, {**scores, "seconds": progress.seconds}))
        return scores

    def _save(self, best: bool, numbered: bool) -> None:
        if not (best or numbered) or not self.ranks.is_first:
            return
        if not self.learner.probe.is_finite(self.sample):  # it must not push a good checkpoint out
            problem = f"At step {self.state.step} the model's output is not finite, so it is not saved."
            if self.is_finished:
                raise UserError(f"{problem} Lower learning_rate.")
            logger.warning(problem)
            return
        with self.learner.average.applied() as unaveraged:
            self.files.save(self.state.checkpoint(unaveraged), best, numbered, self.config.run.keep_checkpoint)

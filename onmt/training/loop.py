"""The training loop."""

import contextlib
import itertools
import logging
import math
import time

import torch

from onmt.checkpoint.storage import save_checkpoint
from onmt.data.loader import Loader, Update
from onmt.errors import UserError
from onmt.files import derive_seed
from onmt.losses.compute import NLL
from onmt.training.interruption import Interrupted, catching_signals
from onmt.training.pressure import refuse_losses_without_gradient
from onmt.training.reporting import Reporter, Window, peak_memory_mb
from onmt.training.run_files import RunFiles
from onmt.training.schedule import learning_rate, scheduled
from onmt.training.state import TrainingState
from onmt.training.update import Outcome

logger = logging.getLogger(__name__)


class Trainer:
    def __init__(self, state: TrainingState, files: RunFiles) -> None:
        self.state, self.files, self.config = state, files, state.config
        self.compute, self.ranks = state.updater.compute, state.updater.ranks
        self.model = self.compute.model
        self.loader = Loader(state.data.corpora, self.model.vocabs, self.config.batches, self.config.run.seed)
        self.last_step = self._last_step()
        self.signal_number = 0
        self.window, self.latest = Window(), dict[str, float]()  # for the next report
        self.sample = self.loader.mixed_batch(0) + self.loader.mixed_batch(1)
        self._enter_step(state.step + 1)
        refuse_losses_without_gradient(state.updater, self.sample)

    def _batches_in_step(self, step: int) -> int:
        return self.ranks.size * scheduled(self.config.batches.accum_count, self.config.batches.accum_steps, step)

    def _last_step(self) -> int:
        run = self.config.run
        if not (epochs := 1 if run.single_pass else run.train_epochs):
            return run.train_steps
        step, batches_left = self.state.data_first_step, epochs * self.loader.batches_in_epoch()
        while batches_left > 0:
            step += 1
            batches_left -= self._batches_in_step(step)
        return min(step, run.train_steps) if run.train_steps and "train_steps" in run.model_fields_set else step

    @property
    def is_finished(self) -> bool:
        return self.state.step >= self.last_step or self.state.selection.should_stop

    def run(self) -> None:
        state, run = self.state, self.config.run
        if self.ranks.is_first:
            self._settle_files()
        reporter = Reporter(run, self.files.metrics, state.step, self.last_step, self.ranks.is_first)
        sizes = map(self._batches_in_step, itertools.count(state.step + 1))
        updates = self.loader.updates(state.position, sizes, self.ranks.rank, self.ranks.size)
        with reporter, contextlib.closing(updates), catching_signals(self._signalled):
            self.window, clock_start = Window(), time.monotonic() - state.seconds
            while not self.is_finished:
                outcome = self._take_step(next(updates))
                step, state.seconds = state.step, time.monotonic() - clock_start
                reporter.advance(step, state.epochs)
                if step % run.report_every == 0 or step == self.last_step:
                    self._report(reporter)
                paused = time.monotonic()
                validates = step % self.config.validation.valid_steps == 0 or step == self.last_step
                is_best = validates and self._validate(reporter)
                is_due = run.save_checkpoint_steps and step % run.save_checkpoint_steps == 0
                self._save(best=is_best, numbered=bool(is_due or self.is_finished or outcome.signal_number))
                self.window.started += time.monotonic() - paused  # the speed is that of the steps alone
                if outcome.signal_number or self.is_finished:
                    self.ranks.share(None)  # a rank that left before the save's end would have it killed
                if outcome.signal_number and not self.is_finished:
                    message = f"Interrupted at step {step}. Go on with `-train_from latest`."
                    raise Interrupted(message, outcome.signal_number)
        if state.selection.should_stop:
            logger.info("Stopped early: no progress in %s.", " and ".join(state.selection.criteria))

    def _settle_files(self) -> None:
        state, files = self.state, self.files
        if not files.best.exists():  # it is another run's, or it has been deleted
            state.selection.forget_best()
        if self.is_finished:  # a kill can fall between the best checkpoint and the numbered one
            self._save(best=False, numbered=not files.at_step(state.step).exists())
        elif files.best.exists() and state.validator and not state.selection.has_best:
            kept = files.set_best_aside(state.step)
            logger.warning("Validation has changed, so its scores start afresh. The best model so far is now %s.", kept)

    def _signalled(self, number: int) -> None:
        self.signal_number = number

    def _set_training(self, mode: bool) -> None:
        if self.model.training != mode or self.compute.losses.training != mode:
            self.model.train(mode)
            self.compute.losses.train(mode)

    def _enter_step(self, step: int) -> None:
        init = self.config.init
        self._set_training(True)
        self.model.set_epoch(int(self.state.epochs))
        self.model.set_dropout(
            dropout=scheduled(init.dropout, init.dropout_steps, step),
            attention_dropout=scheduled(init.attention_dropout, init.dropout_steps, step),
        )

    def _take_step(self, update: Update) -> Outcome:
        state, step, planned, own = self.state, self.state.step + 1, update.planned, update.own
        self._enter_step(step)
        tokens = sum(batch.target_tokens for batch in planned)
        count = tokens if self.config.batches.normalization == "tokens" else sum(batch.sentences for batch in planned)
        seed = derive_seed(self.config.run.seed, "step", step, self.ranks.rank)

        if state.loss_weights.is_due(step):
            sample = self.loader.mixed_batch(seed) or own[0]
            self.latest |= state.loss_weights.measure(state.updater, sample, step, seed)
        weights = state.loss_weights.at(step)
        rate = learning_rate(self.config.optimizer, step, self.last_step, self.model.options.width)
        outcome = state.updater.apply(state.updater.accumulate(own, weights, count, seed), rate, self.signal_number)
        if not outcome.was_skipped:
            state.average.update(step)
            self.window.add(outcome.totals, tokens, count)
        state.step, state.position, state.epochs = step, planned[-1].following, planned[-1].epochs_done
        self.latest |= {"lr": rate, "gradient_norm": outcome.gradient_norm}
        self.latest |= {f"weight/{name}": weight for name, weight in weights.items()}
        return outcome

    def _report(self, reporter: Reporter) -> None:
        state, window = self.state, self.window
        costs = {
            "skipped": state.updater.health.skipped,
            "tokens_per_second": window.tokens / (time.monotonic() - window.started),
            "seconds": state.seconds,
            "peak_memory_mb": peak_memory_mb(self.model.device),
        }
        reporter.record("train", state.step, state.epochs, {**window.means(), **self.latest, **costs})
        self.window, self.latest = Window(), {}

    def _validate(self, reporter: Reporter) -> bool:
        """Whether the model is the best so far."""
        state, scores = self.state, {}
        if state.validator is None:
            return False
        if self.ranks.is_first:
            self._set_training(False)
            with state.average.applied():
                scores = state.validator(state.step, state.loss_weights.at(state.step))
            reporter.record("valid", state.step, state.epochs, {**scores, "seconds": state.seconds})
        return state.selection.add(state.step, self.ranks.share(scores))

    @torch.no_grad()
    def _is_sound(self) -> bool:
        self._set_training(False)
        likelihood = self.compute(self.model.collator.batch(self.sample[:4]), {})[NLL]
        weights = self.state.updater.optimizer.parameters.values()
        return math.isfinite(likelihood) and all(weight.sum().isfinite() for weight in weights)

    def _save(self, best: bool, numbered: bool) -> None:
        paths = [self.files.best] * best + [self.files.at_step(self.state.step)] * numbered
        if not paths or not self.ranks.is_first:
            return
        if not self._is_sound():  # it must not push a good checkpoint out
            problem = f"At step {self.state.step} the model's output is not finite, so it is not saved."
            if self.is_finished:
                raise UserError(f"{problem} Lower learning_rate.")
            logger.warning(problem)
            return
        with self.state.average.applied() as unaveraged:
            checkpoint = self.state.checkpoint(unaveraged)
            for path in paths:
                save_checkpoint(checkpoint, path)
                logger.info("Saved %s.", path)
        self.files.rotate(self.config.run.keep_checkpoint)

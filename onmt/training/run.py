"""`onmt.train`: one run from its config to its last checkpoint."""

import contextlib
import dataclasses
import functools
import logging
import math
import os
import secrets
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.checkpoint.opening import open_model
from onmt.checkpoint.pretrained.checkpoint import PretrainedCheckpoint
from onmt.config.data import DataOptions
from onmt.config.run import RunOptions
from onmt.config.train_config import TrainConfig, given_options
from onmt.config.training import DeviceOptions
from onmt.errors import ConfigError
from onmt.files import StrPath
from onmt.log import log_to_file
from onmt.memory import keep_freed_memory
from onmt.outputs import Output, check_outputs
from onmt.plugins import load_plugins
from onmt.runtime import choose_device
from onmt.training.back_translation import with_back_translations
from onmt.training.continuation import continued_config, first_step
from onmt.training.deadline import Deadline
from onmt.training.distributed import Ranks
from onmt.training.fine_tuning.settings import fine_tuning_options, with_adapters
from onmt.training.launch import launch
from onmt.training.loop import Trainer
from onmt.training.recipe import Recipe
from onmt.training.reporting import reporting
from onmt.training.run_files import RunFiles
from onmt.training.search_tuning import tune_search
from onmt.training.setup import set_up

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class TrainResult:
    """Where a finished run has left its models, and how good the best one is."""

    checkpoint: Path  # the best one or, without validation, the last
    last_checkpoint: Path
    metrics: Path
    step: int
    best_step: int | None
    best_scores: dict[str, float]


def train(config: StrPath | Mapping[str, Any], **overrides: Any) -> TrainResult:
    """Trains as `onmt_train` does. `config` is a YAML file or its options, and `overrides` act like flags."""
    return train_since(time.monotonic(), given_options(config, overrides))


def train_since(started: float, given: Mapping[str, Any]) -> TrainResult:
    """`train_minutes` count from `started`, on the monotonic clock."""
    if RunOptions.pick(given).recipe == "auto" and not DeviceOptions.pick(given).gpu_ranks:
        given = {"device": "auto", **given}
    if RunOptions.pick(given).back_translate:
        given = with_back_translations(given, lambda reverse: train_since(started, reverse).checkpoint)
        started = time.monotonic()  # `given` now has only its share of the minutes
    devices, ranks = DeviceOptions.pick(given), Ranks.from_torchrun()
    if ranks is None and devices.world_size > 1:
        return launch(functools.partial(_train_rank, started, given), devices)
    return _train_rank(started, given, ranks or Ranks())


def _train_rank(started: float, given: Mapping[str, Any], ranks: Ranks) -> TrainResult:
    run, devices = RunOptions.pick(given), DeviceOptions.pick(given)
    files = RunFiles(run.save_model)
    with contextlib.ExitStack() as stack:
        if ranks.is_first:
            outputs = [Output("log_file", run.log_file), Output("save_model", files.metrics)]
            check_outputs(outputs, _files_named({**given, "log_file": None, "data": DataOptions.pick(given).paths}))
            stack.enter_context(log_to_file(run.log_file))
        else:
            logging.getLogger("onmt").setLevel(logging.ERROR)
        wants_gpu = devices.gpu_ranks or ranks.size > 1
        device = choose_device(devices.device, ranks.local_rank if wants_gpu else None)
        stack.enter_context(ranks.connected(device, devices.timeout))
        start = with_adapters(_starting_checkpoint(run, files, ranks), given)
        if start and run.train_from == "latest":  # these two were for the run's first start
            given = {key: value for key, value in given.items() if key not in ("reset_optim", "update_vocab")}
            run = RunOptions.pick(given)
        step = first_step(start, run)
        owns_start, has_later = ranks.share((files.path_of(start) is not None, bool(files.in_the_way(start, step))))
        resumed = start if owns_start and step else None
        load_plugins(run.plugins)
        keep_freed_memory(except_huge_blocks=True)
        if isinstance(start, PretrainedCheckpoint):
            given = fine_tuning_options(given, start, step, ranks.size)
            if not (devices.device or wants_gpu):  # only now is it known that a checkpoint is a fine-tune's
                given, device = {**given, "device": "auto"}, choose_device("auto", None)
        recipe = Recipe(given, start, resumed is not None, device, ranks, time.monotonic() - started)
        config = continued_config(recipe.options, start) if start else TrainConfig.parse(recipe.options)
        config = _with_seed(config, ranks)
        if ranks.is_first:
            stack.enter_context(files.locked())
            stack.enter_context(reporting(config, files))
        state = set_up(config, start, owns_start, device, ranks)
        deadline = _deadline(config, started, resumed, ranks)
        trainer = Trainer(state, files, deadline)
        if trainer.is_finished:
            _refuse_unless_done(start, owns_start and not has_later, trainer.state.data.fingerprint)
        if ranks.is_first:
            stack.enter_context(files.claimed(start, step, run))
        del start, resumed  # its file may be large, and is about to be replaced
        is_timed = deadline and not trainer.is_finished
        recipe.announce(config, trainer.last_step, deadline.left if deadline else math.inf)
        trainer.run()
        recipe.conclude(state.step)
        result = _result(trainer, files)
        if config.validation.tune_search and state.validator and ranks.is_first:
            paths = list(dict.fromkeys([result.checkpoint, result.last_checkpoint]))
            ends = deadline.tuning_ends if deadline and is_timed else math.inf
            tune_search(paths, state.data.validation, config.validation.valid_tokenize, device, ends)
    return result


def _deadline(config: TrainConfig, started: float, resumed: Checkpoint | None, ranks: Ranks) -> Deadline | None:
    if not (minutes := config.run.train_minutes):
        return None
    earlier = resumed.resume.get("deadline", {}) if resumed else {}
    deadline = Deadline(minutes, started, config.validation.tune_search, earlier)
    if not earlier and ranks.share(deadline.left <= 0):
        raise ConfigError(
            f"train_minutes: {minutes:g} leaves no time to train, since starting and reading the corpus took "
            f"{deadline.spent:.0f} s. What was read is kept for the next run. Give more minutes."
        )
    return deadline


def _files_named(options: Mapping[str, Any]) -> Iterator[str]:
    for value in options.values():
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, Mapping):
                yield from _files_named(each)
            elif isinstance(each, str | Path) and os.path.isfile(path := os.path.expanduser(each)):
                yield path


def _starting_checkpoint(run: RunOptions, files: RunFiles, ranks: Ranks) -> Checkpoint | None:
    path = run.train_from
    if path == "latest":
        path = ranks.share(next(map(str, reversed(files.checkpoints())), None))
    if not path:
        return None
    checkpoint = open_model(path)
    return dataclasses.replace(checkpoint, assets=checkpoint.all_assets())


def _refuse_unless_done(start: Checkpoint | None, is_newest: bool, data_fingerprint: str) -> None:
    """There is no step to take, which is right only for a run that has done what is asked."""
    if start is None:
        raise ConfigError("train_steps: 0 leaves nothing to do. Raise it, or give train_epochs.")
    if not is_newest:
        raise ConfigError(
            f"train_steps: {start.path} is at step {start.step} already, and steps go on counting "
            "from there. Raise train_steps, or start from 0 with `-reset_optim all`."
        )
    if start.resume.get("data", {}).get("fingerprint", data_fingerprint) != data_fingerprint:
        raise ConfigError(
            f"train_from: {start.path} has finished, on other data or transforms than these. To train a new model, "
            f"leave train_from out. To fine-tune, give `-train_from {start.path} -reset_optim all`."
        )


def _with_seed(config: TrainConfig, ranks: Ranks) -> TrainConfig:
    if config.run.seed >= 0:
        return config
    seed = ranks.share(secrets.randbelow(2**31))
    logger.info("No seed is set, so this run has drawn `-seed %d`.", seed)
    return dataclasses.replace(config, run=config.run.model_copy(update={"seed": seed}))


def _result(trainer: Trainer, files: RunFiles) -> TrainResult:
    selection, step = trainer.state.selection, trainer.state.step
    best_step, scores, last = (selection.standing.best_step, selection.standing.best_scores, files.at_step(step))
    if not scores:
        logger.info("Finished at step %d: %s.", step, last if best_step is None else files.best)
    else:
        best = f"{selection.best_metric} {scores.get(selection.best_metric, float('nan')):.4g} at step {best_step}"
        logger.info("Finished at step %d. The best model, with %s, is %s.", step, best, files.best)
    return TrainResult(last if best_step is None else files.best, last, files.metrics, step, best_step, scores)

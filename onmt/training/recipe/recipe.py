"""A run's choices: made, logged, and saved as an ordinary config."""

import datetime
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import yaml

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.config.run import RunOptions
from onmt.config.train_config import TrainConfig
from onmt.files import read_lines, write_lines
from onmt.outputs import unused_name
from onmt.paths import exists
from onmt.training.distributed import Ranks
from onmt.training.recipe import table
from onmt.training.recipe.choose import TRAINING_SHARE, Choices, earlier_choices, new_choices, with_corpora

logger = logging.getLogger(__name__)

_HEADER = "# What `recipe: auto` chose. `onmt_train -config` with this file trains such a model again."
# They belong to one sitting, or `train_steps` takes their place.
_NOT_SAVED = "recipe train_from train_minutes train_epochs train_steps single_pass overwrite_checkpoints".split()  # noqa: SIM905


class Recipe:
    """`options` are the user's, laid on the choices. Without `recipe: auto` there are none, and nothing is written."""

    def __init__(
        self,
        given: Mapping[str, Any],
        start: Checkpoint | None,
        is_resumed: bool,
        device: torch.device,
        ranks: Ranks,
        seconds_spent: float,
    ) -> None:
        self.options, self._choices, self._writes = dict(given), Choices({}), False
        run = RunOptions.pick(given)
        self._path = Path(f"{run.save_model}_recipe.yaml")
        if run.recipe != "auto":
            return
        if start and start.options.get("recipe") != "auto":
            logger.info("%s was not made by `recipe: auto`, so nothing is chosen for it.", start.path)
            self.options["recipe"] = "none"
            return
        given, survey = with_corpora(given)
        if start:
            self._choices = earlier_choices(start, given, is_resumed)
        elif ranks.is_first:
            self._choices = new_choices(given, survey, device, ranks.size, seconds_spent)
        self._choices = ranks.share(self._choices)
        self.options, self._writes = self._choices.values | given, ranks.is_first and (is_resumed or not start)

    def announce(self, config: TrainConfig, last_step: int, seconds_left: float) -> None:
        """Before the first step of a new run."""
        if not (self._writes and (choices := self._choices).basis):
            return
        fitted = {key: value for key, value in choices.values.items() if key not in table.ALWAYS}
        for name, corpus in config.data.data.items():
            varied = corpus.model_dump(include={"join_pairs", "made_up_words"}, exclude_defaults=True)
            fitted |= {f"data.{name}.{key}": value for key, value in varied.items()}
        logger.info("recipe: auto, from %s, has chosen:\n%s", choices.basis, _as_yaml(fitted))
        seconds = min(last_step * choices.seconds_per_step / TRAINING_SHARE, seconds_left)
        steps = max(round(TRAINING_SHARE * seconds / choices.seconds_per_step), 1)
        if exists(self._path):  # the user may have edited it
            kept = self._path.rename(unused_name(self._path.with_name(f"{self._path.stem}_earlier"), ".yaml"))
            logger.warning("The earlier %s is now %s.", self._path, kept)
        self._write(config, steps)
        duration = datetime.timedelta(seconds=round(seconds))
        logger.info("That is about %d steps, and will take about %s. The config is %s.", steps, duration, self._path)

    def conclude(self, steps: int) -> None:
        """Puts the steps that were taken in the place of the estimate, and leaves the other lines as they are."""
        if self._writes and exists(self._path):
            lines = list(read_lines(self._path))
            write_lines(
                self._path, [re.sub(r"^train_steps: \d+ +# .*", f"train_steps: {steps}", each) for each in lines]
            )

    def _write(self, config: TrainConfig, steps: int) -> None:
        values: dict[str, Any] = {}
        for group in (getattr(config, name) for name in config.groups()):
            values |= group.model_dump(include=group.model_fields_set - {*_NOT_SAVED, "src_tags"}, exclude_unset=True)
        write_lines(self._path, [_HEADER, _as_yaml(values), f"train_steps: {steps}  # an estimate, until the run ends"])


def _as_yaml(values: Mapping[str, Any]) -> str:
    text = yaml.safe_dump(dict(values), sort_keys=False, allow_unicode=True, default_flow_style=None, width=2**16)
    return text.rstrip()

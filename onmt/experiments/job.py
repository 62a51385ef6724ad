"""The work of one process: train one model unless that is done, then translate what is missing."""

import dataclasses
import functools
import json
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onmt
from onmt.errors import UserError
from onmt.experiments.stored import tables_in_old_log
from onmt.files import read_lines, write_lines
from onmt.log import log_to_file
from onmt.paths import exists
from onmt.training.interruption import Interrupted
from onmt.training.run import train
from onmt.training.run_files import RunFiles
from onmt.translate.translator import Translator

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Training:
    """One model. Its folder is named after all that decides its weights."""

    folder: Path
    options: dict[str, Any]
    parent: Training | None = None

    @property
    def files(self) -> RunFiles:
        return RunFiles(str(self.folder / "model"))

    @property
    def log(self) -> Path:
        return self.folder / "run.log"

    @property
    def _record(self) -> Path:
        return self.folder / "trained.json"

    @property
    def is_finished(self) -> bool:
        return exists(self._record)

    def outcome(self) -> dict[str, Any]:
        return json.loads(self._record.read_bytes())

    def checkpoint(self) -> Path:
        return self.folder / self.outcome()["checkpoint"]

    def version(self) -> str | None:
        """Of the code that trained it, or that will. The first release did not record its own."""
        return self.outcome().get("onmt_version") if self.is_finished else onmt.__version__

    def imported_tables(self) -> list[dict[str, str]]:
        return self.files.imported_tables() if self.version() else tables_in_old_log(self.log)

    def train(self) -> None:
        options = self.options | {"save_model": self.files.save_model, "log_file": str(self.log)}
        if self.files.checkpoints():
            options["train_from"] = "latest"
        elif self.parent:
            options["train_from"] = str(self.parent.checkpoint())
        result = train(options)
        outcome = {"checkpoint": result.checkpoint.name, "steps": result.step, "best_step": result.best_step}
        write_lines(self._record, [json.dumps(outcome | {"onmt_version": onmt.__version__})])


@dataclasses.dataclass(frozen=True)
class Decoding:
    """One model's translation of one test set, with one set of options."""

    path: Path
    source: str
    options: dict[str, Any]
    through: str | None = None  # a pivot language

    @property
    def _timing(self) -> Path:
        return self.path.with_suffix(".json")

    @property
    def is_finished(self) -> bool:
        return exists(self.path) and exists(self._timing)

    def seconds(self) -> float:
        return json.loads(self._timing.read_bytes())["seconds"]

    def translate(self, training: Training) -> None:
        with log_to_file(str(training.log)):
            logger.info("Translating %s into %s.", self.source, self.path)
            lines, seconds = list(read_lines(self.source)), 0.0
            for languages in [{"tgt_lang": self.through}, {"src_lang": self.through}] if self.through else [{}]:
                translator = Translator.load(training.checkpoint(), **self.options | languages)
                started = time.monotonic()
                lines = translator.translate(lines)
                seconds += time.monotonic() - started
        write_lines(self.path, lines)
        write_lines(self._timing, [json.dumps({"seconds": seconds})])


@dataclasses.dataclass(frozen=True)
class Job:
    """A model, and the translations that it is to make."""

    name: str
    training: Training
    decodings: Sequence[Decoding]

    @property
    def is_finished(self) -> bool:
        return self.training.is_finished and all(each.is_finished for each in self.decodings)

    def __call__(self) -> str | None:
        """Why it failed, if it did. A decoding that fails does not stop the others. A signal does."""
        if not self.training.is_finished and (failure := self._attempt(self.training.train)):
            return failure
        missing = [decoding for decoding in self.decodings if not decoding.is_finished]
        failures = [self._attempt(functools.partial(each.translate, self.training)) for each in missing]
        return next(filter(None, failures), None)

    def _attempt(self, work: Callable[[], None]) -> str | None:
        try:
            work()
        except Interrupted:
            raise
        except Exception as error:
            is_users = isinstance(error, UserError)
            with log_to_file(str(self.training.log)):
                logger.error("%s", error, exc_info=not is_users)
            return str(error) if is_users else f"{type(error).__name__}: {error}"
        return None

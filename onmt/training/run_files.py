"""The files under one `save_model`, which belong to one run. None is deleted before its successor is on the disk."""

import contextlib
import dataclasses
import glob
import json
import logging
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.checkpoint.storage import load_checkpoint, save_checkpoint, shards_beside
from onmt.config.run import RunOptions
from onmt.errors import UserError
from onmt.files import atomic_write, read_lines
from onmt.outputs import unused_name
from onmt.paths import exists

logger = logging.getLogger(__name__)


def read_records(path: Path) -> list[dict[str, Any]]:
    """Of a file with one JSON object a line, which need not exist."""
    records = []
    for line in read_lines(path) if exists(path) else []:
        with contextlib.suppress(json.JSONDecodeError):  # a kill can cut the last line
            records.append(json.loads(line))
    return records


class RunFiles:
    """Names a run's files, keeps other runs' apart from them, and saves and rotates its checkpoints."""

    def __init__(self, save_model: str) -> None:
        self.save_model = save_model
        self.best, self.metrics = Path(f"{save_model}_best.pt"), Path(f"{save_model}_metrics.jsonl")
        self.tables = Path(f"{save_model}_embeddings.jsonl")
        self.folder, self._stem = self.best.parent, self.best.name.removesuffix("_best.pt")
        # Checkpoints carry these two, so that they outlast a resume.
        self.run_id = secrets.token_hex(8)
        self._starts: set[str] = set()  # the checkpoints here that `train_from` has named
        self._superseded: list[Path] = []  # to delete after the next save
        self._has_saved = False

    def at_step(self, step: int) -> Path:
        return Path(f"{self.save_model}_step_{step}.pt")

    def _ending_in(self, pattern: str) -> list[Path]:
        return sorted(self.folder.glob(f"{glob.escape(self._stem)}_{pattern}"))

    def steps(self) -> list[int]:
        pattern = re.compile(rf"{re.escape(self._stem)}_step_(0|[1-9][0-9]*)\.pt")
        return sorted(int(match[1]) for path in self._ending_in("step_*.pt") if (match := pattern.fullmatch(path.name)))

    def checkpoints(self) -> dict[Path, int]:
        """Each with its step. The last is the one to resume from."""
        steps = {self.at_step(step): step for step in self.steps()}
        if exists(self.best):
            best_step = -1
            with contextlib.suppress(UserError):  # a damaged one must not keep the others from use
                best_step = load_checkpoint(self.best).step
            steps = {self.best: best_step} | steps
        return dict(sorted(steps.items(), key=lambda item: item[1]))

    def imported_tables(self) -> list[dict[str, str]]:
        """The facts of each embedding table that the run began with."""
        return read_records(self.tables)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.folder / f".{self._stem}.lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(f"Another run is training at save_model {self.save_model} right now.") from None
        except OSError as error:
            raise UserError(f"Cannot write in {self.folder} (save_model): {error.strerror}.") from error
        with lock:
            for ending in ("best.pt", "best_until_*.pt", "step_*.pt"):  # left by a kill in the middle of a save
                for partial in self.folder.glob(f".{glob.escape(self._stem)}_{ending}.*.partial"):
                    partial.unlink()
            yield

    def path_of(self, checkpoint: Checkpoint | None) -> Path | None:
        """Its name among these files, if it is one of them."""
        paths = filter(exists, [*map(self.at_step, self.steps()), self.best])
        return next(
            (path for path in paths if checkpoint and checkpoint.weights and path.samefile(checkpoint.path)), None
        )

    def goes_on(self, start: Checkpoint | None, step: int) -> bool:
        """Whether a run from `start`, counting on from `step`, is the run that these files belong to."""
        return start is not None and step == start.step and self.path_of(start) is not None

    def in_the_way(self, start: Checkpoint | None, step: int) -> list[Path]:
        """The checkpoints that such a run would mix with or replace."""
        goes_on = self.goes_on(start, step)
        return [path for path, later in self.checkpoints().items() if later > step or not goes_on]

    @contextlib.contextmanager
    def claimed(self, start: Checkpoint | None, step: int, run: RunOptions) -> Iterator[None]:
        """Makes room for such a run. If that moves `start`, and the run fails before it has saved, all moves back."""
        own_start, goes_on = self.path_of(start), self.goes_on(start, step)
        if start and own_start and goes_on:
            carried = start.resume.get("files", {})
            self.run_id, self._starts = carried.get("run_id", self.run_id), set(carried.get("starts", []))
            if run.train_from != "latest":
                self._starts.add(own_start.name)
        aside = self._move_aside(self.in_the_way(start, step), goes_on, start)
        del start  # its file may be large
        moved_start = aside / own_start.name if aside and own_start and not goes_on else None
        if aside and run.overwrite_checkpoints:
            kept = [moved_start, *shards_beside(moved_start)] if moved_start else []
            self._superseded = [path for path in aside.iterdir() if path not in kept]
        if moved_start:
            logger.warning("So the model that this run starts from is now %s.", moved_start)
        try:
            yield
        finally:
            if moved_start and not self._has_saved:
                self._move_back(moved_start.parent)

    def _move_aside(self, checkpoints: list[Path], goes_on: bool, start: Checkpoint | None) -> Path | None:
        """The new folder that has them, if there are any."""
        records = list(filter(exists, (self.metrics, self.tables)))
        if not checkpoints:
            for path in [] if goes_on else records:  # of a run that has left no model
                path.unlink()
            return None
        aside = unused_name(Path(f"{self.save_model}_earlier"))
        aside.mkdir()
        moved = [each for path in checkpoints for each in (*shards_beside(path), path)]
        if goes_on:
            for path in records:
                shutil.copy(path, aside)
        else:
            bests = [path for path in self._ending_in("best_until_*.pt") if not (start and path.samefile(start.path))]
            moved = [*records, *bests, *moved]
        for path in moved:
            path.rename(aside / path.name)
        whose = "later steps" if goes_on else "another run"
        logger.warning("%s had checkpoints of %s. They are now in %s.", self.save_model, whose, aside)
        return aside

    def _move_back(self, aside: Path) -> None:
        for path in list(aside.iterdir()):
            path.replace(self.folder / path.name)
        aside.rmdir()
        logger.warning("This run has saved nothing, so the files of %s are back in place.", aside)

    def set_best_aside(self, step: int) -> Path:
        kept = self._copy_best(step)
        self.best.unlink()
        return kept

    def _copy_best(self, step: int) -> Path:
        kept = unused_name(Path(f"{self.save_model}_best_until_{step}"), ".pt")
        with self.best.open("rb") as source, atomic_write(kept) as copy:
            shutil.copyfileobj(source, copy)
        self._starts.discard(self.best.name)
        return kept

    def save(self, checkpoint: Checkpoint, best: bool, numbered: bool, keep: int) -> None:
        """Then deletes all but the newest `keep` numbered checkpoints, and never one that `train_from` has named."""
        if best and self.best.name in self._starts and exists(self.best):
            logger.info("The model that this run started from is now %s.", self._copy_best(checkpoint.step - 1))
        carried = {"run_id": self.run_id, "starts": sorted(self._starts)}
        checkpoint = dataclasses.replace(checkpoint, resume=checkpoint.resume | {"files": carried})
        for path in [self.best] * best + [self.at_step(checkpoint.step)] * numbered:
            save_checkpoint(checkpoint, path)
            self._has_saved = True
            logger.info("Saved %s.", path)
        self._delete_old(keep)

    def _delete_old(self, keep: int) -> None:
        numbered = [path for path in map(self.at_step, self.steps()) if path.name not in self._starts]
        if old := [*self._superseded, *(numbered[: -max(keep, 1)] if keep >= 0 else [])]:
            _flush_names(self.folder)
        for path in old:
            path.unlink(missing_ok=True)
        if self._superseded:
            aside, self._superseded = self._superseded[0].parent, []
            logger.info("Deleted the earlier checkpoints, as overwrite_checkpoints asks.")
            with contextlib.suppress(OSError):  # it may hold the start
                aside.rmdir()


def _flush_names(folder: Path) -> None:
    """Otherwise a power cut could keep a deletion and lose the renaming before it."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:  # Windows and some network disks cannot
        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        os.fsync(descriptor)

"""One variant in one cell of the grid: its runs, and the test sets that score them."""

import dataclasses
from pathlib import Path

from onmt.config.experiment import TestSet
from onmt.config.train_config import TrainConfig
from onmt.evaluation import Scorer
from onmt.experiments.design import Cell
from onmt.experiments.job import Decoding, Training


@dataclasses.dataclass(frozen=True)
class Test:
    """A test set, ready to score."""

    files: TestSet
    scorer: Scorer
    key: str  # of the references and the metrics' options


@dataclasses.dataclass(frozen=True)
class Run:
    """One seed of an arm."""

    seed: int
    training: Training
    decodings: dict[str, Decoding]  # by test set

    @property
    def is_finished(self) -> bool:
        return self.training.is_finished and all(each.is_finished for each in self.decodings.values())


@dataclasses.dataclass(frozen=True)
class Arm:
    """One variant in one cell, with a run for each seed."""

    cell: Cell
    variant: str
    config: TrainConfig
    tests: dict[str, Test]
    runs: list[Run]

    @property
    def name(self) -> str:
        return arm_name(self.cell, self.variant)

    @property
    def translations(self) -> tuple[Path, ...]:
        """Equal for two arms only if they are the same in everything."""
        return tuple(decoding.path for run in self.runs for decoding in run.decodings.values())


def arm_name(cell: Cell, variant: str) -> str:
    return f"{variant} ({cell.name})" if cell.values else variant

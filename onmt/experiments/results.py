"""Scores, verdicts and costs of the runs that have finished."""

import dataclasses
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

import onmt
from onmt.evaluation import Comparison, Verdict
from onmt.evaluation.metric import Array
from onmt.evaluation.verdict import Evidence
from onmt.experiments.arm import Arm, Run, Test
from onmt.experiments.job import Decoding
from onmt.experiments.plan import Plan
from onmt.experiments.stored import FORMAT, FORMAT_VERSION
from onmt.experiments.verdicts import Entry, cell_verdicts, pool_of, pooled_effects
from onmt.files import atomic_write, file_digest, fingerprint, read_lines
from onmt.paths import exists
from onmt.training.run_files import read_records

# Fields of `RunResult`.
COSTS = ("steps", "best_step", "train_seconds", "tokens_per_second", "peak_memory_mb", "translate_seconds")


@dataclasses.dataclass(frozen=True)
class Spread:
    """Over seeds."""

    mean: float
    sd: float | None

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None)

    def __str__(self) -> str:
        return f"{self.mean:.2f}" if self.sd is None else f"{self.mean:.2f} ± {self.sd:.2f}"


@dataclasses.dataclass(frozen=True)
class RunResult:
    """One seed of one variant in one cell."""

    cell: dict[str, str]
    variant: str
    seed: int
    folder: str  # under the output
    status: str  # finished, failed or unfinished
    error: str | None = None
    scores: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)  # by test set and metric
    translations: dict[str, str] = dataclasses.field(default_factory=dict)  # under the folder
    steps: int | None = None
    best_step: int | None = None
    train_seconds: float | None = None
    tokens_per_second: float | None = None
    peak_memory_mb: float | None = None
    translate_seconds: float | None = None


@dataclasses.dataclass
class Row:
    """One variant in one cell on one test set."""

    arm: Arm
    test: str
    baseline: Row | None
    statistics: dict[int, dict[str, Array]]  # by seed and metric
    seed_scores: dict[str, list[float]]  # by metric
    is_primary: bool
    verdicts: dict[str, Verdict] = dataclasses.field(default_factory=dict)  # by metric, the primary one first

    @property
    def scores(self) -> dict[str, Spread]:
        return {metric: Spread.of(values) for metric, values in self.seed_scores.items()}

    @property
    def verdict(self) -> Verdict | None:
        return next(iter(self.verdicts.values()), None)

    @property
    def paired_seeds(self) -> list[int]:
        return [seed for seed in self.statistics if self.baseline and seed in self.baseline.statistics]

    @property
    def outcome(self) -> str:
        if self.baseline is None:
            return "baseline"
        return self.verdict.outcome if self.verdict else "no verdict"

    @property
    def label(self) -> str:
        return self.verdict.label if self.verdict else self.outcome


class Results:
    """A plan's rows with their verdicts, and its runs."""

    def __init__(self, plan: Plan, failures: Mapping[Path, str]) -> None:
        self.plan, self.metric = plan, plan.metrics[0]
        self.title = plan.experiment.title or Path(plan.experiment.config).stem
        self.rows: list[Row] = []
        for baseline, *variants in plan.cells:
            for test in baseline.tests:
                is_primary = test in plan.primary_tests(baseline)
                first = _row(baseline, test, None, is_primary)
                self.rows += [first, *(_row(arm, test, first, is_primary) for arm in variants)]
        self.higher_is_better = self.rows[0].arm.tests[self.rows[0].test].scorer.metrics[self.metric].higher_is_better
        compared = [row for row in self.rows if row.paired_seeds]
        entries = {metric: [self._entry(row, metric) for row in compared] for metric in plan.metrics}
        for metric, of_metric in entries.items():
            for row, verdict in zip(compared, cell_verdicts(of_metric), strict=True):
                row.verdicts[metric] = verdict
        self.pooled = pooled_effects(entries[self.metric])
        self.runs = [self._run(arm, run, failures) for arm in plan.arms for run in arm.runs]

    def _entry(self, row: Row, metric: str) -> Entry:
        assert row.baseline
        paired = ([side.statistics[seed][metric] for seed in row.paired_seeds] for side in (row.baseline, row))
        comparison = Comparison(row.arm.tests[row.test].scorer.metrics[metric], *paired)
        models = {arm.variant: arm.runs[0].training.folder for arm in self.plan.arms if arm.cell is row.arm.cell}
        pool = pool_of(row.arm.variant, models, row.baseline.arm.runs[0].decodings[row.test].path.name)
        evidence = Evidence.of(comparison, pool, self.plan.primary.margin if metric == self.metric else None)
        return Entry(row.arm.variant, row.test, row.is_primary, row.paired_seeds, evidence)

    def _run(self, arm: Arm, run: Run, failures: Mapping[Path, str]) -> RunResult:
        folder = run.training.folder
        names = (arm.cell.values, arm.variant, run.seed, folder.relative_to(self.plan.output).as_posix())
        scores = {
            row.test: _scores(arm.tests[row.test], row.statistics[run.seed])
            for row in self.rows
            if row.arm is arm and run.seed in row.statistics
        }
        if len(scores) < len(arm.tests):
            return RunResult(*names, "failed" if folder in failures else "unfinished", failures.get(folder), scores)
        outcome, records = run.training.outcome(), read_records(run.training.files.metrics)

        def recorded(key: str) -> list[float]:
            return [record[key] for record in records if key in record]

        speeds = recorded("tokens_per_second")
        return RunResult(
            *names,
            "finished",
            scores=scores,
            translations={name: d.path.relative_to(folder).as_posix() for name, d in run.decodings.items()},
            steps=outcome["steps"],
            best_step=outcome["best_step"],
            train_seconds=max(recorded("seconds"), default=None),
            tokens_per_second=statistics.median(speeds) if speeds else None,
            peak_memory_mb=max(recorded("peak_memory_mb"), default=None),
            translate_seconds=sum(decoding.seconds() for decoding in run.decodings.values()),
        )

    def runs_of(self, arm: Arm) -> list[RunResult]:
        return [run for run in self.runs if (run.cell, run.variant) == (arm.cell.values, arm.variant)]

    def as_json(self) -> dict[str, Any]:
        experiment = self.plan.experiment
        written = set(type(experiment).model_fields) - {"config", "dry_run", "report_only", "jobs", "executor", "slurm"}
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "onmt_version": onmt.__version__,
            "title": self.title,
            "experiment": experiment.model_dump(mode="json", include=written, exclude_unset=True),
            "verdict_metric": self.metric,
            "notes": self.plan.notes,
            "summary": [
                {
                    "cell": row.arm.cell.values,
                    "variant": row.arm.variant,
                    "test": row.test,
                    "seeds": list(row.statistics),
                    "scores": {name: dataclasses.asdict(spread) for name, spread in row.scores.items()},
                    "seed_scores": row.seed_scores,
                    "primary": row.is_primary,
                    "verdict": row.verdict and dataclasses.asdict(row.verdict),
                    "other_verdicts": {
                        name: dataclasses.asdict(each) for name, each in row.verdicts.items() if name != self.metric
                    },
                }
                for row in self.rows
            ],
            "pooled": list(map(dataclasses.asdict, self.pooled)),
            "signatures": self.signatures(),
            "runs": [dataclasses.asdict(run) for run in self.runs],
        }

    def signatures(self) -> dict[str, list[str]]:
        """A metric has several if the test sets differ in their number of references or their options."""
        scorers = [row.arm.tests[row.test].scorer for row in self.rows]
        return {name: list(dict.fromkeys(s.signatures[name] for s in scorers)) for name in self.plan.metrics}


def _row(arm: Arm, name: str, baseline: Row | None, is_primary: bool) -> Row:
    test = arm.tests[name]
    by_seed = {
        run.seed: _statistics(run.decodings[name], test)
        for run in arm.runs
        if run.training.is_finished and run.decodings[name].is_finished
    }
    scores = [_scores(test, each) for each in by_seed.values()]
    by_metric = {metric: [each[metric] for each in scores] for metric in test.scorer.metrics if scores}
    return Row(arm, name, baseline, by_seed, by_metric, is_primary)


def _scores(test: Test, by_metric: Mapping[str, Array]) -> dict[str, float]:
    return {name: metric.score(by_metric[name]) for name, metric in test.scorer.metrics.items()}


def _statistics(decoding: Decoding, test: Test) -> dict[str, Array]:
    """Kept beside the translation, since TER and METEOR are slow."""
    path = decoding.path.with_suffix(f".{fingerprint(test.key, file_digest(decoding.path))}.npz")
    if not exists(path):
        lines = list(read_lines(decoding.path))[: test.scorer.sentences]  # the source may end in more blank lines
        arrays: dict[str, Any] = test.scorer.statistics(lines, str(decoding.path))
        with atomic_write(path) as stream:
            np.savez_compressed(stream, **arrays)
    with np.load(path) as saved:
        return dict(saved)

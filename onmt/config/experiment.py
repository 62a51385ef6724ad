"""Options for comparing variants over seeds."""

from typing import Any, Literal, Self

import pydantic

from onmt.config.base import Options, option


class TestSet(Options):
    """One test set under `tests`."""

    src: str = option(..., "Source sentences, one on each line.")
    ref: list[str] = option(..., "Their translations: one file, or several.", min_length=1)
    tgt_lang: str | None = option(None, "Their language, for a multilingual model and for the metrics.")
    through: str | None = option(None, "Translate twice: into this language, and from it into `tgt_lang`.")

    @pydantic.model_validator(mode="after")
    def _a_pivot_leads_somewhere(self) -> Self:
        if self.through and not self.tgt_lang:
            raise ValueError("through needs tgt_lang.")
        return self


class Primary(Options):
    """What the verdicts are about, under `primary`."""

    test: list[str] = option([], "Default: each cell's first test set that is no training or validation corpus.")
    metric: str | None = option(None, "Default: the first of `evaluate.metrics`.")
    margin: float | None = option(
        None, "The smallest difference that matters. Default: 1 for metrics of word overlap, else none.", gt=0
    )


class ExperimentOptions(Options):
    """The experiment."""

    base: str | None = option(None, "A training config. Its path is relative to the working directory.")
    output: str = option(..., "The folder for the runs, the results and the report.", min_length=1)
    title: str | None = option(None, "The report's heading. Default: the experiment file's name.")
    seeds: list[pydantic.NonNegativeInt] = option([1, 2, 3], "A verdict needs two or more.", min_length=1)
    train: dict[str, Any] = option({}, "Overrides of `base` for every run.")
    variants: dict[str, dict[str, Any] | None] = option(
        ..., "Overrides by name. The first is the baseline.", min_length=1
    )
    grid: dict[str, Any] = option({}, "For each axis, a list of an option's values, or overrides by name.")
    tests: dict[str, Any] = option({}, "Test sets by name, each with `src` and `ref`.")
    primary: dict[str, Any] = option({}, "The `test` and `metric` that decide, and the `margin` of equivalence.")
    select: str | None = option(
        None, "Chooses each run's checkpoint, on validation data. Default: `best_metric`, else the primary metric."
    )
    translate: dict[str, Any] = option({}, "Options of `onmt_translate`.")
    evaluate: dict[str, Any] = option({}, "Options of `onmt_evaluate`.")

    @pydantic.model_validator(mode="after")
    def _seeds_differ(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError(f"seeds {self.seeds} must be distinct: a repeated seed is the same run.")
        return self


class LaunchOptions(Options):
    """Running it."""

    config: str = option(..., "The experiment's YAML file. Flags override it.")
    dry_run: bool = option(False, "Check everything and list the runs, without starting any.")
    report_only: bool = option(False, "Write the results and the report of the runs that have finished.")
    jobs: int | None = option(
        None, "Runs at once, with one GPU or a share of the cores each. Default: 1, or all on Slurm.", ge=1
    )
    executor: Literal["local", "slurm"] = option("local", "Where the runs go.")
    slurm: dict[str, Any] = option({}, "Parameters of submitit, such as `slurm_partition` and `timeout_min`.")


class Experiment(ExperimentOptions, LaunchOptions):
    """An experiment file with its flags."""

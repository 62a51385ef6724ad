"""Every run of an experiment, checked, with equal ones merged."""

import logging
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from onmt.config.evaluation import MetricOptions
from onmt.config.experiment import Experiment, Primary, TestSet
from onmt.config.train_config import TrainConfig, given_options
from onmt.config.translation import SearchOptions, translation_options
from onmt.errors import ConfigError, UserError, suggestion
from onmt.evaluation import Scorer, metric_name
from onmt.evaluation.registry import is_users_metric
from onmt.experiments import checks
from onmt.experiments.arm import Arm, Run, Test, arm_name
from onmt.experiments.design import OWN_KEYS, Cell, Design, Values, grid_cells
from onmt.experiments.identity import Identities
from onmt.experiments.job import Decoding, Job, Training
from onmt.experiments.notes import design_notes, other_roles
from onmt.files import fingerprint, read_aligned
from onmt.losses import LossOptions
from onmt.losses.registry import loss_options
from onmt.paths import is_dir
from onmt.plugins import load_plugins
from onmt.training.checks import obstacle_to_pressure
from onmt.training.validation import canonical

logger = logging.getLogger(__name__)

# A measurement costs about a step for each loss term.
_LEAST_PRESSURE_INTERVAL = 25


class Plan:
    """An experiment's arms by cell, with the folders of their runs."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.output = experiment, Path(experiment.output)
        self._design, self._identities = Design(experiment), Identities()
        self._tests: dict[str, Test] = {}
        self._checked_corpora: set[tuple[str, str]] = set()
        self.primary = Primary.parse(experiment.primary, under="primary")
        self._metric_plugins = _metric_options(experiment.evaluate).plugins
        load_plugins(self._metric_plugins)
        self.metrics = self._metrics(_metric_options(experiment.evaluate))  # the primary one comes first
        self.cells = [self._arms(cell) for cell in grid_cells(experiment.grid)]  # each baseline comes first
        self.arms = [arm for arms in self.cells for arm in arms]
        self._check_shared_starts()
        self._check_primary_tests()
        with tempfile.TemporaryDirectory() as scratch:  # planning alone makes no folder under the output
            cache_dir = self.output / "cache" if is_dir(self.output / "cache") else Path(scratch)
            self.notes = design_notes(self.cells, self._identities.digest, cache_dir)
        for note in self.notes:
            logger.warning("%s", note)

    def jobs(self) -> list[Job]:
        """One for each distinct model. Seed by seed, so that an unfinished experiment has whole pairs."""
        firsts: dict[Path, tuple[str, Training]] = {}
        decodings: dict[Path, dict[Path, Decoding]] = {}
        for index in range(len(self.experiment.seeds)):
            for arm in self.arms:
                run = arm.runs[index]
                folder = run.training.folder
                firsts.setdefault(folder, (f"{arm.name}, seed {run.seed}", run.training))
                decodings.setdefault(folder, {}).update({d.path: d for d in run.decodings.values()})
        return [Job(*first, list(decodings[folder].values())) for folder, first in firsts.items()]

    def inputs(self) -> list[str]:
        """Every file that the runs or their scores depend on."""
        return [self.experiment.config, *self._identities.files()]

    def primary_tests(self, baseline: Arm) -> list[str]:
        """Of that baseline's cell."""
        fresh = [
            name for name, test in baseline.tests.items() if not other_roles(test, baseline, self._identities.digest)
        ]
        return self.primary.test or [*fresh, *baseline.tests][:1]

    def _metrics(self, options: MetricOptions) -> list[str]:
        return list(dict.fromkeys(map(metric_name, filter(None, [self.primary.metric, *options.metrics]))))

    def _check_primary_tests(self) -> None:
        known = [name for arm in self.arms for name in arm.tests]
        for name in self.primary.test:
            if name not in known:
                raise ConfigError(f"primary.test: there is no test set '{name}'.{suggestion(name, known)}")

    def _arms(self, cell: Cell) -> list[Arm]:
        arms: dict[str, Arm] = {}
        for variant in self._design.variants:
            try:
                lineage = self._design.lineage(variant)
                for parent, name in zip([None, *lineage], lineage, strict=False):
                    if name not in arms:
                        arms[name] = self._arm(cell, name, None if parent is None else arms[parent])
            except UserError as error:
                raise type(error)(f"Variant {arm_name(cell, variant)}: {error}") from error
        return [arms[variant] for variant in self._design.variants]

    def _arm(self, cell: Cell, variant: str, parent: Arm | None) -> Arm:
        values = self._design.options(cell, variant)
        options, config, losses = self._training_options(values, parent is not None)
        if parent:
            checks.check_same_model(config, parent.config, f"the variant {parent.variant}")
        tests = self._test_sets(self._design.options(cell, next(iter(self._design.variants))))
        translate = _translation_options(_mapping(values, "translate"), config)
        translate["plugins"] = list(dict.fromkeys([*config.run.plugins, *self._metric_plugins]))
        key = self._identities.training(config, losses)

        runs = []
        for index, seed in enumerate(self.experiment.seeds):
            start = parent.runs[index].training if parent else None
            folder = self.output / "runs" / f"seed{seed}-{fingerprint(key, start and start.folder.name)[:12]}"
            seeded = translate | ({"seed": seed} if SearchOptions.pick(translate).seed < 0 else {})
            decodings = {}
            for name, test in tests.items():
                own = seeded | test.files.model_dump(include={"tgt_lang"}, exclude_none=True)
                checks.check_languages(name, test.files, own, config)
                path = folder / "translations" / f"{self._identities.translation(own, test.files)}.txt"
                decodings[name] = Decoding(path, test.files.src, own, test.files.through)
            runs.append(Run(seed, Training(folder, options | {"seed": seed}, start), decodings))
        if not any(run.training.is_finished for run in runs):
            self._check_corpora(config)
        return Arm(cell, variant, config, tests, runs)

    def _training_options(self, values: Values, goes_on: bool) -> tuple[Values, TrainConfig, Mapping[str, LossOptions]]:
        options = given_options({key: value for key, value in values.items() if key not in OWN_KEYS}, {})
        if goes_on or options.get("train_from") == "latest":
            options.pop("train_from", None)
        if goes_on:
            options.setdefault("reset_optim", "all")  # the step of the best checkpoint is not known yet
        options["cache_dir"] = options.get("cache_dir") or str(self.output / "cache")
        options |= {"save_data": None, "overwrite_checkpoints": False}
        config = TrainConfig.parse(options)
        load_plugins(plugins := list(dict.fromkeys([*config.run.plugins, *self._metric_plugins])))
        losses = loss_options(config.objective)

        if config.data.validation_corpus:
            select = values.get("select") or config.validation.best_metric or self.metrics[0]
            options["best_metric"] = canonical(str(select))
            options |= {"plugins": plugins} if is_users_metric(str(select)) else {}
        elif values.get("select"):
            raise ConfigError("select needs a validation corpus, named `valid` under `data`.")
        valid_steps = config.validation.valid_steps
        options["save_checkpoint_steps"] = min(config.run.save_checkpoint_steps or valid_steps, valid_steps)
        # For a loss with `pressure`, the interval is part of its training.
        if not obstacle_to_pressure(config, losses) and not any(each.pressure for each in losses.values()):
            options.setdefault("pressure_every", max(config.run.report_every, _LEAST_PRESSURE_INTERVAL))
        config = TrainConfig.parse(options)
        checks.check_training(config, losses)
        return options, config, losses

    def _test_sets(self, values: Values) -> dict[str, Test]:
        """`values` are the baseline's, since its variants must be scored alike."""
        options = _metric_options(_mapping(values, "evaluate"))
        if "metrics" in options.model_fields_set and self._metrics(options) != self.metrics:
            raise ConfigError("evaluate.metrics must be the same in every cell. Set it at the top level.")
        tests = {}
        for name, given in _mapping(values, "tests").items():
            files = TestSet.parse(given, under=f"tests.{name}")
            language = files.tgt_lang or options.tgt_lang or values.get("tgt_lang") or None
            settings: Values = options.model_dump() | {"metrics": self.metrics, "tgt_lang": language}
            if (known_as := fingerprint(files.model_dump(), settings)) not in self._tests:
                checks.check_test_set(files.src, files.ref)
                sources, *references = zip(*read_aligned(files.src, *files.ref, allow_blank_tail=True), strict=True)
                scorer = Scorer(references=references, sources=sources, names=files.ref, **settings)
                digests = list(map(self._identities.digest, [files.src, *files.ref]))
                key = fingerprint(digests, self._identities.options(settings), scorer.signatures)
                self._tests[known_as] = Test(files, scorer, key)
            tests[str(name)] = self._tests[known_as]
        if not tests:
            raise ConfigError("tests: give a test set, such as `tests: {test: {src: test.fr, ref: test.en}}`.")
        return tests

    def _check_corpora(self, config: TrainConfig) -> None:
        for corpus in config.data.corpora.values():
            if (paths := (corpus.path_src, corpus.path_tgt)) not in self._checked_corpora:
                checks.check_corpus(paths)
                self._checked_corpora.add(paths)

    def _check_shared_starts(self) -> None:
        firsts: dict[str, Arm] = {}
        for arm in self.arms:
            if start := arm.config.run.train_from:
                first = firsts.setdefault(start, arm)
                checks.check_same_model(arm.config, first.config, f"{start} in {first.name} and in {arm.name}")


def _mapping(values: Values, key: str) -> Mapping[str, Any]:
    if not isinstance(mapping := values.get(key) or {}, Mapping):
        raise ConfigError(f"{key}: expected `name: value` entries, not {mapping!r}.")
    return mapping


def _metric_options(values: Mapping[str, Any]) -> MetricOptions:
    return MetricOptions.parse(values, under="evaluate")


def _translation_options(given: Mapping[str, Any], config: TrainConfig) -> Values:
    """A model translates on the device that it trained on, unless told otherwise."""
    options = translation_options(given)
    if not options.keys() & {"device", "gpu"}:
        options |= {"device": config.devices.device, "gpu": 0 if config.devices.gpu_ranks else -1}
    checks.check_translation(options, config)
    return options

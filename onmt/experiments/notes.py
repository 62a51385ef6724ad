"""What an experiment's author may not have meant, though it can run."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from onmt.data.overlap import seen_in_training
from onmt.experiments.arm import Arm, Test
from onmt.losses.registry import CROSS_ENTROPY

Cells = Sequence[Sequence[Arm]]  # each baseline comes first


def design_notes(cells: Cells, digest: Callable[[str], str], cache_dir: Path) -> list[str]:
    """`digest` is equal for files with equal content."""
    arms = [arm for cell in cells for arm in cell]
    notes = [
        *_tests_that_training_sees(arms, digest, cache_dir),
        *_idle_variants(cells),
        *_idle_axes(arms),
        *_swept(cells),
    ]
    if len({run.training.version() for arm in arms for run in arm.runs}) > 1:
        notes.append("Its runs come from different versions of onmt-semantic. A new `output` trains them all alike.")
    return list(dict.fromkeys(notes))


def other_roles(test: Test, arm: Arm, digest: Callable[[str], str]) -> list[str]:
    """The corpora of `arm` that `test` is too."""
    corpora = [("the validation", corpus) for corpus in arm.config.data.validation_corpora.values()]
    corpora += [(f"the training ({name})", corpus) for name, corpus in arm.config.data.training_corpora.items()]
    sources = [(role, path) for role, each in corpora for path in (each.path_src, *[each.path_tgt] * each.both_ways)]
    return [role for role, path in sources if digest(path) == digest(test.files.src)]


def _tests_that_training_sees(arms: Sequence[Arm], digest: Callable[[str], str], cache_dir: Path) -> Iterator[str]:
    search = functools.cache(seen_in_training)
    for arm in arms:
        seen = search(tuple(test.files.src for test in arm.tests.values()), _training_sources(arm), cache_dir)
        for name, test in arm.tests.items():
            for role in (roles := other_roles(test, arm, digest)):
                yield f"The test set {name} is also {role} corpus, so its scores are optimistic."
            if not roles and (lines := seen[test.files.src]):
                yield (
                    f"{len(lines):,} of the {test.scorer.sentences:,} sources of the test set {name} are in the "
                    f"training data, such as line {lines[0]:,}. They raise its scores."
                )


def _training_sources(arm: Arm) -> tuple[str, ...]:
    data = arm.config.data
    corpora = data.training_corpora.values()
    backwards = [corpus.path_tgt for corpus in corpora if corpus.both_ways or data.dual_training]
    return *(corpus.path_src for corpus in corpora), *backwards


def _idle_variants(cells: Cells) -> Iterator[str]:
    baselines, *variants = zip(*cells, strict=True)
    for arms in variants:
        if [arm.translations for arm in arms] == [arm.translations for arm in baselines]:
            yield f"The variant {arms[0].variant} has the same options as the baseline."


def _idle_axes(arms: Sequence[Arm]) -> Iterator[str]:
    for axis in arms[0].cell.values:
        by_value: dict[str, list[Any]] = {}
        for arm in arms:
            work = (arm.translations, [test.key for test in arm.tests.values()])
            by_value.setdefault(arm.cell.values[axis], []).append(work)
        first, *others = by_value.values()
        if others and all(other == first for other in others):
            yield f"The grid's {axis} changes no run. Does every variant override it?"


def _swept(cells: Cells) -> Iterator[str]:
    for baseline, *others in cells:
        swept = {key.split(".")[1] for layer in baseline.cell.overrides for key in layer if key.startswith("losses.")}
        for name in sorted(swept & baseline.config.objective.losses.keys() - {CROSS_ENTROPY}) if others else []:
            yield f"The baseline has {name} too, since the grid sets it. `losses: {{}}` there leaves it out."

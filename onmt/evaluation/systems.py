"""Scoring several systems and testing each against the first: `onmt.evaluate`."""

import dataclasses
import logging
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from onmt.config.evaluation import MetricOptions, ResamplingOptions
from onmt.errors import UserError
from onmt.evaluation.metric import Text
from onmt.evaluation.resampling import CONFIDENCE, paired_tests
from onmt.evaluation.scorer import Scorer
from onmt.files import STANDARD_STREAM, StrPath, align, read_lines

Source = StrPath | Text

_SCORE_COLUMN = re.compile(r"\t(-?\d+(\.\d+(e[-+]\d+)?|e[-+]\d+)|-inf|nan) *$")

logger = logging.getLogger(__name__)


class _EvaluateOptions(MetricOptions, ResamplingOptions):
    """The flags of `onmt_evaluate`, less its files."""


def evaluate(
    ref: StrPath | Sequence[Source],
    hyp: StrPath | Sequence[Source] | Mapping[str, Source],
    src: Source | None = None,
    **options: Any,
) -> dict[str, Any]:
    """What `onmt_evaluate -json` prints. `options` are that command's other flags.

    `ref` and `hyp` are each a file, or a list whose items are files or lists of sentences. `hyp` may also
    map names to systems. The first system is the baseline of the paired tests.
    """
    settings = _EvaluateOptions.parse(options)
    named_references, named_systems = _named(ref, "reference"), _named(hyp, "system")
    texts = _read([*named_references, *named_systems, *(_named([src], "source") if src else [])])
    sources = texts.pop() if src else None
    references, systems = texts[: len(named_references)], texts[len(named_references) :]
    for (name, _), sentences in zip(named_references, references, strict=True):
        if not any(map(str.strip, sentences)):
            raise UserError(f"{name} has only blank lines, so it cannot be a reference.")

    metric_options = settings.model_dump(include=set(MetricOptions.model_fields))
    scorer = Scorer(
        references=references, sources=sources, names=[name for name, _ in named_references], **metric_options
    )
    if left_out := len(references[0]) - scorer.scored:
        logger.warning(
            "Lines without a reference are not scored: %s of %s.", f"{left_out:,}", f"{len(references[0]):,}"
        )
    statistics = [scorer.statistics(text, name) for (name, _), text in zip(named_systems, systems, strict=True)]
    results: list[dict[str, Any]] = [{"name": name, "scores": {}, "tests": {}} for name, _ in named_systems]
    for name, metric in scorer.metrics.items():
        rows = [by_metric[name] for by_metric in statistics]
        for result, own_rows in zip(results, rows, strict=True):
            result["scores"][name] = metric.score(own_rows)
        tests = paired_tests(metric, rows, settings.resamples, settings.seed)
        for result, test in zip(results[1:], tests, strict=True):
            result["tests"][name] = {**dataclasses.asdict(test), "interval": list(test.interval)}
    return {
        "systems": results,
        "sentences": scorer.scored,
        "signatures": scorer.signatures,
        "tests": {
            "baseline": results[0]["name"],
            "p_value": "approximate randomization",
            "interval": "paired bootstrap",
            "confidence": CONFIDENCE,
            "resamples": settings.resamples,
            "seed": settings.seed,
        },
    }


def _named(given: StrPath | Sequence[Source] | Mapping[str, Source], kind: str) -> list[tuple[str, Source]]:
    if not given:
        raise UserError(f"Give at least one {kind}.")
    if isinstance(given, Mapping):
        return list(given.items())
    sources = [given] if isinstance(given, str | os.PathLike) else given
    return [
        (os.fspath(source) if isinstance(source, str | os.PathLike) else f"{kind} {number}", source)
        for number, source in enumerate(sources, start=1)
    ]


def _read(named: list[tuple[str, Source]]) -> list[list[str]]:
    if sum(isinstance(source, str) and source == STANDARD_STREAM for _, source in named) > 1:
        raise UserError("Only one of the files can be standard input (`-`).")
    texts = []
    for name, source in named:
        texts.append(list(read_lines(source) if isinstance(source, str | os.PathLike) else source))
        if not texts[-1]:
            raise UserError(f"{name} is empty.")
        _refuse_scores(name, texts[-1])
    rows = align(texts, [name for name, _ in named], allow_blank_tail=True)
    return list(map(list, zip(*rows, strict=True)))


def _refuse_scores(name: str, lines: Text) -> None:
    if any(map(str.strip, lines)) and all(_SCORE_COLUMN.search(line) for line in lines if line.strip()):
        raise UserError(
            f"{name}: every line ends in a tab and a score, as `-with_score` writes them. They would count as text. "
            "Translate without that flag, or keep the text alone with `cut -f1`."
        )

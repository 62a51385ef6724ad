"""Scoring several systems and testing each against the first: `onmt.evaluate`."""

import dataclasses
import logging
import os
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from onmt.config.evaluation import MetricOptions, ResamplingOptions
from onmt.errors import UserError
from onmt.evaluation.metric import Text
from onmt.evaluation.resampling import CONFIDENCE, paired_tests
from onmt.evaluation.scorer import Scorer
from onmt.files import STANDARD_STREAM, StrPath, read_lines, require_equal_lengths

Source = StrPath | Text

logger = logging.getLogger(__name__)


class _EvaluateOptions(MetricOptions, ResamplingOptions):
    pass


def evaluate(
    ref: StrPath | Sequence[Source], hyp: StrPath | Sequence[Source] | Mapping[str, Source], **options: Any
) -> dict[str, Any]:
    """What `onmt_evaluate -json` prints. `options` are that command's other flags.

    `ref` and `hyp` are each a file, or a list whose items are files or lists of sentences. `hyp` may also
    map names to systems. The first system is the baseline of the paired tests.
    """
    settings = _EvaluateOptions.parse(options)
    named_references, named_systems = _named(ref, "reference"), _named(hyp, "system")
    texts = _read([*named_references, *named_systems])
    references, systems = texts[: len(named_references)], texts[len(named_references) :]
    for (name, _), sentences in zip(named_references, references, strict=True):
        if not any(map(str.strip, sentences)):
            raise UserError(f"{name} has only blank lines, so it cannot be a reference.")

    scorer = Scorer(references=references, **settings.model_dump(include=set(MetricOptions.model_fields)))
    statistics = [scorer.statistics(sentences) for sentences in systems]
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
        "sentences": len(references[0]),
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
    names = [name for name, _ in named]
    require_equal_lengths(names, list(map(len, texts)))
    _note_mixed_unicode_forms(names, texts)
    return texts


def _note_mixed_unicode_forms(names: list[str], texts: list[list[str]]) -> None:
    """Normalising the text ourselves would give scores that differ from sacreBLEU's."""
    composed = [unicodedata.is_normalized("NFC", "\n".join(text)) for text in texts]
    for name, is_composed in zip(names, composed, strict=True):
        if any(composed) and not is_composed:
            logger.warning(
                f"{name} has text that is not in Unicode's form NFC, such as a letter and its accent as two "
                "characters. That does not match the same letter as one character."
            )

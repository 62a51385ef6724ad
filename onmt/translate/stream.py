"""Translating a file or a pipe, a block of lines at a time."""

import contextlib
import itertools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from onmt.checkpoint.ctranslate2_folder import files_of_folder
from onmt.config.translation import TranslateFiles
from onmt.errors import ConfigError
from onmt.files import STANDARD_STREAM, StrPath, read_aligned
from onmt.log import log_to_file
from onmt.outputs import Output, check_outputs, growing_file
from onmt.paths import exists, is_file
from onmt.progress import progress_bar
from onmt.translate.summary import Summary
from onmt.translate.translator import Translator

BLOCK_LINES = 2000


def translate_file(files: TranslateFiles, options: Mapping[str, Any]) -> None:
    _check(files, options)
    with log_to_file(files.log_file):
        _translate(files, options)


def _translate(files: TranslateFiles, options: Mapping[str, Any]) -> None:
    inputs = [files.src, *([files.tgt] if files.tgt else [])]
    total = count_lines(inputs)
    translator = Translator.load(files.model, files.plugins, **options)
    is_dialogue = total is None and (sys.stdin.isatty() or translator.options.batch_size == 1)
    scores_targets = files.tgt is not None and not files.tgt_file_prefix
    summary = Summary(files, translator, total)
    with contextlib.ExitStack() as stack:
        progress = stack.enter_context(progress_bar(total is not None and files.output != STANDARD_STREAM))
        task = progress.add_task("Translating", total=total)
        outputs = [stack.enter_context(growing_file(path)) for path in (files.output, files.tgt_scores) if path]
        for block in itertools.batched(read_aligned(*inputs), 1 if is_dialogue else BLOCK_LINES):
            texts, targets = [row[0] for row in block], [row[-1] for row in block]
            sources = translator.read_all(texts, targets if files.tgt_file_prefix else None, first_line=summary.lines)
            found = translator.search(sources, translator.options, files.attn_debug, summary.lines)
            scored = translator.read_all(texts, targets, whole=True, first_line=summary.lines) if scores_targets else []
            scores = translator.score_prefixes(scored)
            lines = [
                f"{each.text}\t{each.score}" if files.with_score else each.text for n_best in found for each in n_best
            ]
            for output, content in zip(outputs, (lines, list(map(str, scores))), strict=False):
                output.write("".join(f"{line}\n" for line in content).encode())
                output.flush()
            summary.add(sources, found, scored, scores, announce=progress.disable)
            progress.advance(task, len(block))
    summary.finish()


def count_lines(inputs: Sequence[str]) -> int | None:
    """Reading the files through first finds their faults before hours of work. A pipe is read only once."""
    return sum(1 for _ in read_aligned(*inputs)) if all(map(_can_be_read_twice, inputs)) else None


def _can_be_read_twice(path: str) -> bool:
    return path != STANDARD_STREAM and (is_file(path) or not exists(path))


def _check(files: TranslateFiles, options: Mapping[str, Any]) -> None:
    if (files.tgt_file_prefix or files.tgt_scores) and not files.tgt:
        raise ConfigError("tgt_file_prefix and tgt_scores need -tgt.")
    if files.tgt_file_prefix and files.tgt_scores:
        raise ConfigError("-tgt holds either prefixes (tgt_file_prefix) or translations to score (tgt_scores).")
    check_outputs(
        [Output(option, getattr(files, option)) for option in ("output", "tgt_scores", "log_file")],
        [files.src, files.tgt, *files.plugins, *files_of_model(files.model, options)],
    )


def files_of_model(models: Sequence[str], options: Mapping[str, Any]) -> list[StrPath]:
    named = [value for key, value in options.items() if key.endswith(("_subword_model", "_vocab", "phrase_table"))]
    in_folders = [path for model in models for path in files_of_folder(model)]
    return [*models, *in_folders, *(each for each in named if isinstance(each, str))]

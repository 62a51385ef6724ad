"""Translating a file or a pipe, a block of lines at a time."""

import contextlib
import gzip
import itertools
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from onmt.checkpoint.outputs import refuse_to_replace
from onmt.config.translation import TranslateFiles
from onmt.errors import ConfigError
from onmt.files import STANDARD_STREAM, read_aligned
from onmt.progress import progress_bar
from onmt.translate.summary import Summary
from onmt.translate.translator import Translator

_BLOCK_LINES = 2000


def translate_file(files: TranslateFiles, options: Mapping[str, Any]) -> None:
    inputs = [files.src, *([files.tgt] if files.tgt else [])]
    _check_paths(files, [*inputs, *files.model])
    # Reading a file through first finds its faults before an older output is replaced. A pipe is read once.
    total = sum(1 for _ in read_aligned(*inputs)) if all(map(_can_be_read_twice, inputs)) else None
    translator = Translator.load(files.model, **options)
    is_dialogue = total is None and (sys.stdin.isatty() or translator.options.batch_size == 1)
    scores_targets = files.tgt is not None and not files.tgt_file_prefix
    summary = Summary(files, translator, total)
    with contextlib.ExitStack() as stack:
        progress = stack.enter_context(progress_bar(total is not None and files.output != STANDARD_STREAM))
        task = progress.add_task("Translating", total=total)
        outputs: list[IO[bytes]] = []
        for block in itertools.batched(read_aligned(*inputs), 1 if is_dialogue else _BLOCK_LINES):
            texts, targets = [row[0] for row in block], [row[-1] for row in block]
            sources = translator.read_all(texts, targets if files.tgt_file_prefix else None)
            found = translator.search(sources, translator.options, files.attn_debug, summary.lines)
            scored = translator.read_all(texts, targets, whole=True) if scores_targets else []
            scores = translator.score_prefixes(scored)
            outputs = outputs or [stack.enter_context(_create(path)) for path in _outputs(files)]
            lines = [
                f"{each.text}\t{each.score}" if files.with_score else each.text for n_best in found for each in n_best
            ]
            for output, content in zip(outputs, (lines, list(map(str, scores))), strict=False):
                output.write("".join(f"{line}\n" for line in content).encode())
                output.flush()
            summary.add(sources, found, scored, scores, announce=progress.disable)
            progress.advance(task, len(block))
        for path in _outputs(files)[len(outputs) :]:
            stack.enter_context(_create(path))  # an empty input gives an empty output
    summary.finish()


def _can_be_read_twice(path: str) -> bool:
    return path != STANDARD_STREAM and (Path(path).is_file() or not Path(path).exists())


def _outputs(files: TranslateFiles) -> list[str]:
    return [files.output, *([files.tgt_scores] if files.tgt_scores else [])]


def _check_paths(files: TranslateFiles, inputs: Sequence[str]) -> None:
    if (files.tgt_file_prefix or files.tgt_scores) and not files.tgt:
        raise ConfigError("tgt_file_prefix and tgt_scores need -tgt.")
    if files.tgt_file_prefix and files.tgt_scores:
        raise ConfigError("-tgt holds either prefixes (tgt_file_prefix) or translations to score (tgt_scores).")
    for output in _outputs(files):
        if Path(output).is_file():  # a terminal or a pipe may well be an input too
            refuse_to_replace(output, inputs)


@contextlib.contextmanager
def _create(path: str) -> Iterator[IO[bytes]]:
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        return
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    opener: Any = gzip.open if path.endswith(".gz") else open
    with opener(path, "wb") as stream:
        yield stream

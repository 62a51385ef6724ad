"""The work of `onmt_score`: how likely each target is, and how well it matches its source."""

import itertools
import logging
import math
from collections.abc import Mapping
from typing import Any

from onmt.config.translation import ScoreFiles
from onmt.errors import UserError
from onmt.files import STANDARD_STREAM, read_aligned
from onmt.outputs import Output, check_outputs, growing_file
from onmt.progress import progress_bar
from onmt.translate.stream import BLOCK_LINES, count_lines, files_of_model
from onmt.translate.translator import Translator

logger = logging.getLogger(__name__)


def score_file(files: ScoreFiles, options: Mapping[str, Any]) -> None:
    inputs = [files.src, files.tgt]
    check_outputs([Output("output", files.output)], [*inputs, *files.plugins, *files_of_model(files.model, options)])
    total = count_lines(inputs)
    translator = Translator.load(files.model, files.plugins, **options)
    try:
        matches = bool(translator.matcher(for_pairs=True))
    except UserError as error:
        matches = False
        logger.warning("%s Each cosine is nan.", error)
    done, too_long, vocab = 0, [], translator.engine.vocabs.tgt
    shows_progress = total is not None and files.output != STANDARD_STREAM
    with growing_file(files.output) as output, progress_bar(shows_progress) as progress:
        task = progress.add_task("Scoring", total=total)
        for block in itertools.batched(read_aligned(*inputs), BLOCK_LINES):
            lines, targets = [row[0] for row in block], [row[1] for row in block]
            sources = translator.read_all(lines, targets, whole=True, first_line=done)
            cosines = translator.match_prefixes(sources, lines, targets) if matches else [math.nan] * len(block)
            for source, target, score, cosine in zip(
                sources, targets, translator.score_prefixes(sources), cosines, strict=True
            ):
                done += 1
                too_long += [done] * source.is_too_long
                is_usable = source.tokens and target.strip() and not source.is_too_long
                scored = sum(vocab.ids.get(token) not in vocab.given for token in source.prefix) + 1
                output.write(f"{score / scored if is_usable else math.nan:.6f}\t{cosine:.6f}\n".encode())
            output.flush()
            progress.advance(task, len(block))
    if too_long:
        logger.warning(
            "%s: %d pairs are over the limit of %s tokens, so their scores are nan. The first is on line %d.",
            *(files.src, len(too_long), f"{vocab.longest:,}", too_long[0]),
        )

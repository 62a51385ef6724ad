"""From the user's own files to clean sets for training, validation and testing."""

import itertools
import logging
import re
from collections.abc import Iterator

import numpy as np

from onmt.config.corpora import CleaningOptions, InputOptions, OutputOptions, SplitOptions
from onmt.corpora.cleaning import Corpus, Reason, clean
from onmt.corpora.readers import read_pairs
from onmt.corpora.staging import staged
from onmt.data.split import SETS, split
from onmt.errors import UserError
from onmt.files import spreadsheet_text
from onmt.outputs import Output, check_outputs
from onmt.progress import progress_bar

logger = logging.getLogger(__name__)

DROPPED = "dropped.tsv"
MOST_MISALIGNED = 0.8  # beyond it, the pairs that would be left are mostly wrong too

_NUMBER_OR_DATE = re.compile(r"[\d(.$€£][\d\s.,:/%()eE+\-]*|true|false", re.I)


def prepare(given: InputOptions, cleaning: CleaningOptions, splitting: SplitOptions, output: OutputOptions) -> None:
    folder = output.folder(given.corpus_name())
    files = {
        f"{name}.{language}": (place, side)
        for place, name in enumerate(SETS)
        for side, language in enumerate(given.langs)
    }
    check_outputs([Output("output", folder / file) for file in (*files, DROPPED)], given.input)
    pairs = read_pairs(given)
    with staged(folder, output.overwrite, given.input) as stage:
        with progress_bar() as progress:
            corpus = clean(progress.track(pairs, description="Cleaning"), given.langs, cleaning, stage.scratch)
        if cleaning.drop_misaligned:
            _drop_misaligned(corpus)
        _report(corpus)
        kept = corpus.reasons == Reason.kept
        if not kept.any():
            raise UserError(f"No pair of sentences is left from {' and '.join(given.input)}.")
        sets = np.full(len(kept), len(SETS), np.uint8)
        sets[kept] = split(corpus.source_keys[kept], splitting)
        for file, (place, side) in files.items():
            stage.write_file(file, itertools.compress(corpus.lines(side), (sets == place).tobytes()))
        stage.write_file(DROPPED, (f"{row}\n".encode() for row in _dropped_rows(corpus, given.langs)))


def _drop_misaligned(corpus: Corpus) -> None:
    from onmt.corpora.misalignment import find_misaligned  # only this needs torch

    # A pair of unlike lengths may hold the sentence that its neighbour lacks.
    is_compared = np.isin(corpus.reasons, [Reason.kept, Reason.length_ratio])
    places = np.flatnonzero(is_compared)
    wrong = places[find_misaligned(lambda: itertools.compress(corpus, is_compared), len(places))]
    if len(wrong) > MOST_MISALIGNED * len(places):
        raise UserError(
            f"Nothing was written: {len(wrong) / len(places):.0%} of the pairs are not translations, so the two sides "
            "are out of step. Look for a line near the top that only one of them has."
        )
    corpus.reasons[wrong[corpus.reasons[wrong] == Reason.kept]] = Reason.misaligned


def _report(corpus: Corpus) -> None:
    read = len(corpus.reasons)
    counts = np.bincount(corpus.reasons, minlength=len(Reason))
    logger.info("Read %s pairs, and kept %s.", f"{read:,}", f"{counts[Reason.kept]:,}")
    for reason in Reason:
        if reason != Reason.kept and counts[reason]:
            logger.info("Dropped as %s: %s (%s)", reason.name, f"{counts[reason]:,}", f"{counts[reason] / read:.1%}")


def _dropped_rows(corpus: Corpus, languages: list[str]) -> Iterator[str]:
    # Without the byte-order mark, Excel does not take the file for UTF-8.
    yield "\t".join(["\ufeffline", "reason", *map(_cell, languages)])
    sides = itertools.compress(zip(corpus.lines(0), corpus.lines(1), strict=True), corpus.reasons.tobytes())
    for place, lines in zip(np.flatnonzero(corpus.reasons), sides, strict=True):
        cells = (_cell(line[:-1].decode()) for line in lines)
        yield "\t".join([str(corpus.numbers[place]), Reason(corpus.reasons[place]).name, *cells])


def _cell(text: str) -> str:
    """Stays one cell of text in a spreadsheet, even one that also splits at commas and semicolons."""
    text = f"'{text}" if _NUMBER_OR_DATE.fullmatch(text) else spreadsheet_text(text)
    return '"' + text.replace('"', '""') + '"' if re.search('[",;]', text) else text

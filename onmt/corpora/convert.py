"""Turning the user's table, TMX, SGML or XML into two aligned text files, with nothing cleaned."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from onmt.config.corpora import ConvertOptions, OutputOptions
from onmt.corpora.readers import read_pairs
from onmt.corpora.staging import staged
from onmt.errors import UserError

logger = logging.getLogger(__name__)


def convert(options: ConvertOptions, output: OutputOptions) -> None:
    pairs: Iterable[Sequence[str]] = (pair[1:] for pair in read_pairs(options))
    if len(set(options.input)) == 1:  # test sets in two files keep their empty lines, to match others' references
        pairs = _complete(pairs)
    with staged(output.folder(options.corpus_name()), output.overwrite, options.input) as stage:
        stage.write(options.langs, ((options.name, pair) for pair in pairs))
        if not stage.line_counts:
            raise UserError(f"There is no pair of sentences in {' and '.join(options.input)}.")


def _complete(pairs: Iterable[Sequence[str]]) -> Iterator[Sequence[str]]:
    incomplete = 0
    for pair in pairs:
        if all(pair):
            yield pair
        else:
            incomplete += 1
    if incomplete:
        logger.warning("Pairs left out for lack of one side: %s.", f"{incomplete:,}")

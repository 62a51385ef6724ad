"""Validation pairs for corpora that come without any."""

import hashlib
import itertools
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from onmt.config.corpora import SplitOptions
from onmt.config.data import SIDES, VALID, CorpusOptions
from onmt.data.cache import cached
from onmt.data.overlap import source_key
from onmt.data.split import MOST_TRANSLATIONS, split
from onmt.files import file_digest, fingerprint, read_aligned, write_lines

logger = logging.getLogger(__name__)

_ONE_IN, _FEWEST, _MOST = 25, 4, 1000


def with_pairs_set_aside(corpora: Mapping[str, CorpusOptions], save_model: str) -> dict[str, CorpusOptions]:
    """Copies of the corpora beside the model, less some pairs whose sources none of the copies has."""
    digests = [[file_digest(each.path_src), file_digest(each.path_tgt)] for each in corpora.values()]
    folder = cached(Path(save_model).parent, f"split-{fingerprint(digests)}", lambda into: _write(corpora, into))
    parts = {}
    for part, (number, (name, corpus)) in itertools.product(("train", VALID), enumerate(corpora.items())):
        paths = {f"path_{side}": str(folder / f"{part}{number}.{side}") for side in SIDES}
        if Path(paths["path_src"]).exists():
            own = {"weight": None, "join_pairs": 0, "made_up_words": 0} if part == VALID else {}
            label = name if part != VALID else VALID if len(corpora) == 1 else f"{VALID}_{name}"
            parts[label] = corpus.model_copy(update=paths | own)
    if not parts:
        logger.warning("There are too few different sources to set any aside, so this run has no validation.")
    return parts or dict(corpora)


def _pairs(corpus: CorpusOptions) -> Iterator[tuple[str, ...]]:
    return read_aligned(corpus.path_src, corpus.path_tgt, allow_blank_tail=True)


def _key(pair: tuple[str, ...]) -> int:
    """0 for a blank pair."""
    digest = hashlib.blake2b(source_key(pair[0]).encode(), digest_size=8).digest()
    return int.from_bytes(digest) if all(map(str.strip, pair)) else 0


def _write(corpora: Mapping[str, CorpusOptions], folder: Path) -> None:
    keys = [np.fromiter(map(_key, _pairs(corpus)), np.uint64) for corpus in corpora.values()]
    usable = np.concatenate([each[each > 0] for each in keys])
    repeats = np.unique(usable, return_counts=True)[1]
    if (size := min(len(repeats[repeats <= MOST_TRANSLATIONS]) // _ONE_IN, _MOST)) < _FEWEST:
        return
    chosen = usable[split(usable, SplitOptions.parse({"valid_size": size, "test_size": 0})) > 0]
    for number, (corpus, own_keys) in enumerate(zip(corpora.values(), keys, strict=True)):
        is_valid = np.isin(own_keys, chosen)
        for (part, is_in), (column, side) in itertools.product(
            (("train", ~is_valid), (VALID, is_valid)), enumerate(SIDES)
        ):
            if is_in.any():
                lines = (pair[column] for pair in itertools.compress(_pairs(corpus), is_in))
                write_lines(folder / f"{part}{number}.{side}", lines)

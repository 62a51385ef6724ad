"""The directions in which corpora are used, and each one's share of the examples."""

import collections
import dataclasses
import logging
from collections.abc import Mapping, Sequence

from onmt.config.data import CorpusOptions
from onmt.config.transforms import TransformOptions
from onmt.data.corpus import Corpus
from onmt.data.encoded import EncodedCorpus

logger = logging.getLogger(__name__)


def directions(named: Mapping[str, CorpusOptions], transforms: TransformOptions, dual: bool = False) -> list[Corpus]:
    corpora = [Corpus.of(name, options, transforms) for name, options in named.items()]
    return corpora + [corpus.reversed() for corpus in corpora if dual or named[corpus.name].both_ways]


def has_unseen_direction(corpora: Sequence[EncodedCorpus]) -> bool:
    """Whether some source language has no corpus into some other target language."""
    seen = {each.corpus.languages for each in corpora if all(each.corpus.languages)}
    return any(source != target and (source, target) not in seen for source, _ in seen for _, target in seen)


def weigh_by_temperature(corpora: Sequence[EncodedCorpus], temperature: float) -> None:
    """Arivazhagan et al. 2019. Corpora of one direction count as one, and divide its share by their sizes."""
    sizes: collections.Counter[tuple[str, str]] = collections.Counter()
    for each in corpora:
        sizes[each.corpus.languages] += len(each)
    weights = {languages: size ** (1 / temperature) for languages, size in sizes.items()}
    for each in corpora:
        languages = each.corpus.languages
        each.corpus = dataclasses.replace(each.corpus, weight=weights[languages] * len(each) / sizes[languages])
    shares = (f"{'-'.join(languages)} {weight / sum(weights.values()):.1%}" for languages, weight in weights.items())
    logger.info("Shares of the examples, at sampling_temperature %g: %s.", temperature, ", ".join(shares))

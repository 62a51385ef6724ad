"""Learning a model's shortlist: each target token is linked to the source tokens that it most often comes with."""

import collections
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from babel import localedata
from scipy import sparse

from onmt.config.data import SIDES, CorpusOptions
from onmt.config.transforms import TransformOptions
from onmt.data.cache import cached
from onmt.data.corpus import Corpus
from onmt.data.encoded import EncodedCorpus
from onmt.data.prepare import TrainingData, report_unknown_rates
from onmt.data.protect import SLOT
from onmt.data.shortlist import ALWAYS, SHORTLIST_ASSET, format_shortlist, joined_shortlists
from onmt.data.transform import Assets
from onmt.data.vocab import BYTES, EOS, UNK, Vocabs
from onmt.errors import ConfigError
from onmt.files import fingerprint

_VERSION = 1
# A cell is a source token with a target token of its pair. These bound the time and the memory.
_MOST_CELLS, _MOST_PAIRS, _CELLS_AT_ONCE = 200_000_000, 300_000, 500_000
_COMMON_SHARE = 0.01  # of the targets: a token in more is always scored
_LINKS = 1  # for each token of a target
_LEAST_SHARE = 0.01  # of a source token's pairs, in which it must be linked to a target token


def shortlist_asset(
    corpora: Sequence[EncodedCorpus], vocabs: Vocabs, inherited: Assets | None, cache_dir: Path
) -> Assets:
    """`inherited` are the assets of a model that has been trained before, and knows more than `corpora` show."""
    if inherited is not None and SHORTLIST_ASSET not in inherited:
        return {}

    def build(folder: Path) -> None:
        (folder / SHORTLIST_ASSET).write_bytes(format_shortlist(learn_shortlist(corpora, vocabs)))

    identity = fingerprint(_VERSION, [each.fingerprint for each in corpora], vocabs.src.tokens, vocabs.tgt.tokens)
    learnt = {SHORTLIST_ASSET: (cached(cache_dir, f"shortlist-{identity}", build) / SHORTLIST_ASSET).read_bytes()}
    return joined_shortlists(learnt, inherited or learnt)


def shortlist_from_files(paths: Sequence[str], transforms: TransformOptions, assets: Assets, vocabs: Vocabs) -> Assets:
    """`paths` are a source and a target file, for each corpus."""
    named = [_corpus_options(pair, transforms) for pair in itertools.batched(paths, 2)]
    with tempfile.TemporaryDirectory(prefix="onmt-shortlist-") as folder:
        corpora = [Corpus.of("shortlist", each, transforms) for each in named]
        encoded = [EncodedCorpus(each, assets, Path(folder), 1, None) for each in corpora]
        report_unknown_rates(TrainingData(encoded, [], assets), vocabs)
        return shortlist_asset(encoded, vocabs, None, Path(folder))


def _corpus_options(paths: Sequence[str], transforms: TransformOptions) -> CorpusOptions:
    """A model of several languages cannot say which of them Moses is to read in a file, but its name can."""
    values = {}
    for side, path in zip(SIDES, paths, strict=True):
        values[f"path_{side}"] = path
        if transforms.languages and "moses" in transforms.transforms and not transforms.of(side, "lang"):
            parts = Path(path).name.split(".")[1:]
            if not (named := [part for part in parts if part in transforms.languages or localedata.exists(part)]):
                raise ConfigError(f"shortlist: the model has several languages, so name {path} as in `train.fr`.")
            values[f"{side}_lang"] = named[-1]
    return CorpusOptions.parse(values)


def learn_shortlist(corpora: Sequence[EncodedCorpus], vocabs: Vocabs) -> dict[str, list[str]]:
    samples = [_sample(corpus, vocabs, 1 / len(corpora)) for corpus in corpora]
    sources, targets = (sparse.vstack(each, "csr") for each in zip(*samples, strict=True))
    # In any one corpus, so that a small one keeps its language's common words.
    is_common = np.any([each.sum(0) > _COMMON_SHARE * each.shape[0] for _, each in samples], 0)
    tokens = vocabs.tgt.tokens
    shortlist = collections.defaultdict(list, {token: [token] for token in vocabs.src.ids if token in vocabs.tgt.ids})
    for source, target in _links(sources, targets, np.flatnonzero(~is_common)):
        shortlist[vocabs.src.tokens[source]].append(tokens[target])
    kept = {UNK, EOS, *BYTES, *itertools.compress(tokens, is_common), *filter(SLOT.search, tokens)}
    shortlist[ALWAYS] = list(kept & vocabs.tgt.ids.keys())
    unwanted = {tokens[index] for index in vocabs.tgt.never_written}
    listed = {source: [each for each in targets if each not in unwanted] for source, targets in shortlist.items()}
    return {source: targets for source, targets in listed.items() if targets}


def _sample(corpus: EncodedCorpus, vocabs: Vocabs, share: float) -> list[sparse.csr_array]:
    """For each side, [pairs, vocabulary]: whether a pair has a token."""
    chosen = np.random.default_rng(0).choice(len(corpus), min(len(corpus), int(_MOST_PAIRS * share)), replace=False)
    cells = corpus.lengths[chosen].prod(1, np.int64)
    chosen = np.sort(chosen[cells.cumsum() - cells < _MOST_CELLS * share])
    ends = np.vstack([[0, 0], corpus.lengths[chosen].cumsum(0, np.int32)], dtype=np.int32)
    numbers = [bytearray(), bytearray()]
    for source, target in corpus.numbers(chosen.tolist()):
        numbers[0] += source.data
        numbers[1] += target.data
    matrices = []
    for side, own, own_ends in zip(SIDES, numbers, ends.T.copy(), strict=True):
        ids = np.array(vocabs.encode(corpus.counts[side], side), np.int32)[np.frombuffer(own, np.int32)]
        matrices.append(sparse.csr_array((np.ones(len(ids), bool), ids, own_ends), (len(chosen), len(vocabs[side]))))
        matrices[-1].sum_duplicates()
    return matrices


def _links(sources: sparse.csr_array, targets: sparse.csr_array, wanted: np.ndarray) -> Iterator[tuple[int, int]]:
    """In each pair, a target token takes the source tokens with the best Dice coefficient."""
    source_counts, width = sources.sum(0), sources.shape[1]
    pairs_of = targets.T.tocsr()[wanted]
    blocks = (pairs_of @ np.diff(sources.indptr).astype(np.int64)).cumsum() // _CELLS_AT_ONCE
    for block in np.split(np.arange(len(wanted)), np.flatnonzero(np.diff(blocks)) + 1):
        occurrences = pairs_of[block]
        target_counts, cells = np.diff(occurrences.indptr), sources[occurrences.indices]
        lengths = np.diff(cells.indptr)
        keys = (np.arange(len(block)) * width).repeat(target_counts).repeat(lengths) + cells.indices
        distinct, places, together = np.unique(keys, return_inverse=True, return_counts=True)
        target, source = np.divmod(distinct, width)
        dice = (together / (source_counts[source] + target_counts[target]))[places]
        for _ in range(_LINKS):
            dice[dice == np.maximum.reduceat(dice, cells.indptr[:-1]).repeat(lengths)] = 0
        is_kept = np.bincount(places, dice == 0, len(distinct)) >= _LEAST_SHARE * source_counts[source]
        yield from zip(source[is_kept].tolist(), wanted[block][target[is_kept]].tolist(), strict=True)

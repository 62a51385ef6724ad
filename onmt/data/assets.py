"""Finding, or learning, the subword models that the transforms need."""

import itertools
import logging
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from onmt.config.data import SIDES, Side, is_validation
from onmt.config.train_config import TrainConfig
from onmt.config.transforms import TransformOptions
from onmt.data.cache import cached, is_users_file
from onmt.data.corpus import Corpus
from onmt.data.onmttok import FILE_ARGUMENTS
from onmt.data.protect import SLOTS
from onmt.data.subwords import WORDPIECE_ASSET, has_spacers, learn_sentencepiece, subword_kind
from onmt.data.transform import Assets, split_tokens
from onmt.data.transforms import SUBWORD_TRANSFORMS, Pipeline
from onmt.data.vocab import read_counts
from onmt.files import fingerprint, open_bytes, read_lines
from onmt.paths import exists

logger = logging.getLogger(__name__)

_MOST_LINES_LEARNT_FROM = 2_000_000
_LINES_AT_ONCE = 5000

# Takes an option's name, the content built for it, and the fingerprint of the data.
Publish = Callable[[str, bytes, str], None]


def read_subword_model(options: TransformOptions, side: Side) -> dict[str, bytes]:
    kind, path = subword_kind(options, side), options.of(side, "subword_model")
    if not kind or not path:
        return {}
    if kind == "bpe":
        merges = (" ".join(split_tokens(line)) for line in read_lines(path))
        return {f"{side}_subword_model": "\n".join(filter(None, merges)).encode()}
    with open_bytes(path) as stream:
        return {f"{side}_subword_model": stream.read()}


def read_allowed_pieces(options: TransformOptions, side: Side) -> dict[str, bytes]:
    path, least = options.of(side, "subword_vocab"), options.of(side, "vocab_threshold")
    if not (subword_kind(options, side) and path and least):
        return {}
    allowed = [piece for piece, count in read_counts(path).items() if count is None or count >= least]
    return {f"{side}_subword_vocab": "\n".join(allowed).encode()}


def read_onmttok_files(options: TransformOptions, side: Side) -> dict[str, bytes]:
    """The files that `onmt_tokenize`'s own arguments name."""
    arguments, files = options.of(side, "onmttok_kwargs"), {}
    for name in FILE_ARGUMENTS if "onmt_tokenize" in options.transforms else []:
        if arguments.get(name):
            with open_bytes(str(arguments[name])) as stream:
                files[f"{side}_onmttok_{name}"] = stream.read()
    return files


def read_assets(options: TransformOptions, side: Side) -> dict[str, bytes]:
    """The files that `options` name for one side, in the form that checkpoints keep."""
    return read_subword_model(options, side) | read_allowed_pieces(options, side)


def gather_assets(config: TrainConfig, corpora: Sequence[Corpus], inherited: Assets, publish: Publish) -> Assets:
    """`inherited` models, a checkpoint's, come first; then the user's files; the rest is learnt."""
    assets = dict(inherited)
    for side in SIDES:
        if not any(name.startswith(f"{side}_onmttok_") for name in assets):
            assets |= _common_onmttok_files(corpora, side)
        key = f"{side}_subword_model"
        users = [corpus for corpus in corpora if subword_kind(corpus.transforms, side)]
        if not users or key in assets or (side == "src" and WORDPIECE_ASSET in assets):
            continue
        options = users[0].transforms
        path = options.of(side, "subword_model")
        may_learn = path is None or config.vocab.learn_subwords or exists(path)
        if subword_kind(options, side) == "bpe" or is_users_file(path) or not may_learn:
            assets |= read_assets(options, side)
            continue
        one_file = path is not None and options.src_subword_model == options.tgt_subword_model
        assets[key], origin = _learn(config, users, SIDES if config.vocab.share_vocab or one_file else (side,))
        publish(key, assets[key], origin)
    return assets


def _common_onmttok_files(corpora: Sequence[Corpus], side: Side) -> dict[str, bytes]:
    return next(filter(None, (read_onmttok_files(corpus.transforms, side) for corpus in corpora)), {})


def _learn(config: TrainConfig, corpora: Sequence[Corpus], sides: Sequence[Side]) -> tuple[bytes, str]:
    size, kind = config.vocab.learn_subwords_size, config.vocab.learn_subwords_type
    corpora = [corpus for corpus in corpora if not is_validation(corpus.name)] or corpora
    slots = SLOTS if any("protect" in corpus.transforms.transforms for corpus in corpora) else ""
    origin = fingerprint([corpus.fingerprint({}) for corpus in corpora], sides, size, kind)

    def build(folder: Path) -> None:
        logger.info("Learning up to %d SentencePiece pieces for %s.", size, " and ".join(sides))
        lines = list(_sample(corpora, sides))  # read here, where an error in a file keeps its message
        (folder / "model").write_bytes(learn_sentencepiece(lines, size, kind, slots))

    return (cached(config.cache_dir, f"sentencepiece-{origin}", build) / "model").read_bytes(), origin


def _sample(corpora: Sequence[Corpus], sides: Sequence[Side]) -> Iterator[str]:
    """Lines as the subword transform would get them."""
    total = len(sides) * sum(1 for corpus in corpora for _ in corpus.pairs())
    generator = random.Random(0)
    for corpus in corpora:
        names = itertools.takewhile(lambda name: name not in SUBWORD_TRANSFORMS, corpus.transforms.transforms)
        earlier = [name for name in names if name not in ("prefix", "suffix", "filtertoolong")]
        options = corpus.transforms.model_copy(update={"transforms": earlier})
        for side in sides:
            pipeline, lines = Pipeline(options, side, {}), read_lines(corpus.paths[SIDES.index(side)])
            chosen = (line for line in lines if generator.random() * total < _MOST_LINES_LEARNT_FROM)
            for batch in itertools.batched(chosen, _LINES_AT_ONCE):
                untagged = (pipeline.take_tag(pipeline.clean(line))[1] for line in batch)
                yield from pipeline.tokenize([line for line in untagged if not has_spacers(line)])

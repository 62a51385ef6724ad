"""From a config to encoded corpora and vocabularies."""

import collections
import dataclasses
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from onmt.config.data import SIDES, VALID, Side
from onmt.config.train_config import TrainConfig
from onmt.data.assets import Publish, gather_assets
from onmt.data.cache import hand_over, is_users_file, leave_copy
from onmt.data.corpus import BLANK, OVER_LIMIT, Corpus, Dropped
from onmt.data.encoded import EncodedCorpus
from onmt.data.subwords import Assets
from onmt.data.transforms import special_tokens
from onmt.data.vocab import Counts, Vocab, Vocabs, build_vocab, format_counts, read_counts
from onmt.errors import UserError
from onmt.files import fingerprint

logger = logging.getLogger(__name__)

HIGH_UNKNOWN_RATE, _HOPELESS_UNKNOWN_RATE = 0.2, 0.99


@dataclasses.dataclass(frozen=True)
class TrainingData:
    corpora: list[EncodedCorpus]
    validation: Corpus | None
    assets: Assets

    @property
    def fingerprint(self) -> str:
        return fingerprint([encoded.fingerprint for encoded in self.corpora])

    def counts(self, *sides: Side) -> dict[str, int]:
        """Commonest first; ties in the order of the tokens, so that the order of lines does not matter."""
        total: collections.Counter[str] = collections.Counter()
        for encoded in self.corpora:
            for side in sides:
                total.update(encoded.counts[side])
        return {token: total[token] for token in sorted(sorted(total), key=total.__getitem__, reverse=True)}

    def sentences(self, *sides: Side) -> Iterator[list[str]]:
        for encoded in self.corpora:
            for side in sides:
                yield from encoded.sentences(side)


def load_data(
    config: TrainConfig, inherited: Assets | None = None, publish: Publish | None = None, most_lines: int | None = None
) -> TrainingData:
    """Reads every training corpus once. `inherited` are the assets of the checkpoint to go on from."""
    options = config.data
    corpora = [Corpus.of(name, corpus, config.transforms) for name, corpus in options.training_corpora.items()]
    if options.dual_training:
        corpora += [corpus.reversed() for corpus in corpora]
    validation = None
    if options.validation_corpus:
        validation = Corpus.of(VALID, options.validation_corpus, config.transforms)
        validation.refuse_if_empty(sum(all(map(str.strip, pair)) for pair in validation.pairs()), Dropped())
    every_corpus = [*corpora, validation] if validation else corpora
    assets = gather_assets(config, every_corpus, inherited or {}, publish or _leaving_copies(config))
    encoded = [EncodedCorpus(each, assets, config.cache_dir, options.num_workers, most_lines) for each in corpora]
    for each in encoded:
        _report_dropped(each, options.skip_empty_level)
    return TrainingData(encoded, validation, assets)


def _report_dropped(encoded: EncodedCorpus, skip_empty_level: str) -> None:
    name, dropped = encoded.corpus.describe(), encoded.dropped
    if BLANK in dropped.counts and skip_empty_level == "error":
        raise UserError(f"Corpus {name}, {dropped.where(BLANK)}: {BLANK}, and skip_empty_level is 'error'.")
    is_odd = OVER_LIMIT in dropped.counts or (BLANK in dropped.counts and skip_empty_level == "warning")
    summary = f"{len(encoded):,} pairs kept{dropped.describe([BLANK] * (skip_empty_level == 'silent'))}"
    logger.log(logging.WARNING if is_odd else logging.INFO, "Corpus %s: %s.", name, summary)


def _named_path(config: TrainConfig, key: str) -> str | None:
    return getattr(config.vocab if key.endswith("_vocab") else config.transforms, key)


def _path(config: TrainConfig, key: str) -> str:
    side, kind = key.split("_", 1)
    ending = f"vocab.{side}" if kind == "vocab" else f"{side}.spm"
    return _named_path(config, key) or f"{config.data.save_data or config.run.save_model}.{ending}"


def _leaving_copies(config: TrainConfig) -> Publish:
    def publish(key: str, content: bytes, origin: str) -> None:
        path = _path(config, key)
        if not is_users_file(path):
            leave_copy(path, content, origin, overwrite=config.data.overwrite or not _named_path(config, key))

    return publish


def _vocab_sides(config: TrainConfig) -> dict[Side, tuple[Side, ...]]:
    """Each vocabulary to make, with the sides that it covers."""
    return {"src": SIDES} if config.vocab.share_vocab else {"src": ("src",), "tgt": ("tgt",)}


def load_vocabs(config: TrainConfig, data: TrainingData, fixed: Mapping[Side, Sequence[str]] | None = None) -> Vocabs:
    """From the user's files, or else from the corpus. `fixed` gives a side's words whole, such as BERT's."""
    vocabs: dict[Side, Vocab] = {}
    for side, covered in _vocab_sides(config).items():
        options, key = config.vocab, f"{side}_vocab"
        path = _named_path(config, key)
        counts: Counts
        if fixed and side in fixed:
            counts = dict.fromkeys(fixed[side])
            if side == "tgt":  # a piece that training lacks is never produced, while a source's still has its vector
                seen = data.counts(side)
                counts = {piece: seen.get(piece, 0) for piece in counts}
            options = options.model_copy(update={f"{key}_size": None})
        elif path and is_users_file(path):
            counts = read_counts(path)
            logger.info("The %s vocabulary comes from %s.", side, path)
        else:
            counts = data.counts(*covered)
            _leaving_copies(config)(key, format_counts(counts), data.fingerprint)
        added = [special_tokens(encoded.corpus.transforms) for encoded in data.corpora]
        specials = [token for each in added for covered_side in covered for token in each[covered_side]]
        vocabs |= dict.fromkeys(covered, build_vocab(counts, side, options, specials))
    return Vocabs(vocabs["src"], vocabs["tgt"], config.vocab.decoder_start_token)


def report_unknown_rates(data: TrainingData, vocabs: Vocabs) -> None:
    for side in SIDES:
        counts, vocab = data.counts(side), vocabs[side]
        rate = sum(count for token, count in counts.items() if token not in vocab.ids) / sum(counts.values())
        logger.info("Vocabulary, %s: %d tokens; %.2f%% of the training text is unknown.", side, len(vocab), 100 * rate)
        question = "Was the vocabulary made from such text, with the same transforms?"
        if rate > _HOPELESS_UNKNOWN_RATE:
            raise UserError(f"{side}_vocab: nearly every token is unknown, such as '{next(iter(counts))}'. {question}")
        if rate > HIGH_UNKNOWN_RATE:
            logger.warning("That is high. %s", question)


def write_vocabs(config: TrainConfig) -> None:
    """The work of `onmt_build_vocab`."""

    def publish(key: str, content: bytes, _origin: str) -> None:
        path = _path(config, key)
        if is_users_file(path) and not config.data.overwrite and Path(path).read_bytes() != content:
            raise UserError(f"{path} exists and would change. Add `-overwrite` to replace it.")
        hand_over(path, content)
        logger.info("Wrote %s.", path)

    sides = _vocab_sides(config)
    if len(sides) == 2 and _path(config, "src_vocab") == _path(config, "tgt_vocab"):
        raise UserError("src_vocab and tgt_vocab name one file, which needs share_vocab: true.")
    data = load_data(config, publish=publish, most_lines=config.vocab.n_sample if config.vocab.n_sample > 0 else None)
    for side, covered in sides.items():
        content = format_counts(data.counts(*covered))
        publish(f"{side}_vocab", content, data.fingerprint)
        if config.vocab.share_vocab and config.vocab.tgt_vocab not in (None, config.vocab.src_vocab):
            publish("tgt_vocab", content, data.fingerprint)

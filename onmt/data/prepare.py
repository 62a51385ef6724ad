"""From a config to encoded corpora and vocabularies."""

import collections
import dataclasses
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from onmt.config.data import SIDES, Side
from onmt.config.train_config import TrainConfig
from onmt.data.assets import Publish, gather_assets
from onmt.data.cache import hand_over, is_users_file, leave_copy
from onmt.data.corpus import BLANK, TOO_LONG, Corpus, Dropped
from onmt.data.directions import directions, weigh_by_temperature
from onmt.data.encoded import EncodedCorpus
from onmt.data.overlap import report_overlap
from onmt.data.transform import Assets
from onmt.data.transforms import special_tokens
from onmt.data.vocab import FILLER, HIGH_UNKNOWN_RATE, Counts, Vocab, Vocabs, build_vocab, format_counts, read_counts
from onmt.errors import UserError
from onmt.files import fingerprint
from onmt.outputs import Output, check_outputs

logger = logging.getLogger(__name__)

_HOPELESS_UNKNOWN_RATE = 0.99


@dataclasses.dataclass(frozen=True)
class TrainingData:
    """The corpora of a run, each direction apart, and the subword models that read them."""

    corpora: list[EncodedCorpus]
    validation: list[Corpus]
    assets: Assets

    @property
    def tags(self) -> list[str]:
        """The tokens that may start a source as its tag, such as `>>de<<`."""
        return [token for tag in self.corpora[0].corpus.transforms.src_tags for token in tag.split()]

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
    corpora = directions(options.training_corpora, config.transforms, options.dual_training)
    validation = directions(options.validation_corpora, config.transforms)
    for corpus in validation:
        corpus.refuse_if_empty(sum(all(map(str.strip, pair)) for pair in corpus.pairs()), Dropped())
    # Shared subwords are learnt from both sides, so a second direction would only repeat the text.
    repeats = config.vocab.share_vocab and not options.dual_training
    distinct = [corpus for corpus in [*corpora, *validation] if not (repeats and corpus.is_reversed)]
    assets = gather_assets(config, distinct, inherited or {}, publish or _leaving_copies(config))
    encoded = [EncodedCorpus(each, assets, config.cache_dir, options.num_workers, most_lines) for each in corpora]
    for each in encoded:
        _report_dropped(each, options.skip_empty_level)
    if config.samples_by_temperature:
        weigh_by_temperature(encoded, options.sampling_temperature)
    if publish is None:  # onmt_build_vocab has no use for this pass
        report_overlap(validation, corpora, config.cache_dir)
    return TrainingData(encoded, validation, assets)


def _report_dropped(encoded: EncodedCorpus, skip_empty_level: str) -> None:
    name, dropped = encoded.corpus.describe(), encoded.dropped
    if BLANK in dropped.counts and skip_empty_level == "error":
        raise UserError(f"Corpus {name}, {dropped.where(BLANK)}: {BLANK}, and skip_empty_level is 'error'.")
    is_odd = TOO_LONG & dropped.counts.keys() or (BLANK in dropped.counts and skip_empty_level == "warning")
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


def load_vocabs(
    config: TrainConfig,
    data: TrainingData,
    fixed: Mapping[Side, Sequence[str]] | None = None,
    earlier: Vocabs | None = None,
) -> Vocabs:
    """From the user's files, or else from the corpus.

    `fixed` gives a side's words whole, such as BERT's. To an `earlier` model's, the corpus only adds tokens.
    """
    vocabs: dict[Side, Vocab] = {}
    for side, covered in _vocab_sides(config).items():
        options, key = config.vocab, f"{side}_vocab"
        path = _named_path(config, key)
        counts: Counts
        kept: list[str] = []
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
            kept = earlier[side].tokens if earlier else []
        added = [special_tokens(encoded.corpus.transforms, data.assets) for encoded in data.corpora]
        specials = [token for each in added for covered_side in covered for token in each[covered_side]]
        vocab = build_vocab(counts, side, options, specials)
        if kept:
            both = dict.fromkeys(token for token in [*kept, *vocab.tokens] if not token.startswith(FILLER))
            vocab = build_vocab(both, side, options.model_copy(update={f"{key}_size": None}))
        vocabs |= dict.fromkeys(covered, vocab)
    return Vocabs(vocabs["src"], vocabs["tgt"], config.vocab.decoder_start_token)


def report_unknown_rates(data: TrainingData, vocabs: Vocabs) -> None:
    """Counts every token that the model reads as `<unk>`, a literal or a subword model's `<unk>` too."""
    for tag in data.corpora[0].corpus.transforms.languages.values():
        if tag not in vocabs.src.ids and any(tag in encoded.counts["src"] for encoded in data.corpora):
            raise UserError(f"The model's vocabulary lacks the language tag {tag}. Add `-update_vocab`.")
    for side in SIDES:
        counts, vocab = data.counts(side), vocabs[side]
        ids = vocab.encode(counts, side)
        unknown = {token: counts[token] for token, index in zip(counts, ids, strict=True) if index == vocab.unk}
        count, total = sum(unknown.values()), sum(counts.values())
        share = f"{100 * count / total:.3g}% of the training text is unknown ({count:,} of {total:,} tokens)"
        logger.info("Vocabulary, %s: %d tokens; %s.", side, len(vocab), share)
        question = "Was the vocabulary made from such text, with the same transforms?"
        if count / total > _HOPELESS_UNKNOWN_RATE:
            raise UserError(f"{side}_vocab: nearly every token is unknown, such as '{next(iter(unknown))}'. {question}")
        if count / total > HIGH_UNKNOWN_RATE:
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
    has_second_name = config.vocab.share_vocab and config.vocab.tgt_vocab not in (None, config.vocab.src_vocab)
    covered_by_key = {f"{side}_vocab": covered for side, covered in sides.items()}
    covered_by_key |= {"tgt_vocab": SIDES} if has_second_name else {}
    # A subword model that exists is only read, and one that does not replaces nothing.
    subword_files = {_path(config, f"{side}_subword_model") for side in SIDES}
    check_outputs([Output(key, _path(config, key)) for key in covered_by_key], [*config.data.paths, *subword_files])
    data = load_data(config, publish=publish, most_lines=config.vocab.n_sample if config.vocab.n_sample > 0 else None)
    for key, covered in covered_by_key.items():
        publish(key, format_counts(data.counts(*covered)), data.fingerprint)

"""Adding the languages and the characters of the training corpora that a pretrained model lacks."""

import collections
import dataclasses
import logging
import unicodedata
from collections.abc import Sequence

import langcodes

from onmt.checkpoint.pretrained.checkpoint import PretrainedCheckpoint
from onmt.config.data import SIDES, language_code
from onmt.config.train_config import TrainConfig
from onmt.data.corpus import Corpus
from onmt.data.directions import directions
from onmt.data.pretrained.conventions import Conventions
from onmt.data.pretrained.pieces import pieces_of, with_pieces
from onmt.data.protect import SLOTS
from onmt.data.transform import split_tokens
from onmt.data.transforms import SUBWORD_TRANSFORMS
from onmt.errors import ConfigError, UserError, quoted
from onmt.files import read_lines
from onmt.language_codes import closest_code

logger = logging.getLogger(__name__)

MOST_NEW_CHARACTERS = 1000
_TOKEN_FORMS = {"MarianTokenizer": ">>{}<<", "M2M100Tokenizer": "__{}__", "T5Tokenizer": "<2{}>"}


def with_new_tokens(start: PretrainedCheckpoint, config: TrainConfig) -> PretrainedCheckpoint:
    corpora = directions(config.data.training_corpora, config.transforms, config.data.dual_training)
    for corpus in [*corpora, *directions(config.data.validation_corpora, config.transforms)]:
        _check(corpus, start.conventions)
    _note_other_direction(start, corpora)
    conventions = _with_languages(start.conventions, corpora)
    characters = _lost_characters(start, corpora)
    known = start.vocabs.tgt
    new = [token for token in (*conventions.languages.values(), *characters) if token and token not in known.ids]
    assets = {**start.assets} | conventions.asset() | with_pieces(start.assets, characters)
    return dataclasses.replace(start, vocabs=conventions.vocabs([*known.tokens, *new]), assets=assets)


def _check(corpus: Corpus, conventions: Conventions) -> None:
    options = corpus.transforms
    if splitting := [name for name in options.transforms if name in SUBWORD_TRANSFORMS]:
        raise ConfigError(f"transforms: a Hugging Face model has its own tokenizer, so leave out {splitting[0]}.")
    is_prompted = conventions.marks == "prompt" and conventions.languages and not options.prefix_in_use
    if (is_prompted or conventions.marks in ("codes", "start")) and not (options.src_lang and options.tgt_lang):
        raise ConfigError(
            f"Corpus {corpus.name}: this model must be told its languages. Give src_lang and tgt_lang, "
            "as in `-src_lang en -tgt_lang de`."
        )
    for key in ("src_lang", "tgt_lang"):
        language = getattr(options, key)
        if language and not closest_code(language, conventions.languages) and not langcodes.tag_is_valid(language):
            raise ConfigError(f"{key}: {quoted(language)} is no language code, such as de, deu or deu_Latn.")


def _note_other_direction(start: PretrainedCheckpoint, corpora: Sequence[Corpus]) -> None:
    """A Marian of one target takes no marks, so nothing else would show swapped files or the wrong model."""
    own = start.options.get("tgt_lang")
    if start.conventions.marks == "tag" and not start.conventions.languages and own:
        targets = {corpus.transforms.tgt_lang for corpus in corpora} - {""}
        if targets and not closest_code(own, targets):
            logger.warning("%s translates into %s, and is now taught %s.", start.path, own, ", ".join(sorted(targets)))


def _with_languages(conventions: Conventions, corpora: Sequence[Corpus]) -> Conventions:
    targets = {language_code(each.transforms.tgt_lang): each.transforms.tgt_lang for each in corpora}
    sources = {language_code(each.transforms.src_lang): each.transforms.src_lang for each in corpora}
    marks, languages = conventions.marks, dict(conventions.languages)
    if marks == "start" and len(targets) > 1:
        raise ConfigError("The first mBART starts its decoder from one target language. For several, take mBART-50.")
    if marks in ("tag", "prompt") and not languages and len(targets) < 2:
        return conventions
    claimed: set[str] = set()
    for name in sorted(filter(None, (targets if marks in ("tag", "prompt") else sources | targets).values()), key=len):
        code = closest_code(name, languages)
        # pt-BR and pt-PT in one run need a token each.
        if code is None or (
            code in claimed and "-" in language_code(name) and language_code(name) != language_code(code)
        ):
            form = "" if marks == "prompt" else _TOKEN_FORMS.get(conventions.tokenizer_class, "{}")
            # A bare `xx` would be one of NLLB's or mBART's pieces.
            code = name if form != "{}" or "-" in language_code(name) else f"{name}_XX"
            languages[code] = form.format(code)
            logger.warning(
                "The model lacks the language %s, so it is added%s.", name, form and f" as {languages[code]}"
            )
        claimed.add(code)
    added = [code for code in languages if code not in conventions.languages]
    changes = {
        "languages": languages,
        "added_languages": [*conventions.added_languages, *added],
        "specials": [*conventions.specials, *filter(None, map(languages.get, added))],
    }
    conventions = conventions.model_copy(update=changes)
    start = conventions.token(next(iter(targets)), "tgt_lang") if marks == "start" else conventions.start
    return conventions.model_copy(update={"start": start})


def _lost_characters(start: PretrainedCheckpoint, corpora: Sequence[Corpus]) -> list[str]:
    counts: collections.Counter[str] = collections.Counter()
    for side_number, side in enumerate(SIDES):
        found: collections.Counter[str] = collections.Counter()
        for corpus in corpora:
            names = corpus.transforms.transforms
            found.update(SLOTS * ("protect" in names))
            for line in read_lines(corpus.paths[side_number]):
                found.update(unicodedata.normalize("NFC", line.lower() if "lowercase" in names else line))
        pieces = pieces_of(start.assets, side, start.conventions.specials)
        for character, count in found.items():
            for lost in pieces.lost(character, start.vocabs.tgt.ids) if character not in " \t\r" else "":
                counts[lost] += count
    # A no-break space is worth a piece, but no model should write a character that ends a line.
    characters = sorted(each for each in counts if split_tokens(each) and each.splitlines()[0])
    commonest = " ".join(each for each, _ in counts.most_common(10) if each.isprintable())
    lacking = f"{len(characters):,} characters that stand {counts.total():,} times in the training text ({commonest})"
    if len(characters) > MOST_NEW_CHARACTERS:
        raise UserError(
            f"The tokenizer of {start.path} lacks {lacking}, and at most {MOST_NEW_CHARACTERS:,} can be added. "
            "Start from a model that knows this script."
        )
    if characters:
        logger.warning("The model's tokenizer lacks %s, so they are added.", lacking)
    return characters

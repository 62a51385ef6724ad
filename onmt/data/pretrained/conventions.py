"""A pretrained model's special tokens, and the way in which it is told its languages."""

import functools
import logging
from collections.abc import Iterable
from typing import Literal, Self

import pydantic

from onmt.config.data import MAX_SENTENCE_TOKENS, language_code, language_tag
from onmt.config.transforms import TransformOptions
from onmt.data.transform import Assets
from onmt.data.vocab import BOS, EOS, FILLER, UNK, Vocab, Vocabs
from onmt.errors import ConfigError, UserError, quoted, suggestion
from onmt.language_codes import closest_code, shortest_code

logger = logging.getLogger(__name__)

CONVENTIONS_ASSET = "pretrained_conventions"
_LANGUAGES_LISTED, _LONGEST_PROMPT = 30, 30

# codes: NLLB, M2M-100 and mBART-50 put one before each side.   start: the first mBART's decoder starts from its code.
# tag: Marian and MADLAD name the target before the source.      prompt: T5 is asked in English.
Marks = Literal["codes", "start", "tag", "prompt"]


class Conventions(pydantic.BaseModel, frozen=True, defer_build=True):
    """What is to know of a tokenizer besides its pieces."""

    tokenizer_class: str
    marks: Marks
    languages: dict[str, str]  # the model's code for each, and its token. A prompt has no token
    added_languages: list[str] = []
    code_ends_source: bool = False  # after the end symbol
    specials: list[str]  # no text is split into these
    pad: str = "<pad>"
    start: str  # the decoder's first input
    positions: int = pydantic.Field(MAX_SENTENCE_TOKENS + 1, ge=8)

    @classmethod
    def of(cls, assets: Assets) -> Self | None:
        try:
            return cls.model_validate_json(assets[CONVENTIONS_ASSET]) if CONVENTIONS_ASSET in assets else None
        except pydantic.ValidationError as error:
            raise UserError(f"The model's {CONVENTIONS_ASSET} are damaged: {error.errors()[0]['msg']}.") from error

    def asset(self) -> dict[str, bytes]:
        return {CONVENTIONS_ASSET: self.model_dump_json().encode()}

    def vocabs(self, tokens: Iterable[str]) -> Vocabs:
        vocab = PretrainedVocab(tokens, self)
        return Vocabs(vocab, vocab, self.start)

    @property
    def longest(self) -> int:
        """One position is for the start or the end symbol."""
        return min(self.positions - 1, MAX_SENTENCE_TOKENS)

    def token(self, language: str, option: str) -> str:
        if code := language and closest_code(language, self.languages):
            return self.languages[code]
        codes = list(self.languages)
        known = ", ".join(codes[:_LANGUAGES_LISTED]) + ", …" * (len(codes) > _LANGUAGES_LISTED)
        problem = f"does not know {quoted(language)}.{suggestion(language, codes)}" if language else "needs it."
        raise ConfigError(f"{option}: the model {problem} Its languages are: {known}.")

    def choosable(self, options: TransformOptions, asked: str, has_own_prompt: bool) -> TransformOptions:
        """With a tag for each target language, so that translation can choose among them as for any model."""
        if self.marks == "start" or (self.marks == "tag" and not self.languages):
            if asked and options.tgt_lang and not closest_code(asked, [options.tgt_lang]):
                raise ConfigError(f"tgt_lang: the model translates only into {options.tgt_lang}, not {quoted(asked)}.")
            return options
        if self.marks == "prompt" and has_own_prompt:
            return options
        named = [language_code(each) for each in (*options.languages, options.tgt_lang, asked) if each]
        if self.marks != "prompt":
            named = [name for name in named if closest_code(name, self.languages)]
        elif asked and self.languages and not closest_code(asked, self.languages):
            logger.warning("The model's config lists only %s as target languages.", ", ".join(self.languages))
        covered = {closest_code(name, self.languages) for name in named}
        names = [*named, *(language_code(code) for code in self.languages if code not in covered)]
        return options.model_copy(update={"src_tags": {language_tag(name): name for name in names} | options.src_tags})


class PretrainedVocab(Vocab):
    """A Hugging Face model's tokens, under their own names."""

    def __init__(self, tokens: Iterable[str], conventions: Conventions) -> None:
        self.tokens = list(tokens)
        self.ids = {token: index for index, token in enumerate(self.tokens)}
        codes = list(conventions.languages.values()) if conventions.marks == "codes" else []
        if missing := [special for special in (UNK, conventions.pad, EOS, *codes) if special not in self.ids]:
            raise UserError(f"The model's vocabulary lacks {missing[0]}.")
        self.unk, self.pad, self.eos = self.ids[UNK], self.ids[conventions.pad], self.ids[EOS]
        self.bos = self.ids[BOS] if BOS in conventions.specials else self.pad
        self.conventions, self.longest, self.positions = conventions, conventions.longest, conventions.positions
        self.given = frozenset(self.ids[code] for code in codes)
        self.ends_sources = not conventions.code_ends_source

    @functools.cached_property
    def never_written(self) -> list[int]:
        unwanted = set(self.conventions.specials) - {UNK, EOS} | {"\n", "\r", "<0x0A>", "<0x0D>"}
        return [index for index, token in enumerate(self.tokens) if token in unwanted or token.startswith(FILLER)]

    def as_source(self, source: list[int], target: list[int]) -> list[int]:
        """A pair's target as the encoder reads text of its language."""
        conventions, first = self.conventions, [self.tokens[index] for index in source[:_LONGEST_PROMPT]]
        if conventions.code_ends_source:
            code, *words = target if self.given else [self.ids[conventions.start], *target]
            return [*words, self.eos, code]
        if conventions.marks == "tag":
            ends = [token in conventions.languages.values() for token in first]
        else:
            is_prompted = conventions.marks == "prompt" and "".join(first).startswith("▁translate▁")
            ends = [is_prompted and token.endswith(":") for token in first]
        return source[: ends.index(True) + 1] + target if any(ends) else target


def stored_vocabs(source: list[str], target: list[str], start: str, assets: Assets) -> Vocabs:
    conventions = Conventions.of(assets)
    return conventions.vocabs(target) if conventions else Vocabs(Vocab(source), Vocab(target), start)


def prompt(source: str, target: str) -> str:
    """As T5 was trained: "translate English to German:"."""
    if not source:
        raise ConfigError("src_lang: the model needs it, since its prompt names both languages.")
    return f"translate {_english_name(source)} to {_english_name(target)}:"


def _english_name(language: str) -> str:
    import babel

    names = {language_code(str(code)): name for code, name in babel.Locale("en").languages.items()}
    return names.get(language_code(language)) or names.get(shortest_code(language), language)

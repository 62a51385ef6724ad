"""Options for the transforms."""

import re
from typing import Any, Literal, Self

import pydantic

from onmt.config.base import Options, option
from onmt.config.data import SIDES, CorpusOptions, DataOptions, Side, language_code, language_tag
from onmt.config.transform_names import BUILT_IN_TRANSFORMS, USERS_TRANSFORMS
from onmt.errors import ConfigError
from onmt.plugins import code_digest

LANGUAGE_TAG = re.compile(r">>[a-z]{2,3}(?:[-_][A-Za-z0-9]+)*<<")
# What holds for a model that was stored without these options.
STORED_WITHOUT = {"legacy_text": True}
_MOST_SEGMENTATIONS = 512  # SentencePiece's limit


class TransformOptions(Options):
    """Transforms."""

    transforms: list[str] = option(
        [], f"Applied to each line, in order: {', '.join(f'`{name}`' for name in BUILT_IN_TRANSFORMS)}, or a plug-in's."
    )
    src_lang: str = option("", "Source language code, for `moses` and for splitting sentences.")
    tgt_lang: str = option("", "Target language code. In translation, it chooses among a model's languages.")
    src_seq_length: int = option(192, "`filtertoolong` keeps sources of at most this many tokens.", ge=1)
    tgt_seq_length: int = option(192, "The same for targets, counting the start and end symbols.", ge=3)
    src_seq_length_trunc: int | None = option(None, "Cut training sources to this many tokens.", ge=0)
    tgt_seq_length_trunc: int | None = option(None, "Cut training targets to this many tokens.", ge=0)
    src_subword_model: str | None = option(
        None, "SentencePiece model or BPE codes. Without one, `sentencepiece` learns its own."
    )
    tgt_subword_model: str | None = option(None, "The same for the target.")
    src_subword_type: Literal["none", "sentencepiece", "bpe"] = option(
        "none", "The kind of `src_subword_model`, for `onmt_tokenize`."
    )
    tgt_subword_type: Literal["none", "sentencepiece", "bpe"] = option("none", "The same for the target.")
    src_subword_nbest: int = option(1, "Train on samples of the n best segmentations; -1 for all.", ge=-1)
    tgt_subword_nbest: int = option(1, "The same for the target.", ge=-1)
    src_subword_alpha: float = option(0, "SentencePiece's smoothing, or BPE's dropout, in training.", ge=0)
    tgt_subword_alpha: float = option(0, "The same for the target.", ge=0)
    src_subword_vocab: str | None = option(None, "A vocabulary file: only its subwords are produced.")
    tgt_subword_vocab: str | None = option(None, "The same for the target.")
    src_vocab_threshold: int = option(0, "The least count of a subword in `src_subword_vocab`.", ge=0)
    tgt_vocab_threshold: int = option(0, "The same for the target.", ge=0)
    src_onmttok_kwargs: dict[str, Any] = option({"mode": "none"}, "Arguments of `pyonmttok.Tokenizer`.")
    tgt_onmttok_kwargs: dict[str, Any] = option({"mode": "none"}, "The same for the target.")
    src_prefix: str = option("", "Tokens that `prefix` puts before each source.")
    tgt_prefix: str = option("", "The same for the target. Translations start with them, unseen.")
    src_suffix: str = option("", "Tokens that `suffix` puts after each source.")
    tgt_suffix: str = option("", "The same for the target.")
    src_tags: dict[str, str] = option(
        {}, "The tags that may start a source, with their languages. Training finds them."
    )
    legacy_text: bool = option(
        False, "No NFC, and Moses splits at ’ and at combining marks. On in OpenNMT-py's models and in older ones."
    )

    def of(self, side: Side, name: str) -> Any:
        """`of("src", "lang")` is `src_lang`."""
        return getattr(self, f"{side}_{name}")

    def for_corpus(self, corpus: CorpusOptions) -> Self:
        return self.model_copy(update=corpus.model_dump(include=set(type(self).model_fields), exclude_none=True))

    @pydantic.field_validator("src_subword_nbest", "tgt_subword_nbest")
    @classmethod
    def _within_sentencepiece_limit(cls, nbest: int) -> int:
        if nbest > _MOST_SEGMENTATIONS:
            raise ValueError(f"{nbest} is over the limit of {_MOST_SEGMENTATIONS}. -1 samples from all segmentations.")
        return nbest

    def base_language(self, side: Side) -> str:
        """`fr` for "FR" or "fr-CA", and nothing for what is not a code."""
        code = re.fullmatch(r"([a-z]{2,3})([-_][a-z0-9]+)*", self.of(side, "lang").lower())
        return code[1] if code else ""

    @property
    def languages(self) -> dict[str, str]:
        """The tag of each target language of a multilingual model."""
        return {language_code(language): tag for tag, language in self.src_tags.items() if language}

    @property
    def prefix_in_use(self) -> str:
        return " ".join(self.src_prefix.split()) if "prefix" in self.transforms else ""

    @property
    def src_tag(self) -> str:
        """What starts each source that brings no tag of its own."""
        if self.prefix_in_use in self.src_tags or not self.languages:
            return self.prefix_in_use
        return self.languages.get(language_code(self.tgt_lang), "")

    def with_tags(self, data: DataOptions) -> Self:
        """With the tags of the training corpora: their own prefixes, or else one for each of several languages."""
        directions = _directions(data, self)
        pairs = {(each.prefix_in_use, language_code(each.tgt_lang)) for each in directions}
        tags = {prefix: "" for prefix, _ in sorted(pairs) if prefix}
        languages = {language for _, language in pairs if language}
        both_ways = any(corpus.both_ways for corpus in data.training_corpora.values())
        # An older run, or one whose prefixes do the job, stays without tags of ours.
        is_settled = self.legacy_text or len(tags) > 1 or len({each.tgt_prefix for each in directions}) > 1
        if len(languages | self.languages.keys()) < 2:
            pass
        elif all(map(all, pairs)) and len(pairs) == len(tags) == len(languages):
            tags = dict(sorted(pairs))
        elif both_ways or self.languages or not is_settled:
            if any(map(LANGUAGE_TAG.match, tags)):
                raise ConfigError("src_prefix: each direction gets the tag of its language. Leave out your own tags.")
            named = [each.tgt_lang for each in directions] + [
                each.src_lang for each in directions if data.dual_training
            ]
            if not all(named):
                raise ConfigError("A model of several languages needs src_lang and tgt_lang for every corpus.")
            codes = sorted(set(map(language_code, named)) - self.languages.keys())
            tags = {language_tag(code): code for code in codes}
        return self.model_copy(update={"src_tags": tags | self.src_tags})

    def identity(self) -> dict[str, Any]:
        """Equal for transforms that give the same tokens from the same subword models, wherever those are."""
        ignored = {f"{side}_subword_{name}" for side in SIDES for name in ("model", "vocab")}
        if self.legacy_text:  # as it was stored, so that such a run resumes in its place
            ignored |= {"legacy_text", *(["src_tags"] if self.src_tag == self.prefix_in_use else [])}
        users = {name: code_digest(USERS_TRANSFORMS[name]) for name in self.transforms if name in USERS_TRANSFORMS}
        return self.model_dump(exclude=ignored) | ({"plugins": users} if users else {})


def _directions(data: DataOptions, defaults: TransformOptions) -> list[TransformOptions]:
    directions = []
    for corpus in data.training_corpora.values():
        directions.append(forward := defaults.for_corpus(corpus))
        if corpus.both_ways:
            directions.append(forward.model_copy(update={"src_lang": forward.tgt_lang, "tgt_lang": forward.src_lang}))
    return directions


def translation_transforms(data: DataOptions, defaults: TransformOptions) -> TransformOptions:
    """What a model applies to new text: its validation corpus's transforms, or else a training corpus's."""
    defaults = defaults.with_tags(data)
    corpora = [data.validation_corpus, *data.training_corpora.values()]
    candidates = [defaults.for_corpus(corpus) for corpus in corpora if corpus] or [defaults]
    chosen = next((each for each in candidates if set(each.transforms) - {"filtertoolong"}), candidates[0])
    if not chosen.languages or chosen.prefix_in_use in chosen.src_tags:
        return chosen
    # Which corpus came first must not choose the languages.
    sources = {each.src_lang for each in _directions(data, defaults)}
    return chosen.model_copy(update={"tgt_lang": "", "src_lang": sources.pop() if len(sources) == 1 else ""})

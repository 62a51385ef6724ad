"""Options for the transforms."""

from typing import Any, Literal, Self

from onmt.config.base import Options, option
from onmt.config.data import (
    CorpusOptions,
    DataOptions,
    Side,
    TransformName,
)


class TransformOptions(Options):
    """Transforms."""

    transforms: list[TransformName] = option([], "Applied to each line, in order.")
    src_lang: str = option("", "Source language code, for `moses`.")
    tgt_lang: str = option("", "Target language code, for `moses`.")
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

    def of(self, side: Side, name: str) -> Any:
        """`of("src", "lang")` is `src_lang`."""
        return getattr(self, f"{side}_{name}")

    def for_corpus(self, corpus: CorpusOptions) -> Self:
        return self.model_copy(update=corpus.model_dump(include=set(type(self).model_fields), exclude_none=True))


def translation_transforms(data: DataOptions, defaults: TransformOptions) -> TransformOptions:
    """What a model applies to new text: its validation corpus's transforms, or else a training corpus's."""
    corpora = [data.validation_corpus, *data.training_corpora.values()]
    candidates = [defaults.for_corpus(corpus) for corpus in corpora if corpus] or [defaults]
    return next((each for each in candidates if set(each.transforms) - {"filtertoolong"}), candidates[0])

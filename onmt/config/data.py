"""Options for corpora, vocabularies and batches."""

import re
from typing import Literal, Self

import pydantic

from onmt.config.base import Options, option

Side = Literal["src", "tgt"]
SIDES: tuple[Side, Side] = ("src", "tgt")
VALID = "valid"

MAX_SENTENCE_TOKENS = 2048
MAX_VOCAB_SIZE = 2_000_000


def is_validation(name: str) -> bool:
    """True for corpora named like `valid`, `valid_de` or `Validation2`, and not for `validated`."""
    return bool(re.match(r"valid(ation)?(?![a-z])", name.lower()))


def language_code(name: str) -> str:
    """One spelling for `pt_BR` and `pt-br`."""
    return name.strip().lower().replace("_", "-")


def language_tag(name: str) -> str:
    """The token that asks a multilingual model for that language."""
    return f">>{language_code(name)}<<"


class CorpusOptions(Options):
    """One corpus under `data`."""

    path_src: str = option(..., "Source sentences, one on each line.")
    path_tgt: str = option(..., "Their translations.")
    transforms: list[str] | None = option(None, "Replaces `transforms` for this corpus.")
    weight: float | None = option(
        None, "This corpus's share of the examples, in each direction. Default: 1, or see `sampling_temperature`.", gt=0
    )
    both_ways: bool = option(False, "Also use this corpus from target to source.")
    join_pairs: float = option(
        0, "The share of the pairs that training joins at random into longer ones, in twos to fours.", ge=0, le=1
    )
    made_up_words: float = option(
        0, "For each source word, so many made-up words go into both sides in training, to teach copying.", ge=0, le=1
    )
    src_lang: str | None = option(None, "Replaces `src_lang` for this corpus.")
    tgt_lang: str | None = option(None, "Replaces `tgt_lang` for this corpus.")
    src_prefix: str | None = option(None, "Replaces `src_prefix` for this corpus.")
    tgt_prefix: str | None = option(None, "Replaces `tgt_prefix` for this corpus.")
    src_suffix: str | None = option(None, "Replaces `src_suffix` for this corpus.")
    tgt_suffix: str | None = option(None, "Replaces `tgt_suffix` for this corpus.")


class DataOptions(Options):
    """Corpora."""

    data: dict[str, CorpusOptions] = option({}, "Corpora by name. `valid`, `valid_de` and the like are for validation.")
    train_src: str | None = option(None, "With `train_tgt`, replaces every corpus of `data`.")
    train_tgt: str | None = option(None, "The translations of `train_src`.")
    valid_src: str | None = option(None, "With `valid_tgt`, replaces every validation corpus.")
    valid_tgt: str | None = option(None, "The translations of `valid_src`.")
    dual_training: bool = option(False, "Also train on each corpus from target to source.")
    sampling_temperature: float = option(
        5, "If a model is multilingual and no corpus has a `weight`, a direction's share is its size^(1/this).", ge=0.1
    )
    skip_empty_level: Literal["silent", "warning", "error"] = option(
        "warning", "What to say about a pair with a blank side, which is never trained on."
    )
    save_data: str | None = option(None, "Prefix for vocabularies that have no name. Default: `save_model`.")
    overwrite: bool = option(False, "Let vocabulary and subword files be replaced. Never checkpoints.")
    cache_dir: str | None = option(
        None, "For encoded corpora and trained vectors. Default: `onmt_cache` beside `save_model`."
    )
    num_workers: int = option(2, "Processes that tokenise a large corpus.", ge=0)

    @pydantic.model_validator(mode="after")
    def _sides_come_together(self) -> Self:
        for name in ("train", "valid"):
            if (getattr(self, f"{name}_src") is None) != (getattr(self, f"{name}_tgt") is None):
                raise ValueError(f"{name}_src and {name}_tgt must be given together.")
        return self

    @property
    def training_corpora(self) -> dict[str, CorpusOptions]:
        named = {name: corpus for name, corpus in self.data.items() if not is_validation(name)}
        if self.train_src is None:
            return named
        return {"train": _with_paths(next(iter(named.values()), None), self.train_src, self.train_tgt)}

    @property
    def validation_corpora(self) -> dict[str, CorpusOptions]:
        """`valid` comes first."""
        names = sorted(filter(is_validation, self.data), key=lambda name: name != VALID)
        named = {name: self.data[name] for name in names}
        if self.valid_src is None:
            return named if self.train_src is None else {}
        like = next(iter((named or self.training_corpora).values()), None)
        return {VALID: _with_paths(like, self.valid_src, self.valid_tgt)}

    @property
    def validation_corpus(self) -> CorpusOptions | None:
        """The first, whose transforms a model applies when it translates."""
        return next(iter(self.validation_corpora.values()), None)

    @property
    def corpora(self) -> dict[str, CorpusOptions]:
        return self.training_corpora | self.validation_corpora

    @property
    def paths(self) -> list[str]:
        return [path for corpus in self.corpora.values() for path in (corpus.path_src, corpus.path_tgt)]


def _with_paths(like: CorpusOptions | None, source: str, target: str | None) -> CorpusOptions:
    return CorpusOptions.parse({**(like.model_dump() if like else {}), "path_src": source, "path_tgt": target})


class VocabOptions(Options):
    """Vocabularies."""

    src_vocab: str | None = option(None, "Source vocabulary file; built from the corpus if it is missing.")
    tgt_vocab: str | None = option(None, "The same for the target.")
    share_vocab: bool = option(
        False, "One vocabulary for both sides, with the source's file and limits. The default if multilingual."
    )
    src_vocab_size: int = option(32768, "Most source tokens, counting specials.", ge=5, le=MAX_VOCAB_SIZE)
    tgt_vocab_size: int = option(32768, "The same for the target.", ge=5, le=MAX_VOCAB_SIZE)
    src_words_min_frequency: int = option(0, "Leave out rarer source tokens.", ge=0)
    tgt_words_min_frequency: int = option(0, "The same for the target, even in BERT's vocabulary.", ge=0)
    vocab_size_multiple: int = option(8, "Pad the vocabularies to a multiple of this size.", ge=1, le=4096)
    default_specials: list[str] = option(["<unk>", "<blank>", "<s>", "</s>"], "The first tokens.")
    decoder_start_token: str = option("<s>", "The decoder's first input.")
    n_sample: int = option(-1, "`onmt_build_vocab` counts this many lines of each corpus; -1 or 0 for all.")
    learn_subwords: bool = option(False, "Learn the SentencePiece models that are named but missing.")
    learn_subwords_size: int = option(
        32000, "Most pieces of a learnt model, besides its 256 bytes.", ge=8, le=MAX_VOCAB_SIZE
    )
    learn_subwords_type: Literal["unigram", "bpe"] = option(
        "unigram", "How a learnt SentencePiece model splits words; `bpe` gives fewer pieces."
    )


class BatchOptions(Options):
    """Batches."""

    batch_size: int = option(64, "Sentences in a batch, or sentences × the longest length.", ge=1)
    batch_type: Literal["sents", "tokens"] = option("sents", "The unit of the batch sizes.")
    batch_size_multiple: int = option(1, "Round the sentences of a token batch down to a multiple.", ge=1)
    valid_batch_size: int | None = option(None, "Batch size in validation. Default: `batch_size`.", ge=1)
    bucket_size: int = option(262144, "Pairs that are sorted by length together.", ge=1)
    accum_count: list[pydantic.PositiveInt] = option([1], "Batches in one update, on each device.")
    accum_steps: list[int] = option([0], "The step after which each `accum_count` applies.")
    normalization: Literal["sents", "tokens"] = option("sents", "What an update's loss is divided by.")

    @pydantic.model_validator(mode="after")
    def _one_step_for_each_count(self) -> Self:
        if not self.accum_count or len(self.accum_count) != len(self.accum_steps):
            raise ValueError("accum_count and accum_steps must have the same number of values.")
        return self

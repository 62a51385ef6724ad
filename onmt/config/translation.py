"""Options for translating."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import pydantic

from onmt.config.base import Options, option
from onmt.config.data import MAX_SENTENCE_TOKENS
from onmt.config.evaluation import MbrOptions
from onmt.config.export import Quantization
from onmt.config.opennmt_keys import settle_keys
from onmt.config.training import Device
from onmt.config.transforms import TransformOptions

MAX_BEAM_SIZE = 1000
MAX_OUTPUT_TOKENS = 2 * MAX_SENTENCE_TOKENS + 10


class TranslateFiles(Options):
    """Files."""

    model: list[str] = option(..., "A checkpoint, several for an ensemble, or a CTranslate2 folder.", min_length=1)
    src: str = option(..., "Text to translate, a sentence or a paragraph on each line; `-` for standard input.")
    tgt: str | None = option(None, "Translations to score, or with `tgt_file_prefix` to start from.")
    tgt_file_prefix: bool = option(False, "Start each translation with its line of `tgt`.")
    tgt_scores: str | None = option(None, "Gets the log-probability of each line of `tgt`.")
    output: str = option("pred.txt", "Gets `n_best` lines for each line of `src`; `-` for standard output.")
    plugins: list[str] = option([], "Python files that define the model's own transforms, or a metric for `mbr`.")
    with_score: bool = option(False, "Add a tab and the score to each line.")
    verbose: bool = option(False, "Log each sentence with its translations and scores.")
    attn_debug: bool = option(False, "Log each translation's attention over the source.")
    report_time: bool = option(False, "Log the time and the speed.")
    log_file: str | None = option(None, "Also write the log to this file.")


class ScoreFiles(Options):
    """Files."""

    model: list[str] = option(..., "A checkpoint. An ensemble or a CTranslate2 folder gives no cosine.", min_length=1)
    src: str = option(..., "Source sentences, one on each line; `-` for standard input.")
    tgt: str = option(..., "Their translations.")
    output: str = option("-", "Gets a line for each pair; `-` for standard output.")
    plugins: list[str] = option([], "Python files that define the model's own transforms.")


class EngineOptions(Options):
    """Engine."""

    engine: Literal["pytorch", "ctranslate2"] = option("pytorch", "`ctranslate2` runs Transformers only.")
    quantization: Quantization | None = option(None, "Precision of CTranslate2's weights.")
    device: Device | None = option(None, "Default: `cuda` if `gpu` is set, otherwise `cpu`.")
    gpu: int = option(-1, "The GPU's index; -1 for the CPU.", ge=-1)
    precision: Literal["fp32", "fp16", "bf16", "auto"] = option(
        "fp32", "Precision of PyTorch's products. `auto` is bf16 where that is faster."
    )
    avg_raw_probs: bool = option(False, "An ensemble averages probabilities, not their logarithms.")

    @pydantic.model_validator(mode="after")
    def _quantization_needs_its_engine(self) -> Self:
        if self.quantization and self.engine != "ctranslate2":
            raise ValueError("quantization needs `-engine ctranslate2`.")
        return self

    @property
    def gpu_index(self) -> int | None:
        return self.gpu if self.gpu >= 0 else None


class SearchOptions(MbrOptions):
    """Search."""

    beam_size: int = option(5, "Hypotheses kept at each step, or samples drawn.", ge=1, le=MAX_BEAM_SIZE)
    n_best: int = option(1, "Translations of each sentence.", ge=1)
    fast: bool = option(
        False, "Give up a little quality for speed: the fastest engine and precision, a shortlist, and pruning."
    )
    finish_beam: bool = option(
        False, "After the best hypothesis has ended, search on until `beam_size` have. CTranslate2 always does."
    )
    split_sentences: bool | None = option(
        None, "Translate a line's sentences one by one. Default: on if the model takes raw text."
    )
    batch_size: int | None = option(
        None, "Sentences or source tokens in a batch. Default: chosen from the beam and the device.", ge=1
    )
    batch_type: Literal["sents", "tokens"] = option("sents", "The unit of `batch_size`.")
    length_penalty: Literal["avg", "wu", "none", "transformers"] = option(
        "avg",
        "What a log-probability is divided by. `transformers` counts tokens, and searches as that library does.",
    )
    alpha: float = option(1.0, "The exponent of the length penalty.")
    coverage_penalty: Literal["none", "wu", "summary"] = option("none", "Penalty on uneven attention.")
    beta: float = option(0.0, "The weight of the coverage penalty.")
    stepwise_penalty: bool = option(False, "Let the coverage penalty rank hypotheses at each step too.")
    min_length: int = option(0, "Fewest tokens of a translation.", ge=0, lt=MAX_OUTPUT_TOKENS)
    min_length_ratio: float = option(0, "Fewest tokens: this × the source's.", ge=0)
    max_length: int | None = option(None, "Most tokens of a translation.", ge=1)
    max_length_ratio: float | None = option(
        None, "Most tokens: this × the source's + 5. 0 for `max_length` alone. Default: 2 × + 10.", ge=0
    )
    block_ngram_repeat: int = option(0, "Never repeat an n-gram of this size.", ge=0)
    ignore_when_blocking: list[str] = option([], "N-grams with these tokens may repeat.")
    ban_unk_token: bool = option(False, "Never produce `<unk>`.")
    replace_unk: bool = option(False, "Replace `<unk>` by the source token with most attention.")
    phrase_table: str | None = option(None, "Lines of `source|||target`, in which `replace_unk` looks first.")
    random_sampling_topk: int = option(0, "Sample from the k likeliest tokens; -1 for all.", ge=-1)
    random_sampling_topp: float = option(0, "Sample from the likeliest tokens of this mass.", ge=0, le=1)
    random_sampling_temp: float = option(1.0, "Divides the logits before sampling.", ge=0)
    seed: int = option(-1, "Fixes the samples, if it is not negative.")

    @pydantic.model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        if self.n_best > self.beam_size and not self.mbr:
            raise ValueError(f"n_best ({self.n_best}) cannot exceed beam_size ({self.beam_size}).")
        if self.max_length is not None and self.min_length > self.max_length:
            raise ValueError(f"min_length ({self.min_length}) cannot exceed max_length ({self.max_length}).")
        return self

    @property
    def samples(self) -> bool:
        return self.random_sampling_topk != 0 or self.random_sampling_topp != 0

    @property
    def narrows(self) -> bool:
        """To the shortlist. Samples come from the model's whole distribution."""
        return self.fast and not self.samples

    @property
    def prunes(self) -> bool:
        """Only where one translation is wanted, since the weak hypotheses are what the others are made of."""
        return self.narrows and self.n_best == 1 < self.beam_size

    @property
    def follows_transformers(self) -> bool:
        """A hypothesis that ends leaves its place in the beam to the next best, and the search goes on for longer."""
        return self.length_penalty == "transformers" and self.beam_size > 1 and not (self.samples or self.prunes)

    def length_divisor(self, steps: int) -> float:
        """Of the log-probability of `steps` tokens. OpenNMT-py counts one more."""
        return {"avg": steps + 1, "wu": (steps + 6) / 6, "none": 1, "transformers": steps}[
            self.length_penalty
        ] ** self.alpha

    def least_length(self, source_length: int) -> int:
        """The tokens that come before any end symbol."""
        return max(self.min_length, int(self.min_length_ratio * source_length))

    def length_limit(self, source_length: int, forced_length: int = 0) -> int:
        """The most tokens to generate, counting the end symbol."""
        ratio = self.max_length_ratio
        if ratio == 0:
            by_source = self.max_length or 250
        else:
            by_source = 2 * source_length + 10 if ratio is None else int(ratio * source_length + 5)
        limit = max(by_source, self.least_length(source_length) + 1, forced_length + 1)
        return min(limit, self.max_length or limit, MAX_OUTPUT_TOKENS)


# Translation takes these in OpenNMT-py. `int8` did nothing there.
_WITHOUT_EFFECT = ("int8", "fp32", "share_vocab", "gpu_ranks", "world_size", "master_ip", "master_port", "timeout")


def translation_options(values: Mapping[str, Any], *more_groups: type[Options]) -> dict[str, Any]:
    """Refuses keys that translation does not know."""
    groups: list[type[Options]] = [EngineOptions, SearchOptions, TransformOptions, *more_groups]
    known = [key for group in groups for key in group.model_fields]
    settled = settle_keys(values, known, _WITHOUT_EFFECT)
    if str(values.get("gpu_ranks") or "[]") != "[]":
        settled.setdefault("gpu", 0)
    if settled.get("transforms") in ("none", ["none"]):
        settled["transforms"] = []
    if settled.get("precision") in ("", "int8"):
        del settled["precision"]
    return settled

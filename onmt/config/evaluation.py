"""Options for scoring translations."""

from typing import Self

import pydantic

from onmt.config.base import Options, option

MAX_RESAMPLES = 1_000_000
MAX_ALIGNED_WORDS = 1000  # on a line, for TER and METEOR
DEFAULT_MBR_CANDIDATES = 16
MAX_MBR_CANDIDATES = 512


class EvaluateFiles(Options):
    """Files."""

    ref: list[str] = option(..., "Reference translations, one sentence on each line.", min_length=1)
    hyp: list[str] = option(
        ..., "Systems' translations; `-` for standard input. The first is the baseline.", min_length=1
    )
    src: str | None = option(None, "The source sentences, for a metric of your own that reads them.")


class MetricOptions(Options):
    """Metrics."""

    metrics: list[str] = option(
        ["BLEU", "chrF", "TER", "METEOR", "ROUGE-L", "precision"], "The scores to compute.", min_length=1
    )
    plugins: list[str] = option([], "Python files to run first, which can add metrics.")
    lowercase: bool = option(False, "Ignore case. METEOR always does, and TER unless told otherwise.")
    tgt_lang: str | None = option(None, "The translations' language. Default: what the references' script shows.")
    tokenize: str | None = option(
        None, "sacreBLEU's tokeniser: 13a, intl, zh, char, none, ... Default: the one that suits the language."
    )
    ter_normalized: bool = option(False, "TER splits off punctuation, like tercom's -N.")
    ter_case_sensitive: bool = option(False, "TER tells cases apart, like tercom's -s.")
    meteor_language: str | None = option(None, "Replaces `tgt_lang` for METEOR's stemmer or the jar.")
    wordnet: str | None = option(None, "A WordNet 3 folder, with which METEOR matches English synonyms.")
    meteor_jar: str | None = option(None, "The jar of Meteor 1.5, which then computes METEOR. Needs Java.")

    @pydantic.model_validator(mode="after")
    def _choices_agree(self) -> Self:
        if self.wordnet and self.meteor_jar:
            raise ValueError("give wordnet or meteor_jar, not both: the jar has its own synonyms.")
        if self.lowercase and self.ter_case_sensitive:
            raise ValueError("lowercase and ter_case_sensitive contradict each other.")
        return self


class MbrOptions(Options):
    """Minimum Bayes risk decoding."""

    mbr: str | None = option(None, "Take the candidate that this metric, such as chrF, finds closest to all of them.")
    mbr_candidates: int | None = option(
        None,
        f"Their number: a beam's best, or samples. Default: {DEFAULT_MBR_CANDIDATES}, or `beam_size` if that is more.",
        ge=1,
        le=MAX_MBR_CANDIDATES,
    )


class ResamplingOptions(Options):
    """Paired tests."""

    resamples: int = option(2000, "Random draws for each p-value and interval.", ge=100, le=MAX_RESAMPLES)
    seed: int = option(1, "Fixes the draws.", ge=0)


class OutputOptions(Options):
    """Output."""

    # pydantic's models have a method named `json`; the command takes `-json` for this.
    as_json: bool = option(False, "Print JSON, not tables.")

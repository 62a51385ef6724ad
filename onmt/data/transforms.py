"""From a line of text to tokens, and back."""

import dataclasses
import functools
import json
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from onmt.config.data import SIDES, Side
from onmt.config.transforms import TransformOptions
from onmt.data import subwords
from onmt.data.onmttok import OnmtTokenizer
from onmt.data.subwords import Assets
from onmt.data.wordpiece import WordPiece
from onmt.errors import ConfigError

SUBWORD_TRANSFORMS: dict[str, Callable[[TransformOptions, Side, Assets, bool], Transform]] = {
    "sentencepiece": subwords.SentencePiece,
    "bpe": subwords.Bpe,
    "onmt_tokenize": OnmtTokenizer,
}
_LEAST_MARKED_SHARE = 0.1
_SAMPLING = threading.Lock()
_CASE_MARKUP = ["｟mrk_case_modifier_C｠", "｟mrk_begin_case_region_U｠", "｟mrk_end_case_region_U｠"]


def split_tokens(line: str) -> list[str]:
    """Spaces, tabs and CRs separate tokens. Other white space, such as U+00A0, stays inside them."""
    tokens = line.replace("\t", " ").replace("\r", " ").replace("\n", " ").split(" ")
    return tokens if all(tokens) else list(filter(None, tokens))


class Transform(Protocol):
    def apply(self, line: str) -> str | None:
        """None drops the line."""

    def undo(self, line: str) -> str: ...


def moses_language(options: TransformOptions, side: Side) -> str:
    """sacremoses would take English rules, without a word, for "FR", "fr-CA" or "french"."""
    if not (code := re.fullmatch(r"([a-z]{2,3})([-_][a-z0-9]+)*", options.of(side, "lang").lower())):
        raise ConfigError(f"The moses transform needs a language code in {side}_lang, such as 'fr' or 'en'.")
    return code[1]


class Moses:
    def __init__(self, options: TransformOptions, side: Side) -> None:
        import sacremoses

        language = moses_language(options, side)
        self.tokenizer = sacremoses.MosesTokenizer(language)
        self.detokenizer = sacremoses.MosesDetokenizer(language)

    def apply(self, line: str) -> str:
        return self.tokenizer.tokenize(line, return_str=True)

    def undo(self, line: str) -> str:
        return self.detokenizer.detokenize(line.split(" "))


class Lowercase:
    def apply(self, line: str) -> str:
        return line.lower()

    def undo(self, line: str) -> str:
        return line


@dataclasses.dataclass
class Affixes:
    prefix: str = ""
    suffix: str = ""

    def apply(self, line: str) -> str:
        return f"{self.prefix} {line} {self.suffix}"

    def undo(self, line: str) -> str:
        return f" {line} ".removeprefix(f" {self.prefix} ").removesuffix(f" {self.suffix} ").strip(" ")


@dataclasses.dataclass
class LengthFilter:
    most_tokens: int

    def apply(self, line: str) -> str | None:
        # Short lines need no splitting.
        fits = len(line) <= self.most_tokens or len(split_tokens(line)) <= self.most_tokens
        return line if fits else None

    def undo(self, line: str) -> str:
        return line


class Pipeline:
    """One side's transforms. Only in `training` does it drop lines, cut them or sample subwords."""

    def __init__(self, options: TransformOptions, side: Side, assets: Assets, training: bool = False) -> None:
        self.options, self.side, self.assets, self.training = options, side, assets, training
        self.sampled = training and subwords.is_sampled(options, side)
        self.most_tokens = (options.of(side, "seq_length_trunc") or None) if training else None

    @functools.cached_property
    def steps(self) -> list[tuple[str, Transform]]:
        """Built on first use: text that is already in pieces needs no subword model."""
        names: list[str] = [n for n in self.options.transforms if self.training or n != "filtertoolong"]
        if self.side == "src" and subwords.WORDPIECE_ASSET in self.assets:
            names = [name for name in names if name not in SUBWORD_TRANSFORMS]
            names.insert(names.index("filtertoolong") if "filtertoolong" in names else len(names), "wordpiece")
        return [(name, self._build(name)) for name in names]

    def _build(self, name: str) -> Transform:
        options, side = self.options, self.side
        match name:
            case "moses":
                return Moses(options, side)
            case "lowercase":
                return Lowercase()
            case "prefix" | "suffix":
                return Affixes(**{name: options.of(side, name)})
            case "filtertoolong":
                return LengthFilter(options.of(side, "seq_length") - (2 if side == "tgt" else 0))
            case "wordpiece":
                return WordPiece(json.loads(self.assets[subwords.WORDPIECE_ASSET]))
        return SUBWORD_TRANSFORMS[name](options, side, self.assets, self.sampled)

    def are_split(self, lines: Sequence[str]) -> list[bool]:
        """Which lines are in pieces already. BPE leaves some lines unmarked, so those go with the others."""
        names = [name for name in self.options.transforms if name in SUBWORD_TRANSFORMS]
        if not names:
            return [False] * len(lines)
        marked = [any(subwords.is_split(line, name) for name in names) for line in lines]
        if "sentencepiece" not in names and sum(marked) > _LEAST_MARKED_SHARE * len(lines):
            return [True] * len(lines)
        return marked

    def apply(self, line: str, is_split: bool = False, without: Sequence[str] = ()) -> list[str]:
        """A blank or dropped line has no tokens."""
        if not line or line.isspace():
            return []
        steps = self.steps
        if is_split:
            without = [*without, "moses", "lowercase", *SUBWORD_TRANSFORMS]
        elif steps:
            line = line.replace("\t", " ").replace("\r", " ")
        for name, transform in steps:
            if name not in without:
                if (transformed := transform.apply(line)) is None:
                    return []
                line = transformed
        return split_tokens(line)[: self.most_tokens] if self.most_tokens else split_tokens(line)

    def apply_all[Kept](self, lines: Sequence[str], seed: int, keep: Callable[[list[str]], Kept]) -> list[Kept]:
        """What `keep` makes of each line's tokens, while they are in the cache. The seed decides the samples."""

        def work() -> list[Kept]:
            for _, transform in self.steps:
                if self.sampled and hasattr(transform, "seed"):
                    transform.seed(seed)
            return list(map(keep, map(self.apply, lines, self.are_split(lines), strict=True)))

        if not self.sampled:
            return work()
        # pyonmttok reads the seed once in each thread, and the others share Python's generator.
        with _SAMPLING, ThreadPoolExecutor(1) as new_thread:
            return new_thread.submit(work).result()

    def undo(self, tokens: Sequence[str]) -> str:
        line = " ".join(tokens)
        for _, transform in reversed(self.steps):
            line = line and transform.undo(line)
        return " ".join(split_tokens(line))

    def prefix_tokens(self) -> list[str]:
        """What starts every line of this side."""
        names = list(self.options.transforms)
        if "prefix" not in names or not (line := self.options.of(self.side, "prefix")):
            return []
        return self.apply(line, without=[*names[: names.index("prefix") + 1], "suffix"])


def special_tokens(options: TransformOptions) -> dict[Side, list[str]]:
    """Tokens that transforms add, which a vocabulary must hold even if its file does not."""
    specials: dict[Side, list[str]] = {side: [] for side in SIDES}
    for side in SIDES:
        for name in options.transforms:
            if name in ("prefix", "suffix"):
                specials[side] += split_tokens(options.of(side, name))
            elif name == "onmt_tokenize" and options.of(side, "onmttok_kwargs").get("case_markup"):
                specials[side] += _CASE_MARKUP
    return specials

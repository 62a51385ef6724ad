"""From lines of text to tokens, and back."""

import functools
import json
import threading
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, cast

from onmt.config.data import SIDES, Side
from onmt.config.transform_names import USERS_TRANSFORMS, check_transform_names
from onmt.config.transforms import LANGUAGE_TAG, TransformOptions
from onmt.data import subwords
from onmt.data.moses import Moses
from onmt.data.onmttok import OnmtTokenizer
from onmt.data.pretrained.conventions import CONVENTIONS_ASSET
from onmt.data.pretrained.text import PretrainedText
from onmt.data.protect import SLOTS, Protect
from onmt.data.transform import Assets, Transform, split_tokens
from onmt.data.vocab import BYTES
from onmt.data.wordpiece import WordPiece
from onmt.errors import UserError
from onmt.plugins import portable

_CASE_MARKUP = ["｟mrk_case_modifier_C｠", "｟mrk_begin_case_region_U｠", "｟mrk_end_case_region_U｠"]


class _Lowercase(Transform):
    """Lowers every letter, for good."""

    def apply(self, lines: Sequence[str]) -> list[str]:
        return [line.lower() for line in lines]


class _Prefix(Transform):
    """Puts tokens before each line."""

    def apply(self, lines: Sequence[str]) -> Sequence[str]:
        if self.side == "src" and self.options.prefix_in_use == self.options.src_tag:
            return lines  # the pipeline adds it, unless a line brings its own
        return [f"{self.options.of(self.side, 'prefix')} {line}" for line in lines]

    def undo(self, lines: Sequence[str]) -> list[str]:
        return [f"{line} ".removeprefix(f"{self.options.of(self.side, 'prefix')} ").strip(" ") for line in lines]


class _Suffix(Transform):
    """Puts tokens after each line."""

    def apply(self, lines: Sequence[str]) -> list[str]:
        return [f"{line} {self.options.of(self.side, 'suffix')}" for line in lines]

    def undo(self, lines: Sequence[str]) -> list[str]:
        return [f" {line}".removesuffix(f" {self.options.of(self.side, 'suffix')}").strip(" ") for line in lines]


class _LengthFilter(Transform):
    """Drops lines of too many tokens."""

    def apply(self, lines: Sequence[str]) -> list[str]:
        most = self.options.of(self.side, "seq_length") - (2 if self.side == "tgt" else 0)
        # Short lines need no splitting.
        return [line if len(line) <= most or len(split_tokens(line)) <= most else "" for line in lines]


class _WordPieces(Transform):
    """The pieces of the BERT that reads the source."""

    @functools.cached_property
    def tokenizer(self) -> WordPiece:
        return WordPiece(json.loads(self.assets[subwords.WORDPIECE_ASSET]))

    def apply(self, lines: Sequence[str]) -> list[str]:
        return list(map(self.tokenizer.apply, lines))

    def undo(self, lines: Sequence[str]) -> list[str]:
        return list(map(self.tokenizer.undo, lines))


# Their last argument says whether to sample.
SUBWORD_TRANSFORMS: dict[str, Callable[[TransformOptions, Side, Assets, bool], Any]] = {
    "sentencepiece": subwords.SentencePiece,
    "bpe": subwords.Bpe,
    "onmt_tokenize": OnmtTokenizer,
}
_BUILT_IN: dict[str, type[Transform]] = {
    "protect": Protect,
    "moses": Moses,
    "lowercase": _Lowercase,
    "prefix": _Prefix,
    "suffix": _Suffix,
    "filtertoolong": _LengthFilter,
    "wordpiece": _WordPieces,
    "pretrained": PretrainedText,
}
_ALSO_ON_PIECES = ("prefix", "suffix", "filtertoolong", "wordpiece", "pretrained")


class Pipeline:
    """One side's transforms. Only in `training` does it drop lines, cut them or sample subwords."""

    def __init__(
        self,
        options: TransformOptions,
        side: Side,
        assets: Assets,
        training: bool = False,
        users_transforms: Mapping[str, type[Transform]] = USERS_TRANSFORMS,
    ) -> None:
        self.options, self.side, self.assets, self.training = options, side, assets, training
        self.users_transforms = {name: each for name, each in users_transforms.items() if name in options.transforms}
        check_transform_names(name for name in options.transforms if name not in self.users_transforms)
        self.sampled = training and subwords.is_sampled(options, side)
        self.most_tokens = (options.of(side, "seq_length_trunc") or None) if training else None
        if CONVENTIONS_ASSET in assets:
            self.most_tokens = None  # its own step cuts, and spares the marks
        self.is_split = subwords.PieceDetector(options, side, assets)
        self._seeded = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        users = {name: portable(name, transform) for name, transform in self.users_transforms.items()}
        return Pipeline, (self.options, self.side, self.assets, self.training, users)

    @functools.cached_property
    def steps(self) -> list[tuple[str, Transform]]:
        """Built on first use: text that is already in pieces needs no subword model."""
        names = [name for name in self.options.transforms if self.training or name != "filtertoolong"]
        names.sort(key=lambda name: name != "protect")  # it works on raw text
        if self.side == "src" and subwords.WORDPIECE_ASSET in self.assets:
            names = [name for name in names if name not in SUBWORD_TRANSFORMS]
            names.insert(names.index("filtertoolong") if "filtertoolong" in names else len(names), "wordpiece")
        if CONVENTIONS_ASSET in self.assets:
            names = sorted([*names, "pretrained"], key=lambda name: name == "filtertoolong")
        return [(name, self._build(name)) for name in names]

    @functools.cached_property
    def pretrained(self) -> PretrainedText | None:
        return cast(PretrainedText, dict(self.steps)["pretrained"]) if CONVENTIONS_ASSET in self.assets else None

    def _build(self, name: str) -> Transform:
        if name in SUBWORD_TRANSFORMS:
            return SUBWORD_TRANSFORMS[name](self.options, self.side, self.assets, self.sampled)
        return (_BUILT_IN | self.users_transforms)[name](self.options, self.side, self.assets, self.training)

    def clean(self, line: str) -> str:
        if line.isspace():
            return ""
        line = line.replace("\t", " ").replace("\r", " ").replace("\n", " ")
        return line if self.options.legacy_text else unicodedata.normalize("NFC", line)

    def take_tag(self, line: str) -> tuple[str, str]:
        """The tag that starts a source, if any, and the rest."""
        if self.side == "tgt" or (self.options.legacy_text and self.training):
            return "", line
        start = line.lstrip(" ")
        if start.startswith(self._written_tags):
            tag = next(tag for tag in self._written_tags if start.startswith(tag))
            return tag.rstrip(" "), start.removeprefix(tag).lstrip(" ")
        if not self.options.legacy_text and (found := LANGUAGE_TAG.match(start)):
            return found[0], start[found.end() :].lstrip(" ")
        return "", line

    @functools.cached_property
    def _written_tags(self) -> tuple[str, ...]:
        """As they would start a line, the longest first. A prefix of plain words would be ordinary text there."""
        tags = [tag for tag in self.options.src_tags if not tag.replace(" ", "").isalnum()]
        return tuple(sorted((tag if LANGUAGE_TAG.fullmatch(tag) else f"{tag} " for tag in tags), key=len, reverse=True))

    def tokenize(self, lines: Sequence[str], tags: Sequence[str] = (), without: Collection[str] = ()) -> list[str]:
        """Clean lines with spaces between their tokens, each after its tag. A dropped line is blank."""
        lines, are_raw = list(lines), [not self.is_split(line) for line in lines]
        if not any(lines):
            return lines
        # A language's tag is one token, so it comes after the transforms. Other tags go where `prefix` is.
        late = set(filter(None, tags))
        if "prefix" in self.options.transforms:
            late = {tag for tag in late if tag.startswith(">>") and tag.endswith("<<") and not self.options.legacy_text}
        for name, transform in self.steps:
            if name in without:
                continue
            chosen = [i for i, line in enumerate(lines) if line and (are_raw[i] or name in _ALSO_ON_PIECES)]
            results = _one_for_each(name, transform.apply, [lines[index] for index in chosen])
            for index, result in zip(chosen, results, strict=True):
                lines[index] = result
            if name == "prefix" and tags:
                lines = _after_tags(["" if tag in late else tag for tag in tags], lines)
        if self.pretrained and (tags or self.side == "tgt"):  # it has marks of its own for the tags' languages
            named = {tag: self.options.src_tags.get(tag) or tag[2:-2] for tag in late}
            languages = [named.get(tag, self.options.tgt_lang) for tag in tags or [""] * len(lines)]
            return [line and self.pretrained.framed(line, each) for line, each in zip(lines, languages, strict=True)]
        return _after_tags([tag if tag in late else "" for tag in tags], lines) if late else lines

    def seed(self, seed: int) -> None:
        for _, transform in self.steps:
            transform.seed(seed)

    def apply_all[Kept](self, lines: Sequence[str], seed: int, keep: Callable[[list[str]], Kept]) -> list[Kept]:
        """What `keep` makes of each line's tokens, while they are in the cache. The seed decides the samples."""
        return [keep(split_tokens(line)[: self.most_tokens]) for line in self.tokenize_raw(lines, seed)]

    def tokenize_raw(self, lines: Sequence[str], seed: int) -> list[str]:
        """With spaces between the tokens, and not yet cut to `most_tokens`."""
        lines, tags = list(map(self.clean, lines)), []
        if self.side == "src":
            tagged, default = list(map(self.take_tag, lines)), self.options.src_tag
            tags, lines = [tag or default for tag, _ in tagged], [rest for _, rest in tagged]
        with self._seeded:
            if self.training:
                self.seed(seed)
            return self.tokenize(lines, tags)

    def apply(self, line: str) -> list[str]:
        """A blank or dropped line has no tokens."""
        return self.apply_all([line], 0, list)[0]

    def apply_to_pairs(self, pairs: Sequence[tuple[str, str]], seed: int) -> Sequence[tuple[str, str]]:
        names = {"protect", *self.users_transforms}.intersection(self.options.transforms)
        if not names:
            return pairs
        tagged = [self.take_tag(self.clean(source)) for source, _ in pairs]
        pairs = [(source, self.clean(target)) for (_, source), (_, target) in zip(tagged, pairs, strict=True)]
        with self._seeded:
            for name, transform in self.steps:
                if name in names:
                    transform.seed(seed)
                    pairs = _one_for_each(name, transform.apply_to_pairs, pairs)
        sources = _after_tags([tag for tag, _ in tagged], [source for source, _ in pairs])
        return [(source, target) for source, (_, target) in zip(sources, pairs, strict=True)]

    def undo_all(self, sentences: Sequence[Sequence[str]]) -> list[str]:
        lines = [" ".join(tokens) for tokens in sentences]
        for name, transform in reversed(self.steps if any(lines) else []):
            results = iter(_one_for_each(name, transform.undo, list(filter(None, lines))))
            lines = [line and next(results) for line in lines]
        return [" ".join(split_tokens(line)) for line in lines]

    def undo(self, tokens: Sequence[str]) -> str:
        return self.undo_all([tokens])[0]

    def prefix_tokens(self) -> list[str]:
        """What starts every target."""
        names = list(self.options.transforms)
        if "prefix" not in names or not (line := self.options.tgt_prefix):
            return split_tokens(self.pretrained.framed("", self.options.tgt_lang)) if self.pretrained else []
        return split_tokens(self.tokenize([line], without=[*names[: names.index("prefix") + 1], "suffix"])[0])


def _after_tags(tags: Sequence[str], lines: Sequence[str]) -> list[str]:
    return [f"{tag} {line}" if tag and line.strip(" ") else line for tag, line in zip(tags, lines, strict=True)]


def _one_for_each[Item](name: str, method: Callable[[list[Item]], Sequence[Item]], items: list[Item]) -> list[Item]:
    if len(results := list(method(items)) if items else []) != len(items):
        raise UserError(f"The transform '{name}' gave {len(results)} results for {len(items)}. A blank drops a line.")
    return results


def tokenize_pairs(pipelines: Mapping[Side, Pipeline], pairs: Sequence[Any], seed: int) -> dict[Side, list[str]]:
    pairs = pipelines["src"].apply_to_pairs(pairs, seed + 2)
    return {side: pipelines[side].tokenize_raw([pair[i] for pair in pairs], seed + i) for i, side in enumerate(SIDES)}


def apply_to_pairs[Kept](
    pipelines: Mapping[Side, Pipeline], pairs: Sequence[Any], seed: int, keep: Callable[[list[str], Side], Kept]
) -> tuple[list[Kept], list[Kept]]:
    """What `keep` makes of the tokens of each source, and of each target."""
    sources, targets = (
        [keep(split_tokens(line)[: pipelines[side].most_tokens], side) for line in lines]
        for side, lines in tokenize_pairs(pipelines, pairs, seed).items()
    )
    return sources, targets


def special_tokens(options: TransformOptions, assets: Assets) -> dict[Side, list[str]]:
    """Tokens that transforms add, which a vocabulary must hold even if its file does not."""
    specials: dict[Side, list[str]] = {"src": split_tokens(options.src_tag), "tgt": []}
    for side in SIDES:
        for name in options.transforms:
            if name in ("prefix", "suffix"):
                specials[side] += split_tokens(options.of(side, name))
            elif name == "protect":
                specials[side] += SLOTS
            elif name == "onmt_tokenize" and options.of(side, "onmttok_kwargs").get("case_markup"):
                specials[side] += _CASE_MARKUP
        if subwords.falls_back_to_bytes(options, side, assets):
            specials[side] += BYTES
    return specials

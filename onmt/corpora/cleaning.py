"""Deciding which pairs to drop. Their text waits on the disk, and only a few numbers for each stay in memory."""

import array
import enum
import hashlib
import re
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from onmt.config.corpora import CleaningOptions
from onmt.corpora.language_check import LanguageCheck
from onmt.errors import UserError

RATIO_SLACK = 10  # characters added to both sides, since short sentences vary most
FEWEST_TO_DOUBT_A_SIDE = 3

_ASCII_MARKS = f"{string.punctuation} ".encode()
_OTHER_MARKS = re.compile("[\xa0¡«»¿\u2000-\u206f\u3000-\u3002「」！，：；？،؟।\ufeff]")


class Reason(enum.IntEnum):
    """Why a pair is dropped. The first that applies counts."""

    kept = 0
    empty = enum.auto()
    too_long = enum.auto()
    copied = enum.auto()
    wrong_language = enum.auto()
    duplicate = enum.auto()
    length_ratio = enum.auto()
    misaligned = enum.auto()


@dataclass(frozen=True)
class Corpus:
    """Every pair that was read. Each array has an entry for each."""

    files: tuple[Path, Path]
    numbers: np.ndarray  # of the line or unit in the user's file
    source_keys: np.ndarray  # equal for sources that differ only in case, spaces and punctuation
    reasons: np.ndarray

    def lines(self, side: int) -> Iterator[bytes]:
        with open(self.files[side], "rb") as stream:
            yield from stream

    def __iter__(self) -> Iterator[tuple[str, str]]:
        for source, target in zip(self.lines(0), self.lines(1), strict=True):
            yield source[:-1].decode(), target[:-1].decode()


def clean(
    pairs: Iterable[tuple[int, str, str]], languages: list[str], options: CleaningOptions, scratch: Path
) -> Corpus:
    checks = [] if "wrong_language" in options.keep else [LanguageCheck(language) for language in languages]
    files = scratch / "sources", scratch / "targets"
    numbers, lengths, reasons = array.array("I"), array.array("I"), bytearray()
    source_keys, pair_keys = bytearray(), bytearray()
    with open(files[0], "wb") as sources, open(files[1], "wb") as targets:
        for number, source, target in pairs:
            source_line, target_line = f"{source}\n".encode(), f"{target}\n".encode()
            sources.write(source_line)
            targets.write(target_line)
            source_letters, target_letters = _letters(source), _letters(target)
            if not (source_letters and target_letters):
                reason = Reason.empty
            elif max(len(source), len(target)) > options.max_length:
                reason = Reason.too_long
            elif source_letters == target_letters:
                reason = Reason.kept if "copied" in options.keep else Reason.copied
            elif checks and checks[0].is_foreign(source, target) | checks[1].is_foreign(target, source):
                reason = Reason.wrong_language
            else:
                reason = Reason.kept
            reasons.append(reason)
            numbers.append(number)
            lengths.extend((len(source), len(target)))
            source_keys += _key(source_letters)
            pair_keys += _key(source_line + target_line)
    _refuse_misnamed_sides(checks)

    corpus = Corpus(files, np.asarray(numbers), np.frombuffer(source_keys, "<u8"), np.frombuffer(reasons, np.uint8))
    if "duplicate" not in options.keep:
        kept = np.flatnonzero(corpus.reasons == Reason.kept)
        _, first = np.unique(np.frombuffer(pair_keys, "<u8")[kept], return_index=True)
        corpus.reasons[np.delete(kept, first)] = Reason.duplicate
    if len(kept := np.flatnonzero(corpus.reasons == Reason.kept)):
        ratios = _length_ratios(np.asarray(lengths, np.float32).reshape(-1, 2)[kept])
        corpus.reasons[kept[ratios > options.max_ratio]] = Reason.length_ratio
    return corpus


def _letters(sentence: str) -> bytes:
    if not sentence.isascii():
        sentence = _OTHER_MARKS.sub("", sentence)
    return sentence.lower().encode().translate(None, _ASCII_MARKS)


def _key(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=8).digest()


def _length_ratios(lengths: np.ndarray) -> np.ndarray:
    """Longer side over shorter, once the terser language is scaled up: a Chinese character says more than a letter."""
    usual = np.median(lengths[:, 0] / lengths[:, 1])
    scaled = lengths * np.array([max(1 / usual, 1), max(usual, 1)], np.float32) + RATIO_SLACK
    return scaled.max(axis=1) / scaled.min(axis=1)


def _refuse_misnamed_sides(checks: list[LanguageCheck]) -> None:
    """Dropping most of a side would leave its short sentences, which are just as wrong."""
    problems = [
        f"the side given as '{check.language}' is mostly '{check.foreign.most_common(1)[0][0]}'"
        for check in checks
        if check.foreign.total() >= max(check.confirmed + 1, FEWEST_TO_DOUBT_A_SIDE)
    ]
    if problems:
        raise UserError(
            f"Nothing was written: {', and '.join(problems)}. Check the order of -langs against the files or "
            "columns. If they are right, give -keep wrong_language."
        )

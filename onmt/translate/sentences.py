"""Splitting a line into sentences, and joining their translations."""

import itertools
import re
from collections.abc import Sequence

import regex

from onmt.data.spans import find_spans, replace_spans

_MAY_END = regex.compile(r"[\p{Sentence_Terminal}…;][^\p{L}\p{N}]*[\p{L}\p{N}]")
_INITIAL = regex.compile(r"(?<![\p{L}\p{N}'’])\p{Lu}\. *$")  # as in M. Dupont, or J. K. Rowling
# sentencex takes these for abbreviations (Me., No. 5, vol. 2), but before a capital they are words that end a sentence.
_EVERYDAY_WORD = regex.compile(r"\b(?:me|no|OK|ill|art|[Mm]ay|miss|fed|sec|vol|mar|mag)(?=\. +\p{Lu}\P{Lu})")
_CLOSING = re.compile(r"(?:\s*</[^<>]+>)+\s*")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff01-\uff65][\p{Pe}\p{Pf}]*$")


def split_sentences(line: str, language: str) -> list[str]:
    """sentencex proposes the cuts. A wrong cut costs more than a missed one, so doubtful ones are not made."""
    if not _MAY_END.search(line):
        return [line]
    import sentencex

    # No cut falls in an address or a tag.
    masked = replace_spans(line, [(span, "¤" * (span[1] - span[0])) for span in find_spans(line)])
    masked = _EVERYDAY_WORD.sub(lambda word: "x" * len(word[0]), masked)
    cuts, has_capitals = [0], not masked.islower()
    for cut in itertools.accumulate(map(len, sentencex.segment(language or "en", masked)[:-1])):
        if closing := _CLOSING.match(line, cut):
            cut = closing.end()
        if (
            cuts[-1] < cut < len(line)
            and _is_boundary(line, cut, has_capitals)
            and not _INITIAL.search(masked[max(0, cut - 8) : cut])
        ):
            cuts.append(cut)
    # What has no words, such as a list's number or a last emoji, is no sentence of its own.
    starts = [start for start, end in itertools.pairwise([*cuts, len(line)]) if _has_letters(masked[start:end])]
    return [line[start:end].strip(" ") for start, end in itertools.pairwise([0, *starts[1:], len(line)])]


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _is_boundary(line: str, cut: int, has_capitals: bool) -> bool:
    before, following = line[max(0, cut - 8) : cut], line[cut]
    is_apart = before[-1].isspace() or before[-1] == ">" or not before[-1].isascii() or following == "<"
    # A small letter after a stop means an abbreviation, unless all are small. In tokenised text, nothing tells.
    goes_on = following.islower() and before.rstrip().endswith((".", "…") if has_capitals else (" .", "..", "…"))
    return is_apart and not goes_on


def join_sentences(translations: Sequence[str]) -> str:
    """With spaces, except where the script has none."""
    parts = list(filter(None, translations))
    return "".join(part if _UNSPACED.search(part[-4:]) else f"{part} " for part in parts[:-1]) + "".join(parts[-1:])

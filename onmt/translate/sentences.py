"""Splitting a line into sentences, and joining their translations."""

import itertools
import re
from collections.abc import Sequence

import regex

from onmt.data.spans import find_spans, replace_spans

_FIRST_STOP, _WORD_CHARACTER = regex.compile(r"[\p{Sentence_Terminal}…;]"), regex.compile(r"[\p{L}\p{N}]")
_BLOCK_END = r"</(?:p|li|div|h[1-6]|t[dhr]|title|d[dt]|option|blockquote)>"
# Ends that sentencex does not know: a line break, a block of HTML, and the stops of Khmer and Tibetan.
_CERTAIN_END = re.compile(rf"\n|{_BLOCK_END}|[។៕] *|།[། ]*", re.IGNORECASE)
_ENDS_BLOCK = re.compile(rf"{_BLOCK_END}$", re.IGNORECASE)
_ENCLOSING = regex.compile(r"[\p{Ps}\p{Pe}\p{Pi}\p{Pf}\"]")
_CLOSER = regex.compile(r"[\p{Pe}\p{Pf}]|\"(?!\w)")
_LONG_WORD_ENDS = regex.compile(r"\p{Ll}{5}\. $")  # too long for an abbreviation that sentencex lacks
_INITIAL = regex.compile(r"(?<![\p{L}\p{N}'’])\p{Lu}\. *$")  # as in M. Dupont, or J. K. Rowling
# sentencex takes these for abbreviations (Me., No. 5, vol. 2), but before a capital they are words that end a sentence.
_EVERYDAY_WORD = regex.compile(
    r"\b(?:me|no|OK|ill|art|[Mm]ay|miss|fed|sec|vol|mar|mag|(?<=\b\p{Ll}{2,12}) I)(?=\. +\p{Lu}\P{Lu})"
)
_CLOSING = re.compile(r"(?:\s*</[^<>]+>)+\s*")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff01-\uff65][\p{Pe}\p{Pf}]*$")


def split_sentences(line: str, language: str) -> list[str]:
    """sentencex proposes the cuts. A wrong cut costs more than a missed one, so doubtful ones are not made."""
    stop = _FIRST_STOP.search(line)
    if not (stop and _WORD_CHARACTER.search(line, stop.end())) and not _CERTAIN_END.search(line):
        return [line]
    # No cut falls in an address or a tag.
    masked = replace_spans(line, [(span, "¤" * (span[1] - span[0])) for span in find_spans(line)])
    masked = _EVERYDAY_WORD.sub(lambda word: "x" * len(word[0]), masked)
    certain = {end.end() for end in _CERTAIN_END.finditer(line)}
    cuts, has_capitals = [0], not masked.islower()
    for proposed in sorted(certain | _proposed_cuts(masked, language)):
        cut = closing.end() if (closing := _CLOSING.match(line, proposed)) else proposed
        if cuts[-1] < cut < len(line) and (
            proposed in certain
            or (_is_boundary(line, cut, has_capitals) and not _INITIAL.search(masked[max(0, cut - 8) : cut]))
        ):
            cuts.append(cut)
    # What has no words, such as a list's number or a last emoji, is no sentence of its own.
    starts = [start for start, end in itertools.pairwise([*cuts, len(line)]) if _has_letters(masked[start:end])]
    bounds = itertools.pairwise([0, *starts[1:], len(line)])
    return [line[start:end].replace("\n", " ").strip(" ") for start, end in bounds]


def _proposed_cuts(masked: str, language: str) -> set[int]:
    import sentencex

    def cuts(text: str) -> set[int]:
        return set(itertools.accumulate(map(len, sentencex.segment(language or "en", text.replace("\n", " "))[:-1])))

    # sentencex never cuts inside quotes or brackets, which may hold a whole paragraph.
    opened, enclosures = _ENCLOSING.subn("¤", masked)
    inner = {cut for cut in cuts(opened) if not _CLOSER.match(masked, cut)} if enclosures else set()
    return cuts(masked) | inner


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _is_boundary(line: str, cut: int, has_capitals: bool) -> bool:
    before, following = line[max(0, cut - 8) : cut], line[cut]
    is_apart = before[-1].isspace() or before[-1] == ">" or not before[-1].isascii() or following == "<"
    is_apart = is_apart or bool(_UNSPACED.match(following))
    # A small letter after a stop means an abbreviation, unless all are small. In tokenised text, nothing tells.
    goes_on = following.islower() and before.rstrip().endswith((".", "…") if has_capitals else (" .", "..", "…"))
    return is_apart and (not goes_on or bool(_LONG_WORD_ENDS.search(before)))


def join_sentences(translations: Sequence[str]) -> str:
    """With spaces, except where the script has none, and between blocks of HTML."""
    parts = list(filter(None, translations))
    gaps = ("" if _UNSPACED.search(part[-4:]) or _ENDS_BLOCK.search(part[-13:]) else " " for part in parts[:-1])
    return "".join(part + gap for part, gap in itertools.zip_longest(parts, gaps, fillvalue=""))

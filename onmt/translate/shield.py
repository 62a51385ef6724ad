"""The transform `protect` in translation: spans are hidden behind slots, and each comes back exactly once."""

import collections
import dataclasses
import html
import itertools
import re
import unicodedata
from collections.abc import Sequence

import regex

from onmt.data.protect import SLOT, SLOTS, WORD
from onmt.data.spans import TAG, Span, find_spans, replace_spans
from onmt.data.vocab import BYTES, Vocab, is_word

# For a model that has not seen these, they are other ways to write what it knows.
_STAND_INS = (
    dict.fromkeys("’‘ʼ", "'")
    | dict.fromkeys("“”„«»", '"')
    | {"…": "...", "œ": "oe", "Œ": "Oe", "ﬁ": "fi", "ﬂ": "fl", "\u00ad": "", "\u200b": "", "\ufeff": "", "\u2011": "-"}
)
_TAG = re.compile(TAG)
_TAG_NAME = re.compile(r"<(/?)([\w:.-]+)")
_BY_POSITION = re.compile(r"%[^$(%]*[a-zA-Z@]|\{(:[^{}]*)?\}")  # filled in the order in which they stand
_OPENS = re.compile(r"<[^/<>][^<>]*(?<!/)>$")
_LAST_MARKS = regex.compile(r"(?r)[\s\p{Sentence_Terminal}…]*$")
_GRAPHEME = regex.compile(r"\X")


@dataclasses.dataclass(frozen=True)
class Hidden:
    """A span of the source, and how it stood there."""

    text: str
    before: str  # the character, or nothing at the start
    after: str
    place: float  # the share of the sentence's letters that came before it


class Alphabet:
    """The characters that a model has seen."""

    def __init__(self, vocab: Vocab, escapes: bool) -> None:
        """With `escapes`, the tokens are those of Moses."""
        tokens = "".join(token for token in vocab.ids.keys() - BYTES if is_word(token))
        self.seen = set(html.unescape(tokens) + "'\" " if escapes else tokens + " ") - set(SLOTS)
        if not any(map(str.isupper, self.seen)):  # a transform lowers the text
            self.seen |= {each.upper() for each in self.seen}

    def _stand_in(self, character: str) -> str:
        plain = " " if unicodedata.category(character) == "Zs" else _STAND_INS.get(character, character)
        return plain if self.seen.issuperset(plain) else character

    def with_stand_ins(self, text: str) -> str:
        return text.translate({ord(each): self._stand_in(each) for each in set(text) - self.seen})

    def unseen_spans(self, text: str) -> list[Span]:
        """Each unseen character, with the rest of its word."""
        if not (unseen := {each for each in set(text) - self.seen if self._stand_in(each) == each}):
            return []
        parts = itertools.chain(WORD.finditer(text), _GRAPHEME.finditer(text))
        return [part.span() for part in parts if not unseen.isdisjoint(part[0])]


def spans_to_hide(text: str, alphabet: Alphabet | None) -> list[Span]:
    """In order. Those that touch are one, and so are unseen words in a row."""
    marked = find_spans(text) + [found.span() for found in SLOT.finditer(text)]
    blanked = replace_spans(text, [(span, " " * (span[1] - span[0])) for span in _merged(marked, text, "")])
    unseen = _merged(alphabet.unseen_spans(blanked), text, " ") if alphabet else []
    return _merged(marked + unseen, text, "")


def _merged(spans: Sequence[Span], text: str, gap: str) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and text[merged[-1][1] : start] in ("", gap):
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def with_slots(text: str, spans: Sequence[Span]) -> str:
    """The slots repeat if there are more spans."""
    return replace_spans(text, zip(spans, itertools.cycle(SLOTS)))


def hidden_spans(text: str, spans: Sequence[Span]) -> list[Hidden]:
    between = SLOT.split(with_slots(text, spans)) if spans else []
    letters = list(itertools.accumulate(sum(map(str.isalpha, part)) for part in between))
    return [
        Hidden(text[start:end], text[start - 1 : start], text[end : end + 1], before / max(letters[-1], 1))
        for (start, end), before in zip(spans, letters, strict=False)
    ]


def with_slots_of(target: str, hidden: Sequence[Hidden]) -> str:
    """A given translation, with the slots of its source."""
    slots = collections.defaultdict(list)
    for span, slot in zip(hidden, itertools.cycle(SLOTS)):
        slots[span.text].append(slot)
    if not slots:
        return target
    texts = "|".join(map(re.escape, sorted(slots, key=len, reverse=True)))
    return re.sub(texts, lambda found: slots[found[0]].pop(0) if slots[found[0]] else found[0], target)


def restore(translation: str, hidden: Sequence[Hidden]) -> str:
    """Whatever the model wrote: a repeated or unasked slot goes, and a missing one is put where the source had it."""
    if not hidden and not SLOT.search(translation):
        return translation
    parts = _parts(_without_copies(translation, hidden), len(hidden))
    _add_missing(parts, hidden)
    _put_in_order(parts, hidden)
    return _written(parts, hidden)


# A translation's characters, with the index of a span in the place of each slot.
_Parts = list[str | int]


def _without_copies(translation: str, hidden: Sequence[Hidden]) -> str:
    """A model may write a common placeholder by itself."""
    texts = {span.text[start:end] for span in hidden for start, end in find_spans(span.text)}
    copies = [((start, end), "") for start, end in find_spans(translation) if translation[start:end] in texts]
    return replace_spans(translation, copies)


def _parts(translation: str, spans: int) -> _Parts:
    waiting = {slot: list(range(first, spans, len(SLOTS)))[::-1] for first, slot in enumerate(SLOTS)}
    parts: _Parts = []
    for place, character in enumerate(translation):
        if character not in waiting:
            parts.append(character)
        elif waiting[character]:
            parts.append(waiting[character].pop())
        elif parts[-1:] == [" "] and translation[place + 1 : place + 2] in ".,":
            parts.pop()
    return parts


def _add_missing(parts: _Parts, hidden: Sequence[Hidden]) -> None:
    for index in sorted(set(range(len(hidden))).difference(parts)):
        span, place = hidden[index], _place_for(index, parts, hidden)
        parts[place:place] = [" "] * span.before.isspace() + [index] + [" "] * span.after.isspace()


def _place_for(index: int, parts: _Parts, hidden: Sequence[Hidden]) -> int:
    """A gap between words: as far into the sentence as in the source, and on the same side of its neighbours."""
    span, text = hidden[index], "".join(part if isinstance(part, str) else SLOTS[0] for part in parts)
    words_end = len(_LAST_MARKS.sub("", text, count=1))
    first, last = 0, len(parts)
    if index:  # with a word between them, if the source has one
        first = parts.index(index - 1) + 1 + 2 * (hidden[index - 1].place < span.place)
    if index + 1 in parts and (following := parts.index(index + 1)) >= first:
        last = following - 2 * (span.place < hidden[index + 1].place)
    if span.place == 1:
        wanted = words_end if _LAST_MARKS.fullmatch(span.after.strip() or "a") else len(parts)
    else:
        wanted = round(span.place * words_end)
    inside_words = {place for word in WORD.finditer(text) for place in range(word.start() + 1, word.end())}
    gaps = [gap.start() for gap in re.finditer(" ", text)] or sorted(set(range(len(parts))) - inside_words)
    return min([0, *gaps, words_end, len(parts)], key=lambda gap: (gap < first, gap > last, abs(gap - wanted)))


def _put_in_order(parts: _Parts, hidden: Sequence[Hidden]) -> None:
    """`%s` and `%d` must not change places, nor may tags, unless they still nest."""

    def sort(*patterns: re.Pattern[str]) -> None:
        chosen = {index for index, span in enumerate(hidden) if any(each.search(span.text) for each in patterns)}
        places = [place for place, part in enumerate(parts) if part in chosen]
        for place, index in zip(places, sorted(parts[place] for place in places), strict=True):
            parts[place] = index

    sort(_BY_POSITION)
    if not _nest([hidden[part].text for part in parts if isinstance(part, int)], [span.text for span in hidden]):
        sort(_TAG, _BY_POSITION)


def _nest(texts: Sequence[str], in_source: Sequence[str]) -> bool:
    """Whether the tags pair up as in the source. One that has no partner there, like <br>, may stand anywhere."""

    def unpaired(spans: Sequence[str]) -> list[tuple[str, str]]:
        tags = [_TAG_NAME.match(tag) for span in spans for tag in _TAG.findall(span) if not tag.endswith("/>")]
        closed, left = {tag[2] for tag in tags if tag and tag[1]}, list[tuple[str, str]]()
        for slash, name in (tag.groups() for tag in tags if tag and tag[2] in closed):
            if slash and left[-1:] == [("", name)]:
                left.pop()
            else:
                left.append((slash, name))
        return left

    return unpaired(texts) == unpaired(in_source)


def _written(parts: _Parts, hidden: Sequence[Hidden]) -> str:
    spans = [hidden[part] for part in parts if isinstance(part, int)]
    texts = re.sub(" +", " ", "".join(part if isinstance(part, str) else SLOTS[0] for part in parts)).split(SLOTS[0])
    written = []
    for left, text, right in zip([None, *spans], texts, [*spans, None], strict=True):
        if left:
            text = _spaced(text, left.after, bool(_OPENS.search(left.text)), left.text.endswith(">"))
        if right:
            text = _spaced(text[::-1], right.before, right.text.startswith("</"), right.text.startswith("<"))[::-1]
        if left and right and not text and not (left.text.endswith(">") or right.text.startswith("<")):
            text = " "  # they were apart, or they would be one span
        written += [text, right.text if right else ""]
    return "".join(written).strip(" ")


def _spaced(text: str, neighbour: str, is_inside: bool, is_tag: bool) -> str:
    """`text` starts beside a span, where the source had `neighbour`. `is_inside` a pair of tags."""
    first = text.lstrip(" ")[:1]
    if neighbour.strip() and (is_inside or (first == neighbour and not first.isalnum())):
        return text.lstrip(" ")
    # A word against an address would become part of it.
    may_touch = is_inside or (neighbour.isalnum() and (is_tag or bool(WORD.match(neighbour))))
    return f" {text}" if WORD.match(text) and not may_touch else text

"""Parts of a text that are not language: placeholders, tags, addresses and emoji."""

import re
from collections.abc import Iterable

import regex

# Only such a letter continues a span: in Chinese or Korean, the next word touches it.
_LETTER = r"[\p{Latin}0-9_]"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{lb=SA}"

# Each pattern starts at a boundary or is bounded, so that a search takes linear time.
_ATTRIBUTES = r"\s(?=[^<>=]{0,200}=)[^<>]{0,2000}|(?: [a-z-]{1,20})? ?"  # not prose, as in <Entrée pour continuer>
TAG = rf"</?[A-Za-z][\w:.-]{{0,40}}(?:{_ATTRIBUTES})/?>|<!--[^<>]{{0,2000}}-->|</?\d{{1,3}}/?>"
_PRINTF = r"(?<!\d)%(?:\d{1,2}\$|\(\w{1,40}\))?[-+#0]?\d{0,3}(?:\.\d{1,3})?(?:ll?|z)?[sdifuxXgec@r](?!\p{Latin})"
_NAMED = rf"(?<!{_LETTER})(?:%{_LETTER}{{1,40}}%|%\d{{1,2}}(?![.,]\d|{_LETTER})|\$[A-Za-z_]{_LETTER}+)"
_BRACES = r"\{\{[^{}]{1,200}\}\}|[$%#]?\{(?:[\w.$@-]{0,60}(?:[:!,][^{}]{0,60})?)\}"
_ENTITY = r"&(?!apos;|quot;)(?:[A-Za-z]{2,8}|#\d{1,7}|#x[0-9A-Fa-f]{1,6});(?<!&\w(?:acute|grave|circ|uml|cedil|tilde);)"
_URL_CHARACTER = rf"[^\s<>\"“”«»()\[\]\u3000-\u303f\uff01-\uff65{_UNSPACED}\p{{Emoji_Presentation}}]"
_URL_REST = rf"(?:{_URL_CHARACTER}|(?<=[/=_#])[{_UNSPACED}]++|\({_URL_CHARACTER}{{0,200}}\))+(?<![\p{{Term}}'’…])"
_URL = rf"(?<![A-Za-z0-9])(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|www\.|mailto:){_URL_REST}"
_HOST = rf"(?:[{_LETTER}-]{{1,63}}\.){{1,8}}"
_ADDRESS = (
    rf"(?<![{_LETTER}.+-])[{_LETTER}.+-]{{1,64}}@{_HOST}{_LETTER}{{2,63}}"
    rf"|(?<![{_LETTER}@])@[A-Za-z_]{_LETTER}{{1,40}}(?!{_LETTER})"
)
_DOMAIN = rf"(?<![{_LETTER}.-]){_HOST}(?:com|org|net|edu|gov|info|io)(?!{_LETTER})(?:(?=/){_URL_REST})?"
_EMOJI = (
    r"(?:(?:[0-9#*]\ufe0f?\u20e3|\p{Emoji_Presentation}|[\p{Extended_Pictographic}--[©®™‼⁉]]|[©®™‼⁉]\ufe0f)"
    r"[\ufe0e\ufe0f\u200d\U000e0020-\U000e007f]*)+"
)
_SPAN = regex.compile("|".join([_URL, _ADDRESS, _DOMAIN, TAG, _BRACES, _PRINTF, _NAMED, _ENTITY, _EMOJI]), regex.V1)
# Far quicker, and true of every span.
_HINT = re.compile(
    r"[<{%$&@\u20e3-\u3299\ufe0f\U0001f000-\U0001faff]|://|www\.|mailto:|\.(?:com|org|net|edu|gov|i[no])"
)

Span = tuple[int, int]


def find_spans(line: str) -> list[Span]:
    return [found.span() for found in _SPAN.finditer(line)] if _HINT.search(line) else []


def replace_spans(line: str, replacements: Iterable[tuple[Span, str]]) -> str:
    """The spans are in order, and apart."""
    parts, done = [], 0
    for (start, end), text in replacements:
        parts += [line[done:start], text]
        done = end
    return "".join([*parts, line[done:]])

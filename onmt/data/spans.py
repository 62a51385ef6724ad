"""Parts of a text that are not language: placeholders, tags, addresses and emoji."""

import re
from collections.abc import Iterable

import regex

# Each pattern starts at a boundary or is bounded, so that a search takes linear time.
TAG = r"</?[A-Za-z][\w:.-]{0,40}(?:\s[^<>]{0,2000})?/?>|<!--[^<>]{0,2000}-->|</?\d{1,3}/?>"
_PRINTF = r"(?<!\d)%(?:\d{1,2}\$|\(\w{1,40}\))?[-+#0]?\d{0,3}(?:\.\d{1,3})?(?:ll?|z)?[sdifuxXgec@r](?!\p{L})"
_NAMED = r"(?<!\w)%\w{1,40}%|(?<!\d)%\d{1,2}(?![\w.,]\d|\w)|(?<!\w)\$[A-Za-z_]\w+"
_BRACES = r"\{\{[^{}]{1,200}\}\}|[$%#]?\{(?:[\w.$@-]{0,60}(?:[:!,][^{}]{0,60})?)\}"
_ENTITY = r"&(?!apos;|quot;)(?:[A-Za-z]{2,8}|#\d{1,7}|#x[0-9A-Fa-f]{1,6});(?<!&\w(?:acute|grave|circ|uml|cedil|tilde);)"
_URL_PART = r"[^\s<>\"“”«»()\[\]\u3000-\u303f\uff01-\uff65]"
_URL = (
    rf"(?<![A-Za-z0-9])(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|www\.|mailto:)(?:{_URL_PART}|\({_URL_PART}{{0,200}}\))+"
    r"(?<![.,;:!?'’…])"
)
_ADDRESS = r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+|(?<![\w@])@[A-Za-z_][A-Za-z0-9_]{1,40}(?!\w)"
_DOMAIN = (
    r"(?<![\w.-])(?:[A-Za-z0-9-]{1,63}\.){1,8}(?:com|org|net|edu|gov|info|io)(?!\w)"
    rf"(?:/{_URL_PART}*(?<![.,;:!?'’…]))?"
)
_EMOJI = (
    r"(?:(?:[0-9#*]\ufe0f?\u20e3|\p{Emoji_Presentation}|[\p{Extended_Pictographic}--[©®™‼⁉]]|[©®™‼⁉]\ufe0f)"
    r"[\ufe0e\ufe0f\u200d\U000e0020-\U000e007f]*)+"
)
SPAN = regex.compile("|".join([_URL, _ADDRESS, _DOMAIN, TAG, _BRACES, _PRINTF, _NAMED, _ENTITY, _EMOJI]), regex.V1)
# Far quicker, and true of every span.
_HINT = re.compile(
    r"[<{%$&@\u20e3-\u3299\ufe0f\U0001f000-\U0001faff]|://|www\.|mailto:|\.(?:com|org|net|edu|gov|i[no])"
)

Span = tuple[int, int]


def find_spans(line: str) -> list[Span]:
    return [found.span() for found in SPAN.finditer(line)] if _HINT.search(line) else []


def replace_spans(line: str, replacements: Iterable[tuple[Span, str]]) -> str:
    """The spans are in order, and apart."""
    parts, done = [], 0
    for (start, end), text in replacements:
        parts += [line[done:start], text]
        done = end
    return "".join([*parts, line[done:]])

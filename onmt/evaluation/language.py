"""What a metric must know of the target's language: chiefly, whether spaces part its words."""

from collections.abc import Iterable

import regex

from onmt.language_codes import shortest_code

_CHINESE = {"zh", "yue", "wuu", "lzh"}
_OTHER_UNSPACED = {"ja", "th", "lo", "km", "my", "bo", "dz"}
_OTHER_UNSPACED_SCRIPTS = r"[\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Yi}\p{Javanese}]"
# Of the letters. It is low because technical Chinese can have more Latin letters than characters of its own.
_LEAST_SHARE = 0.2


def _count(letter: str, text: str) -> int:
    return sum(map(len, regex.findall(f"{letter}+", text)))


def unspaced_tokenizer(language: str | None, references: Iterable[str]) -> str | None:
    """sacreBLEU's tokeniser for a language that is written without spaces; None for any other."""
    code = shortest_code(language or "")
    if code in _CHINESE | _OTHER_UNSPACED:
        return "zh" if code in _CHINESE else "char"
    if (text := "".join(references)).isascii():
        return None
    han, others = _count(r"\p{Han}", text), _count(_OTHER_UNSPACED_SCRIPTS, text)
    if han + others <= _LEAST_SHARE * _count(r"\p{L}", text):
        return None
    return "char" if others > _LEAST_SHARE * han else "zh"


def is_in_latin_letters(references: Iterable[str]) -> bool:
    text = "".join(references)
    return 2 * _count(r"\p{Latin}", text) >= _count(r"\p{L}", text)

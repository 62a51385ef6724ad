"""The transform `moses`."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Sequence

from onmt.config.data import Side
from onmt.config.transforms import TransformOptions
from onmt.data.transform import Assets, Transform
from onmt.errors import ConfigError
from onmt.language_codes import shortest_code

_UNSPACED_SCRIPTS = {"Thai": {"th"}, "Lao": {"lo"}, "Khmer": {"km"}, "Myanmar": {"my", "shn"}, "Tibetan": {"bo", "dz"}}
_REMEMBERED = 2**16
_CURLY = "’"
_APOSTROPHE = re.compile(f"['{_CURLY}]")


def moses_language(options: TransformOptions, side: Side) -> str:
    """sacremoses would take English rules, without a word, for "FR", "fra", "fr-CA" or "french"."""
    if not (language := options.base_language(side)):
        raise ConfigError(f"The moses transform needs a language code in {side}_lang, such as 'fr' or 'en'.")
    if options.legacy_text:
        return language
    language = shortest_code(language)
    for script, languages in _UNSPACED_SCRIPTS.items():
        if language in languages:
            raise ConfigError(
                f"{side}_lang: moses cannot find the words of {script} script, which has no spaces between them. "
                "Use sentencepiece alone."
            )
    return language


def _quick(pattern: re.Pattern[str], template: str) -> tuple[re.Pattern[str], Callable[[re.Match[str]], str]]:
    """To look a template up, `re` hashes its whole pattern at each call, and these list every letter."""
    return pattern, re.sub(r"\\(\d)", r"{0[\1]}", template).format


class _Tokenizer:
    """sacremoses's output, with its rules run only on what lies between plain words, and once for each such text.

    No rule looks past a plain word, or at more of it than the case of its first letter.
    """

    def __init__(self, language: str, is_legacy: bool) -> None:
        import sacremoses

        self.moses = moses = sacremoses.MosesTokenizer(language)
        if not is_legacy:
            moses.PAD_NOT_ISALNUM = _outside_words(moses.IsAlnum), r" \1 "
        moses.PAD_NOT_ISALNUM = _quick(*moses.PAD_NOT_ISALNUM)
        for name in ("ENGLISH_SPECIFIC_APOSTROPHE", "FR_IT_SPECIFIC_APOSTROPHE"):
            setattr(moses, name, list(itertools.starmap(_quick, getattr(moses, name))))
        # Its own two make these sets at each call.
        lower, letters = frozenset(moses.IsLower), frozenset(moses.IsAlpha)
        moses.islower, moses.isanyalpha = lower.issuperset, lambda text: not letters.isdisjoint(text)
        self._lower = lower
        self._rules = functools.lru_cache(_REMEMBERED)(lambda text: moses.tokenize(text, return_str=True, escape=False))
        # It writes a row of dots as DOTDOTMULTI.
        self._is_plain = functools.lru_cache(_REMEMBERED)(
            lambda word: word.isalpha() and letters.issuperset(word) and "MULTI" not in word
        )

    def __call__(self, line: str) -> str:
        runs = [(is_plain, " ".join(run)) for is_plain, run in itertools.groupby(line.split(" "), self._is_plain)]
        parts = []
        for number, (is_plain, text) in enumerate(runs, start=1):
            if not is_plain:
                before = "a " if number > 1 else ""
                after = "" if number == len(runs) else " a" if runs[number][1][0] in self._lower else " A"
                text = self._rules(before + text + after)[len(before) : -len(after) or None]
            if text:
                parts.append(text)
        return " ".join(parts)


_tokenizer = functools.cache(_Tokenizer)  # a worker gets its pipeline anew with each chunk


class Moses(Transform):
    """Splits punctuation from words, by a language's rules."""

    def __init__(self, options: TransformOptions, side: Side, assets: Assets, training: bool) -> None:
        import sacremoses

        super().__init__(options, side, assets, training)
        language = moses_language(options, side)
        self.tokenizer = _tokenizer(language, options.legacy_text)
        self.detokenizer = sacremoses.MosesDetokenizer(language)

    def apply(self, lines: Sequence[str]) -> list[str]:
        tokenized = (self._with_plain_apostrophes(self.tokenizer, line, rf"(?<=\w){_CURLY}(?=\w)") for line in lines)
        return list(map(self.tokenizer.moses.escape_xml, tokenized))

    def undo(self, lines: Sequence[str]) -> list[str]:
        def detokenize(line: str) -> str:
            return self.detokenizer.detokenize(line.split(" "), unescape=False)

        unescaped, attached = map(self.detokenizer.unescape_xml, lines), rf"(?<=\w){_CURLY}|{_CURLY}(?=\w)"
        return [self._with_plain_apostrophes(detokenize, line, attached) for line in unescaped]

    def _with_plain_apostrophes(self, change: Callable[[str], str], line: str, beside_quotes: str) -> str:
        """Moses has rules only for '. A source stays so, since both mean the same; a target gets its own back."""
        if _CURLY not in line or self.options.legacy_text:
            return change(line)
        changed = change(re.sub(beside_quotes if "‘" in line else _CURLY, "'", line))
        originals = iter(_APOSTROPHE.findall(line))
        return changed if self.side == "src" else _APOSTROPHE.sub(lambda _: next(originals), changed)


@functools.cache
def _outside_words(letters: str) -> re.Pattern[str]:
    """A character that Moses splits off, with its marks. Its own list lacks most marks, and the newer scripts."""
    from sacremoses.util import is_cjk

    everything = list(map(chr, [*range(0x300, 0x20000), *range(0xE0100, 0xE01F0)]))
    marks = "".join(each for each in everything if unicodedata.category(each)[0] == "M") + "\u200c\u200d\u00ad"
    known = set(letters)
    newer = "".join(each for each in everything if each.isalpha() and each not in known and not is_cjk(each))
    # Ours are looked up only for what Moses would split off: a class with characters past U+FFFF is slow.
    return re.compile(rf"([^ {letters}\s.'`,\-](?:(?<=[\0-\xac])|(?<![{newer}{marks}]))(?:(?![\0-\xac])[{marks}])*)")

"""The transform `moses`."""

import functools
import re
import unicodedata
from collections.abc import Callable, Sequence

from onmt.config.data import Side
from onmt.config.transforms import TransformOptions
from onmt.data.transform import Assets, Transform
from onmt.errors import ConfigError

_UNSPACED_SCRIPTS = {
    "Thai": ("th", "tha"),
    "Lao": ("lo", "lao"),
    "Khmer": ("km", "khm"),
    "Myanmar": ("my", "mya", "shn"),
    "Tibetan": ("bo", "bod", "dz", "dzo"),
}
_CURLY = "’"
_APOSTROPHE = re.compile(f"['{_CURLY}]")


def moses_language(options: TransformOptions, side: Side) -> str:
    """sacremoses would take English rules, without a word, for "FR", "fr-CA" or "french"."""
    if not (language := options.base_language(side)):
        raise ConfigError(f"The moses transform needs a language code in {side}_lang, such as 'fr' or 'en'.")
    for script, languages in _UNSPACED_SCRIPTS.items():
        if language in languages and not options.legacy_text:
            raise ConfigError(
                f"{side}_lang: moses cannot find the words of {script} script, which has no spaces between them. "
                "Use sentencepiece alone."
            )
    return language


class Moses(Transform):
    """Splits punctuation from words, by a language's rules."""

    def __init__(self, options: TransformOptions, side: Side, assets: Assets, training: bool) -> None:
        import sacremoses

        super().__init__(options, side, assets, training)
        language = moses_language(options, side)
        self.tokenizer = sacremoses.MosesTokenizer(language)
        self.detokenizer = sacremoses.MosesDetokenizer(language)
        if not options.legacy_text:
            self.tokenizer.PAD_NOT_ISALNUM = _outside_words(self.tokenizer.IsAlnum), r" \1 "

    def apply(self, lines: Sequence[str]) -> list[str]:
        tokenize = functools.partial(self.tokenizer.tokenize, return_str=True, escape=False)
        tokenized = (self._with_plain_apostrophes(tokenize, line, rf"(?<=\w){_CURLY}(?=\w)") for line in lines)
        return list(map(self.tokenizer.escape_xml, tokenized))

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
    return re.compile(rf"([^{letters}\s.'`,\-](?:(?<=[\0-\xac])|(?<![{newer}{marks}]))(?:(?![\0-\xac])[{marks}])*)")

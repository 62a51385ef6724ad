"""The many ways to write the code of one language."""

import functools
import re
from collections.abc import Collection

# One language under two codes, which CLDR keeps apart and the models' makers choose between.
_SAME_LANGUAGE = {"no": "nb", "ns": "nso", "pbt": "ps", "fuv": "ff"}
_CHINESE_SCRIPTS = {"cn": "hans", "sg": "hans", "tw": "hant", "hk": "hant", "mo": "hant"}


def _subtags(language: str) -> list[str]:
    return re.split("[-_]", language.strip().lower())


def first_subtag(language: str) -> str:
    return _subtags(language)[0]


@functools.lru_cache(maxsize=1024)
def standard_tag(language: str) -> str:
    """One spelling for `fr-CA`, `FR_ca` and `fra-CA`."""
    from babel.core import get_global

    first, *rest = _subtags(language)
    return "-".join([*_subtags(get_global("language_aliases").get(first, first)), *rest])


def shortest_code(language: str) -> str:
    """`fr` for `fr`, `FR-ca`, `fra` and `fra_Latn`."""
    return first_subtag(standard_tag(language))


def _language(code: str) -> str:
    return _SAME_LANGUAGE.get(shortest := shortest_code(code), shortest)


def _script(language: str) -> str:
    """That which the code names. For Chinese, people name a region instead."""
    rest = _subtags(language)[1:]
    implied = [_CHINESE_SCRIPTS.get(subtag, "") for subtag in rest if _language(language) == "zh"]
    return next((subtag for subtag in (*rest, *implied) if len(subtag) == 4), "")


def closest_code(language: str, codes: Collection[str]) -> str | None:
    """The one of `codes` that means `language`: `deu_Latn` or `de_DE` for `de`, and `zho_Hant` for `zh-TW`."""
    if same := next((code for code in codes if _subtags(code) == _subtags(language)), None):
        return same
    base, script = _language(language), _script(language)
    fitting = [code for code in codes if _language(code) == base and (not script or _script(code) in (script, ""))]
    # NLLB tells Twi from Akan and Dari from Persian, though each two have one shortest code.
    fitting = [code for code in fitting if first_subtag(code).startswith(first_subtag(language))] or fitting
    if len(fitting) > 1:
        import langcodes

        usual = langcodes.get(language).maximize().script if langcodes.tag_is_valid(language) else ""
        fitting = [code for code in fitting if _script(code) in (str(usual).lower(), "")]
    return min(fitting, key=len, default=None)

"""The many ways to write the code of one language."""

import re
from collections.abc import Collection


def first_subtag(language: str) -> str:
    return re.split("[-_]", language.lower())[0]


def shortest_code(language: str) -> str:
    """`fr` for `fr`, `FR-ca`, `fra` and `fra_Latn`."""
    if len(code := first_subtag(language)) != 3:
        return code
    import langcodes

    return langcodes.standardize_tag(code, macro=True) if langcodes.tag_is_valid(code) else code


def _subtags(language: str) -> list[str]:
    return re.split("[-_]", language.strip().lower())


def _script(language: str) -> str:
    return next((subtag for subtag in _subtags(language)[1:] if len(subtag) == 4), "")


def closest_code(language: str, codes: Collection[str]) -> str | None:
    """The one of `codes` that means `language`: `deu_Latn` or `de_DE` for `de`, and `zho_Hant` for `zh-TW`."""
    if same := next((code for code in codes if _subtags(code) == _subtags(language)), None):
        return same
    base, script = shortest_code(language), _script(language)
    fitting = [code for code in codes if shortest_code(code) == base and (not script or _script(code) in (script, ""))]
    if len(fitting) > 1:
        import langcodes

        usual = langcodes.get(language).maximize().script if langcodes.tag_is_valid(language) else ""
        fitting = [code for code in fitting if _script(code) in (str(usual).lower(), "")]
    return min(fitting, key=len, default=None)

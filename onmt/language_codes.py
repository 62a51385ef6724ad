"""The many ways to write the code of one language."""

import re


def first_subtag(language: str) -> str:
    return re.split("[-_]", language.lower())[0]


def shortest_code(language: str) -> str:
    """`fr` for `fr`, `FR-ca`, `fra` and `fra_Latn`."""
    if len(code := first_subtag(language)) != 3:
        return code
    import langcodes

    return langcodes.standardize_tag(code, macro=True) if langcodes.tag_is_valid(code) else code

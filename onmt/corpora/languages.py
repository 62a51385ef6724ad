"""The many ways in which files name a language."""

import contextlib
import re
from collections.abc import Iterable, Sequence

import babel

from onmt.language_codes import shortest_code, standard_tag

_TAG = re.compile(r"[a-z]{2,3}([-_]([a-z]{2}|[a-z]{4}|\d{3})){0,2}")
_AROUND_A_NAME = re.compile(
    r"(?<![^\W_])(source|target|src|tgt|original|translation|text|sentence|segment)s?(?![^\W_])( \()?|\([^()]*\)$"
)


def dialects(tags: Iterable[str], language: str) -> list[str]:
    """Those of `tags` that `language` selects: itself, or else its dialects, as `en` selects `en-GB`."""
    wanted, standard = standard_tag(language), {tag: standard_tag(tag) for tag in tags}
    exact = [tag for tag in standard if standard[tag] == wanted]
    return exact or [tag for tag in standard if standard[tag].startswith(f"{wanted}-")]


def headings_for(language: str, headings: Sequence[str], readers: Sequence[str]) -> list[int]:
    """The places of the headings that name `language`, by a code, or as English or one of `readers` calls it."""
    names = set()
    for reader in ("en", *readers):
        with contextlib.suppress(ValueError, babel.UnknownLocaleError):
            names.add(babel.Locale.parse(shortest_code(reader)).languages.get(shortest_code(language), "").casefold())
    # "French (Canada)", "Source: fr-FR" and "text_fr" all name French.
    bare = [_AROUND_A_NAME.sub("", heading.casefold()).strip(" :_-()") for heading in headings]
    tags = dialects(filter(_TAG.fullmatch, bare), language)
    return [place for place, heading in enumerate(bare) if heading and (heading in tags or heading in names)]

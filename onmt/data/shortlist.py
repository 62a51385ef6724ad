"""The target tokens that are worth scoring for a source, in the format of CTranslate2's vocabulary map.

Each line has a source token, a tab, and target tokens. The line without a source token holds for every source.
"""

import functools
from collections.abc import Iterable, Mapping

import numpy as np

from onmt.data.vocab import SPECIALS, Vocabs

SHORTLIST_ASSET = "vmap.txt"
ALWAYS = ""


def read_shortlist(content: bytes) -> dict[str, list[str]]:
    lines = (line.partition("\t") for line in content.decode(errors="replace").split("\n") if line)
    return {source: targets.split(" ") for source, _, targets in lines}


def format_shortlist(*shortlists: Mapping[str, Iterable[str]]) -> bytes:
    """Their union."""
    sources = sorted(set().union(*shortlists))
    targets = (sorted({token for each in shortlists for token in each.get(source, ())}) for source in sources)
    return "".join(f"{source}\t{' '.join(each)}\n" for source, each in zip(sources, targets, strict=True)).encode()


def joined_shortlists(*models: Mapping[str, bytes]) -> dict[str, bytes]:
    """The asset of a model that knows what all of these do, going by their assets. It needs one from each."""
    if not all(contents := {assets.get(SHORTLIST_ASSET, b"") for assets in models}):
        return {}
    return {SHORTLIST_ASSET: format_shortlist(*map(read_shortlist, contents)) if len(contents) > 1 else contents.pop()}


class Shortlist:
    """In a model's ids. Nothing is read until a search asks."""

    def __init__(self, content: bytes, vocabs: Vocabs) -> None:
        self._content, self._vocabs = content, vocabs

    @functools.cached_property
    def _targets(self) -> dict[str, list[int]]:
        ids, listed = self._vocabs.tgt.ids, read_shortlist(self._content)
        listed[ALWAYS] = [*listed.get(ALWAYS, ()), *SPECIALS]
        return {source: [ids[token] for token in targets if token in ids] for source, targets in listed.items()}

    def allowed(self, sources: Iterable[int]) -> np.ndarray:
        """Whether each target token may be in the translation of a text with these source tokens."""
        is_allowed, tokens = np.zeros(len(self._vocabs.tgt), bool), self._vocabs.src.tokens
        keys = {ALWAYS, *(tokens[index] for index in sources)}
        is_allowed[[target for key in keys for target in self._targets.get(key, ())]] = True
        return is_allowed

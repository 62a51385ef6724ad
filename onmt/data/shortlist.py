"""The target tokens that are worth scoring for a source, in the format of CTranslate2's vocabulary map.

Each line has a source token, a tab, and target tokens. The line without a source token holds for every source.
"""

import collections
import functools
from collections.abc import Iterable, Mapping, Sequence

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


class Shortlist:
    """In a model's ids. Nothing is read until a search asks."""

    def __init__(self, contents: Sequence[bytes], vocabs: Vocabs) -> None:
        """An ensemble has several."""
        self._contents, self._vocabs = contents, vocabs

    @functools.cached_property
    def _targets(self) -> dict[str, list[int]]:
        ids = self._vocabs.tgt.ids
        found = collections.defaultdict(list, {ALWAYS: [ids[token] for token in SPECIALS]})
        for content in self._contents:
            for source, targets in read_shortlist(content).items():
                found[source] += [ids[token] for token in targets if token in ids]
        return found

    def allowed(self, sources: Iterable[int]) -> np.ndarray:
        """Whether each target token may be in the translation of a text with these source tokens."""
        is_allowed, tokens = np.zeros(len(self._vocabs.tgt), bool), self._vocabs.src.tokens
        keys = {ALWAYS, *(tokens[index] for index in sources)}
        is_allowed[[target for key in keys for target in self._targets.get(key, ())]] = True
        return is_allowed

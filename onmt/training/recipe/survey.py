"""What the choices need to know of the text."""

import collections
import dataclasses
import random
import re
from collections.abc import Iterable

import regex

from onmt.config.data import CorpusOptions
from onmt.data.subwords import has_spacers
from onmt.files import read_aligned

_SAMPLED_PAIRS = 5000
_MARK_AFTER_SPACE, _MARK_AFTER_WORD = re.compile(r" [.,。、](?: |$)"), re.compile(r"[^ ](?:[.,](?: |$)|[。、])")
_ALPHABET = 150  # the characters that the table's numbers of pieces allow for


def _words(text: str) -> list[str]:
    return regex.findall(r"\w+", text.lower())


@dataclasses.dataclass(frozen=True)
class Survey:
    """Some corpora in numbers, with a random sample of their pairs. Blank pairs do not count."""

    pairs: int
    source_bytes: int
    target_bytes: int
    sample: list[tuple[str, ...]]

    @classmethod
    def of(cls, corpora: Iterable[CorpusOptions]) -> Survey:
        pairs = source_bytes = target_bytes = 0
        sample, generator = list[tuple[str, ...]](), random.Random(0)
        for corpus in corpora:
            for pair in read_aligned(corpus.path_src, corpus.path_tgt, allow_blank_tail=True):
                if not all(map(str.strip, pair)):
                    continue
                pairs += 1
                source_bytes += len(pair[0].encode())
                target_bytes += len(pair[1].encode())
                if pairs <= _SAMPLED_PAIRS:
                    sample.append(pair)
                elif (place := int(generator.random() * pairs)) < _SAMPLED_PAIRS:
                    sample[place] = pair
        return cls(pairs, source_bytes, target_bytes, sample)

    @property
    def megabytes(self) -> float:
        return (self.source_bytes + self.target_bytes) / 1e6

    @property
    def source_length(self) -> float:
        return self.source_bytes / max(self.pairs, 1)

    def target_tokens(self, pieces: int) -> float:
        """Roughly. Bytes to a piece differ far less between scripts than characters do."""
        return self.pairs + self.target_bytes / (2.8 if pieces < 3000 else 4)

    def copied_share(self, training: Survey) -> float:
        """Of the source's words, those that the sample of `training` lacks and that the target keeps as they are."""
        known = {word for source, _ in training.sample for word in _words(source)}
        pairs = [(_words(source), set(_words(target)) - known) for source, target in self.sample]
        copied = sum(word in new for words, new in pairs for word in words)
        return copied / max(sum(len(words) for words, _ in pairs), 1)

    @property
    def extra_characters(self) -> int:
        """Those of a large script, such as Chinese, which would leave no room for longer pieces."""
        counts = collections.Counter("".join(map("".join, self.sample)))
        return round(max(len(counts) - _ALPHABET, 0), -2)

    @property
    def is_in_pieces(self) -> bool:
        return 4 * sum(has_spacers(line) or "@@ " in line for pair in self.sample for line in pair) > len(self.sample)

    @property
    def is_tokenised(self) -> bool:
        """Whether both sides have spaces before most of their full stops and commas."""
        sides = map(" ".join, zip(*self.sample, strict=True))
        return all(len(_MARK_AFTER_SPACE.findall(text)) > len(_MARK_AFTER_WORD.findall(text)) for text in sides)

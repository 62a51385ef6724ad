"""Words that nobody has seen, put into both sides of a pair, from which a model learns to copy names and loanwords.

A small corpus has too few of its own: the model learns them by heart, and writes one of those for each new one.
"""

import random
from collections.abc import Sequence

import regex

from onmt.data.corpus import Pair
from onmt.data.transform import split_tokens

_WORD = regex.compile(r"(?<![\p{L}\p{M}])(?:\p{L}\p{M}*){4,16}(?![\p{L}\p{M}])")
_LETTER = regex.compile(r"\X")
_MARKUP = regex.compile(r"<[\w/!]|\{")  # a tag or a placeholder may have spaces inside
_CAPITALISED, _NUMBERS = 0.35, 0.08


class WordMaker:
    """Splices the start of one word of `sentences` to the end of another, so the result looks like their language."""

    def __init__(self, sentences: Sequence[str], seed: int) -> None:
        text = " ".join(sentences)
        words = map(_LETTER.findall, dict.fromkeys(_WORD.findall(text.lower())))
        self.words = [word for word in words if len(word) > 2]  # in India and Thailand, several letters make one sign
        self.has_capitals, self.random = text != text.lower(), random.Random(seed)

    def word(self) -> str:
        draw = self.random.random()
        if draw < _NUMBERS or not self.words:
            return str(int(10 ** self.random.uniform(1, 4)))
        first, second = self.random.choices(self.words, k=2)
        word = "".join(first[: self.random.randint(2, len(first))] + second[self.random.randint(2, len(second) - 1) :])
        return word.capitalize() if self.has_capitals and draw < _NUMBERS + _CAPITALISED else word

    def put_into(self, pair: Pair, rate: float, room: int) -> tuple[Pair, int]:
        """`rate` words for each of the source, at about the same place in both sides, and their bytes, up to `room`.

        No word comes first or last, where a tag, a capital or a full stop belongs.
        """
        sides, added = [split_tokens(side) for side in pair], 0
        gaps = [len(words) - 1 for words in sides]
        if min(gaps) < 1 or any(map(_MARKUP.search, pair)):
            return pair, 0
        places = sorted((self.random.random() for _ in sides[0] if self.random.random() < rate), reverse=True)
        for place in places:
            word = self.word()
            if (size := len(word.encode()) + 1) > room - added:
                break
            added += size
            for words, count in zip(sides, gaps, strict=True):
                words.insert(1 + int(place * count), word)
        return ((" ".join(sides[0]), " ".join(sides[1])) if added else pair), added

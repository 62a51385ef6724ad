"""From a token of our vocabulary to the BERT word pieces that spell it."""

import re
from collections.abc import Collection

from onmt.data.subwords import BPE_MARK, JOINER, SPACER
from onmt.data.wordpiece import WordPiece

_MOSES_ESCAPES = {
    "&amp;": "&",
    "&#124;": "|",
    "&lt;": "<",
    "&gt;": ">",
    "&apos;": "'",
    "&quot;": '"',
    "&#91;": "[",
    "&#93;": "]",
    "@-@": "-",
}
_MOSES_ESCAPE = re.compile("|".join(_MOSES_ESCAPES))
# A vocabulary of whole words may hold a stray mark; one of subwords has far more than this share.
_MARKED_SHARE = 0.02
# A letter that no BERT has. As one more piece, put before a text, it makes that text the rest of a word.
_WORD_START = "\ua66e"


def unescape(token: str) -> str:
    return _MOSES_ESCAPE.sub(lambda match: _MOSES_ESCAPES[match[0]], token)


def subword_marks(tokens: Collection[str]) -> list[str]:
    """The marks that show a vocabulary to consist of subwords."""
    least = _MARKED_SHARE * len(tokens)
    return [mark for mark in (SPACER, BPE_MARK, JOINER) if sum(mark in token for token in tokens) > least]


class PieceSplitter:
    def __init__(self, tokenizer: WordPiece, vocabulary: Collection[str]) -> None:
        self.pieces, self.marks = tokenizer.ids, subword_marks(vocabulary)
        start, model = max(tokenizer.pieces) + 1, tokenizer.description["model"]
        model = model | {"vocab": model["vocab"] | {_WORD_START: start}}
        self.tokenizer, self.left_out = WordPiece({**tokenizer.description, "model": model}), (tokenizer.unknown, start)

    def ids(self, token: str) -> list[int]:
        """Empty if BERT knows no part of the token."""
        text = unescape(token.removesuffix(BPE_MARK).strip(JOINER).replace(SPACER, " ").strip(" "))
        if token.startswith(JOINER) or (SPACER in self.marks and not token.startswith(SPACER)):
            return self._split(text, continues=True)
        starting = [self.pieces[text]] if text in self.pieces else self._split(text, continues=False)
        if BPE_MARK not in self.marks:
            return starting
        # BPE marks the piece before a continuation, so a piece does not show whether it starts a word.
        return min(filter(None, [starting, self._split(text, continues=True)]), key=len, default=[])

    def _split(self, text: str, continues: bool) -> list[int]:
        ids = self.tokenizer.encode(_WORD_START + text if continues else text)
        return [index for index in ids if index not in self.left_out]

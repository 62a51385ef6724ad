"""From a token of our vocabulary to the pretrained encoder's pieces that spell it."""

import re
from collections.abc import Collection
from typing import Any

from onmt.data.subwords import BPE_MARK, JOINER, SPACER
from onmt.data.vocab import BYTES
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


def _without_leading_space(splitting: dict[str, Any]) -> dict[str, Any]:
    """The `pre_tokenizer` of a `tokenizer.json`, changed so that it does not take a text for the start of a word."""
    if any(step["type"] == "Metaspace" for step in splitting.get("pretokenizers", [splitting])):
        return {"type": "Metaspace", "replacement": SPACER, "prepend_scheme": "never"}
    return splitting | {"add_prefix_space": False} if splitting["type"] == "ByteLevel" else splitting


class PieceSplitter:
    """Splits tokens as the encoder would, at the start of a word or within one."""

    def __init__(self, tokenizer: WordPiece, vocabulary: Collection[str]) -> None:
        self.starting, self.marks, description = tokenizer, subword_marks(vocabulary), tokenizer.description
        start = max(tokenizer.pieces) + 1
        self.left_out = (tokenizer.unknown, start)
        if tokenizer.marks_continuations:
            model = description["model"] | {"vocab": description["model"]["vocab"] | {_WORD_START: start}}
            self.continuing, self.lead = WordPiece({**description, "model": model}), _WORD_START
        else:
            splitting = description["pre_tokenizer"] and _without_leading_space(description["pre_tokenizer"])
            self.continuing, self.lead = WordPiece({**description, "pre_tokenizer": splitting}), ""

    def ids(self, token: str) -> list[int]:
        """Empty if the encoder knows no part of the token."""
        if token in BYTES:  # its name is not its text
            return []
        text = unescape(token.removesuffix(BPE_MARK).strip(JOINER).replace(SPACER, " ").strip(" "))
        if token.startswith(JOINER) or (SPACER in self.marks and not token.startswith(SPACER)):
            return self._within_word(text)
        if BPE_MARK not in self.marks:
            return self._at_word_start(text)
        # BPE marks the piece before a continuation, so a piece does not show whether it starts a word.
        return min(filter(None, [self._at_word_start(text), self._within_word(text)]), key=len, default=[])

    def _at_word_start(self, text: str) -> list[int]:
        pieces = self.starting.ids
        whole = text if self.starting.marks_continuations else SPACER + text
        if whole in pieces:
            return [pieces[whole]]
        ids = self._known(self.starting.encode(f" {text}"))
        return [] if ids == [pieces.get(SPACER)] else ids

    def _within_word(self, text: str) -> list[int]:
        return self._known(self.continuing.encode(self.lead + text))

    def _known(self, ids: list[int]) -> list[int]:
        return [index for index in ids if index not in self.left_out]

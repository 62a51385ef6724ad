"""The pieces of a pretrained encoder."""

import json
from collections.abc import Mapping
from typing import Any


class WordPiece:
    """The tokeniser of BERT, XLM-R or the like, from the content of its `tokenizer.json`."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        from tokenizers import Tokenizer

        self.description = description
        tokenizer: Any = Tokenizer.from_str(json.dumps({**description, "truncation": None, "padding": None}))
        # A plain install gets release 1, which encodes only once compiled. transformers still needs release 0.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        self.ids: dict[str, int] = self._tokenizer.get_vocab()
        self.pieces = {index: piece for piece, index in self.ids.items()}
        self.unknown = self.ids.get(description["model"].get("unk_token", "<unk>"))
        # BERT marks the pieces that continue a word; the others mark those that start one.
        self.marks_continuations = "max_input_chars_per_word" in description["model"]  # older files name no type

    def encode(self, text: str, with_symbols: bool = False) -> list[int]:
        return list(map(int, self._tokenizer.encode(text, add_special_tokens=with_symbols).ids))

    def apply(self, line: str) -> str:
        return " ".join(self.pieces[index] for index in self.encode(line))

    def undo(self, line: str) -> str:
        return line.replace(" ##", "") if self.marks_continuations else self._decode(line.split(" "))

    def _decode(self, pieces: list[str]) -> str:
        return self._tokenizer.decode([self.ids[piece] for piece in pieces if piece in self.ids]).strip(" ")

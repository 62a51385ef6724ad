"""BERT's word pieces."""

import json
from collections.abc import Mapping
from typing import Any


class WordPiece:
    """A BERT's tokeniser, from the content of its `tokenizer.json`."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        from tokenizers import Tokenizer

        self.description = description
        tokenizer: Any = Tokenizer.from_str(json.dumps({**description, "truncation": None, "padding": None}))
        # A plain install gets release 1, which encodes only once compiled. transformers still needs release 0.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        self.ids: dict[str, int] = self._tokenizer.get_vocab()
        self.pieces = {index: piece for piece, index in self.ids.items()}
        self.unknown = self.ids.get(description["model"].get("unk_token", "<unk>"))

    def encode(self, text: str, with_symbols: bool = False) -> list[int]:
        return list(map(int, self._tokenizer.encode(text, add_special_tokens=with_symbols).ids))

    def apply(self, line: str) -> str:
        return " ".join(self.pieces[index] for index in self.encode(line))

    def undo(self, line: str) -> str:
        return line.replace(" ##", "")

"""A pretrained model's pieces: from a `tokenizer.json`, or for Marian and M2M-100 from SentencePiece models."""

import functools
import json
from collections.abc import Collection, Container, Sequence
from typing import Any, Protocol

import sentencepiece

from onmt.config.data import SIDES, Side
from onmt.data.subwords import SPACER, sentencepiece_proto
from onmt.data.transform import Assets, split_tokens
from onmt.data.vocab import UNK
from onmt.data.wordpiece import WordPiece
from onmt.errors import UserError

TOKENIZER_ASSET = "pretrained_tokenizer"
SENTENCEPIECE_ASSETS: dict[Side, str] = {side: f"pretrained_{side}_pieces" for side in SIDES}


class Pieces(Protocol):
    """One side's way from text to pieces, and back."""

    def apply(self, line: str) -> str: ...
    def undo(self, line: str) -> str: ...

    def lost(self, character: str, known: Container[str]) -> str:
        """The characters of its normal form that would be read as unknown."""


class _Tokenizer(WordPiece):
    """To this one, `</s>` or `deu_Latn` in a text is only text."""

    def __init__(self, content: bytes, specials: Collection[str]) -> None:
        description = json.loads(content)
        model, added = description["model"], description.get("added_tokens", [])
        if model["type"] == "Unigram":  # no normalised text has a tab
            model["vocab"] = [[piece + "\t" * (piece in specials), score] for piece, score in model["vocab"]]
        super().__init__(description | {"added_tokens": [each for each in added if each["content"] not in specials]})
        self.pieces = {index: piece.removesuffix("\t") for index, piece in self.pieces.items()}
        self.ids = {piece: index for index, piece in self.pieces.items()}

    def undo(self, line: str) -> str:
        return super().undo(line).replace("\t", "")

    def lost(self, character: str, known: Container[str]) -> str:
        normalizer = self._tokenizer.normalizer
        plain = normalizer.normalize_str(character) if normalizer else character
        return "".join(each for each in plain if UNK in self.apply(each).split(" "))


class _SentencePiece:
    """An unknown piece keeps its text, and the vocabulary decides."""

    def __init__(self, content: bytes) -> None:
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=content)

    def apply(self, line: str) -> str:
        return " ".join(self.processor.encode(line, out_type=str))

    def undo(self, line: str) -> str:
        # Marian's vocabulary has pieces of both sides, and a model leaves those that it lacks as they are.
        parts = (self.processor.decode_pieces(["x", *split_tokens(part)])[1:] for part in line.split(UNK))
        return UNK.join(parts).replace(SPACER, " ").strip(" ")

    def lost(self, character: str, known: Container[str]) -> str:
        pieces = self.processor.encode(f"a{character}", out_type=str)
        return "".join(each for piece in pieces if piece not in known for each in piece if each not in known)


@functools.lru_cache(4)  # each corpus has pipelines of its own, and NLLB's tokenizer takes a second to build
def _built(content: bytes, specials: frozenset[str] | None) -> Pieces:
    try:
        return _SentencePiece(content) if specials is None else _Tokenizer(content, specials)
    except Exception as error:  # tokenizers raises plain Exceptions
        raise UserError(f"The model's tokenizer is damaged: {error}") from error


def pieces_of(assets: Assets, side: Side, specials: Collection[str]) -> Pieces:
    if TOKENIZER_ASSET in assets:
        return _built(assets[TOKENIZER_ASSET], frozenset(specials))
    return _built(assets.get(SENTENCEPIECE_ASSETS[side], b"missing"), None)


def with_pieces(assets: Assets, characters: Sequence[str]) -> dict[str, bytes]:
    """The assets that change. Inside the model, since an "added token" would put a space after each character."""
    if not characters:
        return {}
    if TOKENIZER_ASSET in assets:
        return {TOKENIZER_ASSET: _extended_tokenizer(json.loads(assets[TOKENIZER_ASSET]), characters)}
    return {name: _extended_sentencepiece(assets[name], characters) for name in SENTENCEPIECE_ASSETS.values()}


def _extended_tokenizer(description: dict[str, Any], characters: Sequence[str]) -> bytes:
    vocab = description["model"]["vocab"]
    # Added tokens are numbered after the model's own, so they move into it in order to keep their ids.
    added = sorted(description["added_tokens"], key=lambda each: each["id"])
    new = [*(each["content"] for each in added if each["id"] >= len(vocab)), *characters]
    if isinstance(vocab, dict):
        vocab |= {piece: index for index, piece in enumerate(new, len(vocab))}
    else:
        least = min(score for _, score in vocab)
        vocab += [[piece, least] for piece in new]
    return json.dumps(description, ensure_ascii=False).encode()


def _extended_sentencepiece(content: bytes, characters: Sequence[str]) -> bytes:
    model = sentencepiece_proto(content)
    present, least = {each.piece for each in model.pieces}, min(each.score for each in model.pieces)
    for character in characters:
        if character not in present:
            model.pieces.add(piece=character, score=least)
    return model.SerializeToString()

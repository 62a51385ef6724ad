"""The tokeniser and the static tables of an encoder such as BERT or XLM-R, without building the model."""

import json
from collections.abc import Collection
from typing import Any

import safetensors
import torch

from onmt.data.wordpiece import WordPiece
from onmt.embeddings.hub import find_file, model_file, read_json, weights_file
from onmt.embeddings.pieces import PieceSplitter
from onmt.embeddings.tensor_files import is_table, load_tensors, pick_rows
from onmt.embeddings.vectors import Vectors
from onmt.errors import UserError, import_extra

_TABLES = {
    "word": ("word_embeddings.weight", "tok_embeddings.weight"),
    "position": ("position_embeddings.weight",),
    "token type": ("token_type_embeddings.weight",),
}
_OLDER_TOKENISERS = ("vocab.txt", "sentencepiece.bpe.model", "spm.model", "spiece.model", "vocab.json")


def bert_tokenizer(model: str) -> WordPiece:
    path = model_file(model, "tokenizer.json", *_OLDER_TOKENISERS)
    description = read_json(path) if path.name == "tokenizer.json" else _converted_tokenizer(model, path.name)
    try:
        return WordPiece(description)
    except Exception as error:  # the library raises plain Exceptions
        raise UserError(f"{path}: not a tokeniser ({error}).") from error


def _converted_tokenizer(model: str, vocabulary: str) -> dict[str, Any]:
    """What `tokenizer.json` would hold. Only transformers knows all the settings of the older formats."""
    library = import_extra("transformers", "bert")
    if vocabulary == "vocab.txt":
        model_file(model, "tokenizer_config.json")  # without it, a cased model would be read as a lower-cased one
    is_bare_bert = vocabulary == "vocab.txt" and not find_file(model, "config.json")
    loader = library.BertTokenizer if is_bare_bert else library.AutoTokenizer
    try:
        return json.loads(loader.from_pretrained(model, trust_remote_code=False).backend_tokenizer.to_str())
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"{model} has no tokenizer.json, and its {vocabulary} cannot be converted: {reason}") from error


def word_pieces(tokenizer: WordPiece) -> list[str | None]:
    """By id. A repeated line in `vocab.txt` leaves an id without a piece."""
    return [tokenizer.pieces.get(index) for index in range(max(tokenizer.pieces) + 1)]


def exact_vocabulary(model: str) -> list[str]:
    if not (tokenizer := bert_tokenizer(model)).marks_continuations:
        raise UserError(f"{model} spells words with a mark before them, so only the lookup `compose` can find them.")
    return [piece for piece in word_pieces(tokenizer) if piece]


def bert_tables(model: str) -> dict[str, torch.Tensor]:
    """The "word" table, and the "position" and "token type" tables if the model has them."""
    path = weights_file(model)

    def keys_of(names: Collection[str]) -> dict[str, str]:
        return {table: key for table, ending in _TABLES.items() for key in names if str(key).endswith(ending)}

    if path.suffix == ".bin":
        weights = load_tensors(str(path))
        keys = keys_of(weights) if isinstance(weights, dict) else {}
        tables = {table: weights[key] for table, key in keys.items()}
    else:
        try:
            with safetensors.safe_open(path, "pt") as file:
                tables = {table: file.get_tensor(key) for table, key in keys_of(file.keys()).items()}
        except safetensors.SafetensorError as error:
            raise UserError(f"{path} is damaged or cut off ({error}).") from error
    if "word" not in tables or not all(map(is_table, tables.values())):
        raise UserError(f"{path} has no table named {_TABLES['word'][0]}, so it is not an encoder such as BERT.")
    return tables


def bert_vectors(model: str, words: Collection[str], compose: bool) -> Vectors:
    tokenizer, table = bert_tokenizer(model), bert_tables(model)["word"]
    pieces = word_pieces(tokenizer)
    if len(pieces) > len(table):
        raise UserError(f"{model}: its tokeniser has {len(pieces):,} pieces, but its table {len(table):,} rows.")
    if not compose:
        return pick_rows(model, pieces, table, words)
    vectors, splitter = Vectors(model, table.shape[1]), PieceSplitter(tokenizer, words)
    for word in words:
        if ids := splitter.ids(word):
            vectors.add(word, table[ids].float().mean(0).numpy(), "word table")
            if len(ids) > 1 or (tokenizer.marks_continuations and pieces[ids[0]] != word):
                vectors.composed.add(word)
    return vectors

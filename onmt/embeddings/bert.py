"""A BERT model's files, word pieces and static tables, without building the model."""

import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import safetensors
import torch

from onmt.data.wordpiece import WordPiece
from onmt.embeddings.pieces import PieceSplitter
from onmt.embeddings.tensor_files import is_table, load_tensors, pick_rows
from onmt.embeddings.vectors import Vectors
from onmt.errors import UserError
from onmt.files import read_lines

_TABLES = {
    "word": "word_embeddings.weight",
    "position": "position_embeddings.weight",
    "token type": "token_type_embeddings.weight",
}


def bert_file(model: str, name: str) -> Path:
    """The file `name` of a folder, or of a model on the Hugging Face Hub, which is downloaded once."""
    if Path(model).is_dir():
        if not (path := Path(model, name)).is_file():
            raise UserError(f"{model}: this folder has no {name}, so it is not a Hugging Face BERT model.")
        return path
    if Path(model).exists():
        raise UserError(f"{model} is a file. BERT needs a model's folder, or its name on the Hugging Face Hub.")
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(model, name))
    except Exception as error:  # the Hub's errors and its HTTP client's have no common base
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"'{model}' is not a folder, and its {name} cannot be fetched from the Hugging Face Hub. "
            f"Check the name and the network, or give a downloaded model's folder. The reason: {reason}"
        ) from error


def _current_or_older(model: str, current: str, older: str) -> Path:
    """Many published BERTs have only the older formats."""
    try:
        return bert_file(model, current)
    except UserError as error:
        try:
            return bert_file(model, older)
        except UserError:
            raise error from None


def describe_tokenizer(pieces: Iterable[str], lowercase: bool) -> dict[str, Any]:
    """What `tokenizer.json` would hold, for a BERT that has only its list of pieces."""
    normalizer = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": lowercase}
    model = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "BertNormalizer", **normalizer},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": None,
        "decoder": None,
        "model": {"type": "WordPiece", **model, "vocab": {piece: index for index, piece in enumerate(pieces)}},
    }


def bert_tokenizer(model: str) -> WordPiece:
    path = _current_or_older(model, "tokenizer.json", "vocab.txt")
    settings = bert_file(model, "tokenizer_config.json") if path.suffix == ".txt" else path
    try:
        description = json.loads(settings.read_bytes())
        if path.suffix == ".txt":
            description = describe_tokenizer(read_lines(path), description.get("do_lower_case", True))
        tokenizer = WordPiece(description)
    except Exception as error:  # the library raises plain Exceptions
        raise UserError(f"{path}: not a BERT tokeniser ({error}).") from error
    if "max_input_chars_per_word" not in description["model"]:  # older files do not name their model's type
        raise UserError(f"{model} is not a BERT: its tokeniser is not WordPiece.")
    return tokenizer


def word_pieces(tokenizer: WordPiece) -> list[str | None]:
    """By id. A repeated line in `vocab.txt` leaves an id without a piece."""
    return [tokenizer.pieces.get(index) for index in range(max(tokenizer.pieces) + 1)]


def bert_tables(model: str) -> dict[str, torch.Tensor]:
    """The "word" table, and the "position" and "token type" tables if the model has them."""
    path = _current_or_older(model, "model.safetensors", "pytorch_model.bin")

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
        raise UserError(f"{path} has no table named {_TABLES['word']}, so it is not a BERT.")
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
            if [pieces[index] for index in ids] != [word]:
                vectors.composed.add(word)
    return vectors

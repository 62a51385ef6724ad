"""Files written by `torch.save`: ready tables and torchtext's cache. Reading them never runs code."""

import warnings
from collections.abc import Collection, Sequence
from typing import Any, TypeGuard

import torch

from onmt.data.vocab import PAD
from onmt.embeddings.vectors import EXAMPLE_COUNT, Vectors
from onmt.errors import UserError
from onmt.files import atomic_write, is_compressed, open_bytes, read_lines, write_lines
from onmt.paths import exists

_ZIP = b"PK\x03\x04"
MAGICS = (_ZIP, *(bytes([0x80, protocol]) for protocol in range(2, 6)))  # an archive, or a pickle


def tokens_path(table_path: str) -> str:
    return f"{table_path}.tokens"


def load_tensors(path: str) -> Any:
    with open_bytes(path) as stream, warnings.catch_warnings(action="ignore"):
        head = stream.read(len(_ZIP))
        if not head.startswith(MAGICS):
            raise UserError(
                f"{path} is not a PyTorch tensor file. If it holds word vectors, name it in src_embeddings "
                "or tgt_embeddings with embeddings_type, or make a table of it with onmt_import_embeddings."
            )
        if head != _ZIP:
            raise UserError(
                f"{path} is a plain pickle, or a tensor file in the format from before PyTorch 1.6, and reading those "
                "could run code. If you trust it, convert it: torch.save(torch.load(PATH, weights_only=False), PATH)."
            )
        stream.seek(0)
        mapped = not is_compressed(path)
        try:
            return torch.load(path if mapped else stream, map_location="cpu", weights_only=True, mmap=mapped)
        except Exception as error:  # a damaged pickle can raise anything
            raise UserError(
                f"{path} cannot be read as tensors. It is damaged, or a zip archive (unpack it), or holds "
                "Python objects, which could run code (export a gensim model with save_word2vec_format)."
            ) from error


def is_table(value: Any) -> TypeGuard[torch.Tensor]:
    is_dense = isinstance(value, torch.Tensor) and value.layout == torch.strided
    return is_dense and value.dim() == 2 and value.is_floating_point() and value.numel() > 0


def pick_rows(origin: str, tokens: Sequence[Any], table: torch.Tensor, wanted: Collection[str]) -> Vectors:
    vectors = Vectors(origin, table.shape[1], examples=[str(token) for token in tokens[:EXAMPLE_COUNT]])
    indices = [index for index, token in enumerate(tokens) if isinstance(token, str) and token in wanted]
    for index, row in zip(indices, table.detach()[indices].float().numpy(), strict=True):
        vectors.add(tokens[index], row, f"row {index + 1}")
    return vectors


def read_torchtext(path: str, wanted: Collection[str]) -> Vectors:
    match load_tensors(path):
        case [list(tokens), dict(), table, int()] if is_table(table) and len(table) == len(tokens):
            return pick_rows(path, tokens, table, wanted)
        case torch.Tensor():
            raise UserError(
                f"{path} is a bare tensor, not a file of words and their vectors. "
                "Name it in pre_word_vecs_enc or pre_word_vecs_dec."
            )
    raise UserError(f"{path} is a PyTorch file, but not torchtext's cache of (itos, stoi, vectors, dim).")


def read_table(path: str, vocabulary: Sequence[str]) -> Vectors:
    """Rows go by token if the tokens lie beside the table, and otherwise by position."""
    table = load_tensors(path)
    if not is_table(table):
        raise UserError(
            f"{path} must hold one float tensor of [tokens, width], as onmt_import_embeddings writes. "
            "torchtext's cache goes in src_embeddings or tgt_embeddings, with embeddings_type: torchtext."
        )
    tokens, listing = vocabulary, tokens_path(path)
    if exists(listing):
        tokens = list(read_lines(listing))
        if len(tokens) != len(table):
            raise UserError(f"{path} has {len(table):,} rows, but {listing} lists {len(tokens):,} tokens.")
    elif len(tokens) != len(table):
        raise UserError(
            f"{path} has {len(table):,} rows, but the vocabulary has {len(tokens):,} tokens, counting "
            f"specials and fillers. Make the table for this vocabulary, or list its tokens in {listing}."
        )
    vectors = pick_rows(path, tokens, table, set(vocabulary))
    if PAD in tokens:  # zeros are usual for padding, and no sign of a missing word
        vectors.rows.setdefault(PAD, table[tokens.index(PAD)].detach().float().numpy())
    return vectors


def write_table(path: str, table: torch.Tensor, tokens: Sequence[str]) -> None:
    with atomic_write(path) as stream:
        torch.save(table, stream)
    write_lines(tokens_path(path), tokens)

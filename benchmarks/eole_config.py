"""OpenNMT-py's flat options, in the sections that Eole wants."""

from collections.abc import Mapping
from typing import Any

_TOP = {"data", "src_vocab", "tgt_vocab", "src_vocab_size", "tgt_vocab_size", "report_every", "seed"}
_MODEL = {"layers", "hidden_size", "heads", "transformer_ff"}
_EMBEDDINGS = {"word_vec_size", "freeze_word_vecs_enc", "freeze_word_vecs_dec"}
_RENAMED = {"save_model": "model_path", "model_dtype": "compute_dtype"}
_TRANSFORMER = {"encoder_type", "decoder_type", "position_encoding", "self_attn_type", "param_init_glorot"}


def for_eole(options: Mapping[str, Any]) -> dict[str, Any]:
    def section(keys: set[str]) -> dict[str, Any]:
        return {_RENAMED.get(key, key): value for key, value in options.items() if key in keys}

    is_transformer = "encoder_type" in options
    positions = {"position_encoding_type": "SinusoidalInterleaved" if is_transformer else None}
    model = {"architecture": "transformer" if is_transformer else "rnn", "embeddings": section(_EMBEDDINGS) | positions}
    training = {
        "param_init_method": "xavier_uniform" if is_transformer else "uniform",
        "self_attn_backend": "pytorch",
        "log_attention_entropy": False,  # work that the others do not do
    }
    others = section(set(options) - _TOP - _MODEL - _EMBEDDINGS - _TRANSFORMER)
    return section(_TOP) | {"model": section(_MODEL) | model, "training": others | training}

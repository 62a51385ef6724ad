"""Multiplying embedding projections into their tables, which gives the same model in a standard layout."""

import dataclasses

import torch

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.config.data import Side
from onmt.model_builder import TABLE_NAMES

_PROJECTION_NAMES: dict[Side, str] = {
    "src": "encoder.embeddings.projection.weight",
    "tgt": "decoder.embeddings.projection.weight",
}


@torch.no_grad()
def fold_projections(checkpoint: Checkpoint) -> Checkpoint:
    """A contextual source has no table, so it keeps its projection."""
    model, weights = checkpoint.model_options, dict(checkpoint.weights)
    if weights.keys() & _PROJECTION_NAMES.values():
        checkpoint.build_model()  # refuses a misfit, whose product could be of any size
    options = checkpoint.options | {"word_vec_size": -1}
    for side, name in TABLE_NAMES.items():
        options[f"{side}_word_vec_size"] = model.embedding_width(side)
        if name in weights and _PROJECTION_NAMES[side] in weights:
            table, projection = weights[name], weights.pop(_PROJECTION_NAMES[side])
            weights[name] = (table.float() @ projection.float().t()).to(table.dtype)
            options["share_embeddings"] = False  # each side of a shared table has its own projection
            if side == "tgt" and model.share_decoder_embeddings:
                weights["generator.weight"] = weights[name]
    return dataclasses.replace(checkpoint, weights=weights, options=options)

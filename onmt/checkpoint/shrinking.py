"""A Transformer with fewer decoder layers, from which a student starts (Shleifer and Rush 2020)."""

import dataclasses
import re

import numpy as np

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.errors import ConfigError

_LAYER = re.compile(r"(?<=^decoder\.transformer_layers\.)\d+")


def with_decoder_layers(checkpoint: Checkpoint, count: int) -> Checkpoint:
    """Keeps the first layer, and others at even distances up to the last."""
    if not any(map(_LAYER.search, checkpoint.weights)):
        raise ConfigError(f"dec_layers: {checkpoint.path} has no Transformer decoder of ours or OpenNMT-py's.")
    model = checkpoint.model_options
    if count > model.dec_layers:
        raise ConfigError(f"dec_layers: {checkpoint.path} has only {model.dec_layers}.")
    kept = np.linspace(0, model.dec_layers - 1, count).round().astype(int).tolist()
    weights = {
        _LAYER.sub(lambda found: str(kept.index(int(found[0]))), name): tensor
        for name, tensor in checkpoint.weights.items()
        if not (layer := _LAYER.search(name)) or int(layer[0]) in kept
    }
    options = checkpoint.options | {"layers": -1, "enc_layers": model.enc_layers, "dec_layers": count}
    options.pop("default_search", None)  # it was tuned for the whole model
    return dataclasses.replace(checkpoint, weights=weights, options=options)

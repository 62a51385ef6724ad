"""Training objectives. A loss is one file here, or in a user's plugin, that needs only these names."""

from onmt.config.base import option
from onmt.losses.base import Loss, LossOptions, LossSetup, PerChunk
from onmt.losses.chunk import Chunk
from onmt.losses.compute import LossCompute
from onmt.losses.forward_pass import ForwardPass
from onmt.losses.output_layer import TOTAL
from onmt.losses.registry import register_loss

__all__ = [
    "TOTAL",
    "Chunk",
    "ForwardPass",
    "Loss",
    "LossCompute",
    "LossOptions",
    "LossSetup",
    "PerChunk",
    "option",
    "register_loss",
]

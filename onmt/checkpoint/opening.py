"""A model that the user names: a checkpoint, or a Hugging Face model's name or folder."""

import os

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.checkpoint.storage import load_checkpoint
from onmt.files import StrPath
from onmt.hub_names import is_pretrained


def open_model(name: StrPath) -> Checkpoint:
    if not is_pretrained(name):
        return load_checkpoint(name)
    from onmt.checkpoint.pretrained.opening import open_pretrained

    return open_pretrained(os.fspath(name))

"""Letting the encoder read a pair's target."""

import itertools

import numpy as np

from onmt.data.batch import Ids
from onmt.errors import ConfigError
from onmt.losses.base import LossSetup


class TargetAsSource:
    """Gives a target the tags that start its source, in place of its own, so that only the words differ."""

    def __init__(self, setup: LossSetup, loss: str) -> None:
        if setup.vocabs.src.tokens != setup.vocabs.tgt.tokens:
            raise ConfigError(f"losses.{loss}: the encoder reads the target too, which needs share_vocab: true.")
        used = [each.corpus.transforms for each in setup.data.corpora if "prefix" in each.corpus.transforms.transforms]
        prefixes = [token for each in used for token in f"{each.src_prefix} {each.tgt_prefix}".split()]
        self.tags = {index for tag in (*setup.data.tags, *prefixes) if (index := setup.vocabs.src.ids.get(tag))}

    def __call__(self, source: Ids, target: Ids) -> Ids:
        if not self.tags:
            return target
        in_source, in_target = (len(list(itertools.takewhile(self.tags.__contains__, s))) for s in (source, target))
        return np.concatenate([source[:in_source], target[min(in_target, len(target) - 1) :]]).astype(np.int64)

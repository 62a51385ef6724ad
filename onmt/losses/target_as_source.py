"""Letting the encoder read a pair's target."""

import itertools
from collections.abc import Iterable
from typing import Self

import numpy as np

from onmt.config.transforms import TransformOptions
from onmt.data.batch import Ids
from onmt.data.pretrained.conventions import PretrainedVocab
from onmt.data.vocab import Vocab
from onmt.errors import ConfigError
from onmt.losses.base import LossSetup


class TargetAsSource:
    """Gives a target the tags that start its source, in place of its own, so that only the words differ."""

    def __init__(self, vocab: Vocab, transforms: Iterable[TransformOptions]) -> None:
        self.vocab, tags = vocab, list[str]()
        for each in transforms:
            tags += [*each.src_tags, *(f"{each.src_prefix} {each.tgt_prefix}".split() * ("prefix" in each.transforms))]
        self.tags = {vocab.ids[tag] for tag in tags if tag in vocab.ids}

    @classmethod
    def for_loss(cls, name: str, setup: LossSetup) -> Self:
        if setup.vocabs.src.tokens != setup.vocabs.tgt.tokens:
            raise ConfigError(f"losses.{name}: the encoder reads the target too, which needs share_vocab: true.")
        return cls(setup.vocabs.src, (each.corpus.transforms for each in setup.data.corpora))

    def __call__(self, source: Ids, target: Ids) -> Ids:
        if isinstance(self.vocab, PretrainedVocab):
            return self.vocab.as_source(list(source), list(target))
        if not self.tags:
            return target
        in_source, in_target = (len(list(itertools.takewhile(self.tags.__contains__, s))) for s in (source, target))
        return np.concatenate([source[:in_source], target[min(in_target, len(target) - 1) :]]).astype(np.int64)

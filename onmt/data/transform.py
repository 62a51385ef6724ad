"""What a transform is, and how a user adds one."""

import random
from collections.abc import Callable, Mapping, Sequence

from onmt.config.data import Side
from onmt.config.transform_names import BUILT_IN_TRANSFORMS, USERS_TRANSFORMS
from onmt.config.transforms import TransformOptions
from onmt.errors import ConfigError

# The files that a model needs in order to read text, by the option that named them. Checkpoints hold them.
Assets = Mapping[str, bytes]


def split_tokens(line: str) -> list[str]:
    """Spaces, tabs and CRs separate tokens. Other white space, such as U+00A0, stays inside them."""
    tokens = line.replace("\t", " ").replace("\r", " ").replace("\n", " ").split(" ")
    return tokens if all(tokens) else list(filter(None, tokens))


class Transform:
    """One step from text to tokens, for one side. Each method gives one result for each line or pair."""

    def __init__(self, options: TransformOptions, side: Side, assets: Assets, training: bool) -> None:
        self.options, self.side, self.assets, self.training = options, side, assets, training
        self.random = random.Random(0)

    def seed(self, seed: int) -> None:
        self.random.seed(seed)

    def apply_to_pairs(self, pairs: Sequence[tuple[str, str]]) -> Sequence[tuple[str, str]]:
        """Sees the raw pairs of a corpus, before any `apply`. A pair with a blank side is dropped."""
        return pairs

    def apply(self, lines: Sequence[str]) -> Sequence[str]:
        """Spaces separate tokens. A blank result drops the line."""
        return lines

    def undo(self, lines: Sequence[str]) -> Sequence[str]:
        """Turns translations back into what `apply` was given."""
        return lines


def register_transform[Class: type[Transform]](name: str) -> Callable[[Class], Class]:
    """Makes a subclass of `Transform` available under `transforms:`."""

    def register(transform: Class) -> Class:
        if name in (*BUILT_IN_TRANSFORMS, "wordpiece", "pretrained", "none"):
            raise ConfigError(f"The name '{name}' belongs to a built-in transform. Choose another.")
        if not (isinstance(transform, type) and issubclass(transform, Transform)):
            raise ConfigError(f"The transform '{name}' must be a subclass of onmt.transforms.Transform.")
        USERS_TRANSFORMS[name] = transform
        return transform

    return register

"""Which transforms there are."""

from collections.abc import Iterable
from typing import Any

from onmt.errors import ConfigError, suggestion
from onmt.plugins import registry

BUILT_IN_TRANSFORMS = (
    "protect",
    "moses",
    "lowercase",
    "sentencepiece",
    "bpe",
    "onmt_tokenize",
    "prefix",
    "suffix",
    "filtertoolong",
)
USERS_TRANSFORMS: dict[str, Any] = registry()

# OpenNMT-py's, with what to use in their place.
_MISSING = {
    "bart": "",
    "clean": " onmt_prepare cleans a corpus.",
    "docify": "",
    "fuzzymatch": "",
    "inferfeats": "",
    "inlinetags": " `protect` carries tags through.",
    "insert_mask_before_placeholder": "",
    "normalize": "",
    "switchout": "",
    "terminology": "",
    "tokendrop": "",
    "tokenmask": "",
    "uppercase": " `protect` translates capitals.",
}


def check_transform_names(names: Iterable[str]) -> None:
    known = [*BUILT_IN_TRANSFORMS, *USERS_TRANSFORMS]
    for name in names:
        if name in known:
            continue
        if name in _MISSING:
            raise ConfigError(
                f"transforms: '{name}' is a transform of OpenNMT-py that onmt-semantic does not have.{_MISSING[name]}"
            )
        hint = suggestion(name, known) or " A transform of your own needs its file under `plugins`."
        raise ConfigError(f"transforms: unknown transform '{name}'.{hint}")

"""Telling a Hugging Face model from a checkpoint or a CTranslate2 folder, without importing anything heavy."""

import os
import re
from pathlib import Path

from onmt.paths import exists, is_dir, is_file

_NAME = re.compile(r"(\w[\w.-]*)/\w[\w.-]*(?<!\.pt)(?<!\.bin)(@[\w./-]+)?", re.ASCII)


def is_hub_name(model: str | os.PathLike[str]) -> bool:
    """`owner/model`, perhaps with `@revision`. What may be a misspelt path is never sent to the Hub."""
    found = _NAME.fullmatch(os.fspath(model))
    return found is not None and not exists(found[1])


def is_pretrained(model: str | os.PathLike[str]) -> bool:
    """A CTranslate2 folder has a config.json too."""
    if not is_dir(model):
        return is_hub_name(model)
    has_config = any(is_file(Path(model, name)) for name in ("config.json", "adapter_config.json"))
    return has_config and not is_file(Path(model, "model.bin")) and not any(Path(model).glob("*_vocabulary.*"))

"""The files of a pretrained model, from a folder or from the Hugging Face Hub, which are downloaded once."""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onmt.errors import UserError
from onmt.files import open_bytes
from onmt.paths import exists, is_dir, is_file


def find_file(model: str, name: str) -> Path | None:
    """None if the model has no such file. Any other failure is an error."""
    if is_dir(model):
        return Path(model, name) if is_file(Path(model, name)) else None
    if exists(model):
        raise UserError(f"{model} is a file. Give a model's folder, or its name on the Hugging Face Hub.")
    import huggingface_hub as hub
    from huggingface_hub import errors

    try:
        return Path(hub.hf_hub_download(model, name))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # the Hub's errors and its HTTP client's have no common base
        is_unreachable = isinstance(error, errors.LocalEntryNotFoundError)
        if is_unreachable and hub.try_to_load_from_cache(model, name) is hub._CACHED_NO_EXIST:
            return None
        raise _failure(model, name, error) from error


def model_folder(model: str, names: Sequence[str], revision: str | None = None, shows_progress: bool = False) -> Path:
    """Has those of `names` that the model has. On the Hub, the folder's own name is the commit."""
    if is_dir(model):
        return Path(model)
    import huggingface_hub as hub
    from huggingface_hub.utils import disable_progress_bars

    try:
        cached = [hub.try_to_load_from_cache(model, name, revision=revision) for name in names] if revision else [None]
        is_quiet = not shows_progress or all(isinstance(path, str) for path in cached)
        with disable_progress_bars() if is_quiet else contextlib.nullcontext():
            return Path(hub.snapshot_download(model, revision=revision, allow_patterns=list(names)))
    except Exception as error:
        raise _failure(model, names[0], error) from error


def _failure(model: str, name: str, error: Exception) -> UserError:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError) or isinstance(error.__cause__, errors.GatedRepoError):
        return UserError(
            f"'{model}' is a gated model. Ask for access on its page on the Hugging Face Hub, then log in with "
            "`hf auth login`, or set HF_TOKEN."
        )
    cause = isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__
    reason = str(cause or error).strip().partition("\n")[0]
    return UserError(
        f"'{model}' is not a folder, and its {name} cannot be fetched from the Hugging Face Hub. Check the name "
        f"and the network, log in if the model is private, or give a downloaded folder. The reason: {reason}"
    )


def model_file(model: str, *names: str) -> Path:
    """The first of `names` that the model has."""
    for name in names:
        if path := find_file(model, name):
            return path
    raise UserError(f"{model} has no {' or '.join(names)}, so it is not a Hugging Face encoder such as BERT.")


def weights_file(model: str) -> Path:
    return model_file(model, "model.safetensors", "pytorch_model.bin")


def read_json(path: Path) -> dict[str, Any]:
    try:
        with open_bytes(path) as stream:
            return dict(json.load(stream))
    except (ValueError, TypeError, RecursionError) as error:
        raise UserError(f"{path} is damaged or cut off ({error}).") from error

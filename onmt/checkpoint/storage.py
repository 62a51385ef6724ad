"""The checkpoint file. OpenNMT-py's `Namespace` of options exists only here."""

import argparse
import glob
import logging
import pickle
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.checkpoint.pretrained.base_model import BASE_ASSET
from onmt.checkpoint.pretrained.checkpoint import PretrainedCheckpoint
from onmt.config.data import CorpusOptions
from onmt.config.opennmt_keys import MISSING, MISSING_IN_MODELS, refuse_missing_features
from onmt.config.train_config import TrainConfig
from onmt.config.transform_names import BUILT_IN_TRANSFORMS
from onmt.config.transforms import STORED_WITHOUT
from onmt.data.pretrained.conventions import stored_vocabs
from onmt.data.vocab import BOS
from onmt.errors import ConfigError, UserError
from onmt.files import StrPath, atomic_write
from onmt.paths import is_file

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2  # 2 adds Hugging Face networks. Other checkpoints stay at 1, which the first release reads
OUR_KEY = "onmt_semantic"
# OpenNMT-py ignores options that it does not know, but stops at a weight that it does not know.
MARKER = "this_model_needs_onmt_semantic"
_GENERATOR = "generator."


def save_checkpoint(checkpoint: Checkpoint, path: StrPath) -> None:
    weights, vocabs = checkpoint.weights, checkpoint.vocabs
    model = {name: tensor for name, tensor in weights.items() if not name.startswith(_GENERATOR)}
    options = {key: off for key, (_, off, *_) in MISSING.items()} | checkpoint.options
    corpora = [options, *options.get("data", {}).values()]
    options["_all_transform"] = {name for corpus in corpora for name in corpus.get("transforms") or []}
    is_pretrained = BASE_ASSET in checkpoint.assets
    if is_pretrained or checkpoint.beyond_opennmt():
        model[MARKER] = torch.ones(1)
        options["self_attn_type"] = MARKER  # CTranslate2's converter ignores weights, but checks this
    content = {
        "model": model,
        "generator": {name: weights[_GENERATOR + name] for name in ("weight", "bias") if not is_pretrained},
        "vocab": {
            "src": vocabs.src.tokens,
            "tgt": vocabs.tgt.tokens,
            "data_task": "seq2seq",
            "decoder_start_token": vocabs.decoder_start_token,
        },
        "opt": argparse.Namespace(**options),
        "optim": checkpoint.optim,
        OUR_KEY: {
            "format_version": FORMAT_VERSION if is_pretrained else 1,
            "assets": {
                name: torch.from_numpy(np.frombuffer(data, np.uint8).copy()) for name, data in checkpoint.assets.items()
            },
            "heads": checkpoint.heads,
            "resume": checkpoint.resume,
        },
    }
    with atomic_write(path) as stream:
        try:
            torch.save(content, stream)
        except RuntimeError as error:  # torch raises this in place of the failed write
            raise error.__context__ or error from None


def load_checkpoint(path: StrPath) -> Checkpoint:
    content = _unpickle(path)
    if not isinstance(content, dict) or not isinstance(content.get("opt"), argparse.Namespace):
        raise UserError(f"{path} is not a checkpoint: it has no options and vocabulary.")
    ours = content.get(OUR_KEY, {})
    if ours.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise UserError(f"{path} has format {ours['format_version']}, from a later onmt-semantic. Upgrade to read it.")
    try:
        weights, vocab = _weights(content, Path(path)), content["vocab"]
        options = _options(vars(content["opt"]), weights)
        if not ours:  # ours may have a plug-in's
            _drop_missing_transforms(options, path)
        assets, heads, resume = (ours.get(key, {}) for key in ("assets", "heads", "resume"))
        _refuse_inflated([*weights.values(), *assets.values(), *heads.values()], Path(path))
        assets = {name: tensor.numpy().tobytes() for name, tensor in assets.items()}
        vocabs = stored_vocabs(vocab["src"], vocab["tgt"], vocab.get("decoder_start_token", BOS), assets)
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is not a whole checkpoint of onmt-semantic or OpenNMT-py 3: {error}.") from error
    except ConfigError as error:
        raise UserError(f"{path}: {error}") from error
    kind = PretrainedCheckpoint if BASE_ASSET in assets else Checkpoint
    return kind(weights, vocabs, options, assets, content.get("optim"), heads, resume, str(path))


def _unpickle(path: StrPath) -> Any:
    if not is_file(path):
        raise UserError(f"Cannot read the checkpoint {path}: there is no such file.")
    try:
        with torch.serialization.safe_globals([argparse.Namespace]):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        found = re.search(r"GLOBAL (\S+)", str(error))
        hint = " Convert an OpenNMT-py 2 checkpoint to version 3 first." if "torchtext" in str(error) else ""
        raise UserError(
            f"{path} is refused: it holds {found[1] if found else 'an object'}, and loading that could run code.{hint}"
        ) from error
    except (RuntimeError, OSError, EOFError, ValueError) as error:
        raise UserError(f"{path} is cut off, damaged or not a checkpoint.") from error


def shards_beside(path: Path) -> list[Path]:
    """The files in which OpenNMT-py may keep a checkpoint's weights."""
    stem = glob.escape(path.stem)
    return sorted([*path.parent.glob(f"{stem}.[0-9]*.safetensors"), *path.parent.glob(f"{stem}.safetensors")])


def _refuse_inflated(tensors: Iterable[Tensor], path: Path) -> None:
    """Strides and shared storage let a few bytes stand for any number. Ties use a table four times at most."""
    stored = sum(file.stat().st_size for file in (path, *shards_beside(path)))
    if (claimed := sum(tensor.nbytes for tensor in tensors)) > 4 * stored:
        raise UserError(f"{path} is damaged: its tensors claim {claimed:,} bytes, and it has {stored:,}.")


def _weights(content: dict[str, Any], path: Path) -> dict[str, Tensor]:
    if "model" in content:
        generator = {_GENERATOR + name.removeprefix("0."): tensor for name, tensor in content["generator"].items()}
        weights = {**content["model"], **generator}
    else:
        if not (shards := shards_beside(path)):
            raise UserError(f"{path} holds no weights, and {path.stem}.00.safetensors is not beside it.")
        try:
            weights = {name: each for shard in shards for name, each in safetensors.torch.load_file(shard).items()}
        except safetensors.SafetensorError as error:
            raise UserError(f"The safetensors beside {path} are cut off or damaged: {error}.") from error
    weights.pop(MARKER, None)
    return weights


def _options(recorded: Mapping[str, Any], weights: dict[str, Tensor]) -> dict[str, Any]:
    refuse_missing_features({key: value for key, value in recorded.items() if value != MARKER}, MISSING_IN_MODELS)
    options: dict[str, Any] = STORED_WITHOUT | {
        key: recorded[key] for key in TrainConfig.option_names() if key in recorded
    }
    # Early releases of version 3 had these biases without an option for them.
    options["add_ffnbias"] = any(name.endswith("w_1.bias") for name in weights)
    options["add_qkvbias"] = any(name.endswith("linear_keys.bias") for name in weights)
    corpora = options.get("data") if isinstance(options.get("data"), dict) else None
    options["data"] = {
        str(name): {key: value for key, value in corpus.items() if key in CorpusOptions.model_fields}
        for name, corpus in (corpora or {}).items()
    }
    return options


def _drop_missing_transforms(options: dict[str, Any], path: StrPath) -> None:
    left_out = set()
    for holder in (options, *options["data"].values()):
        if names := holder.get("transforms"):
            holder["transforms"] = [name for name in names if name in BUILT_IN_TRANSFORMS]
            left_out |= set(names) - set(holder["transforms"])
    if left_out:
        logger.warning("%s was trained with transforms that are left out here: %s.", path, ", ".join(sorted(left_out)))

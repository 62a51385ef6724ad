"""What a run takes over from the checkpoint in `train_from`."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.config.data import SIDES, DataOptions, Side
from onmt.config.model import SHORTHANDS, ModelOptions
from onmt.config.run import RunOptions
from onmt.config.train_config import TrainConfig
from onmt.config.training import ObjectiveOptions, OptimizerOptions
from onmt.config.transforms import TransformOptions, translation_transforms
from onmt.config.yaml_file import Edits, override
from onmt.data.cache import is_users_file
from onmt.data.subwords import subword_kind
from onmt.data.vocab import Vocabs, is_word
from onmt.errors import ConfigError
from onmt.model_builder import TABLE_NAMES
from onmt.models.interfaces import EncoderDecoder
from onmt.training.optimizer import StateByName

logger = logging.getLogger(__name__)

_ALSO_INHERITED = (
    "freeze_word_vecs_enc",
    "freeze_word_vecs_dec",
    "seed",
    "dropout",
    "attention_dropout",
    "dropout_steps",
)
# The checkpoint brings the content of these. A name from it must never be read or written as if the user gave it.
_FILE_NAMES = [f"{side}_subword_{part}" for side in SIDES for part in ("model", "vocab")]
_REPORTED = ("data", "dual_training", "freeze_encoder", "freeze_decoder", "batch_size", "accum_count", "normalization")


def continued_config(given: Mapping[str, Any], checkpoint: Checkpoint) -> TrainConfig:
    """The architecture is the checkpoint's. What else shaped the model stays as it was, unless it is given."""
    saved = checkpoint.options
    keys = [*TransformOptions.model_fields, *ObjectiveOptions.model_fields, *_ALSO_INHERITED]
    if RunOptions.pick(given).reset_optim in ("none", "states"):
        keys += OptimizerOptions.model_fields
    fixed = checkpoint.model_options.model_dump() | {"share_vocab": saved.get("share_vocab", False)}
    inherited = _laid_on({key: saved[key] for key in keys if key in saved}, given, checkpoint)
    config = TrainConfig.parse(inherited | fixed | {key: given.get(key) for key in _FILE_NAMES})
    _require_subword_models(config, checkpoint)

    named = {key: given[key] for key in ModelOptions.model_fields if key in given}
    if ignored := [key for key, value in named.items() if _spelling(value) not in _spellings(key, fixed)]:
        logger.warning(
            "The architecture is that of %s, whatever the config says of %s.", checkpoint.path, ", ".join(ignored)
        )
    now = config.flat()
    for key in (*keys, *_REPORTED) if checkpoint.weights else ():
        if key in saved and (key in given or key not in _FILE_NAMES) and (now[key] or None) != (saved[key] or None):
            logger.info("%s changes%s.", key, "" if key == "data" else f" from {saved[key]} to {now[key]}")
    return config


def _require_subword_models(config: TrainConfig, checkpoint: Checkpoint) -> None:
    """Otherwise training would learn new ones, whose pieces the model has never seen."""
    transforms = translation_transforms(config.data, config.transforms)
    for side in SIDES:
        key, named = f"{side}_subword_model", checkpoint.transforms.of(side, "subword_model")
        is_at_hand = key in checkpoint.assets or is_users_file(getattr(transforms, key))
        if named and subword_kind(checkpoint.transforms, side) and subword_kind(transforms, side) and not is_at_hand:
            raise ConfigError(
                f"{key}: {checkpoint.path} was trained with {named}. Give that file, or put it beside it."
            )


def _laid_on(inherited: dict[str, Any], given: Mapping[str, Any], checkpoint: Checkpoint) -> dict[str, Any]:
    if not any(corpus.transforms for corpus in DataOptions.pick(given).data.values()) and "transforms" not in given:
        inherited |= checkpoint.transforms.model_dump()  # they may have stood under its corpora
    if "dropout" in given or "dropout_steps" in given:  # an inherited schedule might not fit the new one
        inherited |= {key: inherited[key][-1:] for key in ("dropout", "attention_dropout") if key in inherited}
        inherited.pop("dropout_steps", None)
    for key, value in given.items():
        if isinstance(value, Edits):
            inherited = override(inherited, value.edits)
        elif key != "seed" or RunOptions.pick(given).seed >= 0:
            inherited[key] = value
    return inherited


def _spelling(value: Any) -> str:
    text = str(value).lower()
    return {"true": "1", "false": "0", "1e-6": "1e-06"}.get(text, text)


def _spellings(key: str, fixed: Mapping[str, Any]) -> set[str]:
    target_side = SHORTHANDS[key][-1] if key in SHORTHANDS else key
    return {_spelling(fixed[key]), _spelling(fixed[target_side])}


def first_step(checkpoint: Checkpoint | None, options: RunOptions) -> int:
    return checkpoint.step if checkpoint and options.reset_optim in ("none", "states") else 0


def optimizer_state(checkpoint: Checkpoint, model: EncoderDecoder) -> StateByName:
    """OpenNMT-py records it by position among the weights that were trainable."""
    by_position = (checkpoint.optim or {}).get("optimizer") or {}
    names = checkpoint.resume.get("optimized")
    if names is None:
        saved = checkpoint.options
        parts = {
            "freeze_encoder": "encoder.",
            "freeze_decoder": "decoder.",
            "freeze_word_vecs_enc": TABLE_NAMES["src"],
            "freeze_word_vecs_dec": TABLE_NAMES["tgt"],
        }
        frozen = [part for key, part in parts.items() if saved.get(key)]
        names = [name for name, _ in model.named_parameters() if not name.startswith(tuple(frozen))]
    if sum(len(group["params"]) for group in by_position.get("param_groups", [])) != len(names):
        logger.warning("%s has no optimiser state that fits, so the optimiser starts afresh.", checkpoint.path)
        return {}
    state = {names[position]: each for position, each in by_position["state"].items()}
    return state | checkpoint.resume.get("heads_optimizer", {})


def with_vocabs(checkpoint: Checkpoint, vocabs: Vocabs, tables: Mapping[Side, Tensor]) -> Checkpoint:
    """Known tokens keep their rows. New ones get their imported vector, or a random row of the same scale.

    In the output layer they start as unlikely as the rarest token, so that translations stay as they were.
    """
    weights, options = dict(checkpoint.weights), checkpoint.model_options
    rows_by_side: list[tuple[str, Side]] = [(name, side) for side, name in TABLE_NAMES.items() if name in weights]
    for name, side in [*rows_by_side, ("generator.weight", "tgt"), ("generator.bias", "tgt")]:
        old, old_ids = weights[name].float(), checkpoint.vocabs[side].ids
        new = (old.min() if name == "generator.bias" else old.mean(0)).expand(len(vocabs[side]), *old.shape[1:]).clone()
        if name == TABLE_NAMES[side]:
            new += old.std() * torch.randn_like(new)
        if name == TABLE_NAMES[side] and side in tables and tables[side].shape == new.shape:
            new = tables[side].clone()
        known = [token for token in vocabs[side].tokens if token in old_ids]
        new[[vocabs[side].ids[token] for token in known]] = old[[old_ids[token] for token in known]]
        weights[name] = new
        if name == TABLE_NAMES[side]:
            logger.info(
                "update_vocab, %s: %d tokens keep their rows, and %d are new.", side, len(known), len(new) - len(known)
            )
            if lost := [token for token in old_ids if is_word(token) and token not in vocabs[side].ids]:
                logger.warning(
                    "%s_vocab lacks %d tokens of the model, such as '%s'. They go.", side, len(lost), lost[0]
                )
    if options.share_embeddings:
        weights[TABLE_NAMES["src"]] = weights[TABLE_NAMES["tgt"]]
    if options.share_decoder_embeddings:
        weights["generator.weight"] = weights[TABLE_NAMES["tgt"]]
    resume = {key: value for key, value in checkpoint.resume.items() if key not in ("unaveraged", "validation")}
    return dataclasses.replace(checkpoint, weights=weights, vocabs=vocabs, resume=resume)

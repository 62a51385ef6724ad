"""The options that a fine-tune takes where none is given. OpenNMT-py's defaults would wreck the model."""

import dataclasses
import logging
import math
from collections.abc import Mapping
from typing import Any

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.checkpoint.pretrained.checkpoint import PretrainedCheckpoint
from onmt.config.data import BatchOptions, DataOptions
from onmt.config.embeddings import EmbeddingOptions
from onmt.config.lora import LoraOptions
from onmt.config.run import RunOptions
from onmt.config.validation import ValidationOptions
from onmt.errors import ConfigError
from onmt.files import read_lines
from onmt.paths import is_file

logger = logging.getLogger(__name__)

_ALWAYS = {
    "optim": "adamw",
    "decay_method": "linear",
    "max_grad_norm": 1,
    "normalization": "tokens",
    "model_dtype": "auto",
    "keep_checkpoint": 2,
}
_OF_TABLES = ["src_vocab", "tgt_vocab", *(key for key in EmbeddingOptions.model_fields if "freeze" not in key)]
_RATES, _T5_RATES = (5e-5, 5e-4), (3e-4, 4e-3)  # in full, and with LoRA. T5's weights are far larger
_EPOCHS, _WARM_UP_SHARE, _MOST_WARM_UP, _MOST_STEPS_UNSAVED = 3, 0.06, 1000, 2000
_SMALL_CORPUS, _SMALL_BATCH, _LARGE_BATCH = 20_000, 16, 32


def with_adapters(start: Checkpoint | None, given: Mapping[str, Any]) -> Checkpoint | None:
    """`start`, with the LoRA options of this run, which are its own unless it is untrained."""
    wanted = LoraOptions.pick(given)
    if not isinstance(start, PretrainedCheckpoint):
        if wanted.lora_rank:
            raise ConfigError("lora_rank needs a Hugging Face model in train_from.")
        return start
    if start.weights:
        if changed := [key for key in wanted.model_fields_set if getattr(wanted, key) != getattr(start.lora, key)]:
            raise ConfigError(
                f"{changed[0]}: {start.path} has {getattr(start.lora, changed[0])}. To go on with another, "
                "train from the folder that `onmt_release_model --format huggingface` makes of it."
            )
        return start
    base = start.base.pinned() if wanted.lora_rank else start.base
    return dataclasses.replace(
        start, options=start.options | wanted.model_dump(), assets={**start.assets} | base.asset()
    )


def fine_tuning_options(given: Mapping[str, Any], start: PretrainedCheckpoint, step: int, ranks: int) -> dict[str, Any]:
    """The user's, laid on the choices. A run that goes on from `step` keeps what it had."""
    if RunOptions.pick(given).update_vocab:
        raise ConfigError("update_vocab: a Hugging Face model keeps its tokenizer, and gets missing characters anyway.")
    if unused := [key for key in _OF_TABLES if given.get(key)]:
        logger.warning(
            "%s has its own tokens and tables, whatever the config says of %s.", start.path, ", ".join(unused)
        )
    chosen = _choices(given, start, ranks)
    languages = {key: start.options[key] for key in ("src_lang", "tgt_lang") if start.options.get(key)}
    if step:
        has_same_unit = given.get("batch_type") in (None, start.options.get("batch_type"))
        chosen |= {
            key: start.options[key] for key in chosen if key in start.options and (has_same_unit or key != "batch_size")
        }
        if not RunOptions.pick(given).has_length:
            chosen |= _length_of(start)
    elif shown := [f"{key}: {value}" for key, value in (languages | chosen).items() if key not in given]:
        logger.info("Fine-tuning %s, with %s.", start.path, ", ".join(shown))
    return chosen | dict(given) | start.lora.model_dump() | {"recipe": "none"}


def _length_of(start: Checkpoint) -> dict[str, Any]:
    saved, default = start.options, RunOptions.model_fields["train_steps"].default
    steps = {} if saved.get("train_steps", default) == default else {"train_steps": saved["train_steps"]}
    return steps | {key: saved.get(key) for key in ("train_epochs", "single_pass")}


def _choices(given: Mapping[str, Any], start: PretrainedCheckpoint, ranks: int) -> dict[str, Any]:
    data, run, batches = DataOptions.pick(given), RunOptions.pick(given), BatchOptions.pick(given)
    pairs, words = 0, 0.0
    for corpus in data.training_corpora.values():
        for line in read_lines(corpus.path_tgt) if is_file(corpus.path_tgt) else []:
            ways = 1 + (corpus.both_ways or data.dual_training)
            pairs, words = pairs + ways, words + ways * (len(line.encode()) / 4 + 2)
    in_tokens, size = batches.batch_type == "tokens", _SMALL_BATCH if pairs < _SMALL_CORPUS else _LARGE_BATCH
    size = size * 32 if in_tokens else size
    in_step = ranks * batches.accum_count[-1] * (batches.batch_size if "batch_size" in given else size)
    in_epoch = max(math.ceil((words if in_tokens else pairs) / in_step), 1)
    steps = in_epoch * (1 if run.single_pass else run.train_epochs or _EPOCHS)
    if run.train_steps and "train_steps" in run.model_fields_set:
        steps = min(steps, run.train_steps) if run.train_epochs or run.single_pass else run.train_steps
    is_t5 = "t5" in start.base.settings["model_type"]
    interval = min(max(in_epoch, 100), _MOST_STEPS_UNSAVED)
    return {
        **_ALWAYS,
        "learning_rate": (_T5_RATES if is_t5 else _RATES)[start.lora.lora_rank > 0],
        "warmup_steps": min(round(_WARM_UP_SHARE * steps), _MOST_WARM_UP),
        "batch_type": batches.batch_type,
        "batch_size": size,
        **({} if ValidationOptions.pick(given).tune_search else {"default_search": start.default_search}),
        "valid_steps": interval,
        "save_checkpoint_steps": interval,
        **({"valid_metrics": ["chrF", "BLEU"]} if data.validation_corpora else {}),
        **({} if run.has_length else {"train_epochs": _EPOCHS}),
    }

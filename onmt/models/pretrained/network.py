"""One of transformers' own networks, from its files or from a checkpoint's weights. No remote code runs."""

import contextlib
import copy
import logging
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from onmt.config.data import MAX_VOCAB_SIZE
from onmt.errors import UserError, import_extra, quoted
from onmt.models.pretrained.packing import ATTENTION, attention

# `m2m_100` is NLLB's too.
MODEL_TYPES = ("marian", "m2m_100", "mbart", "t5", "mt5")
_SUPPORTED = "Marian (OPUS-MT), NLLB, M2M-100, mBART, T5 and mT5 are supported."
_MOST_POSITIONS = 2**16
# These could name a kernel on the Hub, which is code too, or another file of weights.
_IGNORED_SETTINGS = ("implementation", "auto_map", "transformers_weights", "_name_or_path", "output_")


def transformers() -> ModuleType:
    return import_extra("transformers", "pretrained")


@contextlib.contextmanager
def quietly(failure: str) -> Iterator[None]:
    """Without transformers' progress bars and tables. Its errors have no common base, and become `failure`."""
    reports, logger = transformers().logging, logging.getLogger("transformers")
    level, had_bars = logger.level, reports.is_progress_bar_enabled()
    logger.setLevel(logging.ERROR)
    reports.disable_progress_bar()
    try:
        yield
    except UserError, MemoryError:
        raise
    except Exception as error:
        raise UserError(f"{failure}: {' '.join(str(error).split())[:300] or type(error).__name__}") from error
    finally:
        logger.setLevel(level)
        if had_bars:
            reports.enable_progress_bar()


def check_settings(settings: Mapping[str, Any], name: str) -> None:
    """`settings` are those of a config.json."""
    if "quantization_config" in settings:
        raise UserError(f"{name} is quantised. Use the model that it was made from.")
    if (kind := settings.get("model_type")) in MODEL_TYPES:
        if settings.get("share_encoder_decoder_embeddings") is False:
            raise UserError(f"{name} has a vocabulary for each side, and only Marian models with one are supported.")
        if settings.get("encoder_attention_heads") != settings.get("decoder_attention_heads"):
            raise UserError(
                f"{name} has different numbers of heads in its encoder and decoder, which is not supported."
            )
        return
    library = transformers()
    if not isinstance(kind, str) or kind not in library.CONFIG_MAPPING:
        needs = "needs code from its own repository, which is never run" if "auto_map" in settings else "is unknown"
        raise UserError(f"{name}: its model type {quoted(kind)} {needs}. {_SUPPORTED}")
    config = library.CONFIG_MAPPING[kind]
    if config in library.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
        raise UserError(f"{name} is an encoder-decoder of the type {kind}, which has no adapter. {_SUPPORTED}")
    if config in library.MODEL_FOR_MASKED_LM_MAPPING:
        raise UserError(f"{name} is an encoder alone ({kind}), so it cannot translate. See src_contextual_model.")
    what = "a decoder-only language model" if config in library.MODEL_FOR_CAUSAL_LM_MAPPING else "no model of text"
    raise UserError(f"{name} is {what} ({kind}), and translation needs an encoder-decoder. {_SUPPORTED}")


def network_config(settings: Mapping[str, Any], name: str) -> Any:
    check_settings(settings, name)
    kept = {key: value for key, value in settings.items() if not any(part in key for part in _IGNORED_SETTINGS)}
    with quietly(f"{name}: its config is not valid"):
        config = transformers().CONFIG_MAPPING[settings["model_type"]].from_dict(kept | {"return_dict": True})
        if getattr(config, "max_position_embeddings", 0) > _MOST_POSITIONS:
            raise UserError(f"{name} has more than the limit of {_MOST_POSITIONS:,} positions.")
        if config.vocab_size > MAX_VOCAB_SIZE:
            raise UserError(f"{name} has more than the limit of {MAX_VOCAB_SIZE:,} tokens.")
    return config


def network_class(config: Any) -> Any:
    return transformers().MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING[type(config)]


def load_network(config: Any, weights: Path | Mapping[str, Tensor], name: str) -> Any:
    """In full precision. `weights` may be the folder that has them."""
    transformers().AttentionInterface.register(ATTENTION, attention)
    folder, given = (weights, None) if isinstance(weights, Path) else (None, dict(weights))
    with quietly(f"The weights of {name} are damaged or cut off"):
        network, found = network_class(config).from_pretrained(
            folder,
            config=copy.deepcopy(config),
            generation_config=transformers().GenerationConfig(),  # adapters fetch only the weights of their base
            state_dict=given,
            dtype=torch.float32,
            attn_implementation=ATTENTION,
            trust_remote_code=False,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # its own message would point to a table that is not shown
        )
    if misfits := sorted(key for key, *_ in found["mismatched_keys"]):
        raise UserError(f"The weights of {name} do not fit its config, such as {misfits[0]}.")
    if missing := sorted(found["missing_keys"]):  # transformers would leave them random
        raise UserError(f"{name} lacks {len(missing)} of its weights, such as {missing[0]}.")
    for module in network.modules():
        if "Sinusoidal" in type(module).__name__:  # Marian's are parameters, but `save_pretrained` leaves them out
            module.requires_grad_(False)
    return network


def token_tables(network: Any) -> list[Any]:
    """The layers that have a row for each token. Their weights may be tied."""
    stacks = (network.get_encoder(), network.get_decoder())
    return list(dict.fromkeys([network.base_model.shared, *(each.embed_tokens for each in stacks), network.lm_head]))


@torch.no_grad()
def change_rows(network: Any, changed: Callable[[Tensor], Tensor]) -> None:
    """Gives each table `changed(rows)` in the place of its rows, and keeps the ties as they are.

    `resize_token_embeddings` would tie an output layer that was not tied, such as Flan-T5's.
    """
    weights: dict[Tensor, nn.Parameter] = {}
    for table in token_tables(network):
        old = table.weight
        if old not in weights:
            weights[old] = nn.Parameter(changed(old))
        table.weight, size = weights[old], len(weights[old])
        setattr(table, "out_features" if isinstance(table, nn.Linear) else "num_embeddings", size)
    if hasattr(network, "final_logits_bias"):
        network.final_logits_bias = changed(network.final_logits_bias.t()).t().contiguous()
    for key in ("vocab_size", "decoder_vocab_size"):
        if hasattr(network.config, key):
            setattr(network.config, key, size)

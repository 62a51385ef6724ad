"""A fine-tuned model as a folder that transformers loads."""

import json
import shutil
from pathlib import Path
from typing import Any

from onmt.checkpoint.ctranslate2_folder import record_options
from onmt.checkpoint.pretrained.checkpoint import PretrainedCheckpoint
from onmt.checkpoint.pretrained.opening import TOKENIZERS, load_tokenizer, tokens_by_id
from onmt.config.transforms import TransformOptions
from onmt.data.pretrained.conventions import Conventions, prompt
from onmt.data.pretrained.pieces import SENTENCEPIECE_ASSETS, TOKENIZER_ASSET
from onmt.data.vocab import FILLER
from onmt.errors import UserError
from onmt.language_codes import closest_code
from onmt.models.pretrained.network import change_rows, quietly, transformers

_KEPT_GENERATION = ("num_beams", "max_length", "early_stopping", "length_penalty", "renormalize_logits")


def write_huggingface(checkpoint: PretrainedCheckpoint, folder: Path) -> None:
    conventions, options, vocab = checkpoint.conventions, checkpoint.transforms, checkpoint.vocabs.tgt
    if conventions.tokenizer_class not in TOKENIZERS:
        raise UserError(f"{checkpoint.path} is damaged: it has an unknown kind of tokenizer.")
    network = checkpoint.merged_network()
    _write_tokenizer(checkpoint, folder)
    # Some tokenizers number their tokens themselves, so the rows follow the tokenizer as it comes back.
    tokens = tokens_by_id(load_tokenizer(folder, network.config, str(checkpoint.path)), len(vocab))
    spare = iter(sorted(set(range(len(vocab))) - set(map(vocab.ids.get, filter(_is_real, tokens)))))
    order = [vocab.ids[token] if _is_real(token) and token in vocab.ids else next(spare) for token in tokens]
    if order != sorted(order):
        change_rows(network, lambda rows: rows[order])
    ids = {vocab.tokens[old]: new for new, old in enumerate(order)}

    network.config.decoder_start_token_id = ids[conventions.start]
    generation = {key: value for key, value in checkpoint.base.generation.items() if key in _KEPT_GENERATION}
    generation |= {"decoder_start_token_id": ids[conventions.start], "eos_token_id": vocab.eos}
    generation |= {"pad_token_id": vocab.pad, "suppress_tokens": [vocab.pad]}
    if conventions.marks == "codes" and options.tgt_lang:
        generation["forced_bos_token_id"] = ids[conventions.token(options.tgt_lang, "tgt_lang")]
    if conventions.marks == "prompt":
        network.config.task_specific_params = _tasks(network.config, options)
    with quietly(f"{checkpoint.path} cannot be saved for transformers"):
        network.generation_config = transformers().GenerationConfig(**{"max_length": 256} | generation)
        network.save_pretrained(folder)
    for weights in folder.glob("*.safetensors"):  # they are written for their owner alone, whatever the umask
        shutil.copymode(folder / "config.json", weights)
    record_options(checkpoint, folder, options)


def _is_real(token: str) -> bool:
    return not token.startswith(FILLER)


def _tasks(config: Any, options: TransformOptions) -> dict[str, Any]:
    """Where T5's users look for its prompts."""
    tasks = dict(getattr(config, "task_specific_params", None) or {})
    for target in filter(None, [options.tgt_lang, *options.languages] if options.src_lang else []):
        prefix = options.prefix_in_use or prompt(options.src_lang, target)
        tasks.setdefault(f"translation_{options.src_lang}_to_{target}", {"prefix": f"{prefix} "})
    return tasks


def _write_tokenizer(checkpoint: PretrainedCheckpoint, folder: Path) -> None:
    conventions, assets, options = checkpoint.conventions, checkpoint.assets, checkpoint.transforms
    kind, tokens = conventions.tokenizer_class, list(filter(_is_real, checkpoint.vocabs.tgt.tokens))
    codes = [token for token in conventions.languages.values() if token in conventions.specials]
    settings: dict[str, Any] = {
        "tokenizer_class": kind,
        "pad_token": conventions.pad,
        "model_max_length": conventions.positions,
    }
    source, target = (assets.get(name, b"") for name in SENTENCEPIECE_ASSETS.values())
    if kind == "MarianTokenizer":
        files = {"source.spm": source, "target.spm": target, "vocab.json": _numbered(tokens)}
        settings |= {"source_lang": options.src_lang or None, "target_lang": options.tgt_lang or None}
    elif kind == "M2M100Tokenizer":
        pieces = [token for token in tokens if token not in codes]
        files = {"sentencepiece.bpe.model": source, "vocab.json": _numbered(pieces)}
        added = {index: {"content": code, "special": True} for index, code in enumerate(codes, len(pieces))}
        settings |= {"added_tokens_decoder": added, "extra_special_tokens": codes}
    else:
        files = {"tokenizer.json": assets.get(TOKENIZER_ASSET, b"")}
        settings |= {"extra_special_tokens": codes} if codes else {}
        settings |= {"legacy_behaviour": conventions.code_ends_source} if kind == "NllbTokenizer" else {}
        sentinels = sum(token.startswith("<extra_id_") for token in conventions.specials)
        settings |= {"extra_ids": sentinels} if kind == "T5Tokenizer" else {}
    if conventions.marks in ("codes", "start"):
        settings |= {key: _own_code(conventions, getattr(options, key)) for key in ("src_lang", "tgt_lang")}
    for name, content in (files | {"tokenizer_config.json": json.dumps(settings, indent=2).encode()}).items():
        (folder / name).write_bytes(content)


def _own_code(conventions: Conventions, language: str) -> str | None:
    """The tokenizers of M2M-100 and mBART-50 cannot start with a language that their class does not list."""
    code = closest_code(language, conventions.languages) if language else None
    is_fixed = conventions.tokenizer_class in ("M2M100Tokenizer", "MBart50Tokenizer")
    return None if is_fixed and code in conventions.added_languages else code


def _numbered(tokens: list[str]) -> bytes:
    return json.dumps({token: index for index, token in enumerate(tokens)}, ensure_ascii=False).encode()

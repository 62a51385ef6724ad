"""A Hugging Face model's files, read as a checkpoint at step 0."""

import json
import re
from pathlib import Path
from typing import Any

from onmt.checkpoint.ctranslate2_folder import recorded_search, recorded_transforms
from onmt.checkpoint.pretrained.base_model import BaseModel, name_and_revision
from onmt.checkpoint.pretrained.checkpoint import PretrainedCheckpoint
from onmt.data.pretrained.conventions import Conventions, Marks
from onmt.data.pretrained.pieces import SENTENCEPIECE_ASSETS, TOKENIZER_ASSET
from onmt.data.vocab import EOS, FILLER
from onmt.embeddings.hub import model_folder, read_json
from onmt.errors import UserError
from onmt.models.pretrained.network import network_config, quietly, transformers

# For each kind of tokenizer: how it marks languages, and the token of one, with its code as the group.
TOKENIZERS: dict[str, tuple[Marks, str]] = {
    "MarianTokenizer": ("tag", r">>(.+)<<"),
    "M2M100Tokenizer": ("codes", r"__([a-z]{2,3}(?:[-_]\w+)?)__"),
    "NllbTokenizer": ("codes", r"([a-z]{2,3}(?:[-_]\w+)*)"),
    "MBart50Tokenizer": ("codes", r"([a-z]{2,3}(?:[-_]\w+)*)"),
    "MBartTokenizer": ("start", r"([a-z]{2,3}(?:[-_]\w+)*)"),
    "T5Tokenizer": ("prompt", r"<2([a-z]{2,3}(?:[-_]\w+)*)>"),  # with such tokens it is MADLAD, which takes a tag
}
TASK = re.compile(r"translation_(\w[\w-]*?)_to_(\w[\w-]*)")
_SETTINGS_FILES = ("config.json", "generation_config.json", "adapter_config.json", "transforms.json", "search.json")
_TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "vocab.json"),
    *("spiece.model", "sentencepiece.bpe.model", "source.spm", "target.spm"),
)
# What a folder that we released may say of its text. None of these names a file.
_RECORDED = {"transforms", "src_tags", *(f"{s}_{o}" for s in ("src", "tgt") for o in ("lang", "prefix", "suffix"))}


def open_pretrained(model: str) -> PretrainedCheckpoint:
    """The weights stay where they are until a model is built."""
    name, revision = name_and_revision(model)
    folder = model_folder(name, [*_SETTINGS_FILES, *_TOKENIZER_FILES], revision)
    if (folder / "adapter_config.json").is_file():
        raise UserError(f"{model} holds peft adapters. Merge them into their base model, and save that by itself.")
    if not (path := folder / "config.json").is_file():
        raise UserError(f"{model} has no config.json, so it is not a model of transformers.")
    settings, revision = read_json(path), "" if Path(name).is_absolute() else folder.name
    config = network_config(settings, model)
    generation = read_json(path) if (path := folder / "generation_config.json").is_file() else {}
    base = BaseModel(name=name, revision=revision, settings=settings, generation=generation)

    tokenizer = load_tokenizer(folder, config, model)
    tokens = tokens_by_id(tokenizer, config.vocab_size)
    conventions = _conventions(tokenizer, tokens, base, config)
    options = {
        **{"encoder_type": "transformer", "decoder_type": "transformer", "share_vocab": True, "legacy_text": False},
        **{"hidden_size": config.d_model, "heads": 1},  # the network has its own config
        "dropout": [config.dropout_rate if hasattr(config, "dropout_rate") else config.dropout],
        "attention_dropout": [config.dropout_rate if hasattr(config, "dropout_rate") else config.attention_dropout],
        "default_search": recorded_search(folder) or {"length_penalty": "transformers"},
        **_languages(tokenizer, tokens, base, conventions),
    }
    if transforms := recorded_transforms(folder):
        options |= transforms.model_dump(include=_RECORDED)
    assets = base.asset() | conventions.asset() | _pieces(tokenizer)
    return PretrainedCheckpoint({}, conventions.vocabs(tokens), options, assets, path=model)


def load_tokenizer(folder: Path, config: Any, name: str) -> Any:
    if not any((folder / file).is_file() for file in _TOKENIZER_FILES if file.endswith(("r.json", ".model", ".spm"))):
        raise UserError(f"{name} has no tokenizer. Save the model's tokenizer into the same folder.")
    with quietly(f"The tokenizer of {name} cannot be loaded"):
        return transformers().AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)


def tokens_by_id(tokenizer: Any, rows: int) -> list[str]:
    """A table may have more rows than its tokenizer has tokens."""
    ids = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})
    tokens = {index: token for token, index in ids.items()}
    return [tokens.get(index, f"{FILLER}{index}") for index in range(rows)]


def _setting(base: BaseModel, key: str, tokens: list[str]) -> str | None:
    index = base.generation.get(key, base.settings.get(key))
    return tokens[index] if isinstance(index, int) and 0 <= index < len(tokens) else None


def _tasks(base: BaseModel) -> list[tuple[str, ...]]:
    """The source and the target language of each translation that T5's config lists."""
    return [found.groups() for found in map(TASK.fullmatch, base.settings.get("task_specific_params") or {}) if found]


def _conventions(tokenizer: Any, tokens: list[str], base: BaseModel, config: Any) -> Conventions:
    if (kind := type(tokenizer).__name__) == "TokenizersBackend" and config.model_type in ("t5", "mt5"):
        kind = "T5Tokenizer"
    if kind not in TOKENIZERS:
        raise UserError(f"{base.name} has a {kind}, and only these are supported: {', '.join(TOKENIZERS)}.")
    marks, pattern = TOKENIZERS[kind]
    added = (each.content for each in tokenizer.added_tokens_decoder.values() if each.special)
    specials = dict.fromkeys([*tokenizer.all_special_tokens, *added, *getattr(tokenizer, "lang_code_to_id", ())])
    candidates = [token for token in tokens if token in specials or not token[:1].isalpha()]
    languages = {found[1]: found[0] for found in map(re.compile(pattern).fullmatch, candidates) if found}
    if kind == "M2M100Tokenizer":  # its codes are words, and only its tokens are special
        specials = {token: None for token in specials if token not in languages}
    if marks == "prompt":
        marks, languages = ("tag", languages) if languages else (marks, {target: "" for _, target in _tasks(base)})
    else:
        specials |= dict.fromkeys(languages.values())
    return Conventions(
        tokenizer_class=kind,
        marks=marks,
        languages=languages,
        code_ends_source=len(getattr(tokenizer, "suffix_tokens", ())) > 1,
        specials=list(specials),
        pad=str(tokenizer.pad_token),
        start=_setting(base, "decoder_start_token_id", tokens) or (tokenizer.pad_token if "T5" in kind else EOS),
        **{"positions": config.max_position_embeddings} if hasattr(config, "max_position_embeddings") else {},
    )


def _languages(tokenizer: Any, tokens: list[str], base: BaseModel, conventions: Conventions) -> dict[str, str]:
    """Those that the model's files settle. A tokenizer's own default would take any text for English."""
    if conventions.marks == "prompt":
        sources, targets = ({task[side] for task in _tasks(base)} for side in (0, 1))
        source, target = (next(iter(each)) if len(each) == 1 else None for each in (sources, targets))
    elif conventions.marks == "tag":
        source = tokenizer.init_kwargs.get("source_lang")
        target = None if conventions.languages else tokenizer.init_kwargs.get("target_lang")
    else:
        forced = conventions.start if conventions.marks == "start" else _setting(base, "forced_bos_token_id", tokens)
        source = tokenizer.init_kwargs.get("src_lang")
        target = next((code for code, token in conventions.languages.items() if token == forced), None)
    named = {"src_lang": source, "tgt_lang": target}
    return {key: code for key, code in named.items() if code and re.fullmatch(r"[a-z]{2,3}([-_]\w+)*", code)}


def _pieces(tokenizer: Any) -> dict[str, bytes]:
    if hasattr(tokenizer, "backend_tokenizer"):
        description = json.loads(tokenizer.backend_tokenizer.to_str())
        return {TOKENIZER_ASSET: json.dumps(description, ensure_ascii=False, sort_keys=True).encode()}
    models = (
        [tokenizer.sp_model] * 2 if hasattr(tokenizer, "sp_model") else [tokenizer.spm_source, tokenizer.spm_target]
    )
    return dict(zip(SENTENCEPIECE_ASSETS.values(), (each.serialized_model_proto() for each in models), strict=True))

"""From conf.json to the files and options of each model."""

import dataclasses
import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic_core

from onmt.config.data import SIDES, Side
from onmt.config.opennmt_keys import settle_keys
from onmt.config.server import ModelConf, ServerConf, TokenizerConf, TranslatorArguments
from onmt.config.transforms import TransformOptions
from onmt.config.translation import SearchOptions, TranslateFiles, translation_options
from onmt.errors import ConfigError, UserError, suggestion
from onmt.files import StrPath, read_lines
from onmt.hub_names import is_hub_name
from onmt.paths import exists
from onmt.translate.loading import engine_options

_ONLY_FOR_THE_COMMAND = ("verbose", "with_score", "attn_debug", "report_time", "log_file")
_CTRANSLATE2_SEARCH_NAMES = {
    "beam_size": "beam_size",
    "num_hypotheses": "n_best",
    "max_batch_size": "batch_size",
    "batch_type": "batch_type",
    "length_penalty": "alpha",
    "min_decoding_length": "min_length",
    "max_decoding_length": "max_length",
    "no_repeat_ngram_size": "block_ngram_repeat",
    "disable_unk": "ban_unk_token",
    "replace_unknowns": "replace_unk",
}


@dataclasses.dataclass(frozen=True)
class ModelSetup:
    """All that is needed to load one model."""

    conf: ModelConf
    paths: list[Path]
    given: dict[str, Any]  # options of `onmt_translate`
    ctranslate2_arguments: dict[str, Any]
    ref_is_prefix: bool

    def check(self) -> None:
        """Finds what is wrong without loading the model, which may happen much later."""
        search = SearchOptions.pick(self.given)
        engine = engine_options(self.paths, self.given).engine
        transforms = TransformOptions.pick(self.given)
        if self.conf.ct2_translator_args and engine != "ctranslate2":
            raise ConfigError("ct2_translator_args needs ct2_model, or engine: ctranslate2 in opt.")
        named = [transforms.src_subword_model, transforms.tgt_subword_model, search.phrase_table]
        for path in filter(None, [*self.paths, *named]):
            if not exists(path) and not (path in self.paths and is_hub_name(path)):
                raise ConfigError(f"{path} does not exist.")


def single_model(paths: list[str], opt: Mapping[str, Any]) -> ModelSetup:
    setup = _setup(ModelConf.parse({"models": paths, "opt": opt, "load": True}), models_root="")
    setup.check()
    return setup


def read_conf(path: StrPath) -> dict[int, ModelSetup]:
    """The models by their ids."""
    if not exists(path):
        raise UserError(f"There is no {path}. Name a model with -model, or a conf.json with -model_config.")
    try:
        values = pydantic_core.from_json("\n".join(read_lines(path)))  # unlike `json`, it limits nesting
    except ValueError as error:
        problem, line, _ = re.split(r" at line (\d+) column \d+$", str(error))
        raise ConfigError(f"{path}, line {line}: not valid JSON: {problem}.") from error
    if not isinstance(values, dict):
        raise ConfigError(f"{path}: expected an object with 'models'.")
    conf = ServerConf.parse(values, under=str(path))
    setups = []
    for number, entry in enumerate(conf.models, start=1):
        try:
            if not isinstance(entry, dict):
                raise ConfigError('expected an object, such as {"model": "model.pt"}.')
            setups.append(_setup(ModelConf.parse(entry), conf.models_root))
            setups[-1].check()
        except ConfigError as error:
            raise ConfigError(f"{path}, entry {number} of models: {error}") from error
    ids = [setup.conf.id for setup in setups if setup.conf.id is not None]
    if len(set(ids)) < len(ids):
        raise ConfigError(f"{path}: two models have the id {max(ids, key=ids.count)}.")
    free = (number for number in itertools.count() if number not in ids)
    return {next(free) if setup.conf.id is None else setup.conf.id: setup for setup in setups}


def _setup(conf: ModelConf, models_root: str) -> ModelSetup:
    root = Path(conf.model_root or models_root)
    opt = dict(conf.opt)
    prefix_option = {"tgt_file_prefix": opt.pop("tgt_file_prefix", False)}
    ref_is_prefix = TranslateFiles.parse({"model": conf.paths, "src": "-", **prefix_option}).tgt_file_prefix
    opt = settle_keys(opt, [key for key in opt if key not in _ONLY_FOR_THE_COMMAND], _ONLY_FOR_THE_COMMAND)
    given = translation_options(opt) | _search_options(conf.ct2_translate_batch_args)
    if conf.tokenizer:
        given |= _transform_options(conf.tokenizer, root, given)
    arguments = TranslatorArguments.parse(conf.ct2_translator_args, under="ct2_translator_args")
    if arguments.device:
        given["device"] = arguments.device
    if "device_index" in arguments.model_fields_set and arguments.device in ("auto", "cuda"):
        given["gpu"] = arguments.device_index
    others = arguments.model_dump(exclude={"device", "device_index"}, exclude_none=True)
    paths = [
        Path(path) if is_hub_name(path) and not exists(root / Path(path).parent) else root / path for path in conf.paths
    ]
    return ModelSetup(conf, paths, given, others, ref_is_prefix)


def _search_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    for key in arguments:
        if key not in _CTRANSLATE2_SEARCH_NAMES:
            hint = suggestion(key, _CTRANSLATE2_SEARCH_NAMES)
            raise ConfigError(f"ct2_translate_batch_args: '{key}' is not supported.{hint}")
    options = {_CTRANSLATE2_SEARCH_NAMES[key]: value for key, value in arguments.items()}
    if options.get("batch_type") == "examples":
        options["batch_type"] = "sents"
    if options.get("batch_size") == 0:
        options["batch_size"] = None
    return options


def _transform_options(tokenizer: Mapping[str, Any], root: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """A `tokenizer` takes the place of the model's own transforms."""
    if "transforms" in given:
        raise ConfigError("give 'tokenizer', or 'transforms' in opt, not both.")
    by_side = tokenizer if set(tokenizer) == set(SIDES) else dict.fromkeys(SIDES, tokenizer)
    confs = {side: TokenizerConf.parse(by_side[side], under="tokenizer") for side in SIDES}
    only_pieces = all(conf.type == "sentencepiece" for conf in confs.values())
    options: dict[str, Any] = {"transforms": ["sentencepiece" if only_pieces else "onmt_tokenize"]}
    for side, conf in confs.items():
        options |= _side_options(conf, side, root)
    return options


def _side_options(conf: TokenizerConf, side: Side, root: Path) -> dict[str, Any]:
    arguments = {
        key: str(root / str(value)) if key.endswith("_path") and value else value for key, value in conf.params.items()
    }
    models = {"sentencepiece": arguments.pop("sp_model_path", ""), "bpe": arguments.pop("bpe_model_path", "")}
    if conf.model:
        models["sentencepiece"] = str(root / conf.model)
    kind = next((name for name, path in models.items() if path), "none")
    return {
        f"{side}_subword_type": kind,
        f"{side}_subword_model": models.get(kind),
        f"{side}_subword_vocab": None,
        f"{side}_onmttok_kwargs": {"mode": conf.mode or "none", **arguments},
    }

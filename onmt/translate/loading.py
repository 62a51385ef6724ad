"""From model files and options to an engine and its transforms."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from onmt.checkpoint.ctranslate2_folder import read_folder
from onmt.config.data import SIDES
from onmt.config.transforms import STORED_WITHOUT, TransformOptions
from onmt.config.translation import EngineOptions, SearchOptions
from onmt.data.assets import read_allowed_pieces, read_onmttok_files, read_subword_model
from onmt.data.pretrained.conventions import CONVENTIONS_ASSET, Conventions
from onmt.data.shortlist import SHORTLIST_ASSET
from onmt.data.subwords import subword_kind
from onmt.data.transform import Assets
from onmt.data.vocab import Vocabs
from onmt.errors import ConfigError
from onmt.files import StrPath
from onmt.hub_names import is_pretrained
from onmt.paths import is_dir, is_file
from onmt.translate.ctranslate2_engine import CTranslate2Engine, ctranslate2_device, refuse_unsupported_search
from onmt.translate.engine import Engine
from onmt.translate.tags import with_chosen_tag

logger = logging.getLogger(__name__)


def _is_exported(path: StrPath) -> bool:
    return is_dir(path) and not is_pretrained(path)


def engine_options(paths: Sequence[StrPath], given: Mapping[str, Any]) -> EngineOptions:
    """Refuses what the engine cannot do, without reading a model. A folder needs no `engine`, nor does `fast`."""
    has_folder = any(map(_is_exported, paths))
    is_implied = has_folder or (given.get("quantization") and SearchOptions.pick(given).fast)
    options = EngineOptions.pick({"engine": "ctranslate2" if is_implied else "pytorch", **given})
    if options.engine == "ctranslate2":
        if len(paths) > 1:
            raise ConfigError(
                "The ctranslate2 engine runs one model, not an ensemble. Use checkpoints and `-engine pytorch`."
            )
        refuse_unsupported_search(SearchOptions.pick(given))
    elif has_folder:
        raise ConfigError("engine: pytorch needs a checkpoint file. A folder runs on ctranslate2.")
    return options


def chosen_device(paths: Sequence[StrPath], given: Mapping[str, Any]) -> str:
    """The kind of device that `load_model` would take."""
    options = engine_options(paths, given)
    if options.engine == "ctranslate2":
        return ctranslate2_device(options)
    from onmt.runtime import choose_device

    return choose_device(options.device, options.gpu_index).type


def load_model(
    paths: Sequence[StrPath], given: Mapping[str, Any], ctranslate2_arguments: Mapping[str, Any] | None = None
) -> tuple[Engine, TransformOptions, Assets, SearchOptions]:
    """Takes checkpoints and Hugging Face models, or one CTranslate2 folder."""
    options = engine_options(paths, given)
    if not _is_exported(paths[0]):
        # Imported here, since a folder starts without torch.
        from onmt.checkpoint.opening import open_model
        from onmt.translate.checkpoint_engine import engine_for, fastest_engine

        checkpoints = [open_model(path) for path in paths]
        first = checkpoints[0]
        transforms, assets = _overlay(first.transforms, first.all_assets(), first.vocabs, given)
        search = _search(first.default_search, given)
        if search.fast:
            is_settled = given.get("engine") or options.quantization
            engine_name = options.engine if is_settled else fastest_engine(checkpoints, options, search)
            options = _fast_options(
                paths,
                {**given, "engine": engine_name},
                all(each.assets.keys() & {SHORTLIST_ASSET, CONVENTIONS_ASSET} for each in checkpoints),
            )
        return engine_for(checkpoints, options, ctranslate2_arguments), transforms, assets, search
    exported = read_folder(paths[0])
    if exported.transforms is None and "transforms" not in given:
        logger.warning("%s records no transforms: name them, or give it tokenised text.", exported.path)
    transforms, assets = _overlay(
        exported.transforms or TransformOptions.parse(STORED_WITHOUT), exported.assets, exported.vocabs, given
    )
    if (search := _search(exported.default_search, given)).fast:
        options = _fast_options(paths, given, is_file(exported.path / SHORTLIST_ASSET) or CONVENTIONS_ASSET in assets)
    engine = CTranslate2Engine(exported.path, exported.vocabs, options, ctranslate2_arguments or {})
    return engine, transforms, assets, search


def _fast_options(paths: Sequence[StrPath], given: Mapping[str, Any], has_shortlist: bool) -> EngineOptions:
    """The fastest precision, unless one is given. A pretrained model takes no shortlist, so it misses none."""
    if not has_shortlist:
        logger.warning("%s has no shortlist, so `fast` gains less. `onmt_release_model -shortlist` adds one.", paths[0])
    if engine_options(paths, given).engine == "pytorch":
        return engine_options(paths, {"precision": "auto", **given})
    return engine_options(paths, {"quantization": "int8", **given} if chosen_device(paths, given) == "cpu" else given)


def _search(own: Mapping[str, Any], given: Mapping[str, Any]) -> SearchOptions:
    """The model's own search, with the options in `given` laid on it. Samples take none of it."""
    if SearchOptions.pick(given).samples:
        own = {}
    if "length_penalty" in given:  # the exponent was tuned for another
        own = {key: value for key, value in own.items() if key != "alpha"}
    return SearchOptions.pick({**own, **given})


def _overlay(
    own: TransformOptions, own_assets: Assets, vocabs: Vocabs, given: Mapping[str, Any]
) -> tuple[TransformOptions, Assets]:
    """The model's own transforms, with the options in `given` laid on them."""
    values = {key: value for key, value in given.items() if key in TransformOptions.model_fields}
    if conventions := Conventions.of(own_assets):
        asked = TransformOptions.parse(own.model_dump() | {"tgt_lang": ""} | values)
        own = conventions.choosable(own, asked.tgt_lang, has_own_prompt=bool(asked.prefix_in_use))
    options = with_chosen_tag(own, TransformOptions.parse(own.model_dump() | values), values, vocabs.src)
    assets = dict(own_assets)
    for side in SIDES:
        key = f"{side}_subword_model"
        if values.keys() & {f"{side}_subword_vocab", f"{side}_vocab_threshold"}:
            assets.pop(f"{side}_subword_vocab", None)
            assets |= read_allowed_pieces(options, side)
        if f"{side}_onmttok_kwargs" in values:
            assets |= read_onmttok_files(options, side)
        if values.get(key):
            assets |= read_subword_model(options, side)
        elif "transforms" not in values and key not in assets and subword_kind(options, side) == "bpe":
            # Unlike SentencePiece's, BPE's marks are not on every line, so pieces cannot be told from text.
            logger.warning(
                "The BPE codes %s are missing, so the text must already be in pieces.", getattr(options, key)
            )
            return options.model_copy(update={"transforms": []}), assets
    return options, assets

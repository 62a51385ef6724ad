"""A CTranslate2 model folder, with the transforms and subword models that it needs to read raw text."""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onmt.config.data import SIDES
from onmt.config.transforms import STORED_WITHOUT, TransformOptions
from onmt.config.validation import stored_search
from onmt.data.onmttok import FILE_ARGUMENTS
from onmt.data.pretrained.conventions import stored_vocabs
from onmt.data.pretrained.text import TEXT_ASSETS
from onmt.data.shortlist import SHORTLIST_ASSET
from onmt.data.subwords import WORDPIECE_ASSET
from onmt.data.transform import Assets
from onmt.data.vocab import BOS, Vocabs
from onmt.errors import UserError
from onmt.files import StrPath, read_lines
from onmt.hub_names import is_pretrained
from onmt.paths import is_file

if TYPE_CHECKING:
    from onmt.checkpoint.checkpoint import Checkpoint

_TRANSFORMS_FILE, _SEARCH_FILE = "transforms.json", "search.json"
_FILES_OF_A_SIDE = ["subword_model", "subword_vocab", *(f"onmttok_{argument}" for argument in FILE_ARGUMENTS)]
_SUBWORD_ASSETS = [*(f"{side}_{name}" for side in SIDES for name in _FILES_OF_A_SIDE), WORDPIECE_ASSET, *TEXT_ASSETS]


@dataclasses.dataclass(frozen=True)
class ExportedModel:
    """What translation reads from a folder, besides the weights."""

    path: Path
    vocabs: Vocabs
    transforms: TransformOptions | None  # a folder from CTranslate2's own converter has none
    assets: Assets
    default_search: dict[str, Any]


def subword_assets(assets: Assets) -> Assets:
    return {name: assets[name] for name in _SUBWORD_ASSETS if name in assets}


def write_folder(checkpoint: Checkpoint, folder: Path, quantization: str | None) -> None:
    # Imported here, since reading a folder does without torch.
    from onmt.checkpoint.ctranslate2_spec import transformer_spec
    from onmt.checkpoint.pretrained.checkpoint import PretrainedCheckpoint
    from onmt.checkpoint.pretrained.ctranslate2_spec import pretrained_spec

    spec = pretrained_spec(checkpoint) if isinstance(checkpoint, PretrainedCheckpoint) else transformer_spec(checkpoint)
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(folder))
    assets = subword_assets(checkpoint.assets)
    for name, content in assets.items():
        (folder / name).write_bytes(content)
    if SHORTLIST_ASSET in checkpoint.assets:
        (folder / SHORTLIST_ASSET).write_bytes(checkpoint.assets[SHORTLIST_ASSET])
    file_names = {name: name for name in assets if name in TransformOptions.model_fields}
    record_options(checkpoint, folder, checkpoint.transforms.model_copy(update=file_names))


def record_options(checkpoint: Checkpoint, folder: Path, transforms: TransformOptions) -> None:
    (folder / _TRANSFORMS_FILE).write_bytes(transforms.model_dump_json(indent=2).encode())
    if checkpoint.default_search:
        (folder / _SEARCH_FILE).write_bytes(json.dumps(checkpoint.default_search, indent=2).encode())


def read_folder(path: StrPath) -> ExportedModel:
    folder = Path(path)
    if not is_file(folder / "model.bin"):
        raise UserError(f"{path} is not a CTranslate2 model folder: it has no model.bin.")
    assets = {name: (folder / name).read_bytes() for name in _SUBWORD_ASSETS if is_file(folder / name)}
    vocabs = stored_vocabs(_tokens(folder, "source"), _tokens(folder, "target"), BOS, assets)
    return ExportedModel(folder, vocabs, recorded_transforms(folder), assets, recorded_search(folder))


def recorded_transforms(folder: Path) -> TransformOptions | None:
    if not is_file(file := folder / _TRANSFORMS_FILE):
        return None
    return TransformOptions.parse(STORED_WITHOUT | _read_json(file, dict), under=str(file))


def recorded_search(folder: Path) -> dict[str, Any]:
    return stored_search(_read_json(file, dict), str(file)) if is_file(file := folder / _SEARCH_FILE) else {}


def files_of_folder(path: StrPath) -> list[Path]:
    """Those that belong to the model, if `path` is a folder."""
    if is_pretrained(path):
        return [
            file for file in Path(path).glob("*") if file.suffix in (".json", ".safetensors", ".bin", ".model", ".spm")
        ]
    patterns = (
        "model.bin",
        "config.json",
        "*_vocabulary.*",
        _TRANSFORMS_FILE,
        _SEARCH_FILE,
        SHORTLIST_ASSET,
        *_SUBWORD_ASSETS,
    )
    return [found for pattern in patterns for found in Path(path).glob(pattern)]


def _tokens(folder: Path, side: str) -> list[str]:
    for owner in ("shared", side):
        if is_file(path := folder / f"{owner}_vocabulary.json"):
            return _read_json(path, list)
        if is_file(path := path.with_suffix(".txt")):  # from earlier converters
            return list(read_lines(path))
    raise UserError(f"{folder} is not a whole CTranslate2 model: it has no {side}_vocabulary.json.")


def _read_json(path: Path, kind: type) -> Any:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}.") from error
    if not isinstance(content, kind):
        raise UserError(f"{path} is damaged: it does not hold a {kind.__name__}.")
    return content

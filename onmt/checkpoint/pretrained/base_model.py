"""The record of the Hugging Face model that a checkpoint comes from, and the way back to its weights."""

import re
from pathlib import Path
from typing import Any

import pydantic

from onmt.embeddings.hub import model_folder, read_json
from onmt.errors import UserError
from onmt.files import file_digest, fingerprint
from onmt.hub_names import is_hub_name
from onmt.paths import is_dir, is_file

BASE_ASSET = "pretrained_base"
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_SHARD = re.compile(r"\w[\w.-]*\.(safetensors|bin)")


class BaseModel(pydantic.BaseModel, frozen=True, defer_build=True):
    """A model on the Hub, or in a folder."""

    name: str  # a folder's is its absolute path
    revision: str  # a commit on the Hub. For a folder, the digest of its weights, once adapters depend on them
    settings: dict[str, Any]  # its config.json
    generation: dict[str, Any]  # its generation_config.json

    def asset(self) -> dict[str, bytes]:
        return {BASE_ASSET: self.model_dump_json().encode()}

    @property
    def is_folder(self) -> bool:
        return Path(self.name).is_absolute()

    def pinned(self) -> BaseModel:
        return self if self.revision else self.model_copy(update={"revision": _digest(weight_files(self.name))})

    def weight_files(self, checkpoint: str) -> list[Path]:
        """Those that `checkpoint` was trained on. A folder may have moved beside it, or into the working directory."""
        if not self.is_folder:
            return weight_files(self.name, self.revision)
        if not self.revision:
            if Path(checkpoint).resolve() != Path(self.name):
                raise UserError(f"{checkpoint} is damaged: it has no weights, and no revision of its base model.")
            return weight_files(self.name)
        last = Path(self.name).name
        places = list(filter(is_dir, dict.fromkeys([Path(self.name), Path(checkpoint).parent / last, Path(last)])))
        for place in places:
            if _digest(files := weight_files(str(place))) == self.revision:
                return files
        problem = "whose weights have changed since" if places else "which is not there any more"
        raise UserError(
            f"{checkpoint} holds only adapters for the model in {self.name}, {problem}. "
            f"Put the original folder back, or beside the checkpoint as {last}."
        )


def weight_files(model: str, revision: str | None = None) -> list[Path]:
    """In one folder, and downloaded if need be."""
    for name in _WEIGHTS:
        if is_file(path := model_folder(model, [name], revision, shows_progress=True) / name):
            break
    else:
        raise UserError(f"{model} has no weights for PyTorch: neither model.safetensors nor pytorch_model.bin.")
    if path.suffix != ".json":
        return [path]
    listed = read_json(path).get("weight_map")
    shards = sorted(set(map(str, listed.values()))) if isinstance(listed, dict) else []
    if not shards or not all(map(_SHARD.fullmatch, shards)):
        raise UserError(f"{path} is damaged: it must list files of weights in its own folder.")
    folder = model_folder(model, shards, revision, shows_progress=True)
    if missing := [shard for shard in shards if not is_file(folder / shard)]:
        raise UserError(f"{model} lacks {missing[0]}, which its {path.name} lists.")
    return [folder / shard for shard in shards]


def _digest(files: list[Path]) -> str:
    return fingerprint([file_digest(file) for file in files])


def name_and_revision(model: str) -> tuple[str, str | None]:
    if not is_hub_name(model):
        return str(Path(model).resolve()), None
    name, _, revision = model.partition("@")
    return name, revision or None

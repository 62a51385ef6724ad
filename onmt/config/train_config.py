"""All the options of a training run."""

import dataclasses
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from onmt.config.base import Options
from onmt.config.data import BatchOptions, DataOptions, VocabOptions
from onmt.config.embeddings import EmbeddingOptions
from onmt.config.model import InitOptions, ModelOptions
from onmt.config.opennmt_keys import refuse_missing_features, renamed, settle_keys
from onmt.config.run import RunOptions
from onmt.config.training import DeviceOptions, ObjectiveOptions, OptimizerOptions
from onmt.config.transforms import TransformOptions
from onmt.config.validation import ValidationOptions
from onmt.config.yaml_file import override, read_config
from onmt.errors import ConfigError
from onmt.files import StrPath

_MISSING_IN_CORPORA = {"path_align": ("supervised alignment", None), "src_feats": ("source features", None)}


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    data: DataOptions
    transforms: TransformOptions
    vocab: VocabOptions
    embeddings: EmbeddingOptions
    model: ModelOptions
    init: InitOptions
    objective: ObjectiveOptions
    batches: BatchOptions
    optimizer: OptimizerOptions
    validation: ValidationOptions
    run: RunOptions
    devices: DeviceOptions

    @classmethod
    def groups(cls) -> dict[str, type[Options]]:
        return typing.get_type_hints(cls)

    @classmethod
    def option_names(cls) -> list[str]:
        return [key for group in cls.groups().values() for key in group.model_fields]

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """From flat keys, as in the YAML."""
        values = settle_keys(values, cls.option_names())
        sections: dict[str, Any] = {name: group.pick(values) for name, group in cls.groups().items()}
        config = cls(**sections)
        if config.model.share_embeddings and not config.vocab.share_vocab:
            raise ConfigError("share_embeddings needs share_vocab: true.")
        if not config.data.training_corpora:
            raise ConfigError("data: there is no training corpus. Give -config, or -train_src and -train_tgt.")
        return config

    def flat(self) -> dict[str, Any]:
        """Every option in plain types, with `train_src` and its siblings written out under `data`."""
        corpora = self.data.training_corpora | self.data.validation_corpora
        data = {name: corpus.model_dump(exclude_none=True) for name, corpus in corpora.items()}
        values = {key: value for name in self.groups() for key, value in getattr(self, name).model_dump().items()}
        return values | dict.fromkeys(("train_src", "train_tgt", "valid_src", "valid_tgt")) | {"data": data}

    @property
    def cache_dir(self) -> Path:
        return Path(self.data.cache_dir or Path(self.run.save_model).parent / "onmt_cache")


def given_options(config: StrPath | Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """What the user set, in a file or a mapping, under today's names."""
    values = override({}, config) if isinstance(config, Mapping) else read_config(config)
    values = settle_keys(override(renamed(values), renamed(overrides)), TrainConfig.option_names())
    if isinstance(corpora := values.get("data"), Mapping):
        values["data"] = {str(name): _without_missing_features(corpus) for name, corpus in corpora.items()}
    return values


def _without_missing_features(corpus: Any) -> Any:
    if not isinstance(corpus, Mapping):
        return corpus
    refuse_missing_features(corpus, _MISSING_IN_CORPORA)
    return {key: value for key, value in corpus.items() if key not in _MISSING_IN_CORPORA}

"""All the options of a training run."""

import dataclasses
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from onmt.config.base import Options
from onmt.config.data import SIDES, BatchOptions, DataOptions, VocabOptions, language_code
from onmt.config.embeddings import EmbeddingOptions
from onmt.config.lora import LoraOptions
from onmt.config.model import InitOptions, ModelOptions
from onmt.config.opennmt_keys import refuse_missing_features, renamed, settle_keys
from onmt.config.run import RunOptions
from onmt.config.training import DeviceOptions, ObjectiveOptions, OptimizerOptions
from onmt.config.transform_names import check_transform_names
from onmt.config.transforms import TransformOptions
from onmt.config.validation import ValidationOptions
from onmt.config.yaml_file import override, read_config
from onmt.errors import ConfigError
from onmt.files import StrPath

_MISSING_IN_CORPORA = {"path_align": ("supervised alignment", None), "src_feats": ("source features", None)}


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    """The options of a run, in groups."""

    data: DataOptions
    transforms: TransformOptions
    vocab: VocabOptions
    embeddings: EmbeddingOptions
    model: ModelOptions
    init: InitOptions
    lora: LoraOptions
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
        config = cls(**sections | {"transforms": sections["transforms"].with_tags(sections["data"])})
        if not config.data.training_corpora:
            raise ConfigError("data: there is no training corpus. Give -config, or -train_src and -train_tgt.")
        config._check_corpora()
        if config.is_multilingual and "share_vocab" not in config.vocab.model_fields_set and not config.splits_sides:
            config = dataclasses.replace(config, vocab=VocabOptions.pick({**values, "share_vocab": True}))
        if config.model.share_embeddings and not config.vocab.share_vocab:
            raise ConfigError("share_embeddings needs share_vocab: true.")
        return config

    def _check_corpora(self) -> None:
        for name, corpus in self.data.corpora.items():
            transforms = self.transforms.for_corpus(corpus)
            if not self.run.plugins:  # otherwise the names are checked once those have been loaded
                check_transform_names(transforms.transforms)
            if corpus.both_ways and not (transforms.src_lang and transforms.tgt_lang):
                raise ConfigError(f"data.{name}: both_ways needs src_lang and tgt_lang.")
            targets = [transforms.tgt_lang, *[transforms.src_lang] * corpus.both_ways]
            unknown = [language for language in targets if language_code(language) not in transforms.languages]
            if self.is_multilingual and unknown:
                problem = f"no training corpus translates into '{unknown[0]}'" if unknown[0] else "tgt_lang is missing"
                raise ConfigError(
                    f"data.{name}: {problem}. The model's languages are {', '.join(transforms.languages)}."
                )

    @property
    def is_multilingual(self) -> bool:
        """Whether each source gets its target language's tag, and not from a `src_prefix` that the user wrote."""
        corpora = map(self.transforms.for_corpus, self.data.training_corpora.values())
        return any(each.src_tag and each.src_tag.split() != each.src_prefix.split() for each in corpora)

    @property
    def splits_sides(self) -> bool:
        """Whether the options give each side tokens of its own."""
        return bool(
            self.vocab.tgt_vocab not in (None, self.vocab.src_vocab)
            or self.transforms.src_subword_model != self.transforms.tgt_subword_model
            or self.model.src_contextual_model
            or any(self.embeddings.table_file(side) or self.embeddings.kind(side) == "bert" for side in SIDES)
        )

    @property
    def samples_by_temperature(self) -> bool:
        return self.is_multilingual and not any(corpus.weight for corpus in self.data.training_corpora.values())

    def flat(self) -> dict[str, Any]:
        """Every option in plain types, with `train_src` and its siblings written out under `data`."""
        weight = {} if self.samples_by_temperature else {"weight": 1.0}
        data = {name: weight | corpus.model_dump(exclude_defaults=True) for name, corpus in self.data.corpora.items()}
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

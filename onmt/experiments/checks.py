"""Faults that would otherwise show only after hours of training."""

from collections.abc import Mapping, Sequence
from typing import Any

from onmt.config.data import MAX_SENTENCE_TOKENS, SIDES, VocabOptions
from onmt.config.embeddings import EmbeddingOptions
from onmt.config.experiment import TestSet
from onmt.config.export import ctranslate2_obstacles
from onmt.config.model import ModelOptions
from onmt.config.train_config import TrainConfig
from onmt.config.transforms import TransformOptions, translation_transforms
from onmt.config.translation import EngineOptions, SearchOptions
from onmt.data.moses import moses_language
from onmt.data.subwords import subword_kind
from onmt.embeddings.hub import model_file, model_folder
from onmt.errors import ConfigError, UserError, import_extra
from onmt.evaluation import metric_name
from onmt.evaluation.sacre import tokenizer
from onmt.files import read_aligned
from onmt.hub_names import is_hub_name
from onmt.losses import LossOptions
from onmt.paths import exists
from onmt.training.checks import check_options
from onmt.translate.ctranslate2_engine import refuse_unsupported_search
from onmt.translate.tags import tag_for


def check_training(config: TrainConfig, losses: Mapping[str, LossOptions]) -> None:
    check_options(config, losses)
    if config.validation.valid_tokenize:
        tokenizer(config.validation.valid_tokenize)
    if is_hub_name(start := config.run.train_from or ""):
        name, _, revision = start.partition("@")
        model_folder(name, ["config.json"], revision or None)
    else:
        _require_file("train_from", start)
    for side in SIDES:
        _require_file(f"the {side} table", config.embeddings.table_file(side))
        if config.embeddings.kind(side) != "bert":
            _require_file(f"{side}_embeddings", config.embeddings.source(side))
        elif named := config.embeddings.source(side):
            model_file(named, "config.json")
        for corpus in config.data.training_corpora.values():
            transforms = config.transforms.for_corpus(corpus)
            if "moses" in transforms.transforms:
                moses_language(transforms, side)
            kind = subword_kind(transforms, side)
            if kind == "bpe" or (kind and not config.vocab.learn_subwords):
                _require_file(f"{side}_subword_model", config.transforms.of(side, "subword_model"))


def check_same_model(config: TrainConfig, other: TrainConfig, start: str) -> None:
    """Two runs that go on from one checkpoint have its architecture and tables, whatever their options say."""
    fixed = [*ModelOptions.model_fields, "param_init", "param_init_glorot", "param_init_embeddings"]
    if not config.run.update_vocab:
        fixed += [key for key in (*EmbeddingOptions.model_fields, *VocabOptions.model_fields) if "freeze" not in key]
    ours, theirs = config.flat(), other.flat()
    if differing := [key for key in fixed if ours[key] != theirs[key]]:
        raise ConfigError(f"{', '.join(differing)} would have no effect: the model comes from {start}.")


def check_translation(options: Mapping[str, Any], config: TrainConfig) -> None:
    TransformOptions.pick(options)
    _require_file("phrase_table", SearchOptions.pick(options).phrase_table)
    if options.get("mbr"):
        metric_name(options["mbr"])
    if EngineOptions.pick(options).engine == "ctranslate2":
        if not config.run.train_from and (obstacles := ctranslate2_obstacles(config.model)):
            raise ConfigError(f"engine: ctranslate2 runs Transformers only, and not with {', '.join(obstacles)}.")
        refuse_unsupported_search(SearchOptions.pick(options))
        import_extra("ctranslate2", "ctranslate2")


def check_languages(name: str, test: TestSet, options: Mapping[str, Any], config: TrainConfig) -> None:
    """`options` are those of translating `test`."""
    transforms = translation_transforms(config.data, config.transforms)
    if config.run.train_from:  # the checkpoint may bring more languages
        return
    if test.through and not transforms.src_tags:
        raise ConfigError(f"tests.{name}: through needs a model of several languages.")
    if transforms.languages and not options.get("tgt_lang") and not transforms.src_tag:
        raise ConfigError(f"tests.{name}: give its tgt_lang, one of {', '.join(transforms.languages)}.")
    for language in filter(None, [test.through, test.tgt_lang]):
        tag_for(transforms, language)


def _require_file(key: str, path: str | None) -> None:
    if path and not exists(path):
        raise ConfigError(f"{key}: there is no file {path}.")


def check_corpus(paths: Sequence[str]) -> None:
    # Counted to the end, since that is where unequal files show.
    if not sum(all(map(str.strip, row)) for row in read_aligned(*paths, allow_blank_tail=True)):
        raise UserError(f"{' and '.join(paths)} have no pair of sentences: a file is empty or blank.")


def check_test_set(source: str, references: Sequence[str]) -> None:
    check_corpus([source, *references])
    for number, (line,) in enumerate(read_aligned(source), start=1):
        if len(line.split()) > MAX_SENTENCE_TOKENS:
            raise UserError(f"{source}, line {number}: over the limit of {MAX_SENTENCE_TOKENS:,} tokens.")

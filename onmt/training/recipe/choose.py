"""From the table to options. Whatever the user has given stays, and the choices fit around it."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import torch

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.config.data import SIDES, BatchOptions, DataOptions, is_validation
from onmt.config.model import SHORTHANDS
from onmt.config.run import RunOptions
from onmt.config.train_config import TrainConfig
from onmt.config.transforms import TransformOptions
from onmt.data.corpus import Dropped
from onmt.data.directions import directions
from onmt.runtime import compute_dtype
from onmt.training.recipe import table
from onmt.training.recipe.set_aside import with_pairs_set_aside
from onmt.training.recipe.speed import tokens_per_second
from onmt.training.recipe.survey import Survey

type Values = dict[str, Any]

_OF_CORPORA = {*DataOptions.model_fields, *TransformOptions.model_fields, "plugins"}
_CORPUS_FLAGS = ("train_src", "train_tgt", "valid_src", "valid_tgt")
# With one of these, the two sides may not have the same pieces for a new word.
_OF_SPELLING = {"transforms", "share_vocab", "src_vocab", "src_subword_model", "tgt_subword_model"}
TRAINING_SHARE = 0.85  # of the time; reading, validation and tuning take the rest
_BATCH_FILL = 0.75  # target tokens, as a share of a batch's size
_FEWEST_BATCH_TOKENS, _FEWEST_BATCHES_IN_EPOCH = 256, 64
_SECONDS_BETWEEN_SAVES, _FEWEST_SAVES = 600, 10
_VALIDATIONS, _TOKENS_BETWEEN_VALIDATIONS = 20, 1e6
# Those choices that a run from a checkpoint does not inherit anyway.
_KEPT = """
    batch_size batch_type normalization train_epochs valid_steps valid_metrics tune_search
    report_every save_checkpoint_steps keep_checkpoint
    """.split()  # noqa: SIM905


@dataclasses.dataclass(frozen=True)
class Choices:
    """The options that the recipe adds, and what they rest on."""

    values: Values
    basis: str = ""
    seconds_per_step: float = 0


def with_corpora(given: Mapping[str, Any]) -> tuple[Values, Survey]:
    """`given`, with every corpus under `data`, one of them for validation, and the others varied to be like it."""
    data = TrainConfig.parse({key: given[key] for key in given.keys() & _OF_CORPORA}).data
    first, *_ = directions(data.corpora, TransformOptions.pick(given))  # refuses a pipe before anything reads it
    corpora = data.corpora
    if not data.validation_corpora:
        corpora = with_pairs_set_aside(corpora, RunOptions.pick(given).save_model)
    survey = Survey.of(each for name, each in corpora.items() if not is_validation(name))
    first.refuse_if_empty(survey.pairs, Dropped())
    varied = _variations(survey, Survey.of(data.validation_corpora.values()), given)
    varied = {key: varied[key] for key in varied if not any(key in c.model_fields_set for c in data.data.values())}
    values = {key: value for key, value in given.items() if key not in _CORPUS_FLAGS}
    values["data"] = {
        name: corpus.model_dump(exclude_defaults=True) | ({} if is_validation(name) else varied)
        for name, corpus in corpora.items()
    }
    return values, survey


def _variations(training: Survey, validation: Survey, given: Mapping[str, Any]) -> Values:
    """What makes the training pairs more like those of validation."""
    values = {}
    if (longer_by := validation.source_length / max(training.source_length, 1)) > table.LONGER_BY:
        values["join_pairs"] = round(min(1.5 * (1 - 1 / longer_by), table.MOST_JOINED), 2)  # three parts on average
    can_spell = not training.is_in_pieces and not given.keys() & _OF_SPELLING
    if can_spell and training.megabytes <= table.CORPORA[0].megabytes:
        copied = validation.copied_share(training)
        if copied >= table.LEAST_COPIED:
            values["made_up_words"] = round(min(table.MADE_UP_FOR_COPIED * copied, table.MOST_MADE_UP), 2)
    return values


def earlier_choices(start: Checkpoint, given: Mapping[str, Any], is_same_run: bool) -> Choices:
    """A run that goes on measures nothing anew."""
    keys = [*_KEPT, *["train_minutes"] * is_same_run]
    values = {key: start.options[key] for key in keys if key in start.options} | {"model_dtype": "auto"}
    return Choices(_left_open(values, given))


def new_choices(given: Mapping[str, Any], survey: Survey, device: torch.device, ranks: int, spent: float) -> Choices:
    """The largest model that suits the corpus, and that can read enough in the time."""
    run, corpus = RunOptions.pick(given), next(row for row in table.CORPORA if survey.megabytes <= row.megabytes)
    seconds = TRAINING_SHARE * max(60 * (run.train_minutes or corpus.usual_minutes) - spent, 1)
    data = DataOptions.pick(given)
    ways = 2 if data.dual_training or any(each.both_ways for each in data.training_corpora.values()) else 1

    @functools.cache
    def measure(row: table.ModelRow) -> _Trial:
        values = _left_open(_model_values(row, corpus, survey, device, given), given)
        config = TrainConfig.parse(values | dict(given))
        speed = ranks * tokens_per_second(config, device)
        in_epoch = ways * survey.target_tokens(min(corpus.pieces, row.most_pieces))
        in_step = ranks * _batch_tokens(config.batches, survey.pairs * ways / in_epoch)
        limits = [speed * seconds] if run.train_minutes or not run.has_length else []
        limits += [run.train_steps * in_step] if run.train_steps and "train_steps" in run.model_fields_set else []
        epochs = 1 if run.single_pass else run.train_epochs or (0 if run.has_length else corpus.most_epochs)
        return _Trial(values, speed, in_epoch, in_step, min([*limits, *[epochs * in_epoch] * bool(epochs)], default=1))

    chosen, *larger = (row for row in table.MODELS if row.hidden_size <= corpus.widest)
    for row in larger:
        if any(measure(each).tokens < 1e6 * row.million_tokens for each in (chosen, row)):
            break
        chosen = row
    trial = measure(chosen)
    epochs = corpus.most_epochs if run.train_minutes else max(round(trial.tokens / trial.in_epoch, 2), 0.01)
    values = trial.values | _schedule(trial, data) | {"train_epochs": epochs}
    basis = f"{survey.pairs:,} pairs ({survey.megabytes:.1f} MB) and {trial.speed:,.0f} tokens/s on {device.type}"
    return Choices(_left_open(values, given), basis, trial.in_step / trial.speed)


@dataclasses.dataclass(frozen=True)
class _Trial:
    """A model, and what it would read. All counts are of target tokens."""

    values: Values
    speed: float
    in_epoch: float
    in_step: float
    tokens: float


def _batch_tokens(options: BatchOptions, sentences_per_token: float) -> float:
    share = _BATCH_FILL if options.batch_type == "tokens" else 1 / sentences_per_token
    return options.batch_size * options.accum_count[-1] * share


def _model_values(
    row: table.ModelRow, corpus: table.CorpusRow, survey: Survey, device: torch.device, given: Mapping[str, Any]
) -> Values:
    pieces = min(corpus.pieces, row.most_pieces)
    width = str(given.get("hidden_size") or given.get("enc_hid_size") or row.hidden_size)
    sixty_fours = int(width) // 64 if width.isdigit() and int(width) % 64 == 0 else 0
    most_in_batch = max(int(survey.target_tokens(pieces) / _FEWEST_BATCHES_IN_EPOCH), _FEWEST_BATCH_TOKENS)
    is_bf16 = compute_dtype("auto", device) == torch.bfloat16
    return table.ALWAYS | {
        "transforms": [
            *["protect"] * (not survey.is_tokenised and not survey.is_in_pieces),
            *["sentencepiece"] * (not survey.is_in_pieces),
            "filtertoolong",
        ],
        "learn_subwords_size": pieces + survey.extra_characters,
        "hidden_size": row.hidden_size,
        "enc_layers": row.enc_layers,
        "dec_layers": row.dec_layers,
        "heads": max(sixty_fours, 4),
        "transformer_ff": 64 * sixty_fours * (2 if sixty_fours <= 4 else 4) or 2 * row.hidden_size,
        "batch_size": min(row.batch_size, most_in_batch),
        "learning_rate": row.learning_rate,
        "weight_decay": row.weight_decay,
        "model_dtype": "bf16" if is_bf16 else "fp32",
    }


def _schedule(trial: _Trial, data: DataOptions) -> Values:
    steps, passes = trial.tokens / trial.in_step, trial.tokens / trial.in_epoch
    between_saves = min(steps / _FEWEST_SAVES, _SECONDS_BETWEEN_SAVES * trial.speed / trial.in_step)
    validation = {
        "valid_steps": _round(max(steps / _VALIDATIONS, _TOKENS_BETWEEN_VALIDATIONS / trial.in_step)),
        "valid_metrics": ["chrF", "BLEU"],
        "tune_search": True,
    }
    dropout = [rate for least, rate in table.DROPOUTS.items() if passes >= least][-1]
    has_noise = any(each.made_up_words for each in data.training_corpora.values())  # which does some of dropout's job
    return {
        "dropout": dropout / 2 if has_noise else dropout,
        "warmup_steps": _round(min(max(steps / 50, 40), steps / 5)),
        "report_every": _round(max(between_saves / 4, 10)),
        "save_checkpoint_steps": _round(max(between_saves, 10)),
        **(validation if data.validation_corpora else {}),
    }


def _round(steps: float) -> int:
    """To one figure."""
    return max(int(float(f"{steps:.0e}")), 1)


def _left_open(values: Values, given: Mapping[str, Any]) -> Values:
    """Those of `values` that the user has not given, changed where they would not go with what was given."""
    values, dropped = dict(values), set(given)
    for shorthand, keys in SHORTHANDS.items():
        if shorthand in given:
            dropped |= set(keys)
        elif shorthand in values and (named := [given[key] for key in keys if key in given]):
            values[shorthand] = named[0]
    if RunOptions.pick(given).has_length:
        dropped.add("train_epochs")
    if "optim" in values:
        dropped |= _misfits(values, given)
    return {key: value for key, value in values.items() if key not in dropped}


def _misfits(values: Values, given: Mapping[str, Any]) -> set[str]:
    """Mends what it can in `values`, and gives the keys that OpenNMT-py's defaults serve better."""
    dropped, both = set(), values | dict(given)
    if both["decoder_type"] != "transformer" or both["encoder_type"] != "transformer":
        depth = given.get("enc_layers") or given.get("dec_layers") or 2
        values |= {"encoder_type": "brnn", "decoder_type": "rnn", "enc_layers": depth, "dec_layers": depth}
        dropped |= {"position_encoding", "heads", "transformer_ff"}
        if not given.keys() & {"word_vec_size", *SHORTHANDS["word_vec_size"]}:
            values["word_vec_size"] = both.get("hidden_size")
    untied = dict.fromkeys(("share_embeddings", "share_decoder_embeddings"), False)
    config = TrainConfig.parse(
        {key: value for key, value in values.items() if key not in dropped} | dict(given) | untied
    )
    if config.splits_sides and "share_vocab" not in given:
        dropped.add("share_vocab")
    widths = [config.model.table_width(side) for side in SIDES]
    is_imported = any(config.embeddings.kind(side) or config.embeddings.table_file(side) for side in SIDES)
    if config.splits_sides or not config.vocab.share_vocab or widths[0] != widths[1] or is_imported:
        dropped.add("share_embeddings")
    if widths[1] != config.model.width or is_imported:
        dropped.add("share_decoder_embeddings")
    if config.vocab.src_vocab and not config.transforms.src_subword_model:  # it would lack the pieces learnt here
        values["transforms"] = ["filtertoolong"]
    if config.optimizer.optim in ("sgd", "adagrad", "adadelta") or config.optimizer.decay_method.startswith("noam"):
        dropped |= {"learning_rate", "weight_decay"}
    elif config.optimizer.optim != "muon":
        values["learning_rate"] /= 4
        dropped.add("weight_decay")
    if config.batches.batch_type == "sents":
        dropped.add("batch_size")
    elif config.batches.batch_size < _FEWEST_BATCH_TOKENS:  # the user means sentences
        dropped.add("batch_type")
    return dropped

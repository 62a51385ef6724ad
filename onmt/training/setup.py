"""From a config, and perhaps a checkpoint, to everything that training needs."""

import logging
from collections.abc import Callable, Iterable, Sequence

import torch

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.checkpoint.opening import open_model
from onmt.checkpoint.pretrained.checkpoint import PretrainedCheckpoint
from onmt.config.data import SIDES, Side
from onmt.config.export import ctranslate2_obstacles
from onmt.config.train_config import TrainConfig
from onmt.config.training import DeviceOptions
from onmt.config.transforms import translation_transforms
from onmt.data.assets import read_assets
from onmt.data.batch import Ids
from onmt.data.cache import is_users_file
from onmt.data.directions import has_unseen_direction
from onmt.data.lexicon import shortlist_asset
from onmt.data.prepare import TrainingData, load_data, load_vocabs, report_unknown_rates
from onmt.data.shortlist import SHORTLIST_ASSET
from onmt.data.transform import Assets
from onmt.data.transforms import Pipeline
from onmt.data.vocab import Vocabs
from onmt.embeddings.tables import fixed_vocabularies, load_tables
from onmt.errors import ConfigError, UserError
from onmt.files import derive_seed
from onmt.losses import LossCompute, LossSetup
from onmt.losses.registry import build_losses, loss_options
from onmt.model_builder import build_model, freeze
from onmt.models.contextual import contextual_assets, word_pieces
from onmt.models.interfaces import EncoderDecoder
from onmt.models.model import Model
from onmt.runtime import compute_dtype, random_stream
from onmt.training.checks import check_options
from onmt.training.continuation import with_vocabs
from onmt.training.distributed import Ranks
from onmt.training.fine_tuning.new_tokens import with_new_tokens
from onmt.training.graphs import Graphs
from onmt.training.learner import Learner
from onmt.training.optimizer import Optimizer
from onmt.training.pressure import LossWeights
from onmt.training.progress import Progress
from onmt.training.selection import Selection
from onmt.training.state import TrainingState
from onmt.training.update import Updater
from onmt.training.validation import Validator

logger = logging.getLogger(__name__)


def set_up(
    config: TrainConfig, start: Checkpoint | None, is_same_run: bool, device: torch.device, ranks: Ranks
) -> TrainingState:
    # These check their options, before the slow work.
    options_by_loss, selection = loss_options(config.objective), Selection(config.validation)
    check_options(config, options_by_loss)

    if isinstance(start, PretrainedCheckpoint):
        start = with_new_tokens(start, config)
    data = load_data(config, _first_assets(config, start))
    if ranks.share(data.fingerprint) != data.fingerprint:
        raise UserError(f"Rank {ranks.rank} reads other data than rank 0. Give every machine the same files.")
    with random_stream(derive_seed(config.run.seed, "weights")):
        if start is None:
            model: EncoderDecoder = _new_model(config, data)
        else:
            start = _with_wanted_vocabs(config, data, start)
            model = start.build_model()
    report_unknown_rates(data, model.vocabs)
    freeze(model, config.init, config.embeddings)
    setup = LossSetup(model.sizes, model.vocabs, config, data, _frozen_model, _decoder(config, data, model.vocabs))
    losses, dtype = build_losses(setup, config.run.seed), compute_dtype(config.devices.model_dtype, device)
    compute = LossCompute(model.to(device), losses, config.objective.loss_chunk_size).to(device)
    if not any(each.requires_grad for each in compute.parameters()):
        raise ConfigError("freeze_encoder and freeze_decoder leave no weight to train.")
    _describe(model, losses, dtype)
    graphs = _graphs(model, dtype, config.devices, ranks)
    updater = Updater(compute, Optimizer(model, compute.losses, config.optimizer, dtype), ranks, dtype, graphs)

    if not data.validation and config.validation.early_stopping:
        logger.warning("There is no validation corpus, so there is no early stopping and no best checkpoint.")
    state = TrainingState(
        config,
        data,
        Learner(config, updater, LossWeights(options_by_loss, config.objective.pressure_every)),
        Progress(config, data, ranks.size),
        selection,
        Validator(data.validation, data.assets, config, compute) if data.validation else None,
        _shortlist(config, data, model.vocabs, start),
    )
    if start is not None and start.weights:  # one from Hugging Face has no state of training
        state.restore(start, is_same_run)
    return state


def _first_assets(config: TrainConfig, start: Checkpoint | None) -> Assets:
    if start is None:
        return contextual_assets(name) if (name := config.model.src_contextual_model) else {}
    assets = {name: content for name, content in start.assets.items() if name != SHORTLIST_ASSET}
    transforms = translation_transforms(config.data, config.transforms)
    for side in SIDES:
        path = transforms.of(side, "subword_model")
        if is_users_file(path) and (config.run.update_vocab or path != start.transforms.of(side, "subword_model")):
            assets |= read_assets(transforms, side)
    return assets


def _vocabs(config: TrainConfig, data: TrainingData, earlier: Vocabs | None = None) -> Vocabs:
    fixed: dict[Side, list[str]] = dict(fixed_vocabularies(config))
    if config.model.src_contextual_model:
        fixed["src"] = word_pieces(data.assets)
    return load_vocabs(config, data, fixed, earlier)


def _new_model(config: TrainConfig, data: TrainingData) -> Model:
    vocabs = _vocabs(config, data)
    return build_model(
        config.model, config.init, vocabs, data.assets, load_tables(config, vocabs, data, config.run.seed)
    )


def _with_wanted_vocabs(config: TrainConfig, data: TrainingData, start: Checkpoint) -> Checkpoint:
    if isinstance(start, PretrainedCheckpoint):
        return start
    if not config.run.update_vocab:
        logger.info("Going on from %s, with its vocabularies and tables. `update_vocab` takes new ones.", start.path)
        return start
    vocabs = _vocabs(config, data, start.vocabs)
    return with_vocabs(start, vocabs, load_tables(config, vocabs, data, config.run.seed))


def _shortlist(config: TrainConfig, data: TrainingData, vocabs: Vocabs, start: Checkpoint | None) -> Assets:
    if has_unseen_direction(data.corpora):  # no pair links its words, so `fast` could write only the commonest
        return {}
    return shortlist_asset(data.corpora, vocabs, start.assets if start else None, config.cache_dir)


def _graphs(model: EncoderDecoder, dtype: torch.dtype, options: DeviceOptions, ranks: Ranks) -> Graphs | None:
    are_wanted = ranks.size == 1 if options.cuda_graphs is None else options.cuda_graphs
    return Graphs(model, dtype) if are_wanted and model.can_replay and model.device.type == "cuda" else None


def _frozen_model(path: str) -> EncoderDecoder:
    return open_model(path).build_model().eval().requires_grad_(False)


def _decoder(config: TrainConfig, data: TrainingData, vocabs: Vocabs) -> Callable[[Sequence[Ids]], list[str]]:
    pipeline, tokens = (
        Pipeline(translation_transforms(config.data, config.transforms), "tgt", data.assets),
        vocabs.tgt.tokens,
    )
    return lambda targets: pipeline.undo_all([[tokens[index] for index in ids] for ids in targets])


def _describe(model: EncoderDecoder, losses: Iterable[str], dtype: torch.dtype) -> None:
    parameters = list(model.parameters())
    total, frozen = (sum(p.numel() for p in parameters), sum(p.numel() for p in parameters if not p.requires_grad))
    precision = str(dtype).removeprefix("torch.")
    logger.info(f"The model has {total:,} parameters, {frozen:,} of them frozen; on {model.device}, in {precision}.")
    logger.info("Losses: %s.", ", ".join(losses))
    if isinstance(model, Model) and (obstacles := ctranslate2_obstacles(model.options)):
        logger.info("This model cannot be exported to CTranslate2, because of %s.", ", ".join(obstacles))

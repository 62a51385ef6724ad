"""Options that cannot work together, found before any slow work."""

from collections.abc import Mapping

from onmt.config.train_config import TrainConfig
from onmt.errors import ConfigError
from onmt.losses import LossOptions
from onmt.losses.registry import CROSS_ENTROPY
from onmt.training.validation import translation_metrics


def obstacle_to_pressure(config: TrainConfig, losses: Mapping[str, LossOptions]) -> str | None:
    if config.init.freeze_encoder:
        return "pressure is measured on the encoder, so it does not go with freeze_encoder."
    if not losses[CROSS_ENTROPY].weight:
        return "pressure is measured against cross_entropy, whose weight is 0."
    return None


def check_options(config: TrainConfig, losses: Mapping[str, LossOptions]) -> None:
    translation_metrics(config.validation)
    if not (config.run.train_steps or config.run.train_epochs or config.run.single_pass):
        raise ConfigError("train_steps: 0 needs train_epochs or single_pass.")
    wants_pressure = config.objective.pressure_every or any(each.pressure for each in losses.values())
    if wants_pressure and (obstacle := obstacle_to_pressure(config, losses)):
        raise ConfigError(obstacle)

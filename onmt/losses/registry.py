"""Finding losses by name: this package's files, and the plugins that a config names."""

import importlib
import logging
import pkgutil
import re
from collections.abc import Callable
from pathlib import Path

from onmt.config.training import ObjectiveOptions
from onmt.errors import ConfigError, suggestion
from onmt.files import derive_seed
from onmt.losses.base import Loss, LossOptions, LossSetup
from onmt.plugins import registry
from onmt.runtime import random_stream

logger = logging.getLogger(__name__)

CROSS_ENTROPY = "cross_entropy"

_losses: dict[str, type[Loss]] = registry()


def register_loss[LossClass: type[Loss]](name: str) -> Callable[[LossClass], LossClass]:
    """Makes a subclass of `Loss` available under `losses:`."""

    def register(loss: LossClass) -> LossClass:
        if not re.fullmatch(r"[A-Za-z]\w*", name):
            raise ConfigError(f"A loss's name has letters, digits and underscores, unlike '{name}'.")
        if not loss.__module__.startswith(f"{__package__}.") and name in built_in_losses():
            raise ConfigError(f"The name '{name}' belongs to a built-in loss. Choose another.")
        _losses[name] = loss
        return loss

    return register


def built_in_losses() -> dict[str, type[Loss]]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    return {name: loss for name, loss in _losses.items() if loss.__module__.startswith(f"{__package__}.")}


def loss_options(objective: ObjectiveOptions) -> dict[str, LossOptions]:
    """Checks every loss's options. Cross entropy comes first, and the order of the rest does not matter."""
    built_in_losses()
    checked = {}
    for name, values in ({CROSS_ENTROPY: None} | dict(sorted(objective.losses.items()))).items():
        if name not in _losses:
            hint = suggestion(name, _losses) or " A loss of your own needs its file under `plugins`."
            raise ConfigError(f"losses: unknown loss '{name}'.{hint}")
        checked[name] = _losses[name].Options.parse(values or {}, under=f"losses.{name}")
    if checked[CROSS_ENTROPY].pressure:
        raise ConfigError("losses.cross_entropy.pressure: pressure is measured against cross entropy itself.")
    if not any(options.weight for options in checked.values()):
        raise ConfigError("losses: every weight is 0, so there is nothing to train.")
    return checked


def build_losses(setup: LossSetup, seed: int) -> dict[str, Loss]:
    losses = {}
    for name, options in loss_options(setup.config.objective).items():
        with random_stream(derive_seed(seed, "head", name)):
            losses[name] = _losses[name](options, setup)
        losses[name].settle_frozen_parts()
        if frozen := losses[name].frozen_parts:
            logger.info("Frozen in the loss %s, so neither trained nor saved: %s.", name, ", ".join(frozen))
    return losses

"""From an experiment's grid and variants to the options of each variant in each cell."""

import dataclasses
import itertools
import json
import os
from collections.abc import Mapping
from typing import Any

from onmt.config.experiment import Experiment
from onmt.config.opennmt_keys import renamed
from onmt.config.train_config import given_options
from onmt.config.yaml_file import override
from onmt.errors import ConfigError, suggestion

Values = dict[str, Any]

# These sit among the overrides, but are no options of training.
OWN_KEYS = ("base", "from", "select", "translate", "tests", "evaluate")
_SET_ELSEWHERE = {"seed": "seeds", "save_model": "output"}


@dataclasses.dataclass(frozen=True)
class Cell:
    """One value on each axis of the grid."""

    values: dict[str, str]
    overrides: list[Values]

    @property
    def name(self) -> str:
        return ", ".join(f"{axis} = {value}" for axis, value in self.values.items())


def _label(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _axis(name: str, values: Any) -> dict[str, Values]:
    if isinstance(values, Mapping):
        if not all(isinstance(bundle, Mapping | None) for bundle in values.values()):
            raise ConfigError(f"grid.{name}: give a list of values, or names that each hold overrides.")
        choices = [
            (_label(label), {str(key): value for key, value in (bundle or {}).items()})
            for label, bundle in values.items()
        ]
    else:
        choices = [(_label(each), {name: each}) for each in (values if isinstance(values, list) else [values])]
    if not choices or values is None:
        raise ConfigError(f"grid.{name} has no values.")
    if len(dict(choices)) < len(choices):
        raise ConfigError(f"grid.{name} has the same value twice.")
    return dict(choices)


def grid_cells(grid: Mapping[str, Any]) -> list[Cell]:
    """Without a grid, there is one cell."""
    axes = {name: _axis(name, values) for name, values in grid.items()}
    return [
        Cell(dict(zip(axes, labels, strict=True)), [axes[a][b] for a, b in zip(axes, labels, strict=True)])
        for labels in itertools.product(*axes.values())
    ]


def _refuse(overrides: Values, keys: tuple[str, ...], reason: str) -> None:
    for key in overrides:
        if key.partition(".")[0] in keys:
            raise ConfigError(f"{key}: {reason}")


class Design:
    """An experiment's variants, and the layers of overrides that make their options."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.variants = {name: overrides or {} for name, overrides in experiment.variants.items()}
        self._bases: dict[str, Values] = {}

    def lineage(self, variant: str) -> list[str]:
        """The variants that `variant` goes on from, the earliest first, and then itself."""
        names = [variant]
        while (parent := self.variants[names[0]].get("from")) is not None:
            if (parent := str(parent)) not in self.variants:
                raise ConfigError(f"from: there is no variant '{parent}'.{suggestion(parent, self.variants)}")
            if parent in names:
                raise ConfigError(f"from: '{parent}' leads back to itself.")
            names.insert(0, parent)
        return names

    def options(self, cell: Cell, variant: str) -> Values:
        """With `OWN_KEYS` among them. The base comes first, then `train`, the cell and the variant."""
        experiment = self.experiment
        shared = [experiment.train, *cell.overrides]
        own = [self.variants[name] for name in self.lineage(variant)]
        for layer in shared:
            _refuse(layer, ("from",), "only a variant can go on from another.")
        for layer in own:
            _refuse(layer, ("tests", "evaluate"), "variants must be scored alike, so set this in the grid.")
        for layer, (key, home) in itertools.product(shared + own, _SET_ELSEWHERE.items()):
            _refuse(layer, (key,), f"an experiment sets this through `{home}`.")

        named = [layer["base"] for layer in shared + own if layer.get("base")]
        values = self._base(named[-1] if named else experiment.base) | {"keep_checkpoint": 1}
        values |= experiment.model_dump(include=set(OWN_KEYS))
        for layer in shared:
            values = _overridden(values, layer)
        for layer in own:
            values = _overridden(values, _keeping_the_sweep(layer, cell))
        return values

    def _base(self, path: Any) -> Values:
        if path is not None and str(path) not in self._bases:
            self._bases[str(path)] = given_options(os.path.expanduser(str(path)), {})
        return self._bases.get(str(path), {})


def _overridden(values: Values, layer: Values) -> Values:
    return override(values, renamed(layer))


def _keeping_the_sweep(variant: Values, cell: Cell) -> Values:
    """A variant that names its losses whole still takes the options that the cell sets for those losses."""
    losses = variant.get("losses")
    if not isinstance(losses, Mapping):
        return variant
    swept = {
        tuple(key.split(".")[1:]): value
        for layer in cell.overrides
        for key, value in layer.items()
        if key.startswith("losses.") and key.count(".") == 2
    }
    if not any(loss in losses for loss, _ in swept):
        return variant
    return variant | {
        key: value
        for (loss, name), value in swept.items()
        if loss in (*losses, "cross_entropy")
        and not (isinstance(losses.get(loss), Mapping) and name in losses[loss])
        and (key := f"losses.{loss}.{name}") not in variant
    }

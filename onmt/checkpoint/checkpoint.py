"""A checkpoint in memory, and the model that it holds."""

import dataclasses
import logging
from pathlib import Path
from typing import Any

from torch import Tensor

from onmt.config.data import SIDES, DataOptions
from onmt.config.model import ModelOptions
from onmt.config.transforms import TransformOptions, translation_transforms
from onmt.data.assets import read_assets
from onmt.data.subwords import Assets
from onmt.data.vocab import Vocabs
from onmt.errors import ConfigError, UserError
from onmt.model_builder import TABLE_NAMES, build_layers
from onmt.models.model import Model

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    weights: dict[str, Tensor]  # by the model's names; with a moving average, the averaged ones
    vocabs: Vocabs
    options: dict[str, Any]  # flat, as in a training config
    assets: Assets = dataclasses.field(default_factory=dict)
    optim: dict[str, Any] | None = None  # OpenNMT-py's record of the step and of the optimiser
    heads: dict[str, Tensor] = dataclasses.field(default_factory=dict)  # the losses' own weights
    resume: dict[str, Any] = dataclasses.field(default_factory=dict)
    path: str = ""  # for messages

    @property
    def step(self) -> int:
        return self.optim["training_step"] - 1 if self.optim else 0

    @property
    def model_options(self) -> ModelOptions:
        try:
            return ModelOptions.pick(self.options)
        except ConfigError as error:
            raise UserError(f"{self.path} holds a model that is not supported. {error}") from error

    @property
    def transforms(self) -> TransformOptions:
        """What the model applies to text that it translates."""
        return translation_transforms(DataOptions.pick(self.options), TransformOptions.pick(self.options))

    def all_assets(self) -> Assets:
        """OpenNMT-py's checkpoints only name their subword models: look there, and beside the checkpoint."""
        assets, transforms = dict(self.assets), self.transforms
        for side in SIDES:
            key = f"{side}_subword_model"
            if key not in assets and (named := getattr(transforms, key)):
                # A relative name may mean another model's file in today's working directory.
                places = [Path(self.path).with_name(Path(named).name), Path(named)]
                places = places[::-1] if Path(named).is_absolute() else places
                if found := next(filter(Path.is_file, places), None):
                    logger.info("%s names its %s subword model, which is read from %s.", self.path, side, found)
                    assets |= read_assets(transforms.model_copy(update={key: str(found)}), side)
        return assets

    def beyond_opennmt(self) -> list[str]:
        """The features of this model that OpenNMT-py and CTranslate2's converter cannot express."""
        options = self.model_options
        features = {
            "norm_position: post": options.norm_position == "post" and options.decoder_type == "transformer",
            "absolute and relative positions together": options.position_encoding and options.max_relative_positions,
            "projected embeddings": any(name.endswith("embeddings.projection.weight") for name in self.weights),
        }
        ours = ("src_bos", "src_eos", "src_contextual_model", "attention_size", "chain_directions")
        features |= {name: getattr(options, name) for name in (*ours, "embeddings_to_second_layer", "batch_norm_decay")}
        return [name for name, is_used in features.items() if is_used]

    def build_model(self) -> Model:
        widths = {side: self.weights[name].size(1) for side, name in TABLE_NAMES.items() if name in self.weights}
        model = build_layers(self.model_options, self.vocabs, self.assets, widths)
        try:
            model.load_state_dict(self.weights)
        except RuntimeError as error:
            problem = " ".join(str(error).split("\n", 1)[-1].split())[:400]
            raise UserError(f"{self.path}: its weights do not fit its options. {problem}") from error
        return model

"""A checkpoint in memory, and the model that it holds."""

import dataclasses
from pathlib import Path
from typing import Any

from torch import Tensor

from onmt.checkpoint.allowance import Allowance, OverAllowance
from onmt.checkpoint.named_files import named_assets
from onmt.config.data import SIDES, DataOptions
from onmt.config.model import ModelOptions
from onmt.config.transforms import TransformOptions, translation_transforms
from onmt.config.validation import stored_search
from onmt.data.transform import Assets
from onmt.data.vocab import Vocabs
from onmt.errors import ConfigError, UserError
from onmt.model_builder import TABLE_NAMES, build_layers
from onmt.models.embeddings import POSITIONS
from onmt.models.interfaces import EncoderDecoder


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A model's weights with all that it needs to read text and, from training, all that resuming needs."""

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

    @property
    def default_search(self) -> dict[str, Any]:
        return stored_search(self.options.get("default_search", {}), f"{self.path}: default_search")

    def head(self, loss: str) -> dict[str, Tensor]:
        """Those of `heads` that belong to one loss, under their whole names."""
        return {name: tensor for name, tensor in self.heads.items() if name.startswith(f"{loss}.")}

    def all_assets(self) -> Assets:
        """With the subword files that it only names, where they may be read."""
        assets, transforms = dict(self.assets), self.transforms
        for side in SIDES:
            assets |= named_assets(Path(self.path), transforms, side, self.vocabs[side], self.assets)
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

    def build_model(self) -> EncoderDecoder:
        options, misfit = self.model_options, f"{self.path}: its weights do not fit its options."
        widths = {side: self.weights[name].size(-1) for side, name in TABLE_NAMES.items() if name in self.weights}
        held = sum(tensor.numel() for tensor in self.weights.values())
        try:
            # A small misfit gets as far as loading, whose message names it.
            with Allowance(2 * held + 2**20) as allowance:
                allowance.spend(options.position_encoding * POSITIONS * max(map(options.embedding_width, SIDES)))
                model = build_layers(options, self.vocabs, self.assets, widths)
        except OverAllowance:
            raise UserError(f"{misfit} They describe a far larger model than its {held:,} numbers.") from None
        try:
            model.load_state_dict(self.weights)
        except RuntimeError as error:
            problem = " ".join(str(error).split("\n", 1)[-1].split())[:400]
            raise UserError(f"{misfit} {problem}") from error
        return model

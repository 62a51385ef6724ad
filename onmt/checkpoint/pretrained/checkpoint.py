"""A checkpoint whose network is one of transformers'."""

import copy
import dataclasses
from typing import Any

import pydantic
import torch
from torch import Tensor

from onmt.checkpoint.allowance import Allowance, OverAllowance
from onmt.checkpoint.checkpoint import Checkpoint
from onmt.checkpoint.pretrained.base_model import BASE_ASSET, BaseModel
from onmt.config.lora import LoraOptions
from onmt.data.pretrained.conventions import Conventions
from onmt.errors import UserError
from onmt.models.pretrained.adapter import PretrainedModel
from onmt.models.pretrained.lora import Lora
from onmt.models.pretrained.network import change_rows, load_network, network_class, network_config, quietly
from onmt.runtime import random_stream

_TABLE_COPIES = 4  # transformers builds each before it ties them
_MOST_ADDED = 2**15


@dataclasses.dataclass(frozen=True)
class PretrainedCheckpoint(Checkpoint):
    """Its weights have transformers' names: all of them, or with LoRA the adapters, or before training none."""

    @property
    def base(self) -> BaseModel:
        try:
            return BaseModel.model_validate_json(self.assets[BASE_ASSET])
        except pydantic.ValidationError as error:
            raise UserError(f"{self.path}: the record of its base model is damaged.") from error

    @property
    def conventions(self) -> Conventions:
        if not (conventions := Conventions.of(self.assets)):
            raise UserError(f"{self.path} is damaged: it has no tokenizer.")
        return conventions

    @property
    def lora(self) -> LoraOptions:
        return LoraOptions.pick(self.options)

    def beyond_opennmt(self) -> list[str]:
        return ["a network from Hugging Face"]

    def build_model(self) -> PretrainedModel:
        network, lora = self._network()
        return PretrainedModel(network, self.vocabs, self.conventions, lora)

    def merged_network(self) -> Any:
        """transformers' own, for export."""
        network, lora = self._network()
        if lora:
            lora.merge()
        return network

    def _network(self) -> tuple[Any, Lora | None]:
        base = self.base
        config = network_config(base.settings, self.path)
        size = config.vocab_size
        if self.weights and not self.lora.lora_rank:
            size = len(self.weights.get("lm_head.weight", ()))
            config.update({key: size for key in ("vocab_size", "decoder_vocab_size") if hasattr(config, key)})
            self._refuse_larger(config, sum(each.numel() for each in self.weights.values()))
            network = load_network(config, self.weights, self.path)
        else:
            files = base.weight_files(self.path)
            self._refuse_larger(config, sum(file.stat().st_size for file in files))
            network = load_network(config, files[0].parent, base.name)
        if not 0 <= (added := len(self.vocabs.tgt) - size) <= _MOST_ADDED:
            raise UserError(f"{self.path}: its {len(self.vocabs.tgt):,} tokens do not fit its {size:,} rows.")
        if added:
            with random_stream(0):
                change_rows(network, self._with_new_rows)
        if not self.lora.lora_rank:
            return network, None
        lora = Lora(network, self.lora, added)
        if self.weights:
            lora.load(self.weights, self.path)
        return network, lora

    def _refuse_larger(self, config: Any, held: int) -> None:
        with torch.device("meta"), Allowance(_TABLE_COPIES * held + 2**20), quietly(f"{self.path} is damaged"):
            try:
                network_class(config)(copy.deepcopy(config))
            except OverAllowance:
                raise UserError(f"{self.path}: its config describes a far larger model than its weights.") from None

    def _with_new_rows(self, table: Tensor) -> Tensor:
        """A new language starts as the mean of the others, and a character as an average token. Noise parts them."""
        vocab = self.vocabs.tgt
        codes = {vocab.ids[token] for token in self.conventions.languages.values() if token in vocab.ids}
        new = table.mean(0).repeat(len(vocab) - len(table), 1)
        spread = table.std(0).repeat(len(new), 1) / 2
        if len(known := table[sorted(code for code in codes if code < len(table))]) > 1:
            places = [code - len(table) for code in codes if code >= len(table)]
            new[places], spread[places] = known.mean(0), known.std(0) / 2
        return torch.cat([table, new + spread * torch.randn_like(new)])

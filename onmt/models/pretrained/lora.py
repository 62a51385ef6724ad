"""Low-rank adapters, through peft, and the rows of added tokens, which must learn beside them."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from onmt.config.lora import LoraOptions
from onmt.errors import UserError, import_extra
from onmt.models.pretrained.network import token_tables

# A new row has further to go than an adapter: in units of its table's deviation, it takes steps this much larger.
_ROW_SPEED = 10


class _WithLastRows(torch.autograd.Function):
    """A frozen table that ends in `rows`. They are written into it, since a copy of NLLB's would take a gigabyte."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor) -> Tensor:
        ctx.count = len(rows)
        table.data[-ctx.count :] = rows
        return table.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, gradient.narrow_copy(0, len(gradient) - ctx.count, ctx.count).to_dense()


class _AddedRows(nn.Module):
    """A parametrisation that trains only a table's last rows."""

    def __init__(self, table: Tensor, count: int) -> None:
        super().__init__()
        self.unit = 2.0 ** int((_ROW_SPEED * table[:-count][:4096].std()).log2().round())  # exact, on any machine
        self.added_rows = nn.Parameter(table[-count:].detach() / self.unit)

    def forward(self, table: Tensor) -> Tensor:
        return _WithLastRows.apply(table, self.added_rows * self.unit)


class Lora:
    """The adapters of one network. Everything else in it is frozen."""

    def __init__(self, network: Any, options: LoraOptions, added_tokens: int) -> None:
        peft, rank = import_extra("peft", "pretrained"), options.lora_rank
        layers = [name for name, each in network.named_modules() if isinstance(each, nn.Linear) and name != "lm_head"]
        endings = sorted({name.rpartition(".")[2] for name in layers})
        config = peft.LoraConfig(r=rank, lora_alpha=options.lora_alpha or 2 * rank, target_modules=endings)
        self.network, self.tuner = network, peft.LoraModel(network, config, "default")
        self.tables = token_tables(network) if added_tokens else []
        rows = {table.weight: _AddedRows(table.weight, added_tokens) for table in self.tables}
        for table in self.tables:
            table.sparse = True  # a lookup's gradient then has only its own rows
            parametrize.register_parametrization(table, "weight", rows[table.weight])
        self.trained = {name: each for name, each in network.named_parameters() if each.requires_grad}

    def weights(self) -> dict[str, Tensor]:
        return {name: each.detach() for name, each in self.trained.items()}

    @torch.no_grad()
    def load(self, weights: Mapping[str, Tensor], path: str) -> None:
        """Tokens may have been added since."""
        for name in weights.keys() | self.trained.keys():
            own, saved = self.trained.get(name), weights.get(name)
            if own is not None and name.endswith("added_rows"):
                saved = own[:0] if saved is None else saved
                own = own[: len(saved)]
            if own is None or saved is None or own.shape != saved.shape:
                raise UserError(f"{path}: its adapters do not fit its base model, at {name}.")
            own.copy_(saved)

    @torch.no_grad()
    def merge(self) -> None:
        """Leaves a plain network with the same function."""
        for table in self.tables:
            table.weight  # noqa: B018  # writes the rows into it
            parametrize.remove_parametrizations(table, "weight", leave_parametrized=False)
        with warnings.catch_warnings(action="ignore"):  # that an output layer which was never tied is not tied
            self.tuner.merge_and_unload()

"""The mean of several checkpoints."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.checkpoint.storage import load_checkpoint, save_checkpoint
from onmt.config.export import AverageOptions
from onmt.config.model import SHORTHANDS
from onmt.data.shortlist import SHORTLIST_ASSET, joined_shortlists
from onmt.errors import UserError
from onmt.files import StrPath
from onmt.outputs import Kind, Output, check_outputs

logger = logging.getLogger(__name__)


class _RunningMean:
    """Keeps one copy of a tied tensor. Unlike a sum, it leaves a value that never changes exact."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        first_names: dict[tuple[int, torch.Size], str] = {}
        self.owners = {
            name: first_names.setdefault((tensor.data_ptr(), tensor.shape), name) for name, tensor in tensors.items()
        }
        self.shapes = {name: tensor.shape for name, tensor in tensors.items()}
        self.dtypes = {name: tensors[name].dtype for name in first_names.values()}
        self.means = {
            name: tensors[name].to(torch.float32 if dtype.is_floating_point else dtype, copy=True)
            for name, dtype in self.dtypes.items()
        }
        self.count = 1

    def misfit(self, tensors: Mapping[str, Tensor]) -> str | None:
        shapes = {name: tensor.shape for name, tensor in tensors.items()}
        return next((name for name in shapes | self.shapes if shapes.get(name) != self.shapes.get(name)), None)

    def add(self, tensors: Mapping[str, Tensor]) -> None:
        self.count += 1
        for name, mean in self.means.items():
            if mean.is_floating_point():
                mean.lerp_(tensors[name].float(), 1 / self.count)

    def result(self, fp32: bool) -> dict[str, Tensor]:
        means = {name: mean if fp32 else mean.to(self.dtypes[name]) for name, mean in self.means.items()}
        return {name: means[owner] for name, owner in self.owners.items()}


def _difference(first: Checkpoint, other: Checkpoint) -> str | None:
    if not first.vocabs.has_tokens_of(other.vocabs) or first.vocabs.start != other.vocabs.start:
        return "vocabularies"
    # The shorthands only stand for the options of each side, which are compared.
    ours, theirs = (each.model_options.model_dump(exclude=set(SHORTHANDS)) for each in (first, other))
    if changes := [f"{key}: {ours[key]} and {theirs[key]}" for key in ours if ours[key] != theirs[key]]:
        return f"architectures ({'; '.join(changes)})"
    if any(first.assets.get(name, each) != each for name, each in other.assets.items() if name != SHORTLIST_ASSET):
        return "subword models"
    return None


@torch.no_grad()
def average_checkpoints(paths: Sequence[StrPath], fp32: bool = False) -> Checkpoint:
    """Holds one checkpoint at a time. A loss's head is averaged too, if all have it."""
    first = load_checkpoint(paths[0])
    weights, losses = _RunningMean(first.weights), dict.fromkeys(name.partition(".")[0] for name in first.heads)
    heads = {loss: _RunningMean(first.head(loss)) for loss in losses}
    first = dataclasses.replace(first, weights={}, heads={}, optim=None, resume={}, assets=first.all_assets())
    for path in paths[1:]:
        other = load_checkpoint(path)
        difference = _difference(first, other)
        if not difference and (name := weights.misfit(other.weights)):
            difference = f"architectures ({name})"
        if difference:
            raise UserError(f"{first.path} and {path} have different {difference}, so they have no average.")
        weights.add(other.weights)
        kept = {name: content for name, content in first.assets.items() if name != SHORTLIST_ASSET}
        first = dataclasses.replace(first, assets=kept | joined_shortlists(first.assets, other.assets))
        for loss, head in list(heads.items()):
            if head.misfit(theirs := other.head(loss)):
                logger.warning("%s has no head like the first one's for %s, so the average has none.", path, loss)
                del heads[loss]
            else:
                head.add(theirs)
        del other  # before the next one is read
    mean_heads = {name: tensor for head in heads.values() for name, tensor in head.result(fp32).items()}
    return dataclasses.replace(first, weights=weights.result(fp32), heads=mean_heads)


def average_models(options: AverageOptions) -> None:
    check_outputs([Output("output", options.output, Kind.MODEL)], options.models)
    save_checkpoint(average_checkpoints(options.models, options.fp32), options.output)
    logger.info("Wrote the average of %d checkpoints to %s.", len(options.models), options.output)

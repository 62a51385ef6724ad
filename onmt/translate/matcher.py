"""A trained model's sentence vectors, through the head that `sentence_matching` left in its checkpoint."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.data.batch import Ids, Pair
from onmt.errors import UserError
from onmt.losses.forward_pass import ForwardPass, Occasion
from onmt.losses.matching_head import MatchingHead, MatchingOptions
from onmt.losses.target_as_source import TargetAsSource
from onmt.models.interfaces import EncoderDecoder
from onmt.runtime import autocast, full_precision

LOSS = "sentence_matching"


class Matcher:
    """Without that loss, a sentence's vector is the mean of the encoder's states, and pairs have no match."""

    def __init__(self, model: EncoderDecoder, dtype: torch.dtype | None, checkpoint: Checkpoint) -> None:
        self.model, self.dtype = model, dtype or torch.float32
        losses = checkpoint.options.get("losses") or {}
        options = MatchingOptions.parse(losses.get(LOSS) or {}, under=f"losses.{LOSS}")
        saved = {name.removeprefix(f"{LOSS}."): each for name, each in checkpoint.head(LOSS).items()}
        self.has_head = LOSS in losses and options.weight > 0 and (bool(saved) or options.structure == "none")
        if not self.has_head:
            options, saved = MatchingOptions.parse({"structure": "none", "pooling": "mean"}), {}
        self.table = saved.pop("target_table", None)  # a release may hold a projected one in its model
        widths = model.sizes.encoder, _target_width(saved, model.sizes.encoder)
        self.head = MatchingHead(options, widths, TargetAsSource(model.vocabs.src, [checkpoint.transforms]))
        layers = nn.ModuleDict({"source_side": self.head.source_side, "target_side": self.head.target_side})
        try:
            layers.to(model.device).load_state_dict(saved)
        except RuntimeError as error:
            raise UserError(f"{checkpoint.path}: its matching head does not fit its options.") from error
        self.width = len(self.embed([[model.vocabs.src.unk]])[0])

    @torch.no_grad()
    def embed(self, sources: Sequence[Ids]) -> list[np.ndarray]:
        """Each of length 1."""
        packed = self.model.collator.source(sources)
        with autocast(self.model.device, self.dtype):
            states = full_precision(self.model(packed)[0])
        return list(nn.functional.normalize(self.head.source_vectors(states, packed.layout)).cpu().numpy())

    @torch.no_grad()
    def match(self, pairs: Sequence[Pair]) -> list[float]:
        """The cosine between each pair's two vectors."""
        run = ForwardPass(self.model, self.model.collator.batch(pairs), Occasion(self.dtype))
        if self.table is not None:
            run.target_table = self.table.to(run.encoder_states)
        source, target = self.head.source_vectors(run.encoder_states, run.source), self.head.target_vectors(run)
        return nn.functional.cosine_similarity(source, target).tolist()


def _target_width(saved: dict[str, Tensor], source_width: int) -> int:
    """From the weights, since a sentence encoder would have to be loaded in order to tell."""
    matrices = {name: each for name, each in saved.items() if each.dim() == 2}
    if reading := [each for name, each in matrices.items() if name.startswith("target_side.")]:
        return reading[0].size(1)
    return [source_width, *(each.size(0) for each in matrices.values())][-1]

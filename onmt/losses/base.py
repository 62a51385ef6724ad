"""What a loss is, and what it can reach."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import pydantic
from torch import Tensor, nn

from onmt.config.base import Options, option
from onmt.config.train_config import TrainConfig
from onmt.data.batch import Ids
from onmt.data.prepare import TrainingData
from onmt.data.vocab import Vocabs
from onmt.losses.forward_pass import ForwardPass
from onmt.models.interfaces import EncoderDecoder, Sizes


class LossOptions(Options):
    """Every loss."""

    weight: float = option(1.0, "Multiplies the term. At 0 it is not computed.", ge=0)
    start_step: int = option(1, "The first step with this loss.", ge=0)
    ramp_steps: int = option(0, "Steps from there over which the weight grows to its full value.", ge=0)
    pressure: float | None = option(
        None, "In place of `weight`: keep the gradient on the encoder at this ratio to cross entropy's.", gt=0
    )

    @pydantic.model_validator(mode="after")
    def _one_way_to_weigh(self) -> Self:
        if self.pressure is not None and self.weight not in (0, 1):
            raise ValueError("give weight or pressure, not both.")
        return self


@dataclasses.dataclass(frozen=True)
class LossSetup:
    """What a loss can see when it is built."""

    sizes: Sizes
    vocabs: Vocabs
    config: TrainConfig
    data: TrainingData
    load_model: Callable[[str], EncoderDecoder]  # a checkpoint's, frozen
    decode: Callable[[Sequence[Ids]], list[str]]  # from targets' ids to their texts


class PerChunk:
    """A term on the output distributions, which exist only for a few sentences at a time.

    `term` gets a `Chunk` of the main pass and one of each of `others`, and gives the sum over its sentences.
    """

    def __init__(self, term: Callable[..., Tensor], *others: ForwardPass) -> None:
        self.term, self.others = term, others


class Loss(nn.Module):
    """A term of the objective. Its parameters are trained and saved with the model, but for those of frozen parts."""

    Options: Any = LossOptions

    def __init__(self, options: Any, setup: LossSetup) -> None:
        super().__init__()
        self.options = options
        self.frozen_parts: list[str] = []

    def forward(self, run: ForwardPass) -> Tensor | PerChunk:
        """The sum over the batch's sentences, unweighted."""
        raise NotImplementedError

    def settle_frozen_parts(self) -> None:
        """A part that was built in eval mode, or with no trainable weight, is from here on both, and never saved."""
        for name, part in self.named_modules():
            weights = list(part.parameters())
            is_frozen = not part.training or (weights and not any(weight.requires_grad for weight in weights))
            if name and is_frozen and not self._is_in_frozen_part(name):
                self.frozen_parts.append(name)
                part.eval().requires_grad_(False)

    def _is_in_frozen_part(self, name: str) -> bool:
        return any(name.startswith(f"{part}.") for part in self.frozen_parts)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for name in self.frozen_parts:
            self.get_submodule(name).eval()
        return self

    def trained_state(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.state_dict().items() if not self._is_in_frozen_part(name)}

    def load_trained_state(self, saved: Mapping[str, Tensor], prefix: str) -> bool:
        """From the entries under `prefix`. Gives whether they fit; if not, nothing changes."""
        own = {name.removeprefix(prefix): value for name, value in saved.items() if name.startswith(prefix)}
        own = {name: value for name, value in own.items() if not self._is_in_frozen_part(name)}
        if fits := _shapes(own) == _shapes(self.trained_state()):
            self.load_state_dict(own, strict=False)
        return fits


def _shapes(state: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: value.shape for name, value in state.items()}

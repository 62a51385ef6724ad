"""Options for low-rank adapters."""

from typing import Self

import pydantic

from onmt.config.base import Options, option


class LoraOptions(Options):
    """Fine-tuning a Hugging Face model."""

    lora_rank: int = option(
        0, "Train adapters of this rank on every linear layer; 0 trains all weights.", ge=0, le=1024
    )
    lora_alpha: float | None = option(None, "Adapters are scaled by this / `lora_rank`. Default: twice the rank.", gt=0)

    @pydantic.model_validator(mode="after")
    def _alpha_needs_adapters(self) -> Self:
        if self.lora_alpha and "lora_rank" not in self.model_fields_set:
            raise ValueError("lora_alpha needs lora_rank.")
        return self

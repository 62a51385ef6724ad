"""Options for averaging and releasing checkpoints, and the models that CTranslate2 can take."""

from typing import Literal, Self

import pydantic

from onmt.config.base import Options, option
from onmt.config.model import ModelOptions

Quantization = Literal["int8", "int16", "float16", "int8_float16"]


class AverageOptions(Options):
    """Averaging."""

    models: list[str] = option(..., "Checkpoints of one architecture and vocabulary.", min_length=1)
    output: str = option(..., "Gets the averaged checkpoint.", min_length=1)
    fp32: bool = option(False, "Write 32-bit weights, whatever the precision of the first checkpoint.")


class ReleaseOptions(Options):
    """Release."""

    model: str = option(..., "A checkpoint, or a Hugging Face model's name or folder.")
    output: str = option(
        ..., "Gets the model: a file, or for the other formats than `pytorch` a new folder.", min_length=1
    )
    format: Literal["pytorch", "ctranslate2", "huggingface"] = option(
        "pytorch", "`ctranslate2` takes Transformers only, and `huggingface` a model that came from there."
    )
    quantization: Quantization | None = option(None, "Precision of CTranslate2's weights.")
    dec_layers: int | None = option(None, "Keep only so many decoder layers, as the start of a student.", ge=1)
    shortlist: list[str] = option(
        [], "The training corpus's source and target file, to learn the shortlist of `-fast` anew."
    )

    @pydantic.field_validator("shortlist")
    @classmethod
    def _files_come_in_pairs(cls, paths: list[str]) -> list[str]:
        if len(paths) % 2:
            raise ValueError("give a source file and a target file, for each corpus.")
        return paths

    @pydantic.model_validator(mode="after")
    def _quantization_needs_its_format(self) -> Self:
        if self.quantization and self.format != "ctranslate2":
            raise ValueError("quantization needs `--format ctranslate2`.")
        return self


def ctranslate2_obstacles(options: ModelOptions) -> list[str]:
    """The settings that keep a model from being exported to CTranslate2. Empty if it can be."""
    obstacles = {
        f"encoder_type: {options.encoder_type}": options.encoder_type != "transformer",
        f"decoder_type: {options.decoder_type}": options.decoder_type != "transformer",
        "src_contextual_model": options.src_contextual_model,
        # CTranslate2 leaves absolute positions out as soon as attention has positions of its own.
        "position_encoding together with max_relative_positions": options.position_encoding
        and options.max_relative_positions,
    }
    return [name for name, applies in obstacles.items() if applies]

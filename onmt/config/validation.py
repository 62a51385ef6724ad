"""Options for validation."""

from typing import Any

import pydantic

from onmt.config.base import Options, option
from onmt.config.translation import SearchOptions
from onmt.errors import ConfigError

# A model's file may set these, and no option that reads a file or costs much.
STORED_SEARCH = ("length_penalty", "alpha", "finish_beam", "block_ngram_repeat", "min_length_ratio")


def stored_search(values: Any, under: str) -> dict[str, Any]:
    """Checked, and in plain types."""
    if not isinstance(values, dict) or values.keys() - set(STORED_SEARCH):
        raise ConfigError(f"{under}: it takes only {', '.join(STORED_SEARCH)}.")
    return SearchOptions.parse(values, under).model_dump(exclude_unset=True)


class ValidationOptions(Options):
    """Validation."""

    valid_steps: int = option(10000, "Steps between validations. The last step is validated too.", ge=1)
    valid_metrics: list[str] = option([], "Scores of translations, such as BLEU, beside ppl and accuracy.")
    valid_beam_size: int = option(1, "The beam of those translations.", ge=1)
    valid_tokenize: str | None = option(
        None, "sacreBLEU's tokeniser; `none` for text that is tokenised. Default: one that suits the target language."
    )
    early_stopping: int = option(0, "Stop after this many validations without progress; 0 for never.", ge=0)
    early_stopping_criteria: list[str] = option(
        [], "Metrics that must all improve to count as progress. Default: ppl and accuracy."
    )
    best_metric: str | None = option(
        None, "Chooses `_best.pt`. Default: the first criterion, else the first of `valid_metrics`, else ppl."
    )
    dump_preds: str | None = option(None, "A folder for each validation's translations.")
    tune_search: bool = option(False, "At the end, choose `default_search` on the validation sets.")
    default_search: dict[str, Any] = option(
        {}, f"What the model translates with, unless a flag says otherwise: {', '.join(STORED_SEARCH)}."
    )

    @pydantic.field_validator("default_search")
    @classmethod
    def _is_a_search(cls, values: dict[str, Any]) -> dict[str, Any]:
        return stored_search(values, "default_search")

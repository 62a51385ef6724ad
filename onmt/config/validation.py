"""Options for validation."""

from onmt.config.base import Options, option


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

"""Which validation is the best so far, and when to stop early."""

import dataclasses
import math
from collections.abc import Mapping

from onmt.config.validation import ValidationOptions
from onmt.evaluation import higher_is_better
from onmt.training.validation import LIKELIHOOD_METRICS, canonical


def _improves(name: str, value: float, record: float | None) -> bool:
    if record is None or not math.isfinite(value):
        return math.isfinite(value)
    is_higher_better = name == "accuracy" or (name != "ppl" and higher_is_better(name))
    return value > record if is_higher_better else value < record


@dataclasses.dataclass
class Standing:
    """What the validations so far have shown. Checkpoints keep it."""

    best_step: int | None = None
    best_scores: dict[str, float] = dataclasses.field(default_factory=dict)
    records: dict[str, float] = dataclasses.field(default_factory=dict)  # at the last progress
    without_progress: int = 0


class Selection:
    """Judges each validation by the plain keys of its scores: the means, if there are several sets."""

    def __init__(self, options: ValidationOptions) -> None:
        self.patience = options.early_stopping
        self.criteria = [canonical(name) for name in options.early_stopping_criteria or LIKELIHOOD_METRICS]
        preferred = [options.best_metric, *options.early_stopping_criteria, *options.valid_metrics]
        self.best_metric = canonical(next(filter(None, preferred), "ppl"))
        self.standing = Standing()

    def add(self, step: int, scores: Mapping[str, float]) -> bool:
        """Whether this validation is the best."""
        standing = self.standing
        if all(_improves(name, scores[name], standing.records.get(name)) for name in self.criteria):
            standing.records, standing.without_progress = dict(scores), 0
        else:
            standing.without_progress += 1
        metric, best = self.best_metric, standing.best_scores
        if scores[metric] == best.get(metric):  # such as BLEU 0 at the start
            metric = "ppl"
        is_best = _improves(metric, scores[metric], best.get(metric))
        if is_best:
            standing.best_step, standing.best_scores = step, dict(scores)
        return is_best

    def add_unscored(self, step: int) -> bool:
        """Such a model is the best only for want of any that was scored."""
        if not self.has_best:
            self.standing.best_step = step
        return not self.has_best

    def forget_best(self) -> None:
        self.standing.best_step, self.standing.best_scores = None, {}

    @property
    def has_best(self) -> bool:
        return self.best_metric in self.standing.best_scores

    @property
    def should_stop(self) -> bool:
        return 0 < self.patience <= self.standing.without_progress

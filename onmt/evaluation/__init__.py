"""Scores of translations, and whether their differences mean anything."""

from onmt.evaluation.registry import higher_is_better, metric_name, register_metric
from onmt.evaluation.scorer import Scorer
from onmt.evaluation.systems import evaluate
from onmt.evaluation.utility import sentence_utility
from onmt.evaluation.verdict import Comparison, Verdict, judge

__all__ = [
    "Comparison",
    "Scorer",
    "Verdict",
    "evaluate",
    "higher_is_better",
    "judge",
    "metric_name",
    "register_metric",
    "sentence_utility",
]

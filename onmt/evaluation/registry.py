"""The metrics by name, with those of users' files."""

from collections.abc import Callable, Iterable

import numpy as np

from onmt import plugins
from onmt.errors import ConfigError, UserError, quoted, suggestion
from onmt.evaluation.meteor import Meteor
from onmt.evaluation.meteor_jar import MeteorJar
from onmt.evaluation.metric import Array, Metric, PairMetric, Task, Text
from onmt.evaluation.neural import BertScore, EncoderMetric, Similarity
from onmt.evaluation.overlap import RougeL, TokenPrecision
from onmt.evaluation.sacre import Bleu, Chrf, ChrfPlusPlus, Ter

METRICS: dict[str, type[Metric]] = {
    "BLEU": Bleu,
    "chrF": Chrf,
    "chrF++": ChrfPlusPlus,
    "TER": Ter,
    "METEOR": Meteor,
    "ROUGE-L": RougeL,
    "precision": TokenPrecision,
    "BERTScore": BertScore,
    "similarity": Similarity,
}
_users_metrics: dict[str, type[Metric]] = plugins.registry()

UsersFunction = Callable[[list[str], list[str], list[str]], Iterable[float]]


def _folded(name: str) -> str:
    return name.lower().replace("_", "-")


def _look_up(name: str) -> tuple[str, type[Metric], str]:
    """The metric's own spelling, its class, and the model that follows a colon."""
    family, _, model = name.partition(":")
    known = METRICS | _users_metrics
    for spelling, kind in known.items():
        if _folded(spelling) == _folded(family):
            if model and not issubclass(kind, EncoderMetric):
                raise ConfigError(f"'{name}': {spelling} takes no model.")
            return spelling, kind, model
    hint = suggestion(name, known) or " A metric of your own needs its file under `plugins`."
    raise ConfigError(f"Unknown metric {quoted(name)}.{hint} The metrics are {', '.join(known)}.")


def metric_name(name: str) -> str:
    """The canonical spelling of a metric's name, which may be given in any case."""
    spelling, _, model = _look_up(name)
    return f"{spelling}:{model}" if model else spelling


def higher_is_better(name: str) -> bool:
    return _look_up(name)[1].higher_is_better


def is_users_metric(name: str) -> bool:
    return _folded(name) in map(_folded, _users_metrics)


def build_metric(name: str, task: Task) -> Metric:
    _, kind, model = _look_up(name)
    if kind.needs_source and task.sources is None:
        raise ConfigError(f"The metric {name} reads the source sentences. Give them with `src`.")
    if issubclass(kind, EncoderMetric):
        return kind(task, model)
    return MeteorJar(task) if kind is Meteor and task.options.meteor_jar else kind(task)


class _UsersMetric(PairMetric):
    """A function from a user's file."""

    name: str
    function: UsersFunction

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.signature = self._sign(plugin=plugins.code_digest(self.function))

    def score_pairs(self, sources: Text, hypotheses: Text, references: Text) -> Array:
        try:
            scores = np.array(
                [float(each) for each in self.function(list(sources), list(hypotheses), list(references))]
            )
        except Exception as error:
            raise UserError(f"The metric {self.name} failed. {type(error).__name__}: {error}") from error
        if len(scores) != len(hypotheses) or not np.isfinite(scores).all():
            raise UserError(
                f"The metric {self.name} must give a finite number for each translation. "
                f"It gave {np.isfinite(scores).sum():,} for {len(hypotheses):,}."
            )
        return scores


def register_metric(
    name: str, *, higher_is_better: bool = True, needs_source: bool = True
) -> Callable[[UsersFunction], UsersFunction]:
    """Decorates a function of three equal lists: sources, translations and references. It scores each out of 100."""
    if ":" in name or _folded(name) in map(_folded, [*METRICS, "ppl", "accuracy"]):
        raise ConfigError(f"A metric cannot be named '{name}': the name is taken, or has a colon.")

    def register(function: UsersFunction) -> UsersFunction:
        traits = {"name": name, "higher_is_better": higher_is_better, "needs_source": needs_source}
        origin = {"function": staticmethod(function), "__module__": function.__module__}
        _users_metrics[name] = type(name, (_UsersMetric,), traits | origin)
        return function

    return register

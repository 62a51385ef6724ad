"""`train_minutes`, on a clock that the test moves."""

import itertools
import signal
import time

import pytest

import onmt
from onmt.checkpoint.storage import load_checkpoint
from onmt.events import Stepped, listening
from onmt.training.interruption import Interrupted
from onmt.training.learner import Learner
from onmt.training.run_files import read_records
from onmt.training.validation import Validator
from onmt.translate.torch_engine import TorchEngine
from tests.support import tiny_config

TIMED = {"train_minutes": 1, "train_steps": 1000, "decay_method": "linear", "warmup_steps": 3, "report_every": 1}
SMALL = {"layers": 1, "hidden_size": 8, "pairs": 40, "batch_size": 8}


@pytest.fixture
def clock(monkeypatch):
    """A step takes `load(now)` seconds, and a validation three times that."""

    class Clock:
        now, load = 0.0, staticmethod(lambda now: 1)

    def taking(steps, method):
        def timed(*arguments):
            Clock.now += steps * Clock.load(Clock.now)
            return method(*arguments)

        return timed

    monkeypatch.setattr(time, "monotonic", lambda: Clock.now)
    monkeypatch.setattr(Learner, "take_step", taking(1, Learner.take_step))
    monkeypatch.setattr(Validator, "__call__", taking(3, Validator.__call__))
    return Clock


def rates(result):
    return [record["lr"] for record in read_records(result.metrics) if record["kind"] == "train"]


@pytest.mark.parametrize(
    "load",
    [lambda now: 1, lambda now: 0.5 if now < 30 else 2, lambda now: 2 if now < 30 else 0.5],
    ids=["steady", "slowing", "quickening"],
)
def test_a_run_uses_its_minutes_and_ends_with_its_schedule_complete(tmp_path, clock, load):
    clock.load = load
    result = onmt.train(tiny_config(tmp_path, **SMALL, **TIMED, valid_steps=10))
    assert 52 < clock.now < 63
    falling = rates(result)[3:]
    assert all(later <= earlier * 1.05 for earlier, later in itertools.pairwise(falling))
    assert falling[-1] < 0.05 * max(falling)
    assert read_records(result.metrics)[-1]["kind"] == "valid"


def test_translating_that_would_pass_the_minutes_is_given_up_and_the_model_kept(tmp_path, clock, monkeypatch):
    def slow(*arguments):
        clock.now += 2
        return log_probs(*arguments)

    log_probs = TorchEngine._log_probs
    options = SMALL | TIMED | {"valid_metrics": ["BLEU"], "tune_search": True, "learning_rate": 0}
    config = tiny_config(tmp_path, **options, train_from="latest")
    with monkeypatch.context() as patch:
        patch.setattr(TorchEngine, "_log_probs", slow)
        result = onmt.train(config)
    assert clock.now < 63 and not result.best_scores and result.checkpoint.name == "model_best.pt"
    assert load_checkpoint(onmt.train(config).checkpoint).default_search["finish_beam"]


def test_minutes_that_are_not_needed_change_nothing(tmp_path, clock):
    options = SMALL | TIMED | {"train_steps": 8}
    timed = onmt.train(tiny_config(tmp_path / "timed", **options))
    plain = onmt.train(tiny_config(tmp_path / "plain", **options | {"train_minutes": None}))
    assert (rates(timed), timed.best_scores) == (rates(plain), plain.best_scores)


def test_a_resumed_run_has_the_rest_of_its_minutes_and_then_stays_finished(tmp_path, clock):
    config = tiny_config(tmp_path, **SMALL, **TIMED, train_from="latest")

    def interrupt(event):
        if isinstance(event, Stepped) and event.step == 20:
            signal.raise_signal(signal.SIGINT)

    with listening(interrupt), pytest.raises(Interrupted):
        onmt.train(config)
    clock.now += 1000
    step = onmt.train(config).step
    assert 1052 < clock.now < 1063
    assert onmt.train(config).step == step
    assert onmt.train(config, train_minutes=1.3).step > step


def test_minutes_that_reading_the_corpus_uses_up_are_refused(tmp_path):
    with pytest.raises(onmt.UserError, match="leaves no time to train"):
        onmt.train(tiny_config(tmp_path, **SMALL, train_minutes=1e-6))

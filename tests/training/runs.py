"""What the tests of training run, and looking at the finished runs."""

import pytest
import torch

from onmt.checkpoint.storage import load_checkpoint
from onmt.training.run_files import read_records
from tests.support import ARCHITECTURES

each_architecture = pytest.mark.parametrize("architecture", ARCHITECTURES.values(), ids=ARCHITECTURES)
EVERY_LOSS = {
    "sentence_matching": {"pressure": 0.1},
    "semantic_regression": {"start_step": 3, "ramp_steps": 4, "pooling": "idf"},
    "bag_of_words": {"weight": 0.01},
    "consistency": {"cutoff": 0.1},
    "minimum_risk": {"sentences": 2, "candidates": 3},
}


def weights(result):
    return load_checkpoint(result.last_checkpoint).weights


def records(result, kind="train"):
    return [record for record in read_records(result.metrics) if record["kind"] == kind]


def assert_identical(first, second):
    torch.testing.assert_close(first, second, atol=0, rtol=0)


def assert_same_state(first_path, second_path):
    first, second = (load_checkpoint(path) for path in (first_path, second_path))
    assert first.step == second.step
    assert_identical((first.weights, first.heads), (second.weights, second.heads))
    assert_identical(first.optim["optimizer"]["state"], second.optim["optimizer"]["state"])
    for key in ("heads_optimizer", "unaveraged", "pressure_ratios", "health"):
        assert_identical(first.resume[key], second.resume[key])

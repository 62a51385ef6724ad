"""A run's length in examples."""

import pytest

import onmt
from onmt.checkpoint.storage import load_checkpoint, save_checkpoint
from tests.support import tiny_config
from tests.training.runs import records


@pytest.mark.parametrize(
    ("before", "after", "steps_left"),
    [
        ({}, {"accum_count": 3}, 2),
        ({"accum_count": 2}, {"accum_count": 1}, 4),
        ({}, {"batch_size": 5}, 12),
        ({}, {"batch_size": 20, "bucket_size": 20}, 3),
    ],
)
@pytest.mark.parametrize("stored_its_batches", [True, False])
def test_a_resumed_run_reads_the_examples_that_it_owes(tmp_path, before, after, steps_left, stored_its_batches):
    options = {"pairs": 40, "layers": 1, "batch_size": 10, "train_epochs": 2, "report_every": 1, "train_steps": 2}
    config = tiny_config(tmp_path, **options | before)
    del config["data"]["valid"]
    path = onmt.train(config).last_checkpoint
    if not stored_its_batches:
        checkpoint = load_checkpoint(path)
        del checkpoint.resume["data"]["batches"]
        save_checkpoint(checkpoint, path)
    result = onmt.train(config | after, train_from="latest", train_steps=0)
    epochs = [record["epoch"] for record in records(result, "train")]
    assert result.step == 2 + steps_left
    assert epochs == sorted(set(epochs)) and epochs[-1] == 2

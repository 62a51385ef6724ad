"""Apple's GPUs, through mocks."""

import pytest
import torch

from onmt.memory import within_memory
from onmt.runtime import random_stream


def test_an_mps_generator_is_seeded_and_put_back(monkeypatch):
    generator = torch.Generator().manual_seed(5)
    for name, own in {"get_rng_state": "get_state", "set_rng_state": "set_state", "manual_seed": "manual_seed"}.items():
        monkeypatch.setattr(torch.mps, name, getattr(generator, own))
    with random_stream(7, torch.device("mps")):
        assert generator.initial_seed() == 7
    assert generator.initial_seed() == 5


def test_mps_running_out_of_memory_halves_the_work_and_other_errors_pass():
    def work(items):
        if len(items) > 2:
            raise RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GB)")
        if 9 in items:
            raise RuntimeError("another fault")
        return [len(items)] * len(items)

    assert within_memory(work, [1, 2, 3, 4]) == [2] * 4
    with pytest.raises(RuntimeError, match="another fault"):
        within_memory(work, [1, 2, 3, 9])

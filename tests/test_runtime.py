"""Apple's GPUs, and CPUs without bf16, through mocks."""

import pytest
import torch

from onmt.memory import within_memory
from onmt.runtime import compute_dtype, random_stream


@pytest.mark.parametrize("has_kernels", [False, True])
def test_a_cpu_takes_bf16_only_if_it_has_kernels_for_it(monkeypatch, caplog, has_kernels):
    monkeypatch.setattr("onmt.runtime.onednn_supports", lambda _dtype: has_kernels)
    assert compute_dtype("bf16", torch.device("cpu")) == (torch.bfloat16 if has_kernels else torch.float32)
    assert ("runs in fp32" in caplog.text) != has_kernels
    assert compute_dtype("bf16", torch.device("cuda")) == torch.bfloat16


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

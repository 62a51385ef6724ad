"""Several ranks on the CPU, through gloo, on loopback."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import onmt
from onmt.checkpoint.storage import load_checkpoint
from onmt.training.reporting import read_metrics
from onmt.training.run_files import RunFiles
from tests.support import ARCHITECTURES, command_line, flags, free_port, tiny_config
from tests.training.runs import assert_same_state, records, weights

pytestmark = pytest.mark.xdist_group("ranks")
TWO_RANKS = {"world_size": 2, "gpu_ranks": [0, 1], "device": "cpu"}


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")


@pytest.mark.parametrize("architecture", ARCHITECTURES.values(), ids=ARCHITECTURES)
def test_two_ranks_give_one_ranks_update(tmp_path, architecture):
    """Token batches differ in their sentences and in their tokens."""
    losses = {"sentence_matching": {"start_step": 3}, "semantic_regression": {}, "cross_const": {}}
    options = {
        "share_vocab": True,
        "optim": "sgd",
        "learning_rate": 0.5,
        "dropout": 0,
        "attention_dropout": 0,
        "losses": losses,
    }
    config = tiny_config(
        tmp_path, architecture, pairs=50, **options, batch_type="tokens", batch_size=70, normalization="tokens"
    )
    one, two = onmt.train(config, accum_count=2, save_model=tmp_path / "one"), onmt.train(config, **TWO_RANKS)
    torch.testing.assert_close(weights(two), weights(one), atol=1e-5, rtol=0)
    torch.testing.assert_close(*(load_checkpoint(each.last_checkpoint).heads for each in (two, one)), atol=1e-5, rtol=0)
    assert records(two)[-1]["ppl"] == pytest.approx(records(one)[-1]["ppl"], rel=1e-4)


def run_two_nodes(config):
    port = free_port()
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    nodes = [
        subprocess.Popen(
            [*launcher, f"--node-rank={node}", "--no-python", *command_line("train", *flags(config))],
            stderr=subprocess.PIPE,
            text=True,
        )
        for node in (0, 1)
    ]
    logs = [node.communicate(timeout=240)[1] for node in nodes]
    assert [node.returncode for node in nodes] == [0, 0], logs
    return logs


def test_two_torchrun_nodes_train_validate_stop_early_and_resume(tmp_path):
    options = {"early_stopping": 3, "early_stopping_criteria": "ppl", "valid_steps": 2, "save_checkpoint_steps": 2}
    options |= {"losses": {"sentence_matching": {"pressure": 0.1}}, "pressure_every": 3, "device": "cpu", "seed": -1}
    config = tiny_config(tmp_path, pairs=30, **options, batch_size=8, train_steps=200, train_from="latest")
    first_log, second_log = run_two_nodes(config)
    assert "Stopped early" in first_log and "Validation" not in second_log
    files = RunFiles(config["save_model"])
    *_, last = steps = files.steps()
    assert last < 200
    undisturbed = files.at_step(last).rename(tmp_path / "undisturbed.pt")
    files.at_step(steps[-2]).unlink()  # this leaves a checkpoint with some of its patience used
    del config["seed"]
    run_two_nodes(config)
    assert files.steps() == steps
    assert_same_state(files.at_step(last), undisturbed)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks in /proc")
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_one_ranks_end_is_every_ranks(tmp_path, number):
    config = tiny_config(tmp_path, **TWO_RANKS, train_steps=10**6, report_every=1)
    files = RunFiles(config["save_model"])
    with subprocess.Popen(command_line("train", *flags(config)), stderr=subprocess.PIPE, text=True) as job:
        try:
            while not read_metrics(files.metrics):
                assert job.poll() is None
                time.sleep(0.05)
            children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
            os.kill(int(children[-1]), number)
            log = job.communicate(timeout=60)[1]
        finally:
            job.kill()
    assert "Traceback" not in log
    assert (job.returncode, len(files.steps())) == ((1, 0) if number == signal.SIGKILL else (143, 1))

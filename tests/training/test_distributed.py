"""Several ranks on the CPU, through gloo, on loopback."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path

import pytest
import torch

import onmt
from onmt.checkpoint.storage import load_checkpoint
from onmt.training.run_files import RunFiles, read_records
from tests.support import LSTM, command_line, flags, tiny_config, write
from tests.training.runs import records, weights

pytestmark = pytest.mark.xdist_group("ranks")
TWO_RANKS = {"world_size": 2, "gpu_ranks": [0, 1], "device": "cpu"}


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")


def test_ranks_start_from_any_script_and_folder_and_give_one_ranks_updates(tmp_path, monkeypatch, capfd):
    """Token batches differ in their sentences and in their tokens. Both runs stop early, on rank 0's scores."""
    script = types.ModuleType("__main__")
    script.__file__ = write(tmp_path / "script.py", ["raise SystemExit('it ran again')"])
    monkeypatch.setitem(sys.modules, "__main__", script)
    (odd := tmp_path / "é #1?").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(odd))
    losses = {"sentence_matching": {"start_step": 3}, "semantic_regression": {}, "cross_const": {}}
    options = {"optim": "sgd", "learning_rate": 0.5, "dropout": 0, "losses": losses, "share_vocab": True}
    options |= {"batch_type": "tokens", "batch_size": 70, "normalization": "tokens", "train_steps": 50}
    options |= {"start_decay_steps": 6, "learning_rate_decay": 0, "valid_steps": 5, "early_stopping": 1}
    config = tiny_config(tmp_path, LSTM, pairs=50, **options, report_every=5)
    one = onmt.train(config, accum_count=4, save_model=tmp_path / "one")
    two = onmt.train(config, accum_count=2, **TWO_RANKS)
    assert one.step == two.step == 10
    torch.testing.assert_close(weights(two), weights(one), atol=1e-5, rtol=0)
    torch.testing.assert_close(*(load_checkpoint(each.last_checkpoint).heads for each in (two, one)), atol=1e-5, rtol=0)
    assert records(two)[0]["ppl"] == pytest.approx(records(one)[0]["ppl"], rel=1e-4)
    assert "Warning" not in capfd.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks in /proc")
def test_one_ranks_interruption_is_every_ranks(tmp_path):
    config = tiny_config(tmp_path, **TWO_RANKS, train_steps=10**6, report_every=1, seed=-1)
    files = RunFiles(config["save_model"])
    with subprocess.Popen(command_line("train", *flags(config)), stderr=subprocess.PIPE, text=True) as job:
        try:
            while not read_records(files.metrics):
                assert job.poll() is None
                time.sleep(0.05)
            children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
            os.kill(int(children[-1]), signal.SIGTERM)
            log = job.communicate(timeout=60)[1]
        finally:
            job.kill()
    assert "Traceback" not in log
    assert (job.returncode, len(files.steps())) == (143, 1)

"""Two machines, as two network namespaces that are joined to each other and to nothing else."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch

import onmt
from onmt.checkpoint.storage import load_checkpoint
from onmt.training.run_files import RunFiles, read_records
from tests.support import command_line, flags, tiny_config

pytestmark = pytest.mark.xdist_group("ranks")


def ip(words):
    return subprocess.run(["ip", *words.split()], check=True, capture_output=True, text=True).stdout


def switch_off(host):
    for process in ip(f"netns pids {host}").split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(process), signal.SIGKILL)


@pytest.fixture
def hosts():
    if not shutil.which("ip"):
        pytest.skip("iproute2 is not installed")
    names = [f"onmt-test-{os.getpid()}-{number}" for number in (0, 1)]
    with contextlib.ExitStack() as stack:
        try:
            for name in names:
                ip(f"netns add {name}")
                stack.callback(ip, f"netns delete {name}")
                stack.callback(switch_off, name)
            ip(f"link add wire netns {names[0]} type veth peer name wire netns {names[1]}")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"network namespaces cannot be made: {error.stderr.strip()}")
        for number, name in enumerate(names, start=1):
            for words in (f"address add 192.0.2.{number}/24 dev wire", "link set wire up", "link set lo up"):
                ip(f"-netns {name} {words}")
        yield names


def start_torchrun(hosts, config, folder):
    """Each host's log is `folder/NAME`."""
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=192.0.2.1"]
    processes = []
    for rank, host in enumerate(hosts):
        command = [*torchrun, f"--node-rank={rank}", "--no-python", *command_line("train", *flags(config))]
        with open(folder / host, "w") as log:
            environment = os.environ | {"GLOO_SOCKET_IFNAME": "wire"}
            processes.append(subprocess.Popen(["ip", "netns", "exec", host, *command], stderr=log, env=environment))
    return processes


def test_two_hosts_stop_together_resume_and_equal_one_rank_with_accumulation(tmp_path, hosts):
    losses = {"sentence_matching": {"start_step": 3}, "cross_const": {}}  # one starts late, one takes a second pass
    options = {"optim": "sgd", "learning_rate": 0.1, "dropout": 0, "attention_dropout": 0, "share_vocab": True}
    options |= {"batch_type": "tokens", "batch_size": 70, "normalization": "tokens", "device": "cpu"}
    options |= {"save_checkpoint_steps": 2, "valid_steps": 2, "report_every": 1, "train_from": "latest"}
    config = tiny_config(tmp_path, pairs=50, losses=losses, **options)
    files, logs = RunFiles(config["save_model"]), [tmp_path / host for host in hosts]

    first, second = start_torchrun(hosts, config | {"train_steps": 10**6}, tmp_path)
    deadline = time.monotonic() + 240
    while not files.at_step(4).exists():
        assert first.poll() is second.poll() is None and time.monotonic() < deadline, logs[0].read_text()
        time.sleep(0.01)
    switch_off(hosts[1])
    assert (first.wait(60), second.wait(60)) == (1, -signal.SIGKILL)
    assert "error: Rank 0 has lost" in logs[0].read_text()

    config["train_steps"] = files.steps()[-1] + 4
    assert [each.wait(240) for each in start_torchrun(hosts, config, tmp_path)] == [0, 0], logs[0].read_text()
    assert "Going on from" in logs[0].read_text() and "Validation" not in logs[1].read_text()

    alone = onmt.train(config, accum_count=2, save_model=tmp_path / "alone")
    one, two = load_checkpoint(alone.last_checkpoint), load_checkpoint(files.at_step(alone.step))
    assert two.heads
    torch.testing.assert_close((two.weights, two.heads), (one.weights, one.heads), atol=1e-5, rtol=0)
    for key in ("step", "ppl", "loss/cross_const"):
        together, apart = (
            [record.get(key) for record in read_records(path)] for path in (files.metrics, alone.metrics)
        )
        assert together == pytest.approx(apart, rel=1e-4)

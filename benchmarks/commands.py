"""Runs each tool's own commands, as a user would."""

import dataclasses
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PEERS = Path(os.environ.get("ONMT_PEERS", ROOT / ".venv-peers"))
OURS, OPENNMT, EOLE, CTRANSLATE2 = "onmt-semantic", "OpenNMT-py", "Eole", "CTranslate2"
# OpenNMT-py cannot otherwise read its own checkpoints, and cuDNN's attention would slow both peers on an H100.
_FOR_PEERS = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", "TORCH_CUDNN_SDPA_DEPRIORITIZED": "1"}
# A command's peak memory starts at that of the process that starts it, so a small one does.
_METERING = """
import resource, subprocess, sys, time
started, status = time.perf_counter(), subprocess.call(sys.argv[1:])
print("\\0", time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""
_METER = [sys.executable, "-S", "-c", _METERING]


@dataclasses.dataclass(frozen=True)
class Finished:
    log: str
    seconds: float
    peak_megabytes: float


def start(
    tool: str, command: str, words: Sequence[object], threads: int | None = None, under: Sequence[str] = (), **rest: Any
) -> subprocess.Popen:
    """`command` is in the environment of `tool`."""
    folder = Path(sys.executable).parent if tool == OURS else PEERS / "bin"
    if not (folder / command).exists():
        raise SystemExit(f"{folder} has no {command}. Run `tools/setup_peers.sh --eole`.")
    environment = os.environ | ({} if tool == OURS else _FOR_PEERS | {"PYTHONPATH": ""})  # which could name our `onmt`
    if threads:
        environment["OMP_NUM_THREADS"] = str(threads)
    return subprocess.Popen([*under, folder / command, *map(str, words)], env=environment, **rest)


def run(tool: str, command: str, words: Sequence[object], threads: int | None = None) -> Finished:
    process = start(tool, command, words, threads, _METER, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    log, _, costs = process.communicate()[0].rpartition("\0")
    if process.returncode:
        raise SystemExit(f"{tool}: {command} failed:\n{log[-3000:]}")
    return Finished(log, *map(float, costs.split()))


def write_config(path: Path, options: Mapping[str, Any]) -> Path:
    path.write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in options.items()))
    return path

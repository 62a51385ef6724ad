"""Runs each tool's own commands, as a user would."""

import dataclasses
import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PEERS = Path(os.environ.get("ONMT_PEERS", ROOT / ".venv-peers"))
OURS, OPENNMT, EOLE, CTRANSLATE2 = "onmt-semantic", "OpenNMT-py", "Eole", "CTranslate2"
# OpenNMT-py cannot otherwise read its own checkpoints, and cuDNN's attention would slow both peers on an H100.
_FOR_PEERS = {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", "TORCH_CUDNN_SDPA_DEPRIORITIZED": "1"}


@dataclasses.dataclass(frozen=True)
class Finished:
    log: str
    seconds: float
    peak_megabytes: float


def start(
    tool: str, command: str, words: Sequence[object], threads: int | None = None, **streams: Any
) -> subprocess.Popen:
    """`command` is in the environment of `tool`."""
    folder = Path(sys.executable).parent if tool == OURS else PEERS / "bin"
    if not (folder / command).exists():
        raise SystemExit(f"{folder} has no {command}. Run `tools/setup_peers.sh --eole`.")
    environment = os.environ | ({} if tool == OURS else _FOR_PEERS)
    if threads:
        environment["OMP_NUM_THREADS"] = str(threads)
    return subprocess.Popen([folder / command, *map(str, words)], env=environment, **streams)


def run(tool: str, command: str, words: Sequence[object], threads: int | None = None) -> Finished:
    started = time.perf_counter()
    with start(tool, command, words, threads, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        log = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{tool}: {command} failed:\n{log[-3000:]}")
    return Finished(log, time.perf_counter() - started, usage.ru_maxrss / 1024)


def write_config(path: Path, options: Mapping[str, Any]) -> Path:
    path.write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in options.items()))
    return path

import json
import os
import subprocess
from pathlib import Path

import pytest

from benchmarks.commands import PEERS, write_config
from tests.opennmt.pairing import OracleFailure


@pytest.fixture(scope="session")
def oracle(tmp_path_factory):
    """`oracle("train", key=value, …)` runs that command of the real OpenNMT-py 3.5.1, and gives its log."""
    if not (PEERS / "bin" / "onmt_train").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("OpenNMT-py is not installed: run tools/setup_peers.sh")
    folder = tmp_path_factory.mktemp("oracle")
    environment = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1", "PYTHONWARNINGS": "ignore"}
    script = Path(__file__).with_name("oracle_process.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([PEERS / "bin" / "python", "-I", script], cwd=folder, env=environment, **pipes) as process:

        def run(command, *words, **options):
            if options:
                config = write_config(folder / "config.yaml", options)
                words = ("-config", config, *words)
            print(json.dumps({"command": command, "words": list(map(str, words))}), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            if answer["failure"]:
                raise OracleFailure(answer["log"][-1500:] + answer["failure"])
            return answer["log"]

        yield run

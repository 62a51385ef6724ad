"""The tutorial's commands, as they stand on its page."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, free_port, sample_lines, write


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_tutorial_leads_from_two_files_to_a_served_translation(tmp_path):
    for language in ("fr", "en"):
        write(tmp_path / f"corpus.{language}", sample_lines(f"train.{language}", 200))
    port = free_port()
    blocks = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), re.DOTALL)
    script = "".join(["trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n", *blocks]).replace("5000", str(port))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}

    output = subprocess.check_output(["bash", "-e", "-c", script], cwd=tmp_path, env=environment, text=True)

    translations = (tmp_path / "pred.en").read_text(encoding="utf-8").splitlines()
    assert len(translations) == 10 and "BLEU" in output
    runs = json.loads((tmp_path / "runs/compare/results.json").read_bytes())["runs"]
    assert [run["status"] for run in runs] == ["finished"] * 6
    assert json.loads(output.splitlines()[-1])[0][0]["tgt"].count("{article}") == 1

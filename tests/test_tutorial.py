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
def test_the_tutorial_leads_from_a_tmx_file_to_a_served_translation(tmp_path):
    unit = '<tu><tuv xml:lang="fr"><seg>{}</seg></tuv><tuv xml:lang="en"><seg>{}</seg></tuv></tu>'
    units = map(unit.format, sample_lines("train.fr", 200), sample_lines("train.en", 200), strict=True)
    write(tmp_path / "memory.tmx", ['<tmx version="1.4"><header srclang="fr"/><body>', *units, "</body></tmx>"])
    port = free_port()
    blocks = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), re.DOTALL)
    script = "".join(["trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n", *blocks]).replace("5000", str(port))
    script = script.replace("-train_minutes 15", "-train_minutes 15 -train_steps 10").replace("[1, 2, 3]", "[1]")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}

    output = subprocess.check_output(["bash", "-e", "-c", script], cwd=tmp_path, env=environment, text=True)

    translations = (tmp_path / "pred.en").read_text(encoding="utf-8").splitlines()
    assert len(translations) == 10 and "BLEU" in output
    runs = json.loads((tmp_path / "runs/compare/results.json").read_bytes())["runs"]
    assert [run["status"] for run in runs] == ["finished"] * 2
    assert json.JSONDecoder().raw_decode(output, output.index("[[{"))[0][0][0]["tgt"].count("{article}") == 1

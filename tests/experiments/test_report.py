import contextlib
import csv
import html
import os
import re
import shutil
import statistics
import subprocess

import pytest

import onmt
from onmt.experiments.examples import mark_differences
from tests.experiments.support import MATCHING, experiment_file, modification_times, results, run
from tests.support import sample_lines, write

NAME = r"=1+1 <i>a|b</i> $\bad$ 50% & _x_"
MARKUP = "<script>document.title = 'ran'</script>"
SECTIONS = "verdicts scores learning losses pressure layers grid embeddings costs examples"


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    """A finished experiment with relative paths, an awkward name, markup in every sentence, and a blank last line."""
    folder = tmp_path_factory.mktemp("report")
    write(folder / "marked.fr", [*(f"{line} {MARKUP}" for line in sample_lines("test.fr", 20)), ""])
    experiment_file(
        folder,
        base="base.yaml",
        output="out",
        seeds=[1, 2],
        train={"embeddings_type": "random"},
        variants={"baseline": {}, NAME: MATCHING | {"learning_rate": 0.02}},
        grid={"translate.beam_size": [1, 2]},
        tests={"test": {"src": "marked.fr", "ref": "test.en"}},
    )
    with contextlib.chdir(folder):
        assert run("experiment.yaml") == 0
    return folder / "out"


def text(path):
    return path.read_text(encoding="utf-8")


def sections(page):
    return " ".join(re.findall(r'<section id="(\w+)"', page))


def test_the_scores_are_those_of_the_translations(output):
    record = results(output)
    assert record["format_version"] == 2
    assert str(output.parent) not in text(output / "results.json")
    chrf = []
    for each in record["runs"][:4]:
        translation = output / each["folder"] / each["translations"]["test"]
        scored = onmt.evaluate(ref=[str(output.parent / "test.en")], hyp=[str(translation)], metrics=["chrF"])
        chrf.append(scored["systems"][0]["scores"]["chrF"])
        assert each["peak_memory_mb"] > 0 and each["train_seconds"] > 0
    baseline, variant = record["summary"][:2]
    spread = {"mean": statistics.mean(chrf[:2]), "sd": statistics.stdev(chrf[:2])}
    assert baseline["scores"]["chrF"] == pytest.approx(spread)
    assert variant["verdict"]["difference"] == pytest.approx(statistics.mean(chrf[2:]) - spread["mean"])
    assert "{mean:.2f} ± {sd:.2f}".format(**spread) in text(output / "results.md")


def test_names_stay_text_in_the_tables(output):
    rows = list(csv.DictReader(text(output / "results.csv").splitlines()))
    assert len(rows) == 8 and {row["variant"] for row in rows} == {"baseline", f"'{NAME}"}
    assert r"| =1+1 \<i\>a\|b\</i\> \$\\bad\$ 50% \& \_x\_ |" in text(output / "results.md")
    latex = text(output / "results.tex")
    assert r"\$\textbackslash{}bad\$ 50\% \& \_x\_" in latex and latex.isascii()


def test_a_second_report_computes_nothing_again(output, monkeypatch):
    monkeypatch.chdir(output.parent)
    files, page = modification_times(output / "runs", "*"), text(output / "report.html")
    assert run("experiment.yaml") == 0
    assert modification_times(output / "runs", "*") == files
    assert text(output / "report.html") == page


def test_sections_with_nothing_to_show_are_left_out(output, monkeypatch, tmp_path):
    monkeypatch.chdir(shutil.copytree(output.parent, tmp_path / "copy"))
    assert run("experiment.yaml", "-variants", "{baseline: {}}", "-grid", "{}", "-report_only") == 0
    page = text(tmp_path / "copy" / "out" / "report.html")
    assert sections(page) == "scores learning losses layers embeddings costs"


def test_differences_are_marked_word_by_word():
    one, other = mark_differences("The red cat sleeps.", "The cat sleeps well.")
    assert ["".join(piece for piece, _ in side) for side in (one, other)] == [
        "The red cat sleeps.",
        "The cat sleeps well.",
    ]
    assert [[piece for piece, differs in side if differs] for side in (one, other)] == [["red"], ["well"]]


def test_chromium_shows_the_report_and_runs_nothing_in_it(output, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags = [*quiet.split(), "--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [chromium, "--headless", *flags, "--dump-dom", (output / "report.html").as_uri()]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    assert sections(page) == SECTIONS
    assert "<title>experiment</title>" in page and "<script" not in page
    assert html.escape(NAME, quote=False) in page and html.escape(MARKUP, quote=False) in page
    assert "chrF minus the baseline" in page
    assert "<mark>" in page and "could detect" in page and "100.00% of tokens" in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))

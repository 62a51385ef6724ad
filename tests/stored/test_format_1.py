"""What commit 39685dc stored, on Python 3.11 and torch 2.13, still translates, resumes and reports.

The archive is never made again. From the start of the synthetic sample, and with the configs that it holds, it has:

    run/          `onmt_train -config run.yaml`, as it stood at step 300 of 305
    ctranslate2/  `onmt_release_model` of that step
    experiment/   `onmt_experiment -config experiment.yaml`
    expected.json the tokens, translations and perplexities that the same commit gave
"""

import json
import tarfile
import unicodedata
from pathlib import Path

import pytest

import onmt
from onmt.bin import experiment


@pytest.fixture
def expected(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_bytes())


def sources():
    return Path("test.fr").read_text(encoding="utf-8").splitlines()


def test_a_checkpoint_gives_the_same_tokens_and_translations(expected):
    translator = onmt.Translator.load("run/model_step_300.pt")
    for line, tokens in expected["tokens"].items():
        # The model learnt composed accents, so separate ones now get those tokens too.
        composed = unicodedata.normalize("NFC", line)
        assert list(translator.read(line).tokens) == (tokens if line == composed else translator.read(composed).tokens)
    best = [ranks[0] for ranks in translator.n_best(sources())]
    assert [each.text for each in best] == expected["translations"]
    assert [each.score for each in best] == pytest.approx(expected["scores"], abs=1e-4)


def test_a_ctranslate2_folder_gives_the_same_translations(expected):
    pytest.importorskip("ctranslate2")
    assert onmt.Translator.load("ctranslate2").translate(sources()) == expected["ctranslate2_translations"]


def test_a_run_goes_on_as_it_would_have(expected):
    """That takes the same weights, matching head, optimiser state and place in the data."""
    result = onmt.train("run.yaml", train_from="latest")
    records = list(map(json.loads, result.metrics.read_text().splitlines()))
    assert [record["step"] for record in records if record["kind"] == "train"] == list(range(5, 306, 5))
    last = {record["kind"]: record["ppl"] for record in records if record["step"] == 305}
    assert last == pytest.approx(expected["perplexity_at_step_305"], rel=1e-4)


@pytest.mark.parametrize("flags", [["-report_only"], []], ids=["report", "rerun"])
def test_an_experiment_is_reported_without_training_again(expected, flags):
    def scores():
        runs = json.loads(Path("experiment/results.json").read_bytes())["runs"]
        return [(run["folder"], run["status"], run["scores"]["test"]["chrF"]) for run in runs]

    def checkpoints():
        return {path: path.stat().st_mtime_ns for path in Path("experiment").rglob("*.pt")}

    before = scores(), checkpoints()
    assert experiment.main(["-config", "experiment.yaml", *flags]) == 0
    assert (scores(), checkpoints()) == before
    assert "68.90% of tokens" in Path("experiment/report.html").read_text(encoding="utf-8")  # the embeddings' coverage

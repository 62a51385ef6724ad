import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import onmt
from onmt.bin.evaluate import main
from onmt.files import write_lines

REFERENCE = [f"the number {n} comes after {n - 1} ." for n in range(30)]
WORSE = [f"number {n} is after {n - 1} ." for n in range(30)]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in {"ref": REFERENCE, "worse": WORSE, "short": WORSE[:7], "empty": []}.items():
        write_lines(name, lines)
    write_lines("blank", [""] * 30)
    write_lines("scored", [*(f"{line}\t-0.25" for line in WORSE[2:]), "\t0.0", "sure\t-1e-05"])
    write_lines("long", [*WORSE[1:], "word " * 1001])


def test_json_has_scores_signatures_and_tests(capsys):
    assert main(["-ref", "ref", "-hyp", "worse", "ref", "worse", "-json"]) == 0
    result = json.loads(capsys.readouterr().out)
    baseline, perfect, copy = result["systems"]
    assert [baseline["name"], perfect["name"], copy["name"]] == ["worse", "ref", "worse"]
    assert list(baseline["scores"]) == ["BLEU", "chrF", "TER", "METEOR", "ROUGE-L", "precision"]
    assert list(result["signatures"]) == list(copy["tests"]) == list(baseline["scores"])
    assert perfect["scores"]["BLEU"] == pytest.approx(100)
    assert all(test["p_value"] < 0.001 for test in perfect["tests"].values())
    assert all(test == {"difference": 0, "interval": [0, 0], "p_value": 1} for test in copy["tests"].values())
    assert result == onmt.evaluate("ref", ["worse", "ref", "worse"])


def test_python_takes_sentences_and_names():
    result = onmt.evaluate([REFERENCE, Path("ref")], {"old": "worse", "new": REFERENCE}, metrics="ter")
    assert [system["name"] for system in result["systems"]] == ["old", "new"]
    assert result["systems"][1]["scores"] == {"TER": 0}


def test_the_table_keeps_names_as_text(capsys):
    name = "[bold]:smile:" + "long" * 30
    write_lines(name, REFERENCE)
    assert main(["-ref", "ref", "-hyp", name, "worse", "-metrics", "bleu"]) == 0
    output = capsys.readouterr().out
    assert [name, "100.00"] in [line.split() for line in output.splitlines()]
    assert "tok:13a" in output


def test_only_the_metrics_that_align_words_limit_a_line():
    long = [["word " * 20_000]]
    scores = onmt.evaluate(long, long, metrics=["BLEU", "chrF", "ROUGE-L", "precision"])["systems"][0]["scores"]
    assert list(scores.values()) == pytest.approx([100] * 4)


def test_blank_lines_at_the_end_of_a_file_change_nothing():
    write_lines("padded", [*REFERENCE, "", " "])
    assert onmt.evaluate("padded", "worse", metrics="BLEU") == onmt.evaluate("ref", "worse", metrics="BLEU")
    assert onmt.evaluate("ref", "padded", metrics="TER")["systems"][0]["scores"] == {"TER": 0}


def test_standard_input(capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\r\n".join(REFERENCE).upper().encode())))
    assert main(["-ref", "ref", "-hyp", "-", "-metrics", "chrF", "-lowercase", "-json"]) == 0
    assert json.loads(capsys.readouterr().out)["systems"][0]["scores"] == {"chrF": 100}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-ref ref -hyp short", "ref has 30, short has 7"),
        ("-ref empty -hyp empty", "empty is empty"),
        ("-ref blank -hyp ref", "blank has only blank lines"),
        ("-ref ref -hyp missing", "Cannot read missing"),
        ("-ref ref -hyp ref scored", "scored: every line ends in a tab and a score, as `-with_score`"),
        ("-ref ref -hyp long", "long, line 30: 1,001 words, over the limit of 1,000 for TER and METEOR"),
        ("-ref ref long -hyp ref", "long, line 30"),
        ("-ref ref -hyp ref -metrics BLEU:bert", "BLEU takes no model"),
        ("-ref ref -hyp ref -wordnet . -tgt_lang fr", "wordnet is for English"),
        ("-ref - -hyp -", "standard input"),
        ("-ref ref", "hyp is required"),
        ("-ref ref -hyp ref -metrics ROUGE", "Did you mean 'ROUGE-L'"),
        ("-ref ref -hyp ref -lowercas", "Did you mean 'lowercase'"),
        ("-ref ref -hyp ref -meteor_language xx", "'xx' has no stemmer"),
        ("-ref ref -hyp ref -wordnet .", "not a WordNet folder"),
        ("-ref ref -hyp ref -meteor_jar missing.jar", "meteor_jar"),
    ],
)
def test_bad_input_gets_a_message(flags, message, capsys):
    assert main(flags.split()) != 0
    output = capsys.readouterr()
    assert message in output.err
    assert not output.out


def test_help_imports_no_metric():
    command = [sys.executable, "-X", "importtime", "-m", "onmt.bin.evaluate", "-h"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "-metrics" in run.stdout
    assert not {"torch", "sacrebleu", "numpy"} & set(run.stderr.split())

import json

import pytest

from onmt.bin.evaluate import main
from onmt.errors import ConfigError, UserError
from onmt.evaluation import Scorer, higher_is_better, register_metric, sentence_utility
from onmt.files import read_lines
from onmt.plugins import load_plugins
from tests.support import write

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
BERT_SCORE, SIMILARITY = f"BERTScore:{ENCODER}@4", f"similarity:{ENCODER}"
PLUGIN = """
from onmt.evaluation import register_metric

@register_metric("copied", higher_is_better=False)
def copied(sources, hypotheses, references):
    return {}
"""
COPIED = "[100 * (h == s != r) for s, h, r in zip(sources, hypotheses, references)]"


@pytest.fixture(scope="module")
def encoders():
    libraries = pytest.importorskip("bert_score"), pytest.importorskip("sentence_transformers")
    try:
        Scorer([BERT_SCORE, SIMILARITY], [["a"]])
    except UserError as error:
        pytest.skip(str(error))
    return libraries


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield lambda body=COPIED: write(tmp_path / "metric.py", [PLUGIN.format(body)])
    load_plugins([])


def test_scores_of_wmt17_are_those_of_the_libraries(shared_data, encoders):
    bert_score, sentence_transformers = encoders
    folder = shared_data / "metrics" / "wmt17"
    reference = list(read_lines(folder / "reference.de"))[:6]
    scorer, encoder = Scorer([BERT_SCORE, SIMILARITY], [reference]), sentence_transformers.SentenceTransformer(ENCODER)
    theirs = bert_score.BERTScorer(ENCODER, num_layers=4)
    for path in folder.glob("newstest*"):
        system = list(read_lines(path))[:6]
        cosines = encoder.similarity_pairwise(encoder.encode(system), encoder.encode(reference))
        expected = [100 * each.mean().item() for each in (theirs.score(system, reference)[2], cosines)]
        assert list(scorer.score(system).values()) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", [BERT_SCORE, SIMILARITY])
def test_a_paraphrase_beats_other_meaning_and_the_best_reference_counts(encoders, name):
    hypotheses = ["The kitten is asleep.", "The bank closes.", ""]
    paraphrase, other, blank = sentence_utility(name)([""] * 3, hypotheses, ["The cat sleeps."] * 3)
    assert 100 > paraphrase > other > blank == 0
    scorer = Scorer([name], [["It rains."], ["The cat sleeps."]])
    assert scorer.score(hypotheses[:1])[name] == pytest.approx(paraphrase, abs=1e-3)


def test_what_an_encoder_cannot_do_is_said(encoders, caplog):
    Scorer([SIMILARITY], [["word " * 300]]).score(["word"])
    assert "first 256 tokens" in caplog.text
    with pytest.raises(ConfigError, match="no tuned layer"):
        Scorer([f"BERTScore:{ENCODER}"], [["a"]])


def test_a_users_metric_sees_the_source_and_takes_its_best_reference(plugin, tmp_path, capsys):
    files = {"src": "a b c d", "hyp": "a b c x", "ref": "w x y z", "ref2": "a x y z"}
    for name, words in files.items():
        write(tmp_path / name, words.split())
    flags = ["-ref", "ref", "ref2", "-hyp", "hyp", "-metrics", "Copied", "-plugins", plugin(), "-json"]
    assert main([*flags, "-src", "src"]) == 0
    assert json.loads(capsys.readouterr().out)["systems"][0]["scores"] == {"copied": 50}
    assert not higher_is_better("copied")
    assert sentence_utility("copied")(["a", "b"], ["a", "a"], ["x", "x"]).tolist() == [0, 100]
    assert main(flags) == 2
    assert "reads the source" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("body", "message"),
    [("[1]", "It gave 1 for 2"), ("[1, float('nan')]", "finite number"), ("1 / 0", "copied failed. ZeroDivisionError")],
)
def test_a_faulty_metric_gets_a_message(plugin, body, message):
    with pytest.raises(UserError, match=message):
        Scorer(["copied"], [["a", "b"]], sources=["a", "b"], plugins=[plugin(body)]).score(["a", "b"])


def test_a_users_metric_cannot_take_a_built_in_name():
    with pytest.raises(ConfigError, match="taken"):
        register_metric("bleu")

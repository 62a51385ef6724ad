import socket

import pytest

from onmt import Translator
from onmt.bin.release_model import main as release
from onmt.bin.server import main as server
from onmt.errors import ConfigError
from onmt.server.conf import read_conf
from tests.support import PIECES, sample_lines

LINES = sample_lines("test.fr", 12)


def answer(client):
    return client.post("/translate", json=[{"src": line} for line in LINES]).json()


def test_ct2_model_is_a_folder_under_the_root(serve, trained, tmp_path):
    release(["-m", str(trained()), "-o", str(tmp_path / "exported"), "--format", "ctranslate2"])
    client = serve(
        {
            "model": "not-needed.pt",
            "ct2_model": "exported",
            "ct2_translator_args": {"device": "cpu", "inter_threads": 2},
            "ct2_translate_batch_args": {"beam_size": 1, "max_decoding_length": 4},
        }
    )
    expected = Translator.load(trained(), beam_size=1, max_length=4).translate(LINES)
    assert [entry["tgt"] for entry in answer(client)[0]] == expected
    assert client.models[0].translator.engine.workers == 2


@pytest.mark.parametrize("target_type", ["sentencepiece", "pyonmttok"])
def test_a_tokenizer_for_each_side(serve, trained, tmp_path, target_type):
    release(["-m", str(trained(**PIECES)), "-o", str(tmp_path / "m.pt")])
    target = {"model": "m.tgt_subword_model"}
    if target_type == "pyonmttok":
        target = {"mode": "none", "params": {"sp_model_path": "m.tgt_subword_model"}}
    source = {"type": "sentencepiece", "model": "m.src_subword_model"}
    client = serve({"model": "m.pt", "tokenizer": {"src": source, "tgt": {"type": target_type, **target}}})
    assert [entry["tgt"] for entry in answer(client)[0]] == Translator.load(trained(**PIECES)).translate(LINES)


def test_an_ensemble(serve, trained):
    models = [str(trained()), str(trained(train_steps=1, heads=4))]
    found = answer(serve({"model": None, "models": models}))[0]
    expected = [ranks[0].score for ranks in Translator.load(models).n_best(LINES)]
    assert [entry["pred_score"] for entry in found] == pytest.approx(expected)


def test_false_leaves_a_flag_off(serve):
    options = serve({"opt": {"replace_unk": False, "ban_unk_token": "false", "verbose": True}}).models[0].options
    assert not options.replace_unk and not options.ban_unk_token


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"preprocess": ["my.hook"]}, "preprocess runs code"),
        ({"postprocess": "my.hook"}, "postprocess runs code"),
        ({"timeuot": 5}, "Did you mean 'timeout'"),
        ({"features": {}}, "'features'"),
        ({"model": "missing.pt"}, "missing.pt does not exist"),
        ({"model": None}, "is required"),
        ({"id": 4}, "two models have the id 4"),
        ({"opt": {"report_align": True}}, "word alignment"),
        ({"opt": {"beam_sise": 2}}, "Did you mean 'beam_size'"),
        ({"opt": {"beam_size": "wide"}}, "entry 2 of models: beam_size"),
        ({"opt": {"engine": "ctranslate2", "random_sampling_topk": 2}}, "cannot honour random_sampling_topk"),
        ({"tokenizer": {"type": "sentencepiece"}}, "needs 'model'"),
        ({"tokenizer": {"type": "sentencepiece", "model": "no.spm"}}, "no.spm does not exist"),
        ({"ct2_translator_args": {"inter_threads": 2}}, "needs ct2_model"),
        ({"ct2_translate_batch_args": {"use_vmap": True}}, "'use_vmap' is not supported"),
    ],
)
def test_a_bad_entry_is_refused_at_the_start(conf_file, entry, message):
    with pytest.raises(ConfigError, match=message):
        read_conf(conf_file({"id": 4}, entry))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"models": [,]}', "line 2: not valid JSON"),
        ("[]", "an object"),
        ('{"models": [3]}', "entry 1"),
        ("[" * 9999, "recursion limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_gets_a_message(tmp_path, capsys, text, message):
    (tmp_path / "conf.json").write_text(text)
    assert server(["-m", str(tmp_path / "conf.json")]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Name a model with -model"),
        ("-model absent.pt", "absent.pt does not exist"),
        ("-model a.pt -m conf.json", "not both"),
        ("-beam_size 2", "-beam_size goes with -model"),
    ],
)
def test_flags_that_name_no_model_to_serve_get_a_message(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    assert server(words.split()) and message in capsys.readouterr().err


def test_a_port_in_use_gets_a_message(conf_file, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert server(["-m", str(conf_file({})), "--port", str(taken.getsockname()[1])]) == 1
    assert "Cannot listen on 127.0.0.1" in capsys.readouterr().err

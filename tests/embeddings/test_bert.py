import functools
import http.server
import json
import re
import threading
import time

import huggingface_hub.constants
import pytest
import sacremoses
import torch
from safetensors.torch import save_file

from onmt.bin.import_embeddings import main
from onmt.data.vocab import is_word
from onmt.embeddings.bert import bert_vectors, exact_vocabulary
from onmt.embeddings.hub import model_file, weights_file
from onmt.errors import UserError
from onmt.files import read_lines, write_lines


@pytest.mark.parametrize(
    "spellings",
    [
        {"playing": "play ##ing", "ing": "ing", "l&apos;": "l '", "play中": "play 中"},
        {"▁play": "play", "ing": "##ing", "▁ing": "ing", "ering": "##er ##ing", ",": ","},
        {"play@@": "play", "er": "##er", "ing": "ing"},
        {"play￭": "play", "￭ing": "##ing", "ing": "ing", "￭,": ","},
    ],
    ids=["words", "sentencepiece", "bpe", "joiner"],
)
def test_a_token_is_the_mean_of_its_pieces(tiny_bert, spellings):
    folder, by_piece = tiny_bert
    rows = bert_vectors(str(folder), [*spellings, "zzz", "<0x2C>"], compose=True).rows
    assert rows.keys() == spellings.keys()
    for token, pieces in spellings.items():
        expected = torch.stack([by_piece[piece] for piece in pieces.split()]).mean(0)
        torch.testing.assert_close(torch.from_numpy(rows[token]), expected)


def test_exact_lookup_takes_berts_vocabulary(tiny_bert, tables_for):
    folder, by_piece = tiny_bert
    vocabs, tables = tables_for(embeddings_type="bert", src_embeddings=str(folder), embeddings_lookup="exact")
    assert vocabs.src.tokens[4 : 4 + len(by_piece)] == list(by_piece)
    assert torch.equal(tables["src"][4 : 4 + len(by_piece)], torch.stack(list(by_piece.values())))
    assert "x" in vocabs.tgt.ids and "tgt" not in tables


def test_exact_lookup_leaves_out_rare_pieces_of_the_target_alone(tiny_bert, tables_for):
    folder, by_piece = tiny_bert
    exact = {"embeddings_type": "bert", "both_embeddings": str(folder), "embeddings_lookup": "exact"}
    assert by_piece.keys() <= tables_for(**exact)[0].tgt.ids.keys()
    vocabs, tables = tables_for(**exact, src_words_min_frequency=1, tgt_words_min_frequency=1)
    assert by_piece.keys() <= vocabs.src.ids.keys()
    assert list(filter(is_word, vocabs.tgt.tokens)) == ["a"]  # the text's x and y are not BERT's
    assert torch.equal(tables["tgt"][vocabs.tgt.ids["a"]], by_piece["a"])


@pytest.mark.parametrize("files", [{}, {"config.json": '{"model_type": "bert"}'}], ids=["bare", "with config"])
def test_older_formats_keep_their_tokenisers_settings(tiny_bert, files):
    pytest.importorskip("transformers")
    folder, by_piece = tiny_bert
    (folder / "tokenizer.json").unlink()
    (folder / "model.safetensors").unlink()
    settings = {"do_lower_case": True, "strip_accents": False, "tokenize_chinese_chars": False}
    for name, content in (files | {"tokenizer_config.json": json.dumps(settings)}).items():
        (folder / name).write_text(content)
    table = torch.stack([*by_piece.values(), torch.ones(6)])  # transformers adds [MASK]
    torch.save({"embeddings.word_embeddings.weight": table}, folder / "pytorch_model.bin")
    rows = bert_vectors(str(folder), ["Schön", "play中"], compose=True).rows
    assert rows["Schön"].tolist() == by_piece["schön"].tolist()
    torch.testing.assert_close(torch.from_numpy(rows["play中"]), (by_piece["play"] + by_piece["##中"]) / 2)


@pytest.mark.parametrize(
    "spellings",
    [
        {"playing": "▁play ing", "ing": "▁ing", "l&apos;": "▁l '"},
        {"▁play": "▁play", "ing": "ing", "▁ing": "▁ing", "ering": "er ing"},
        {"play￭": "▁play", "￭ing": "ing", "ing": "▁ing"},
    ],
    ids=["words", "sentencepiece", "joiner"],
)
def test_a_sentencepiece_encoder_gives_the_pieces_of_a_words_start_or_its_rest(tiny_bert, spellings):
    folder, pieces = tiny_bert[0], ["<unk>", "▁", "▁play", "play", "ing", "▁ing", "er", "▁l", "'"]
    spaces = {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}
    description = json.loads((folder / "tokenizer.json").read_bytes()) | {
        "normalizer": None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, spaces]},
        "model": {"type": "Unigram", "unk_id": 0, "vocab": [[piece, -1.0] for piece in pieces]},
    }
    (folder / "tokenizer.json").write_text(json.dumps(description))
    table = torch.eye(len(pieces))
    save_file({"roberta.embeddings.word_embeddings.weight": table}, folder / "model.safetensors")
    rows = bert_vectors(str(folder), [*spellings, "zzz"], compose=True).rows
    assert {token: {pieces[index] for index in row.nonzero()[0]} for token, row in rows.items()} == {
        token: set(spelling.split()) for token, spelling in spellings.items()
    }
    with pytest.raises(UserError, match="only the lookup `compose`"):
        exact_vocabulary(str(folder))


@pytest.mark.parametrize("name", ["tokenizer.json", "model.safetensors"])
def test_damaged_and_missing_files(tiny_bert, name):
    folder, _ = tiny_bert
    (folder / "vocab.txt").unlink()
    (folder / name).write_bytes((folder / name).read_bytes()[:50])
    with pytest.raises(UserError, match=name):
        bert_vectors(str(folder), ["a"], compose=True)
    (folder / name).unlink()
    with pytest.raises(UserError, match=f"has no {name}"):
        bert_vectors(str(folder), ["a"], compose=True)


def test_a_name_that_cannot_be_fetched(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"'nobody/no-bert' is not a folder.*cannot be fetched"):
        model_file("nobody/no-bert", "config.json")


@pytest.mark.parametrize(
    ("status", "code", "message", "names"),
    [
        (503, "", "The reason: .*503", {"model.safetensors"}),
        (401, "GatedRepo", "gated model.*hf auth login", {"model.safetensors"}),
        (404, "EntryNotFound", "has no model.safetensors or pytorch", {"model.safetensors", "pytorch_model.bin"}),
    ],
)
def test_only_an_absent_file_is_sought_under_its_older_name(monkeypatch, tmp_path, status, code, message, names):
    asked = set()

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.add(self.path.rpartition("/")[2])
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        endpoint = f"http://127.0.0.1:{hub.server_port}"
        local = functools.partial(huggingface_hub.hf_hub_download, endpoint=endpoint, cache_dir=tmp_path, token=False)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", local)
        monkeypatch.setattr(time, "sleep", lambda _: None)
        try:
            with pytest.raises(UserError, match=message):
                weights_file("somebody/bert")
        finally:
            hub.shutdown()
    assert asked == names


@pytest.fixture
def mbert_report(mbert, tmp_path, capsys):
    def report(lines):
        write_lines(tmp_path / "text", lines)
        assert main(["-type", "bert", "-corpus", str(tmp_path / "text"), "-output", str(tmp_path / "x.pt")]) == 0
        return capsys.readouterr().out

    return report


@pytest.mark.xdist_group("mbert")
def test_jungs_table_6(mbert_report):
    numbers = [float(number) for number in re.findall(r"-?\d\.\d{4}", mbert_report(["le chat"]))]
    word, position, token_type = numbers[:8], numbers[8:16], numbers[16:24]
    assert word == [-0.8911, 0.4352, -0.0073, 0.0463, 0.6753, 1.8641, 1.2880, 0.1630]
    assert position == [-0.8643, 0.4100, 0.0000, 0.0150, 0.3509, 1.3160, 0.4126, 0.0465]
    assert token_type == [-0.3017, 0.2326, 0.0004, 0.0178, 0.4846, 0.5031, 0.4939, 0.0092]


@pytest.mark.xdist_group("mbert")
@pytest.mark.parametrize(
    ("language", "published", "tolerance"), [("fr", [30.44, 74.87], 0), ("en", [45.33, 83.07], 0.12)]
)
def test_jungs_table_10(mbert_report, shared_data, language, published, tolerance):
    moses = sacremoses.MosesTokenizer(language)
    lines = read_lines(shared_data / "newstest" / f"newstest2014-fren.{language}.gz")
    report = mbert_report(moses.tokenize(line, return_str=True).lower() for line in lines)
    whole = re.search(r"held whole: (.*)% of word types, (.*)% of tokens", report).groups()
    assert list(map(float, whole)) == pytest.approx(published, abs=tolerance)

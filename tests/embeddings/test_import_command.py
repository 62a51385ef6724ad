import os
import subprocess
import sys

import pytest
import torch
import yaml

from onmt.bin.import_embeddings import main
from onmt.files import read_lines
from tests.support import ROOT, SAMPLE

TOOL = str(ROOT / "tools" / "import_embeddings.py")


@pytest.fixture(autouse=True)
def in_a_folder_of_inputs(tmp_path, monkeypatch, corpus_options):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "vocab").write_text("b\t3\na\t1\n")
    (tmp_path / "glove").write_text("a 1 2\nx 3 4\n")
    corpus = {"path_src": "src", "path_tgt": "tgt"}
    config = {"data": {"one": corpus}, "word_vec_size": 8, "seed": 3, "embeddings_type": "word2vec"}
    (tmp_path / "config").write_text(yaml.safe_dump(config | {"pre_word_vecs_enc": "out.enc.pt"}))


def run(flags):
    return main(["-output", "out.pt", *flags.split()])


def test_the_table_is_a_bare_tensor_in_opennmts_order(capsys):
    assert run("-type glove -source glove -vocab vocab") == 0
    fillers = ["averyunlikelytoken0", "averyunlikelytoken1"]
    assert list(read_lines("out.pt.tokens")) == ["<unk>", "<blank>", "<s>", "</s>", "b", "a", *fillers]
    table = torch.load("out.pt")
    assert table.shape == (8, 2) and table[5].tolist() == [1, 2]
    assert "50.00% of word types, 25.00% of tokens" in capsys.readouterr().out


def test_the_corpus_gives_the_coverage(capsys):
    assert run("-type glove -source glove -vocab vocab -corpus src") == 0
    assert "33.33% of word types, 50.00% of tokens" in capsys.readouterr().out


def test_the_size_limit_is_announced(capsys):
    assert run("-type random -vocab vocab -vocab_size 5 -dim 3") == 0
    assert "a" not in read_lines("out.pt.tokens") and torch.load("out.pt").shape == (8, 3)
    assert "past the limit of 5" in capsys.readouterr().err


def test_a_config_gives_the_tables_that_training_would(tables_for):
    assert run("-config config -data.one.weight 2") == 0
    _, direct = tables_for(3, embeddings_type="word2vec")
    _, imported = tables_for(9, pre_word_vecs_enc="out.enc.pt", pre_word_vecs_dec="out.dec.pt")
    assert all(torch.equal(direct[side], imported[side]) for side in ("src", "tgt"))


def test_flags_override_the_config():
    assert run("-config config -type glove -source glove -train_src tgt -train_tgt src") == 0
    assert torch.load("out.enc.pt")[4].tolist() == [3, 4] and torch.load("out.dec.pt")[4].tolist() == [1, 2]


def test_word2vec_depends_on_the_seed_alone_even_beside_another_table():
    corpus, other = (str(SAMPLE / name) for name in ("valid.en", "valid.fr"))
    flags = ["-type", "word2vec", "-dim", "16", "-word2vec_epochs", "3", "-output"]
    subprocess.run([sys.executable, TOOL, *flags, "alone.pt", "-corpus", corpus], check=True)
    assert main([*flags, "both", "-train_src", other, "-train_tgt", corpus]) == 0
    assert main([*flags, "other.pt", "-corpus", corpus, "-seed", "2"]) == 0
    common = slice(4, 50)  # the specials' rows are drawn by the table's name
    assert torch.equal(torch.load("alone.pt")[common], torch.load("both.dec.pt")[common])
    assert not torch.equal(torch.load("alone.pt")[common], torch.load("other.pt")[common])


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("-vocab vocab", 2, "type is required"),
        ("-type random", 2, "vocab is required"),
        ("-type glove -vocab vocab", 2, "needs a file in -source"),
        ("-type word2vec -vocab vocab", 2, "-corpus"),
        ("-type random -vocab vocab -sorce x", 2, "Did you mean 'source'"),
        ("-config config -vocab vocab", 2, "cannot be combined"),
        ("-type torchtext -source out.pt -vocab vocab", 2, "is also an input"),
        ("-config config -output tgt.enc -train_src tgt.enc.enc.pt -train_tgt tgt", 2, "is also an input"),
        ("-type random -vocab vocab -output glove", 2, "output: glove holds text"),
        ("-type glove -source absent -vocab vocab", 1, "Cannot read absent"),
        ("-type bert -source glove -vocab vocab", 1, "glove is a file"),
        ("-type word2vec -vocab vocab -corpus tgt", 1, "made from this text"),
    ],
)
def test_mistakes_get_a_message_and_no_file(flags, status, message, capsys):
    assert run(flags) == status
    assert message in capsys.readouterr().err and not os.path.exists("out.pt")


def test_help_does_not_import_torch():
    done = subprocess.run([sys.executable, "-X", "importtime", TOOL, "-h"], capture_output=True, text=True)
    assert done.returncode == 0 and "-lookup" in done.stdout and "torch" not in done.stderr

"""No command replaces what it should not, and a failure loses nothing."""

import gzip
import io
import os
import shutil
import sys

import pytest
import torch

from onmt.bin import average_models, release_model, translate
from onmt.checkpoint.storage import load_checkpoint
from onmt.errors import ConfigError
from onmt.outputs import Kind, Output, check_outputs, growing_file
from onmt.translate import stream
from tests.support import PIECES, sample_lines, write


@pytest.fixture
def folder(tmp_path, trained, monkeypatch):
    """The working directory, with a file of each kind."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(trained(), "model.pt")
    shutil.copy(trained(), "other.pt")
    assert average_models.main(["-m", "model.pt", "-o", "mean.pt"]) == 0
    torch.save(torch.ones(3, 2), "table.pt")
    for name in ("src.txt", "tgt.txt", "config.yaml"):
        write(tmp_path / name, sample_lines("test.fr", 3))
    (tmp_path / "link.txt").symlink_to("src.txt")
    os.link("src.txt", "hard.txt")
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


TRANSLATE = "-model model.pt -src src.txt"


@pytest.mark.parametrize(
    ("command", "words", "message"),
    [
        (translate, f"{TRANSLATE} -output other.pt", "holds a training checkpoint"),
        (translate, f"{TRANSLATE} -output config.yaml", "holds a config"),
        (translate, f"{TRANSLATE} -output link.txt", "also an input"),
        (translate, f"{TRANSLATE} -output hard.txt", "also an input"),
        (translate, f"{TRANSLATE} -output src.txt/out", "cannot be written"),
        (translate, f"{TRANSLATE} -output new/", "is a folder"),
        (translate, f"{TRANSLATE} -log_file src.txt", "also an input"),
        (translate, f"{TRANSLATE} -log_file table.pt", "holds an embedding table"),
        (translate, f"{TRANSLATE} -output new -log_file ./new", "where output goes"),
        (translate, f"{TRANSLATE} -tgt tgt.txt -output new -tgt_scores new", "where output goes"),
        (translate, f"{TRANSLATE} -tgt tgt.txt -output - -tgt_scores -", "where output goes"),
        (translate, f"{TRANSLATE} -replace_unk -phrase_table tgt.txt -output tgt.txt", "also an input"),
        (average_models, "-m model.pt -o other.pt", "holds a training checkpoint"),
        (average_models, "-m model.pt -o src.txt", "holds text"),
        (average_models, "-m mean.pt -o mean.pt", "also an input"),
        (release_model, "-m model.pt -o other.pt", "holds a training checkpoint"),
        (release_model, "-m model.pt -o table.pt", "holds an embedding table"),
        (release_model, "-m mean.pt -o mean.pt", "also an input"),
        (release_model, "-m model.pt -o .", "is a folder"),
    ],
)
def test_a_command_refuses_before_it_touches_anything(folder, capsys, command, words, message):
    before = contents(folder)
    assert command.main(words.split()) == 2
    assert message in capsys.readouterr().err and contents(folder) == before


def test_each_kind_replaces_its_own_kind_alone(folder, trained):
    (folder / "pieces").write_bytes(load_checkpoint(trained(**PIECES)).assets["src_subword_model"])
    (folder / "old.gz").write_bytes(gzip.compress("déjà\n".encode()))
    (folder / "cut.pt").write_bytes((folder / "model.pt").read_bytes()[:9000])
    kinds = {"model.pt": Kind.CHECKPOINT, "mean.pt": Kind.MODEL, "table.pt": Kind.TABLE, "cut.pt": Kind.OTHER}
    for name, own in (kinds | {"pieces": Kind.SENTENCEPIECE, "old.gz": Kind.TEXT}).items():
        check_outputs([Output("output", name, own)])
        for kind in set(Kind) - {own}:
            with pytest.raises(ConfigError, match=f"holds {own}"):
                check_outputs([Output("output", name, kind)])
    check_outputs([Output("output", os.devnull), Output("log_file", os.devnull), Output("none", None)], [os.devnull])


@pytest.mark.parametrize(("name", "partial"), [("out", "out.partial"), ("out.gz", "out.partial.gz")])
def test_a_translation_that_fails_midway_leaves_the_earlier_one(folder, monkeypatch, capsys, name, partial):
    words = ["-model", "model.pt", "-output", name, "-src"]
    assert translate.main([*words, "src.txt"]) == 0
    earlier, read = (folder / name).read_bytes(), gzip.decompress if name.endswith(".gz") else bytes
    monkeypatch.setattr(stream, "BLOCK_LINES", 1)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((folder / "src.txt").read_bytes()[:-1] + b"\xff\n")))
    assert translate.main([*words, "-"]) == 1
    assert (folder / name).read_bytes() == earlier and partial in capsys.readouterr().err
    assert read((folder / partial).read_bytes()).splitlines() == read(earlier).splitlines()[:2]


def test_a_replaced_file_keeps_its_link_and_its_privacy(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    (tmp_path / "private.partial").write_text("from an earlier failure")
    with growing_file(tmp_path / "link") as output:
        output.write(b"new")
    assert contents(tmp_path) == {"private": b"new", "link": b"new", "private.partial": b"from an earlier failure"}
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600

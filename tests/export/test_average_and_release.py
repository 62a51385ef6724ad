import argparse
import dataclasses
import os
import runpy
import subprocess
import sys

import pytest
import torch

import onmt
from onmt import Translator
from onmt.bin.average_models import main as average
from onmt.bin.release_model import main as release
from onmt.checkpoint.storage import MARKER, OUR_KEY, load_checkpoint, save_checkpoint
from onmt.model_builder import TABLE_NAMES
from tests.support import PIECES, ROOT, bpe_codes, sample_lines, tiny_config, write

TIED = {"share_vocab": True, "share_embeddings": True, "share_decoder_embeddings": True}


def read_raw(path):
    with torch.serialization.safe_globals([argparse.Namespace]):
        return torch.load(path)


def filled_copy(checkpoint, path, value, dtype=torch.float32):
    """Keeps the ties."""
    loaded = load_checkpoint(checkpoint)
    filled = {each.data_ptr(): torch.full_like(each, value, dtype=dtype) for each in loaded.weights.values()}
    weights = {name: filled[each.data_ptr()] for name, each in loaded.weights.items()}
    heads = {"head.weight": torch.full((2,), float(value))}
    save_checkpoint(dataclasses.replace(loaded, weights=weights, heads=heads), path)
    return str(path)


def test_tied_weights_are_averaged_once_and_stay_tied(trained, tmp_path):
    paths = [filled_copy(trained(**TIED, train_steps=1), tmp_path / f"{n}.pt", n) for n in (0, 1, 8)]
    assert average(["-models", *paths, "-output", str(tmp_path / "mean.pt")]) == 0
    mean = load_checkpoint(tmp_path / "mean.pt")
    for tensor in [*mean.weights.values(), mean.heads["head.weight"]]:
        torch.testing.assert_close(tensor, torch.full_like(tensor, 3))
    assert len({mean.weights[name].data_ptr() for name in [*TABLE_NAMES.values(), "generator.weight"]}) == 1
    assert mean.optim is None and not mean.resume


@pytest.mark.parametrize(("flags", "dtype"), [([], torch.float16), (["-f"], torch.float32)])
def test_half_precision_does_not_overflow(trained, tmp_path, flags, dtype):
    paths = [filled_copy(trained(), tmp_path / f"{n}.pt", n, torch.float16) for n in (40000, 60000)]
    assert average(["-m", *paths, "-o", str(tmp_path / "mean.pt"), *flags]) == 0
    bias = load_checkpoint(tmp_path / "mean.pt").weights["generator.bias"]
    torch.testing.assert_close(bias, torch.full_like(bias, 50000, dtype=dtype))


def test_checkpoints_with_only_opennmts_keys_are_averaged_safely(trained, tmp_path, capsys):
    content = read_raw(trained())
    del content[OUR_KEY]
    torch.save(content, path := str(tmp_path / "theirs.pt"))
    assert average(["-models", path, path, path, "-output", str(tmp_path / "mean.pt")]) == 0
    mean = load_checkpoint(tmp_path / "mean.pt").weights
    torch.testing.assert_close(mean, load_checkpoint(path).weights, rtol=0, atol=0)
    torch.save(content | {"hook": print}, path)
    assert average(["-models", path, "-output", str(tmp_path / "mean.pt")]) == 1
    assert "could run code" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heads": 4, "train_steps": 1}, "architectures (heads: 2 and 4)"),
        (TIED | {"train_steps": 1}, "different vocabularies"),
    ],
)
def test_different_models_have_no_average(trained, tmp_path, capsys, options, message):
    assert average(["-m", str(trained()), str(trained(**options)), "-o", str(tmp_path / "mean.pt")]) == 1
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_subword_models_survive_averaging_and_release(trained, tmp_path):
    checkpoint, lines = str(trained(**PIECES)), sample_lines("test.fr", 20)
    assert average(["-m", checkpoint, checkpoint, "-o", str(tmp_path / "mean.pt")]) == 0
    assert release(["-m", str(tmp_path / "mean.pt"), "-o", str(tmp_path / "ship" / "fr-en.pt")]) == 0
    assets = load_checkpoint(checkpoint).assets
    assert load_checkpoint(tmp_path / "ship" / "fr-en.pt").assets == assets
    assert (tmp_path / "ship" / "fr-en.tgt_subword_model").read_bytes() == assets["tgt_subword_model"]
    found = Translator.load(tmp_path / "ship" / "fr-en.pt").translate(lines)
    assert found == Translator.load(checkpoint).translate(lines)


@pytest.mark.parametrize("ties", [{}, {"share_decoder_embeddings": True}, TIED], ids=["none", "output", "all"])
@pytest.mark.parametrize("architecture", ["transformer", "lstm"])
def test_release_folds_projections_and_drops_the_training_state(trained, tmp_path, architecture, ties):
    (tmp_path / "vectors.txt").write_text("le 1 2 3\nthe 3 1 2\nchat 0 1 -1\ncat -1 1 0\n")
    imported = {"embeddings_type": "GloVe", "both_embeddings": str(tmp_path / "vectors.txt")}
    checkpoint = trained(architecture, train_steps=2, losses={"sentence_matching": {}}, **imported, **ties)
    assert MARKER in read_raw(checkpoint)["model"] and load_checkpoint(checkpoint).heads
    assert release(["--model", str(checkpoint), "--output", str(tmp_path / "out.pt")]) == 0
    raw = read_raw(tmp_path / "out.pt")
    assert MARKER not in raw["model"] and raw["opt"].self_attn_type == "scaled-dot"
    assert raw["model"][TABLE_NAMES["src"]].size(1) == raw["opt"].src_word_vec_size == 32
    assert raw["optim"] is None and not raw[OUR_KEY]["resume"]
    pairs = sample_lines("test.fr", 20), sample_lines("test.en", 20)
    expected = Translator.load(checkpoint).score(*pairs)
    assert Translator.load(tmp_path / "out.pt").score(*pairs) == pytest.approx(expected, abs=1e-3)


def test_the_matching_head_alone_survives_averaging_and_release(trained, tmp_path):
    loaded = load_checkpoint(trained(train_steps=2, losses={"sentence_matching": {}}))
    save_checkpoint(dataclasses.replace(loaded, heads=loaded.heads | {"mine.weight": torch.ones(2)}), tmp_path / "a.pt")
    assert average(["-m", str(tmp_path / "a.pt"), loaded.path, "-o", str(tmp_path / "mean.pt")]) == 0
    for name in ("a.pt", "mean.pt"):
        assert release(["-m", str(tmp_path / name), "-o", str(tmp_path / "out.pt")]) == 0
        released = load_checkpoint(tmp_path / "out.pt")
        assert released.heads and released.options["losses"] == loaded.options["losses"]
        torch.testing.assert_close(released.heads, loaded.heads)


def naming(checkpoint, path, **options):
    """As OpenNMT-py saves it: with the names of its subword files, and not their content."""
    content = read_raw(checkpoint)
    del content[OUR_KEY]
    vars(content["opt"]).update(options)
    path.parent.mkdir(exist_ok=True)
    torch.save(content, path)
    return str(path)


@pytest.mark.parametrize("place", ["elsewhere", "working directory", "link beside it"])
@pytest.mark.parametrize("named", ["sentencepiece", "bpe", "vocabulary", "onmt_tokenize"])
def test_a_name_in_a_checkpoint_carries_no_private_file_off(trained, tmp_path, monkeypatch, place, named):
    private = write(tmp_path / "home" / "netrc", ["machine example", "login me", "password hunter2"])
    if named == "vocabulary":
        private = write(tmp_path / "home" / "netrc", ["hunter2"])
    options = {
        "vocabulary": {"src_subword_model": "pieces", "src_subword_vocab": private, "src_vocab_threshold": 1},
        "onmt_tokenize": {"transforms": [named], "src_onmttok_kwargs": {"bpe_model_path": private}},
    }.get(named, {"transforms": [named], "src_subword_model": private})
    path = naming(trained(**PIECES), tmp_path / "theirs" / "model.pt", **options)
    (tmp_path / "theirs" / "pieces").write_bytes(load_checkpoint(trained(**PIECES)).assets["src_subword_model"])
    if place == "link beside it":
        (tmp_path / "theirs" / "netrc").symlink_to(private)
    monkeypatch.chdir(tmp_path if place == "working directory" else tmp_path / "theirs")
    assert release(["-m", path, "-o", str(tmp_path / "ship" / "model.pt")]) == (named == "onmt_tokenize")
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.glob("ship/*"))
    with pytest.raises(onmt.UserError, match="beside it"):
        onmt.train(tiny_config(tmp_path / "tuned"), train_from=path, reset_optim="all", update_vocab=True)


@pytest.mark.parametrize("kind", ["sentencepiece", "bpe"])
def test_a_named_subword_model_is_found_beside_the_checkpoint_or_under_the_working_directory(
    trained, tmp_path, monkeypatch, kind
):
    checkpoint, model = load_checkpoint(trained(**PIECES)), tmp_path / "data" / "pieces"
    listed = write(model.with_name("listed"), [f"{piece}\t9" for piece in checkpoint.vocabs.src.tokens[-90:]])
    codes = bpe_codes(sample_lines("train.fr", 99), 60).strip()
    model.write_bytes(codes if kind == "bpe" else checkpoint.assets["src_subword_model"])
    options = {"src_subword_model": str(model), "src_subword_vocab": listed, "src_vocab_threshold": 1}
    far, near = (
        naming(checkpoint.path, tmp_path / each / "m.pt", transforms=[kind], **options) for each in ("far", "data")
    )
    assert load_checkpoint(far).all_assets() == {}
    found = load_checkpoint(near).all_assets()
    assert found["src_subword_model"] == model.read_bytes() and len(found["src_subword_vocab"].split(b"\n")) == 90
    monkeypatch.chdir(tmp_path)
    assert load_checkpoint(far).all_assets() == found


def test_the_script_for_averaging_runs_by_its_path(trained, tmp_path, monkeypatch):
    script = ROOT / "tools" / "average_models.py"
    monkeypatch.setattr(sys, "argv", [str(script), "-m", str(trained()), "-o", str(tmp_path / "mean.pt")])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(script), run_name="__main__")
    assert os.access(script, os.X_OK) and load_checkpoint(tmp_path / "mean.pt").weights


def test_quantization_needs_ctranslate2(capsys):
    assert release(["-m", "in.pt", "-o", "out.pt", "-q", "int8"]) == 2
    assert "--format ctranslate2" in capsys.readouterr().err


def test_the_commands_start_without_torch():
    imports = "import sys, onmt.bin.average_models, onmt.bin.release_model, onmt.bin.server"
    code = f"{imports}; print({{'torch', 'fastapi'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

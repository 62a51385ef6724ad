"""Steps that go wrong, disks that fill, and hostile files."""

import argparse
import contextlib
import logging
import resource

import pytest
import torch

import onmt
from onmt.bin import translate
from onmt.checkpoint.storage import FORMAT_VERSION, OUR_KEY, load_checkpoint
from onmt.losses import LossCompute
from onmt.training import setup
from onmt.training.run_files import RunFiles
from onmt.training.update import Updater
from tests.support import sample_lines, tiny_config, write
from tests.training.runs import assert_same_state, records, weights


def spoil_steps(monkeypatch, steps):
    backward = Updater._backward

    def spoilt(self, batches, plan):
        sums = backward(self, batches, plan)
        if plan.step in steps:
            self.compute.model.generator.bias.grad[0] = torch.nan
        return sums

    monkeypatch.setattr(Updater, "_backward", spoilt)


def test_a_non_finite_step_is_skipped_and_counted(tmp_path, monkeypatch):
    spoil_steps(monkeypatch, {2, 6})
    result = onmt.train(tiny_config(tmp_path, save_checkpoint_steps=5))
    assert records(result)[-1]["skipped"] == 2
    torch.testing.assert_close(weights(result), load_checkpoint(tmp_path / "model_step_5.pt").weights, atol=0, rtol=0)


def test_a_diverged_run_stops_and_keeps_its_last_good_checkpoint(tmp_path):
    options = {
        "optim": "sgd",
        "max_grad_norm": 0,
        "save_checkpoint_steps": 1,
        "keep_checkpoint": 1,
        "train_from": "latest",
    }
    config = tiny_config(tmp_path, **options)
    onmt.train(config)
    with pytest.raises(onmt.UserError, match="not finite for 20 steps in a row"):
        onmt.train(config, learning_rate=1e30, train_steps=100)
    assert RunFiles(config["save_model"]).steps() == [6]


def test_fp16_scales_its_gradients_and_resumes_exactly(tmp_path, monkeypatch):
    options = {"optim": "sgd", "learning_rate": 0.1, "dropout": 0, "attention_dropout": 0, "max_grad_norm": 0.5}
    config = tiny_config(
        tmp_path, **options, losses={"sentence_matching": {}, "semantic_regression": {}}, normalization="tokens"
    )
    plain = onmt.train(config, save_model=tmp_path / "plain")
    monkeypatch.setattr(setup, "compute_dtype", lambda *_: torch.float16)  # a CPU emulates it
    half = onmt.train(config, save_checkpoint_steps=3)
    torch.testing.assert_close(weights(half), weights(plain), atol=2e-3, rtol=0)
    resumed = onmt.train(config, train_from=tmp_path / "model_step_3.pt", save_model=tmp_path / "resumed")
    assert_same_state(half.last_checkpoint, resumed.last_checkpoint)

    overflowing = onmt.train(
        config, losses={"cross_entropy": {"weight": 500}}, save_model=tmp_path / "over", train_steps=20
    )
    health = load_checkpoint(overflowing.last_checkpoint).resume["health"]
    assert 0 < health["skipped"] < 20 and health["fp16_scale"] == 2 ** (15 - health["skipped"])


def test_a_batch_that_runs_out_of_memory_is_split_not_dropped(tmp_path, monkeypatch):
    config = tiny_config(tmp_path, optim="sgd", dropout=0, attention_dropout=0, accum_count=2)
    roomy, call = onmt.train(config, save_model=tmp_path / "roomy"), LossCompute.forward

    def cramped(self, batch, *arguments, **named):
        if len(batch.examples) > 8:
            if self.training:  # as an earlier batch of the update would
                self.model.generator.bias.grad = torch.ones_like(self.model.generator.bias)
            raise torch.OutOfMemoryError
        return call(self, batch, *arguments, **named)

    monkeypatch.setattr(LossCompute, "forward", cramped)
    cramped_result = onmt.train(config)
    torch.testing.assert_close(weights(cramped_result), weights(roomy), atol=1e-6, rtol=0)
    assert cramped_result.best_scores == pytest.approx(roomy.best_scores, rel=1e-4)


@contextlib.contextmanager
def room_for(size):
    """No file can grow past `size` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_leaves_the_earlier_translation_whole(tmp_path, trained):
    earlier, words = write(tmp_path / "out", ["earlier"]), ["-model", str(trained()), "-beam_size", "1"]
    source = write(tmp_path / "src", ["Bonjour.", *[""] * 9000])
    with room_for(5000):
        assert translate.main([*words, "-src", source, "-output", earlier]) == 1
    assert (tmp_path / "out").read_text() == "earlier\n" and (tmp_path / "out.partial").stat().st_size == 5000


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path):
    config = tiny_config(tmp_path, keep_checkpoint=1, train_from="latest")
    onmt.train(config)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.pt")}
    with room_for(200_000), pytest.raises(onmt.UserError, match="Cannot write"):
        onmt.train(config, train_steps=9)
    assert {path: path.read_bytes() for path in [*tmp_path.glob("*.pt"), *tmp_path.glob(".*.partial")]} == before


def test_overlong_lines_and_literal_specials_do_not_harm_training(tmp_path, caplog):
    odd = ["mot " * 5000, "<s> a </s> <blank> <unk>", "</s>"]
    files = {
        f"{name}_{side}": write(tmp_path / f"{name}_{side}", [*sample_lines(f"train.{language}", 9), *odd])
        for name in ("train", "valid")
        for side, language in (("src", "fr"), ("tgt", "en"))
    }
    with caplog.at_level(logging.INFO):
        result = onmt.train(tiny_config(tmp_path, **files, valid_metrics=["BLEU"], losses={"sentence_matching": {}}))
    assert "11 pairs kept; 1 dropped (over the limit of 2,048 tokens: line 10)" in caplog.text
    assert "line 10: over the limit" in caplog.text and "of the training text is unknown" in caplog.text
    assert records(result)[-1]["skipped"] == 0 and result.best_scores["ppl"] < 100


def test_a_checkpoint_that_carries_code_is_refused_without_running_it(tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # people set it for OpenNMT-py
    torch.save({"opt": argparse.Namespace(trap=Trap())}, tmp_path / "model.pt")
    with pytest.raises(onmt.UserError, match="could run code"):
        load_checkpoint(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.999])
def test_a_cut_off_checkpoint_is_named(tmp_path, trained, kept):
    content = trained().read_bytes()
    (tmp_path / "cut.pt").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(onmt.UserError, match=r"cut\.pt is cut off"):
        load_checkpoint(tmp_path / "cut.pt")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[OUR_KEY].update(format_version=FORMAT_VERSION + 1), "later onmt-semantic"),
        (lambda content: content.pop("vocab"), "not a whole checkpoint"),
        (lambda content: content["generator"].update(bias=torch.zeros(5000)), "do not fit"),
        (lambda content: vars(content["opt"]).update(layers=1024, hidden_size=4096), "far larger model"),
        (lambda content: vars(content["opt"]).update(transformer_ff=2**18), "far larger model"),
        (lambda content: content["generator"].update(bias=torch.zeros(1).expand(2**40)), "its tensors claim"),
    ],
    ids=["later format", "no vocabulary", "oversized tensor", "many layers", "wide layers", "one number many times"],
)
def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, trained, change, message):
    content = torch.load(trained(), weights_only=False)
    change(content)
    torch.save(content, tmp_path / "changed.pt")
    with pytest.raises(onmt.UserError, match=message):
        onmt.Translator.load(tmp_path / "changed.pt")

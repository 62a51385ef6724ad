"""Going on from a checkpoint."""

import logging
import multiprocessing
import os
import random
import signal
import time

import pytest
import torch

import onmt
from onmt.bin import train
from onmt.checkpoint.storage import load_checkpoint
from onmt.data.vocab import is_word
from onmt.model_builder import TABLE_NAMES
from onmt.training.run_files import RunFiles, read_records
from tests.support import LSTM, TRANSFORMER, flags, sample_lines, tiny_config, write
from tests.training.runs import EVERY_LOSS, assert_identical, assert_same_state, records, weights


def busy_config(folder, architecture, **options):
    """Everything that has state is on."""
    sampling = {
        "transforms": ["sentencepiece"],
        "learn_subwords_size": 400,
        "src_subword_nbest": -1,
        "src_subword_alpha": 0.2,
    }
    usual = {
        "losses": {name: each for name, each in EVERY_LOSS.items() if name != "minimum_risk"},  # which is slow
        "pressure_every": 4,
        "average_decay": 0.05,
        "accum_count": 2,
        "batch_size": 6,
    }
    usual |= {"bucket_size": 25, "valid_steps": 5, "early_stopping": 50, "report_every": 1, "optim": "muon"}
    return tiny_config(folder, architecture, pairs=70, **sampling | usual | options)


@pytest.fixture(scope="module")
def start_run():
    """Starts `onmt_train` in a process that has torch loaded already."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["onmt.training.run", "torch._dynamo"])

    def start(config):
        process = context.Process(target=exec, args=(f"import onmt.bin.train as t; exit(t.main({flags(config)!r}))",))
        process.start()
        return process

    return start


def wait_for_step(process, metrics, step):
    deadline = time.monotonic() + 120
    while not any(record["step"] >= step for record in read_records(metrics)):
        assert process.is_alive() and time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize(("architecture", "kills"), [(TRANSFORMER, 20), (LSTM, 4)], ids=["transformer", "lstm"])
def test_kills_change_nothing(tmp_path, start_run, architecture, kills):
    options = {"train_steps": 4 * kills, "save_checkpoint_steps": 2, "keep_checkpoint": 1, "train_from": "latest"}
    calm, config = (busy_config(tmp_path / name, architecture, **options) for name in ("calm", "killed"))
    undisturbed, generator, metrics = (start_run(calm), random.Random(0), RunFiles(config["save_model"]).metrics)
    for kill in range(kills):
        process = start_run(config)
        if kill % 5:  # the others fall in the start-up
            wait_for_step(process, metrics, max([0, *(record["step"] for record in read_records(metrics))]) + 1)
        time.sleep(generator.uniform(0, 0.1 if kill % 5 else 0.4))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    for process in (undisturbed, start_run(config)):
        process.join()
        assert process.exitcode == 0
    for name in (f"model_step_{4 * kills}.pt", "model_best.pt"):
        assert_same_state(tmp_path / "calm" / name, tmp_path / "killed" / name)
    calm_log, killed_log = (
        [(r["step"], r["ppl"]) for r in read_records(tmp_path / name / metrics.name)] for name in ("calm", "killed")
    )
    assert calm_log == killed_log
    assert not list((tmp_path / "killed").glob(".model_*.partial"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2])
def test_a_signal_saves_and_exits(tmp_path, start_run, number):
    config = tiny_config(tmp_path, train_steps=10**6, report_every=1)
    process, files = start_run(config), RunFiles(config["save_model"])
    wait_for_step(process, files.metrics, 3)
    os.kill(process.pid, number)
    process.join()
    assert process.exitcode == 128 + number
    assert files.steps() == [read_records(files.metrics)[-1]["step"]]


@pytest.mark.parametrize("optim", ["adam", "nadam", "adagrad"])
def test_resuming_elsewhere_equals_not_stopping(tmp_path, optim):
    config = busy_config(
        tmp_path, LSTM | {"batch_norm_decay": 0.8}, train_steps=10, optim=optim, save_checkpoint_steps=5
    )
    whole = onmt.train(config)
    resumed = onmt.train(config, train_from=tmp_path / "model_step_5.pt", save_model=tmp_path / "other")
    assert_same_state(whole.last_checkpoint, resumed.last_checkpoint)


def test_a_loss_that_samples_resumes_exactly(tmp_path):
    config = tiny_config(tmp_path, losses={"minimum_risk": EVERY_LOSS["minimum_risk"]}, save_checkpoint_steps=2)
    whole = onmt.train(config, train_steps=4)
    resumed = onmt.train(config, train_steps=4, train_from=tmp_path / "model_step_2.pt", save_model=tmp_path / "other")
    assert_same_state(whole.last_checkpoint, resumed.last_checkpoint)


def test_given_options_change_and_the_log_says_so(tmp_path, caplog):
    config = tiny_config(tmp_path, losses={"sentence_matching": {}})
    start = onmt.train(config)
    changes = {"learning_rate": 0.002, "freeze_encoder": True, "losses": {"semantic_regression": {}}, "hidden_size": 64}
    with caplog.at_level(logging.INFO):
        result = onmt.train(config, train_from="latest", train_steps=8, **changes)
    for message in (
        "learning_rate changes from 0.01 to 0.002",
        "freeze_encoder changes",
        "losses changes",
        "says of hidden_size.",
    ):
        assert message in caplog.text
    last = records(result)[-1]
    assert last["lr"] == 0.002 and "loss/semantic_regression" in last and "loss/sentence_matching" not in last
    assert load_checkpoint(result.last_checkpoint).options["learning_rate"] == 0.002
    assert_identical(weights(result)[TABLE_NAMES["src"]], weights(start)[TABLE_NAMES["src"]])


@pytest.mark.parametrize(
    ("reset", "last_step", "rate", "adam_steps"),
    [("none", 8, 0.01, 8), ("states", 8, 0.01, 2), ("keep_states", 8, 1, 14), ("all", 8, 1, 8)],
)
def test_reset_optim(tmp_path, reset, last_step, rate, adam_steps):
    config = tiny_config(tmp_path)
    start = onmt.train(config).last_checkpoint
    del config["learning_rate"]
    result = onmt.train(config, train_from=start, reset_optim=reset, train_steps=8, save_model=tmp_path / "next")
    state = load_checkpoint(result.last_checkpoint).optim["optimizer"]["state"][0]
    assert (result.step, records(result)[-1]["lr"], state["step"]) == (last_step, rate, adam_steps)


def test_new_words_need_update_vocab_and_old_ones_keep_their_rows(tmp_path, caplog):
    tied = {"share_vocab": True, "share_embeddings": True, "share_decoder_embeddings": True}
    config = tiny_config(tmp_path, **tied, losses={"sentence_matching": {}})
    old = load_checkpoint(onmt.train(config).last_checkpoint)
    config |= {
        "train_from": old.path,
        "train_steps": 7,
        "learning_rate": 0,
        "src_vocab": write(tmp_path / "v", ["new", "the", "le"]),
    }
    with caplog.at_level(logging.INFO):
        kept = load_checkpoint(onmt.train(config, save_model=tmp_path / "kept").last_checkpoint)
    assert kept.vocabs.tgt.tokens == old.vocabs.tgt.tokens and "with its vocabularies" in caplog.text
    new = load_checkpoint(onmt.train(config, save_model=tmp_path / "new", update_vocab=True).last_checkpoint)
    assert new.vocabs.tgt.tokens[4:7] == ["new", "the", "le"]
    assert (
        f"lacks {len(set(filter(is_word, old.vocabs.tgt.tokens)) - set(new.vocabs.tgt.tokens))} tokens" in caplog.text
    )
    for name in (*TABLE_NAMES.values(), "generator.weight", "generator.bias"):
        assert torch.equal(new.weights[name][5], old.weights[name][old.vocabs.tgt.ids["the"]])


def test_update_vocab_on_a_small_corpus_only_adds_tokens_and_changes_no_translation(tmp_path, trained):
    old, lines = load_checkpoint(trained()), sample_lines("train.fr", 30)
    corpus = {
        "train_src": write(tmp_path / "fr", ["un ornithorynque"]),
        "train_tgt": write(tmp_path / "en", ["a platypus"]),
    }
    options = {"train_from": old.path, "update_vocab": True, "train_steps": old.step + 1, "learning_rate": 0}
    new = load_checkpoint(onmt.train(corpus | options, save_model=tmp_path / "model").last_checkpoint)
    for side, added in (("src", "ornithorynque"), ("tgt", "platypus")):
        words = [[token for token in each.vocabs[side].tokens if is_word(token)] for each in (old, new)]
        assert words[1] == [*words[0], added]
    before, after = (onmt.Translator.load(each.path, beam_size=1).translate(lines) for each in (old, new))
    assert after == before


@pytest.mark.parametrize(
    "once", [{"reset_optim": "all"}, {"reset_optim": "states"}, {"update_vocab": True}, {"seed": -1}]
)
def test_a_fine_tuning_config_resumes_with_latest(tmp_path, once):
    config = tiny_config(tmp_path)
    config |= {"train_from": onmt.train(config, train_steps=2).last_checkpoint, "save_checkpoint_steps": 4, **once}
    whole = onmt.train(config, save_model=tmp_path / "tuned")
    undisturbed = whole.last_checkpoint.rename(tmp_path / "undisturbed.pt")
    whole.checkpoint.unlink()
    assert_same_state(
        onmt.train(config, save_model=tmp_path / "tuned", train_from="latest").last_checkpoint, undisturbed
    )


def test_the_best_checkpoint_is_never_replaced_by_a_worse_one(tmp_path):
    config = tiny_config(tmp_path, save_checkpoint_steps=2, valid_steps=1, train_from="latest")
    first = onmt.train(config)
    best = first.checkpoint.read_bytes()
    for step in (4, 6):  # as if a kill had come before them
        (tmp_path / f"model_step_{step}.pt").unlink()
    assert onmt.train(config) == first and first.last_checkpoint.exists()
    harmful = {"learning_rate": 5, "transforms": "filtertoolong", "src_seq_length": 100}
    assert onmt.train(config, **harmful, train_steps=8).checkpoint.read_bytes() == best
    assert onmt.train(config, **harmful, train_steps=9, best_metric="BLEU").best_step == 9
    assert (tmp_path / "model_best_until_8.pt").read_bytes() == best


def test_what_is_not_given_stays_as_in_the_checkpoint(tmp_path):
    losses = {"sentence_matching": {"distance": "cosine"}, "bag_of_words": {}, "semantic_regression": {}}
    config = tiny_config(tmp_path, learn_subwords_size=100)
    in_pieces = {name: corpus | {"transforms": ["sentencepiece"]} for name, corpus in config["data"].items()}
    onmt.train(config, data=in_pieces, losses=losses, attention_dropout=0.3)
    words = ["-train_from", "latest", "-train_steps", "7", "-losses.sentence_matching.weight", "0.5"]
    assert train.main([*flags(config), *words, "-losses.bag_of_words", "null"]) == 0
    tuned = load_checkpoint(tmp_path / "model_step_7.pt")
    assert tuned.options["losses"] == {
        "sentence_matching": {"distance": "cosine", "weight": 0.5},
        "semantic_regression": {},
    }
    assert (tuned.transforms.transforms, tuned.options["attention_dropout"]) == (["sentencepiece"], [0.3])

"""What a run learns, logs and leaves alone."""

import dataclasses
import logging
import math
import re

import pytest
import sacrebleu
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import onmt
from onmt.checkpoint.storage import load_checkpoint, save_checkpoint
from onmt.config.training import OptimizerOptions
from onmt.config.validation import ValidationOptions
from onmt.model_builder import TABLE_NAMES
from onmt.training.muon import orthogonalise
from onmt.training.schedule import learning_rate, scheduled
from onmt.training.selection import Selection
from tests.support import LSTM, TRANSFORMER, sample_lines, tiny_config, write
from tests.training.runs import EVERY_LOSS, assert_identical, each_architecture, records, weights

FROZEN = {"freeze_word_vecs_enc": True, "freeze_word_vecs_dec": True}
MOSES = {"src_lang": "fr", "tgt_lang": "en"}


@each_architecture
def test_weight_0_and_measuring_pressure_give_the_baseline_bit_for_bit(tmp_path, architecture):
    def run(name, **options):
        return weights(onmt.train(tiny_config(tmp_path / name, architecture, max_grad_norm=0.1, **options)))

    baseline, matching = run("baseline"), run("matching", losses={"sentence_matching": {}})
    assert_identical(run("zero", losses={name: {"weight": 0} for name in EVERY_LOSS}), baseline)
    assert_identical(run("later", losses={name: {"start_step": 7} for name in EVERY_LOSS}), baseline)
    assert_identical(run("measured", losses={"sentence_matching": {}}, pressure_every=2), matching)
    assert not torch.equal(matching["generator.weight"], baseline["generator.weight"])


@each_architecture
@pytest.mark.parametrize("kind", ["random", "word2vec", pytest.param("bert", marks=pytest.mark.xdist_group("mbert"))])
def test_frozen_tables_do_not_move_and_the_model_translates(tmp_path, architecture, kind, request):
    source = {"both_embeddings": request.getfixturevalue("mbert")} if kind == "bert" else {}
    options = FROZEN | source | {"embeddings_type": kind, "optim": "adamw", "weight_decay": 0.1, "average_decay": 0.1}
    config = tiny_config(tmp_path, architecture, **options, save_checkpoint_steps=1, word2vec_epochs=2)
    result = onmt.train(config, losses={"sentence_matching": {}})
    first, last = load_checkpoint(tmp_path / "model_step_1.pt"), load_checkpoint(result.last_checkpoint)
    moved = {name for name in last.weights if not torch.equal(first.weights[name], last.weights[name])}
    assert last.weights.keys() - moved - set(TABLE_NAMES.values()) <= {
        name for name in last.weights if name.endswith("pe.pe")
    }
    assert not (moved | set(last.resume["optimized"])) & set(TABLE_NAMES.values())
    assert last.weights[TABLE_NAMES["tgt"]].size(1) == (768 if kind == "bert" else 32)
    assert onmt.Translator.load(result.checkpoint, min_length=1).translate(["Le chat dort."])[0]


def test_freezing_one_half_leaves_the_others_table_frozen(tmp_path):
    config = tiny_config(tmp_path, LSTM, freeze_encoder=True, freeze_word_vecs_dec=True, save_checkpoint_steps=1)
    last, first = weights(onmt.train(config)), load_checkpoint(tmp_path / "model_step_1.pt").weights
    still = {name for name in last if torch.equal(first[name], last[name])}
    assert still == {name for name in last if name.startswith("encoder.")} | {TABLE_NAMES["tgt"]}


@each_architecture
@pytest.mark.parametrize("normalization", ["sents", "tokens"])
def test_accumulation_gives_one_large_batchs_update(tmp_path, architecture, normalization):
    losses = {"sentence_matching": {}, "semantic_regression": {}, "bag_of_words": {"weight": 0.01}}
    options = {"pairs": 12, "optim": "sgd", "dropout": 0, "attention_dropout": 0, "losses": losses, "train_steps": 2}
    whole, parts = (
        weights(
            onmt.train(
                tiny_config(tmp_path / str(size), architecture, **options),
                normalization=normalization,
                batch_size=size,
                accum_count=count,
            )
        )
        for size, count in ((12, 1), (5, 3))
    )
    torch.testing.assert_close(whole, parts, atol=1e-6, rtol=0)


@each_architecture
@pytest.mark.usefixtures("any_cpu_takes_bf16")
def test_every_loss_trains_in_bf16(tmp_path, architecture):
    config = tiny_config(tmp_path, architecture, losses=EVERY_LOSS, model_dtype="bf16", train_steps=12, report_every=4)
    first, _, last = records(onmt.train(config, valid_metrics=["BLEU"]))
    assert last["skipped"] == 0 and last["ppl"] < first["ppl"]
    assert all(math.isfinite(last[f"loss/{name}"]) for name in EVERY_LOSS)


@pytest.mark.parametrize("optim", ["sgd", "adam", "adamw", "nadam", "adagrad", "adadelta", "muon"])
def test_each_optimiser_learns(tmp_path, optim):
    rate = {"sgd": 0.3, "adagrad": 0.05, "adadelta": 1}.get(optim, 0.01)
    first, last = records(
        onmt.train(tiny_config(tmp_path, optim=optim, learning_rate=rate, train_steps=20, report_every=10))
    )
    assert last["ppl"] < 0.8 * first["ppl"]


def test_muon_evens_out_singular_values():
    values = torch.linalg.svdvals(orthogonalise(torch.randn(3, 16, 40) * torch.logspace(0, -1, 16)[:, None]))
    assert values.min() > 0.6 and values.max() < 1.25


@each_architecture
def test_pressure_holds_its_ratio(tmp_path, architecture):
    losses = {"sentence_matching": {"pressure": 0.1}, "semantic_regression": {"pressure": 0.1}}
    config = tiny_config(tmp_path, architecture, losses=losses, pressure_every=3, report_every=3, train_steps=60)
    config |= {"learning_rate": 0.0005, "batch_size": 64}
    later = records(onmt.train(config))[-15:]
    for name in losses:
        # One small batch is a noisy measurement, so a few may stray.
        assert sum(0.05 < record[f"pressure/{name}"] < 0.2 for record in later) >= 13
        assert all(abs(record[f"cosine/{name}"]) <= 1 and record[f"weight/{name}"] != 1 for record in later)


def test_pressure_is_the_same_whether_or_not_the_tables_are_tied(tmp_path):
    """The decoder and the output layer have gradients for a shared table too, which are not the encoder's."""
    config = tiny_config(tmp_path, share_vocab=True, losses={"sentence_matching": {}}, pressure_every=1, train_steps=1)
    config |= {"learning_rate": 0, "report_every": 1}
    tied = onmt.train(config, share_embeddings=True, share_decoder_embeddings=True)
    start = load_checkpoint(tied.last_checkpoint)
    apart = start.options | {"share_embeddings": False, "share_decoder_embeddings": False}
    save_checkpoint(dataclasses.replace(start, options=apart), tmp_path / "apart.pt")
    untied = onmt.train(config, train_from=tmp_path / "apart.pt", reset_optim="all", save_model=tmp_path / "untied")
    key = "pressure/sentence_matching"
    assert records(tied)[0][key] == pytest.approx(records(untied)[0][key], rel=1e-4)


def test_a_weight_starts_and_ramps(tmp_path):
    losses = {"bag_of_words": {"weight": 2, "start_step": 2, "ramp_steps": 4}}
    found = records(onmt.train(tiny_config(tmp_path, losses=losses, report_every=1)))
    assert [record["weight/bag_of_words"] for record in found] == [0, 0.5, 1, 1.5, 2, 2]


@pytest.mark.parametrize(
    ("method", "step", "factor"),
    [
        ("none", 9, 1),
        ("none", 10, 0.5),
        ("none", 15, 0.25),
        ("noam", 1, 1 / 8 / 8),
        ("noam", 16, 1 / 8 / 4),
        ("noamwd", 16, 1 / 8 / 4 / 4),
        ("rsqrt", 1, 0.5),
        ("linear", 2, 0.5),
        ("linear", 23, 1 / 20),
    ],
)
def test_schedules(method, step, factor):
    options = OptimizerOptions(
        decay_method=method, learning_rate=2, warmup_steps=4, start_decay_steps=10, decay_steps=5
    )
    assert learning_rate(options, step, last_step=23, width=64) == pytest.approx(2 * factor)


def test_dropout_can_be_scheduled_from_zero(tmp_path):
    assert [scheduled([1, 2], [0, 3], step) for step in (1, 3, 4)] == [1, 1, 2]
    plain = tiny_config(tmp_path, dropout=0, attention_dropout=0, report_every=1, train_steps=4)
    without, later = (
        [r["ppl"] for r in records(onmt.train(plain | more))]
        for more in ({}, {"dropout": [0, 0.5], "dropout_steps": [0, 3], "save_model": tmp_path / "later"})
    )
    assert without[:3] == later[:3] and without[3] != later[3]


def test_the_moving_average_is_what_is_saved(tmp_path):
    config = tiny_config(tmp_path, train_steps=2, save_checkpoint_steps=1, average_decay=0.001)
    last, first = (load_checkpoint(onmt.train(config).last_checkpoint), load_checkpoint(tmp_path / "model_step_1.pt"))
    name = "generator.weight"
    torch.testing.assert_close(last.weights[name], first.weights[name].lerp(last.resume["unaveraged"][name], 9 / 12))


def test_epochs_set_the_steps_and_a_drawn_seed_is_logged(tmp_path, caplog):
    config = tiny_config(tmp_path, pairs=40, train_epochs=2, batch_size=10, accum_count=2, seed=-1)
    del config["train_steps"]
    with caplog.at_level(logging.INFO):
        result = onmt.train(config)
    assert (result.step, records(result)[-1]["epoch"]) == (4, 2)
    seed = int(re.search(r"-seed (\d+)", caplog.text)[1])
    assert_identical(weights(onmt.train(config, seed=seed, save_model=tmp_path / "again")), weights(result))


def test_seed_0_is_a_seed(tmp_path):
    assert_identical(*(weights(onmt.train(tiny_config(tmp_path / name, seed=0))) for name in "ab"))


def test_validation_bleu_is_what_one_measures_afterwards(tmp_path):
    sources, references = (
        ["", "Zut, un zèbre !", *sample_lines("valid.fr", 40)],
        ["", "Drat, a zebra!", *sample_lines("valid.en", 40)],
    )
    files = {"valid_src": write(tmp_path / "s", sources), "valid_tgt": write(tmp_path / "r", references)}
    config = tiny_config(tmp_path, pairs=1000, **files, **MOSES, transforms=["moses", "lowercase"], train_steps=120)
    result = onmt.train(
        config, valid_metrics=["bleu"], valid_beam_size=2, tensorboard=True, tensorboard_log_dir=tmp_path / "board"
    )
    translations = onmt.Translator.load(result.checkpoint, beam_size=2).translate(sources)
    measured = sacrebleu.corpus_bleu(translations, [references], lowercase=True).score
    assert measured > 1 and result.best_scores["BLEU"] == pytest.approx(measured)
    board = EventAccumulator(str(next((tmp_path / "board").rglob("events*")))).Reload()
    assert board.Scalars("valid/BLEU")[-1].value == pytest.approx(measured)


def test_layer_statistics_are_jungs(tmp_path):
    result = onmt.train(tiny_config(tmp_path, LSTM))
    matrices = [w for name, w in weights(result).items() if name.startswith("encoder.rnn.weight")]
    means = [w.abs().sum() / w.numel() for w in matrices]
    deviations = [((w**2).sum() / w.numel() - mean**2).sqrt() for w, mean in zip(matrices, means, strict=True)]
    record = records(result, "valid")[-1]
    assert record["layers/encoder_mean"] == pytest.approx(float(sum(means)) / len(means), rel=1e-4)
    assert record["layers/encoder_std"] == pytest.approx(float(sum(deviations)) / len(means), rel=1e-4)


def test_early_stopping_follows_any_metric_and_needs_all_to_improve():
    selection = Selection(ValidationOptions(early_stopping=2, early_stopping_criteria=["TER", "bleu"]))
    scores = [(50, 10), (40, 20), (30, 19), (39, 21), (45, 30), (45, 31)]
    seen = [
        (selection.add(n, {"TER": ter, "BLEU": bleu, "ppl": 9}), selection.should_stop)
        for n, (ter, bleu) in enumerate(scores)
    ]
    assert seen == [(True, False)] * 3 + [(False, False), (False, False), (False, True)]


def test_overfitting_stops_early_and_the_best_checkpoint_survives(tmp_path):
    options = {"early_stopping": 3, "early_stopping_criteria": "ppl", "valid_steps": 2, "save_checkpoint_steps": 2}
    result = onmt.train(tiny_config(tmp_path, TRANSFORMER, pairs=30, **options, keep_checkpoint=1, train_steps=200))
    best = min(records(result, "valid"), key=lambda record: record["ppl"])
    assert result.step == best["step"] + 6 < 200
    assert {path.name for path in tmp_path.glob("*.pt")} == {"model_best.pt", f"model_step_{result.step}.pt"}
    assert load_checkpoint(result.checkpoint).step == best["step"]


def test_asking_for_a_gpu_that_is_not_there_runs_on_the_cpu(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert onmt.train(tiny_config(tmp_path, gpu_ranks=[0], model_dtype="fp16")).step == 6
    assert "runs on the CPU" in caplog.text and "mps" in caplog.text


def test_the_log_gives_the_signature_and_what_cannot_be_exported(tmp_path, caplog):
    config = tiny_config(tmp_path, {"enc_hid_size": 16, "dec_hid_size": 16}, decay_method="noam", valid_metrics="BLEU")
    with caplog.at_level(logging.INFO):
        result = onmt.train(config, warmup_steps=6)
    assert "Validation BLEU on valid: beam 1, nrefs:1|case:mixed" in caplog.text
    assert "cannot be exported to CTranslate2, because of encoder_type: rnn" in caplog.text
    assert records(result)[-1]["lr"] == pytest.approx(0.01 / 4 / 6**0.5)  # noam, without `hidden_size`

"""`recipe: auto`, stored searches and back-translation."""

import json
import signal

import numpy as np
import pytest
import torch

import onmt
from onmt.bin import release_model, train
from onmt.checkpoint.storage import load_checkpoint
from onmt.config.train_config import TrainConfig
from onmt.config.translation import SearchOptions
from onmt.config.yaml_file import read_config
from onmt.events import Stepped, listening
from onmt.files import read_lines
from onmt.training import search_tuning
from onmt.training.recipe import choose, table
from onmt.training.recipe.survey import Survey
from tests.support import flags, sample_lines, write

CPU = torch.device("cpu")
NARROW = {"recipe": "auto", "hidden_size": 16, "layers": 1, "learn_subwords_size": 100, "model_dtype": "fp32"}


@pytest.fixture(autouse=True)
def speed(monkeypatch):
    """A device that takes 10,000 tokens a second through a width of 128."""
    monkeypatch.setattr(choose, "tokens_per_second", lambda config, _: 1e4 * (128 / config.model.width) ** 2)


def files(folder, sources=None, targets=None):
    return {
        "train_src": write(folder / "train.src", sources or sample_lines("train.fr", 150)),
        "train_tgt": write(folder / "train.tgt", targets or sample_lines("train.en", 150)),
        "save_model": str(folder / "model"),
    }


def chosen(pairs=30_000, sample=(("Un chat, noir.", "A cat, black."),), **given):
    given = {"train_src": "a", "train_tgt": "b", **given}
    choices = choose.new_choices(given, Survey(pairs, 70 * pairs, 60 * pairs, list(sample)), CPU, 1, 0)
    return TrainConfig.parse(choices.values | given)


def test_two_files_give_a_model_and_a_config_that_trains_it_again(tmp_path, monkeypatch, capsys):
    monkeypatch.undo()  # the real measurement
    assert train.main(flags(files(tmp_path) | {"train_steps": 3})) == 0
    assert "hidden_size: 128" in capsys.readouterr().err
    model, saved = load_checkpoint(tmp_path / "model_best.pt"), read_config(tmp_path / "model_recipe.yaml")
    assert model.options["optim"] == "muon" and model.default_search["finish_beam"]
    assert saved["train_steps"] == 3 and "recipe" not in saved

    again = load_checkpoint(onmt.train(saved, save_model=tmp_path / "again", tune_search=False).checkpoint)
    assert all(torch.equal(again.weights[name], weight) for name, weight in model.weights.items())


@pytest.mark.parametrize(
    ("words", "recipe"),
    [([], "auto"), (["-rnn_size", "8"], "none"), (["-optim", "adam"], "none"), (["-config", "c.yaml"], "none")],
)
def test_a_config_or_an_option_of_the_model_keeps_opennmts_defaults(tmp_path, monkeypatch, words, recipe):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "c.yaml", ["seed: 1"])
    monkeypatch.setattr("onmt.training.run.train_since", lambda _, given: seen.update(given))
    seen = {}
    train.main(["-train_src", "a", "-train_tgt", "b", "-train_minutes", "1", *words])
    assert seen["recipe"] == recipe


def test_more_time_buys_a_wider_model_and_more_dropout_as_far_as_the_corpus_bears():
    short, medium, long = (chosen(train_minutes=minutes) for minutes in (2, 30, 100_000))
    assert [each.model.width for each in (short, medium, long)] == [128, 192, 256]
    assert short.init.dropout < medium.init.dropout < long.init.dropout
    assert chosen(pairs=5_000_000, train_minutes=100_000).model.width == table.MODELS[-2].hidden_size
    assert chosen(pairs=5_000_000).run.train_epochs < 3


@pytest.mark.parametrize(
    "given",
    [
        {"layers": 5, "enc_hid_size": 96, "dec_hid_size": 96, "dropout": [0.4], "train_steps": 7},
        {"encoder_type": "brnn", "enc_layers": 1, "optim": "sgd"},
        {"share_vocab": False, "word_vec_size": 40, "batch_size": 32},
        {"src_vocab": "a.vocab", "tgt_vocab": "b.vocab", "decay_method": "noam"},
        {"embeddings_type": "word2vec", "batch_type": "sents", "train_epochs": 2},
    ],
)
def test_the_users_own_keys_win_and_the_choices_fit_them(given):
    config = chosen(**given)
    assert config.flat() | given == config.flat()
    assert (config.batches.batch_type == "sents") == (config.batches.batch_size < 256)
    assert (config.optimizer.learning_rate == 1) == bool(given.keys() & {"optim", "decay_method"})


@pytest.mark.parametrize(
    ("pair", "transforms"),
    [
        (("Où est-il ? Ici, là.", "ここ、そこです。"), ["protect", "sentencepiece"]),
        (("Он здесь", "ฉันอยู่ที่นี่"), ["protect", "sentencepiece"]),
        (("l&apos; homme , ici .", "the man , here ."), ["sentencepiece"]),
        (("▁Un ▁ch at .", "▁A ▁c at ."), []),
    ],
)
def test_only_raw_text_is_protected_and_pieces_are_not_split_again(pair, transforms):
    assert chosen(sample=[pair]).transforms.transforms == [*transforms, "filtertoolong"]


def test_a_large_script_gets_pieces_for_its_characters():
    chinese = chosen(sample=[("a", "".join(map(chr, range(0x4E00, 0x4E00 + 3000))))])
    assert chinese.vocab.learn_subwords_size - chosen().vocab.learn_subwords_size > 2500


def test_pairs_set_aside_share_no_source_with_training_and_none_is_lost(tmp_path):
    sources = [spelling for n in range(200) for spelling in (f"Phrase {n}", f"phrase  {n} ")]
    targets = [f"Sentence {n}" for n in range(400)]
    data = choose.with_corpora(files(tmp_path, sources, targets))[0]["data"]
    train_ids, valid_ids = ({line.split()[1] for line in read_lines(data[name]["path_src"])} for name in data)
    assert list(data) == ["train", "valid"] and valid_ids and not train_ids & valid_ids
    pairs = [pair for each in data.values() for pair in zip(*map(read_lines, each.values()), strict=True)]
    assert sorted(pairs) == sorted(zip(sources, targets, strict=True))


@pytest.mark.parametrize(("times", "joined"), [(1, None), (2, pytest.approx(0.75, abs=0.06))])
def test_pairs_are_joined_if_validation_has_longer_ones(tmp_path, times, joined):
    valid = write(tmp_path / "valid", [line * times for line in sample_lines("valid.fr")])
    data = choose.with_corpora(files(tmp_path) | {"valid_src": valid, "valid_tgt": valid})[0]["data"]
    assert (data["train"].get("join_pairs"), data["valid"].get("join_pairs")) == (joined, None)


@pytest.mark.parametrize(
    ("name", "given", "made_up"), [("Zorg", {}, 0.15), ("Зорг", {}, None), ("Zorg", {"share_vocab": False}, None)]
)
def test_words_are_made_up_if_validation_copies_new_ones(tmp_path, name, given, made_up):
    valid = {"valid_src": write(tmp_path / "a", ["Zorg dort."]), "valid_tgt": write(tmp_path / "b", [f"{name} naps."])}
    data = choose.with_corpora(files(tmp_path) | valid | given)[0]["data"]
    assert (data["train"].get("made_up_words"), data["valid"].get("made_up_words")) == (made_up, None)


def test_a_corpus_of_blank_lines_is_refused(tmp_path):
    with pytest.raises(onmt.UserError, match="has no usable pair"):
        choose.with_corpora(files(tmp_path, ["", " "], ["a", ""]))


def interrupted_at(is_due, step):
    def interrupt(event):
        if isinstance(event, Stepped) and event.step == step and is_due():
            signal.raise_signal(signal.SIGINT)

    return listening(interrupt)


def test_an_interrupted_run_resumes_with_its_choices_whatever_the_speed_is_now(tmp_path, monkeypatch):
    words = flags(files(tmp_path) | NARROW | {"seed": 1, "train_from": "latest"})
    monkeypatch.setattr(choose, "tokens_per_second", lambda *_: 1)
    assert train.main([*words, "-save_model", str(tmp_path / "whole")]) == 0
    with interrupted_at(lambda: True, 2):
        assert train.main(words) == 130
    monkeypatch.setattr(choose, "tokens_per_second", None)
    assert train.main(words) == 0
    whole, resumed = (load_checkpoint(tmp_path / f"{name}_best.pt") for name in ("whole", "model"))
    assert read_config(tmp_path / "model_recipe.yaml")["train_steps"] == resumed.step == whole.step > 2
    assert all(torch.equal(resumed.weights[name], weight) for name, weight in whole.weights.items())


def test_back_translation_adds_pairs_and_repeats_no_stage_when_it_resumes(tmp_path):
    text = [*sample_lines("test.en", 20), "", *sample_lines("train.en", 150)]
    own = {"back_translate": write(tmp_path / "more.en", text), "train_steps": 4, "tune_search": False}
    words = flags(files(tmp_path) | NARROW | own | {"train_from": "latest"})
    reverse = tmp_path / "model_reverse_best.pt"
    with interrupted_at(reverse.exists, 2):
        assert train.main(words) == 130
    written = {path: path.stat().st_mtime_ns for path in [reverse, *tmp_path.glob("model_back_translations/*/src")]}
    assert train.main(words) == 0
    assert len(written) == 2 and written == {path: path.stat().st_mtime_ns for path in written}

    forward, backward = (load_checkpoint(path).options["data"] for path in (tmp_path / "model_best.pt", reverse))
    assert backward["train"]["path_src"] == forward["train"]["path_tgt"]
    added, held_out = (set(read_lines(forward[name]["path_tgt"])) for name in ("back_translated", "valid"))
    assert added and added <= set(text) - held_out


def test_tuning_ranks_one_search_as_a_search_with_each_penalty_would(trained):
    translator, lines = onmt.Translator.load(trained()), sample_lines("valid.fr", 12)
    wanted = [translator.translate(lines, **each) for each in search_tuning.candidates(1.2)]
    translator.engine = search_tuning.Reranking(translator.engine)
    assert [translator.translate(lines, **each) for each in search_tuning.candidates(1.2)] == wanted
    assert len(set(map(tuple, wanted))) > 1


def test_tuning_takes_neither_a_slight_gain_nor_one_from_length_alone():
    searches = search_tuning.candidates()
    results = np.tile([30.0, 10.0, 0.95], (len(searches), 1))
    results[1], results[3], results[5] = [30.1, 10, 0.95], [33, 10, 1.4], [30, 13, 0.75]
    assert search_tuning.best_candidate(searches, results) == 0
    results[2] = [31, 10, 1]
    assert search_tuning.best_candidate(searches, results) == 2


@pytest.mark.parametrize("form", ["pytorch", "ctranslate2"])
def test_a_released_model_keeps_its_search_and_flags_win(trained, tmp_path, form):
    own, released = {"alpha": 2.0, "block_ngram_repeat": 4, "finish_beam": True}, tmp_path / "released"
    model = trained(train_steps=1, default_search=json.dumps(own))
    assert release_model.main(flags({"model": str(model), "output": str(released), "format": form})) == 0
    assert onmt.Translator.load(released).options == SearchOptions.parse(own)
    assert onmt.Translator.load(released, alpha=0.5).options == SearchOptions.parse(own | {"alpha": 0.5})
    assert onmt.Translator.load(released, length_penalty="wu").options.alpha == 1


def test_other_models_keep_opennmts_search_and_none_may_store_a_file(trained):
    assert onmt.Translator.load(trained()).options == SearchOptions.parse({})
    with pytest.raises(onmt.UserError, match="default_search: it takes only"):
        chosen(default_search={"phrase_table": "table.txt"})

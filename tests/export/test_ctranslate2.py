"""The real CTranslate2 against the PyTorch engine."""

import json
import subprocess
import sys

import ctranslate2
import numpy as np
import pytest
import torch

from onmt import Translator, UserError, train
from onmt.bin.release_model import main as release
from onmt.bin.translate import main as translate
from onmt.checkpoint.storage import load_checkpoint
from onmt.config.export import ctranslate2_obstacles
from onmt.config.model import ModelOptions
from onmt.translate.loading import load_model
from tests.support import TRANSFORMER, sample_lines, tiny_config, write

LINES = sample_lines("test.fr", 100)
SHARED_OUT = 0.01  # in a search, CTranslate2 shares the probability of fillers and padding among the other tokens
NO_SINUSOIDS = {"position_encoding": False}
SLOW_LEARNER = {"train_steps": 200, "learning_rate": 0.004, "layers": 1}
# Options that do not meet in the network share a model, which keeps the test short.
VARIANTS = {
    "plain": {},
    "relative, gelu, biases": NO_SINUSOIDS
    | {"max_relative_positions": 3, "pos_ffn_activation_fn": "gelu", "add_qkvbias": True, "add_ffnbias": True},
    "rotary, silu, rms": NO_SINUSOIDS
    | {"max_relative_positions": -1, "pos_ffn_activation_fn": "silu", "layer_norm": "rms", "norm_eps": 0.01},
    "partly rotary, gated gelu": NO_SINUSOIDS
    | {"max_relative_positions": -1, "rotary_dim": 8, "rotary_interleave": True, "rotary_theta": 50}
    | {"pos_ffn_activation_fn": "gated-gelu", "add_ffnbias": True},
    "post-norm, source symbols": {"norm_position": "post", "src_bos": True, "src_eos": True, "norm_eps": 0.01}
    | {"position_encoding_type": "SinusoidalConcat", "decoder_start_token": "</s>"}
    | SLOW_LEARNER,
    "no positions, uneven stacks": NO_SINUSOIDS | {"layers": -1, "enc_layers": 2, "dec_layers": 1},
    "projected, all tied": {"word_vec_size": 20, "share_vocab": True}
    | {"share_embeddings": True, "share_decoder_embeddings": True}
    | SLOW_LEARNER,
}


def load_folder(folder, **options):
    return Translator(*load_model([folder], options))


def assert_same(found, expected):
    found, expected = ([each for ranks in side for each in ranks] for side in (found, expected))
    assert [(each.text, each.was_cut) for each in found] == [(each.text, each.was_cut) for each in expected]
    assert [each.score for each in found] == pytest.approx([each.score for each in expected], rel=SHARED_OUT)


def assert_export_agrees(checkpoint, folder):
    assert release(["-m", str(checkpoint), "-o", str(folder), "--format", "ctranslate2"]) == 0
    ours, exported = Translator.load(checkpoint, beam_size=1), load_folder(folder, beam_size=1)
    expected, pairs = ours.n_best(LINES), (LINES[:20], sample_lines("test.en", 20))
    assert len({ranks[0].text for ranks in expected}) > 5
    assert_same(exported.n_best(LINES), expected)
    assert exported.score(*pairs) == pytest.approx(ours.score(*pairs), abs=1e-3)


@pytest.fixture(scope="module")
def engines(trained):
    return Translator.load(trained(), engine="ctranslate2"), Translator.load(trained())


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_exported_model_gives_the_same_greedy_output(trained, tmp_path, variant):
    options = VARIANTS[variant]
    assert ctranslate2_obstacles(ModelOptions.pick(TRANSFORMER | options)) == []
    checkpoint = trained(**{"train_steps": 60} | options) if options else trained()
    assert_export_agrees(checkpoint, tmp_path / "exported")


def test_so_does_one_with_imported_and_projected_embeddings(trained, tmp_path):
    words = sorted({word for name in ("train.fr", "train.en") for word in " ".join(sample_lines(name)).split()})
    rows = np.random.default_rng(0).normal(size=(len(words), 12))
    vectors = write(tmp_path / "v.txt", [" ".join([w, *map(str, r)]) for w, r in zip(words, rows, strict=True)])
    checkpoint = trained(embeddings_type="GloVe", both_embeddings=vectors, freeze_word_vecs_enc=True, train_steps=60)
    assert load_checkpoint(checkpoint).beyond_opennmt() == ["projected embeddings"]
    assert_export_agrees(checkpoint, tmp_path / "exported")


def test_a_folder_carries_its_subword_models(trained, tmp_path):
    checkpoint = trained(transforms=["sentencepiece"], learn_subwords_size=300, train_steps=60)
    assert_export_agrees(checkpoint, tmp_path / "exported")
    kept = load_checkpoint(checkpoint).assets["src_subword_model"]
    assert (tmp_path / "exported" / "src_subword_model").read_bytes() == kept


def test_a_folder_knows_its_languages_and_protects_spans(tmp_path):
    config = tiny_config(tmp_path, transforms=["protect", "sentencepiece"], learn_subwords_size=200, train_steps=1)
    corpus = config["data"]["sample"] | {"src_lang": "fr", "tgt_lang": "en", "both_ways": True}
    checkpoint = train(config, data={"sample": corpus}).last_checkpoint
    assert release(["-m", str(checkpoint), "-o", str(tmp_path / "exported"), "--format", "ctranslate2"]) == 0
    ours, exported, line = Translator.load(checkpoint), Translator.load(tmp_path / "exported"), "Hello {0}. It is 10⁶."
    assert exported.languages == ["en", "fr"]
    assert exported.read(line, tgt_lang="fr").tokens == ours.read(line, tgt_lang="fr").tokens
    assert exported.translate([line], tgt_lang="fr", beam_size=1)[0].count("{0}") == 1


def test_the_documented_settings_match_in_plain_ctranslate2(trained, engines, tmp_path):
    release(["-m", str(trained()), "-o", str(tmp_path), "--format", "ctranslate2"])
    assert json.loads((tmp_path / "config.json").read_text())["layer_norm_epsilon"] == 1e-6
    plain, ours = ctranslate2.Translator(str(tmp_path)), engines[1]
    for line, (expected,) in zip(LINES, ours.n_best(LINES, beam_size=1), strict=True):
        tokens = ours.read(line).tokens
        lengths = {"min_decoding_length": 0, "max_decoding_length": 2 * len(tokens) + 10}
        assert plain.translate_batch([tokens], beam_size=1, **lengths)[0].hypotheses == [expected.tokens]


def test_ctranslate2s_own_converter_takes_our_checkpoints(trained, engines, tmp_path):
    converter = [sys.executable, "-m", "ctranslate2.converters.opennmt_py"]  # ct2-opennmt-py-converter
    words = ["--model_path", trained(), "--output_dir", tmp_path / "theirs", "--unsafe_deserialization"]
    subprocess.run([*converter, *words], check=True)
    theirs = load_folder(tmp_path / "theirs", transforms=["moses"], src_lang="fr", tgt_lang="en")
    assert theirs.translate(LINES, beam_size=1) == engines[1].translate(LINES, beam_size=1)


@pytest.mark.parametrize(
    "options",
    [{"max_length_ratio": 0.2}, {"max_length": 1}, {"length_penalty": "wu", "alpha": 0.6}, {"length_penalty": "none"}],
    ids=str,
)
def test_search_options_mean_the_same(engines, options):
    assert_same(*(each.n_best(LINES, beam_size=1, **options) for each in engines))


@pytest.mark.parametrize(
    "options",
    [{"min_length": 14}, {"min_length_ratio": 1.5}, {"block_ngram_repeat": 1, "ban_unk_token": True}],
    ids=str,
)
def test_constraints_give_the_same_text(engines, options):
    """The scores differ: CTranslate2 shares a banned token's probability among the others."""
    found, expected = (each.translate(LINES, beam_size=1, **options) for each in engines)
    assert found == expected != engines[1].translate(LINES, beam_size=1)


def test_prefixes_attention_and_scores_are_the_same(engines):
    targets = sample_lines("test.en", 100)
    prefixes = [" ".join(line.split()[: index % 4]) for index, line in enumerate(targets)]
    found, expected = (each.n_best(LINES, prefixes, with_attention=True, beam_size=1) for each in engines)
    assert_same(found, expected)
    for (one,), (other,) in zip(found, expected, strict=True):
        np.testing.assert_allclose(one.attention, other.attention, atol=1e-4)
    assert engines[0].score(LINES, targets) == pytest.approx(engines[1].score(LINES, targets), abs=1e-3)


@pytest.mark.parametrize("prefix", ["", "The"])
def test_a_beam_gives_ranked_hypotheses_with_their_true_scores(engines, prefix):
    found = engines[0].n_best(LINES, [prefix] * len(LINES), n_best=3, length_penalty="wu")
    for line, ranks in zip(LINES[:30], found, strict=False):
        assert len({tuple(each.tokens) for each in ranks}) == 3
        assert [each.score for each in ranks] == sorted((each.score for each in ranks), reverse=True)
        vocabs, best = engines[1].engine.vocabs, ranks[0]
        example = (vocabs.src.encode(engines[1].read(line).tokens, "src"), vocabs.tgt.encode(best.tokens, "tgt"))
        (log_prob,) = engines[1].engine.score([example])
        assert best.text.startswith(prefix)
        assert best.was_cut or best.score == pytest.approx(log_prob / ((len(best.tokens) + 7) / 6), rel=SHARED_OUT)
    assert not all(ranks[0].was_cut for ranks in found[:30])


def test_a_beams_limit_does_not_depend_on_its_neighbours(engines):
    options = {"max_length_ratio": 0.3, "n_best": 2}
    together = engines[0].n_best(LINES, **options)
    assert {ranks[0].was_cut for ranks in together} == {True, False}
    assert_same(together, engines[0].n_best(LINES, batch_size=1, **options))


def test_int8_runs_from_the_command_line_on_several_workers(trained, engines, tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    words = ["-model", str(trained()), "-src", write(tmp_path / "in", ["", *LINES]), "-beam_size", "1"]
    words += ["-output", str(tmp_path / "out"), "-engine", "ctranslate2", "-quantization", "int8", "-with_score"]
    assert translate(words) == 0
    blank, *found = (tmp_path / "out").read_text().splitlines()
    assert blank == "\t0.0" and len(found) == len(LINES)
    # So weak a model has many near ties, so its words change. Their likelihood hardly does.
    mean = np.mean([float(line.split("\t")[1]) for line in found])
    exact = np.mean([ranks[0].score for ranks in engines[1].n_best(LINES, beam_size=1)])
    assert 1e-5 < abs(mean / exact - 1) < 0.05


def test_a_quantised_export_runs_quantised(trained, tmp_path):
    assert release(["-m", str(trained()), "-o", str(tmp_path), "--format", "ctranslate2", "-q", "int8"]) == 0
    assert load_folder(tmp_path).engine.translator.compute_type.startswith("int8")


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"coverage_penalty": "wu", "beta": 0.2}, "coverage_penalty"),
        ({"random_sampling_topk": 5}, "random_sampling_topk"),
        ({"block_ngram_repeat": 2, "ignore_when_blocking": ["."]}, "ignore_when_blocking"),
        ({"precision": "bf16"}, "precision"),
    ],
)
def test_options_that_the_engine_cannot_honour_are_refused(trained, options, name):
    with pytest.raises(UserError, match=f"cannot honour {name}"):
        Translator.load(trained(), engine="ctranslate2", **options).translate(LINES)


def test_an_ensemble_is_refused(trained):
    with pytest.raises(UserError, match="not an ensemble"):
        Translator.load([trained(), trained()], engine="ctranslate2")


@pytest.mark.parametrize(
    ("architecture", "options", "name"),
    [
        ("lstm", {}, "encoder_type: brnn, decoder_type: rnn"),
        ("transformer", {"max_relative_positions": 4}, "position_encoding together with"),
    ],
)
def test_a_model_that_it_would_get_wrong_is_refused(trained, tmp_path, capsys, architecture, options, name):
    checkpoint = trained(architecture, train_steps=1, **options)
    assert release(["-m", str(checkpoint), "-o", str(tmp_path / "out"), "--format", "ctranslate2"]) == 1
    assert name in capsys.readouterr().err.splitlines()[-1]
    assert list(tmp_path.iterdir()) == []


def test_an_existing_folder_is_left_alone(trained, tmp_path, capsys):
    write(tmp_path / "notes.txt", ["mine"])
    assert release(["-m", str(trained()), "-o", str(tmp_path), "--format", "ctranslate2"]) == 2
    assert "already exists" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("name", ["model.bin", "source_vocabulary.json", "transforms.json", "config.json"])
def test_a_damaged_folder_gets_a_message(trained, tmp_path, name):
    release(["-m", str(trained()), "-o", str(tmp_path), "--format", "ctranslate2"])
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:100])
    with pytest.raises(UserError, match=r"is damaged|cannot load"):
        load_folder(tmp_path)


def test_a_folder_is_translated_and_served_without_torch(trained, tmp_path):
    assert release(["-m", str(trained()), "-o", str(tmp_path / "model"), "--format", "ctranslate2"]) == 0
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "from onmt.bin.translate import main; from onmt.server.run import ServedModel, single_model\n"
        "ServedModel(single_model(['model'], {})).preload()\n"
        "sys.exit(main('-model model -src in -output out -attn_debug'.split()))"
    )
    lines = [LINES[0], " ".join(LINES[1:3])]
    write(tmp_path / "in", lines)
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "out").read_text().splitlines() == load_folder(tmp_path / "model").translate(lines)

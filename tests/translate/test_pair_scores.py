"""Sentence vectors and scores for pairs are those that training compared."""

import math

import numpy as np
import pytest
import torch

import onmt
from onmt.bin import release_model, score
from onmt.checkpoint.storage import load_checkpoint
from onmt.losses.matching_head import MatchingHead
from tests.support import sample_lines, tiny_config, write

pytestmark = pytest.mark.xdist_group("trained models")
SOURCES, TARGETS = sample_lines("valid.fr", 30), sample_lines("valid.en", 30)
ENCODER = {"share_vocab": True, "losses": {"sentence_matching": {"target": "encoder"}}}
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def scores(folder, model, sources, targets, *words, status=0):
    files = ["-src", write(folder / "a", sources), "-tgt", write(folder / "b", targets), "-output", folder / "out"]
    assert score.main(list(map(str, ["-model", model, *files, *words]))) == status
    return None if status else np.loadtxt(folder / "out", delimiter="\t", ndmin=2)


@pytest.mark.parametrize(
    "options",
    [
        {"word_vec_size": 20, "losses": {"sentence_matching": {}}},  # a release folds this table's projection
        {"losses": {"sentence_matching": {"structure": "both_1", "pooling": "mean"}}},
        ENCODER,
        {"losses": {"sentence_matching": {"target": SENTENCE_ENCODER}}},
    ],
    ids=["word vectors", "both sides", "encoder", "sentence encoder"],
)
def test_a_match_is_the_cosine_of_the_losss_own_vectors_also_in_a_release(tmp_path, monkeypatch, options):
    if SENTENCE_ENCODER in str(options):
        pytest.importorskip("sentence_transformers")
        from onmt.evaluation.neural import sentence_encoder

        try:
            sentence_encoder(SENTENCE_ENCODER)
        except onmt.UserError as error:
            pytest.skip(str(error))
    in_validation, target_vectors = {}, MatchingHead.target_vectors

    def recording(head, run):
        target = target_vectors(head, run)
        cosines = torch.cosine_similarity(head.source_vectors(run.encoder_states, run.source), target)
        in_validation.update(zip((origin.texts for origin in run.batch.origins), cosines.tolist(), strict=True))
        return target

    with monkeypatch.context() as patch:
        patch.setattr(MatchingHead, "target_vectors", recording)
        model = onmt.train(tiny_config(tmp_path, pairs=64, train_steps=2, **options)).last_checkpoint
    expected = [in_validation[pair] for pair in zip(SOURCES, TARGETS, strict=True)]
    assert release_model.main(["-m", str(model), "-o", str(tmp_path / "released.pt")]) == 0
    for path in (model, tmp_path / "released.pt"):
        assert onmt.Translator.load(path).match(SOURCES, TARGETS) == pytest.approx(expected, abs=1e-4)
    assert sum(each.numel() for each in load_checkpoint(model).heads.values()) < 20_000  # no sentence encoder


def test_true_pairs_outscore_shifted_ones(trained, tmp_path):
    model = trained(**ENCODER)
    true, shifted = (scores(tmp_path, model, SOURCES, each) for each in (TARGETS, TARGETS[1:] + TARGETS[:1]))
    assert ((true > shifted).mean(0) > [0.7, 0.9]).all()
    translator = onmt.Translator.load(model)
    tokens = [len(source.prefix) + 1 for source in translator.read_all(SOURCES, TARGETS, whole=True)]
    assert true[:, 0] * tokens == pytest.approx(translator.score(SOURCES, TARGETS), abs=1e-3)
    assert true[:, 1] == pytest.approx(translator.match(SOURCES, TARGETS), abs=1e-5)


def test_pairs_that_cannot_be_scored_keep_their_lines(trained, tmp_path, capsys):
    sources, targets = ["", SOURCES[0], "mot " * 3000, SOURCES[0]], [TARGETS[0], " ", "word", TARGETS[0]]
    found = scores(tmp_path, trained(**ENCODER), sources, targets)
    assert np.isnan(found).tolist() == [[True, True]] * 3 + [[False, False]]
    assert "The first is on line 3" in capsys.readouterr().err
    ((likelihood, cosine),) = scores(tmp_path, trained(), SOURCES[:1], TARGETS[:1])
    assert likelihood < 0 and math.isnan(cosine) and "without sentence_matching" in capsys.readouterr().err
    scores(tmp_path, trained(), SOURCES[:2], TARGETS[:1], status=1)
    scores(tmp_path, trained(), SOURCES, TARGETS, "-output", tmp_path / "b", status=2)


@pytest.mark.parametrize("options", [{}, ENCODER], ids=["without the loss", "with it"])
def test_vectors_have_length_one_whatever_the_batch(trained, options):
    translator = onmt.Translator.load(trained(**options))
    vectors = translator.embed(["", *SOURCES])
    assert vectors.dtype == np.float32 and np.linalg.norm(vectors, axis=1) == pytest.approx([0] + [1] * 30, abs=1e-5)
    assert translator.embed(SOURCES[7:8])[0] == pytest.approx(vectors[8], abs=1e-5)
    assert translator.embed([]).shape == (0, 32)


def test_a_multilingual_model_embeds_every_language_under_one_tag(tmp_path):
    config = tiny_config(tmp_path, pairs=64, train_steps=1, src_lang="fr", tgt_lang="en", **ENCODER)
    config["data"]["sample"]["both_ways"] = True
    translator, lines = onmt.Translator.load(onmt.train(config).last_checkpoint), [SOURCES[0], TARGETS[0]]
    vectors = translator.embed(lines)
    assert np.array_equal(vectors, translator.embed(lines, tgt_lang="en"))
    assert translator.match(lines[:1], lines[1:], tgt_lang="en") == pytest.approx([vectors[0] @ vectors[1]], abs=1e-5)


def test_vectors_need_one_checkpoint_on_pytorch(trained):
    for translator in (onmt.Translator.load([trained()] * 2), onmt.Translator.load(trained(), engine="ctranslate2")):
        with pytest.raises(onmt.UserError, match="not CTranslate2 or an ensemble"):
            translator.embed(SOURCES)

"""Sampled segmentations follow the model."""

import collections
import io
import math

import pytest
import sentencepiece

from onmt.config.transforms import TransformOptions
from onmt.data.transforms import Pipeline
from tests.support import sample_lines

LINE, DRAWS = "les grandes voitures ☃", 4000


def pipeline(kind, nbest, alpha):
    model = io.BytesIO()
    lines = iter(sample_lines("train.fr", 300))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=model, vocab_size=200, model_type=kind, minloglevel=2
    )
    options = TransformOptions.parse(
        {"transforms": "sentencepiece", "src_subword_nbest": nbest, "src_subword_alpha": alpha}
    )
    return Pipeline(options, "src", {"src_subword_model": model.getvalue()}, training=True)


@pytest.mark.parametrize(("nbest", "alpha"), [(-1, 0.1), (-1, 0.5), (4, 0.2)])
def test_unigram(nbest, alpha):
    ours = pipeline("unigram", nbest, alpha)
    processor = ours.steps[0][1].processor
    every = processor.nbest_encode_as_pieces(LINE, 500 if nbest < 0 else nbest)
    weights = {
        tuple(each): math.exp(alpha * sum(processor.get_score(processor[piece]) for piece in each)) for each in every
    }
    counts = collections.Counter(map(tuple, ours.apply_all([LINE] * DRAWS, 1, list)))
    assert len(counts) > 3 and counts.keys() <= weights.keys()
    for pieces, weight in weights.items():
        assert counts[pieces] / DRAWS == pytest.approx(weight / sum(weights.values()), abs=0.025)


def test_bpe_dropout_runs_from_the_plain_pieces_to_letters():
    lines = sample_lines("valid.fr", 30)
    never = pipeline("bpe", -1, 0)
    assert never.apply_all(lines, 1, list) == never.steps[0][1].processor.encode(lines, out_type=str)
    assert pipeline("bpe", -1, 1).apply_all(["le chat"], 1, list) == [list("▁le▁chat")]

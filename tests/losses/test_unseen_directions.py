"""Directions that have no corpus, learnt from the model's own translations."""

import pytest
import torch

import onmt
from onmt.errors import UserError
from onmt.losses.sampling import sample
from tests.data.test_loading import corpus
from tests.support import ARCHITECTURES, tiny_config, tiny_model

WORDS = {"en": ["one", "two", "three"], "fr": ["un", "deux", "trois"], "ja": ["一", "二", "三"]}


def config(folder, *languages):
    data = {}
    for language in languages:
        data |= corpus(folder, language, WORDS["en"], WORDS[language], src_lang="en", tgt_lang=language, both_ways=True)
    own = {"data": data, "transforms": [], "train_steps": 120, "learning_rate": 0.01, "dropout": 0}
    return tiny_config(folder, ARCHITECTURES["transformer"]) | own


def test_two_languages_that_meet_only_in_a_third_are_translated_directly(tmp_path):
    losses = {"unseen_directions": {"start_step": 50}}
    checkpoint = onmt.train(config(tmp_path, "fr", "ja"), losses=losses).checkpoint
    for source, target in [("fr", "ja"), ("ja", "fr"), ("en", "ja")]:
        assert onmt.Translator.load(checkpoint, tgt_lang=target).translate(WORDS[source]) == WORDS[target]


def test_a_model_without_such_a_direction_is_refused(tmp_path):
    with pytest.raises(UserError, match="two others that have none between them"):
        onmt.train(config(tmp_path, "fr"), losses={"unseen_directions": {}})


@pytest.mark.parametrize("architecture", ARCHITECTURES.values(), ids=ARCHITECTURES)
@torch.no_grad()
def test_greedy_translations_do_not_depend_on_those_that_end_sooner(architecture):
    model, sources = tiny_model(architecture), [[token, 30 - token, 7] for token in range(5, 25)]
    for _ in range(200):  # until some end early, and others do not
        together = sample(model, sources, 2, 0)
        if min(len(first) for first, _ in together) < 4:
            break
        model.generator.bias[model.vocabs.tgt.eos] += 0.03
    assert min(len(first) for first, _ in together) < 4 < max(len(first) for first, _ in together)
    assert together == [sample(model, [source], 1, 0)[0] * 2 for source in sources]

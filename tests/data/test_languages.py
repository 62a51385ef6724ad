"""Several languages in one model, and several validation sets."""

import collections
import json
import logging

import pytest

import onmt
from onmt.config.train_config import TrainConfig
from onmt.errors import UserError
from tests.data.test_loading import corpus, pairs_of, prepare, read_batches
from tests.support import tiny_config


def one_pair(folder, name, languages, lines=1, **options):
    """Each line is its language's code."""
    source, target = languages.split("-")
    return corpus(folder, name, [source] * lines, [target] * lines, src_lang=source, tgt_lang=target, **options)


def drawn(folder, data, count, **options):
    return collections.Counter(pairs_of(read_batches(prepare(folder, data, batch_size=count, **options), 1)))


def test_tags_and_a_shared_vocabulary_follow_from_several_target_languages(tmp_path):
    data = one_pair(tmp_path, "a", "en-fr", both_ways=True) | one_pair(tmp_path, "b", "en-de")
    config, loaded, vocabs = prepared = prepare(tmp_path, data)
    assert sorted(pairs_of(read_batches(prepared, 1))) == [
        (">>de<< en", "de"),
        (">>en<< fr", "en"),
        (">>fr<< en", "fr"),
    ]
    assert sorted(loaded.tags) == [">>de<<", ">>en<<", ">>fr<<"]
    assert vocabs.src.tokens == vocabs.tgt.tokens
    assert TrainConfig.parse(config.flat()).flat() == config.flat()
    for own_choice in ({"share_vocab": False}, {"tgt_vocab": str(tmp_path / "target")}):
        assert not prepare(tmp_path, data, **own_choice)[0].vocab.share_vocab


def test_directions_are_sampled_by_temperature_unless_a_weight_is_given(tmp_path):
    french = one_pair(tmp_path, "a", "en-fr", 60) | one_pair(tmp_path, "b", "en-fr", 30)
    data = french | one_pair(tmp_path, "c", "en-de", 10)
    assert drawn(tmp_path, data, 100, sampling_temperature=2) == {(">>fr<< en", "fr"): 75, (">>de<< en", "de"): 25}
    assert drawn(tmp_path, data, 100)[">>de<< en", "de"] == round(100 / (1 + 9 ** (1 / 5)))
    data["c"]["weight"] = 8
    assert drawn(tmp_path, data, 100)[">>de<< en", "de"] == 80


def test_own_prefixes_and_dual_training_bring_no_tags_or_other_defaults(tmp_path):
    data = one_pair(tmp_path, "a", "en-fr", 9, src_prefix="__fr__") | one_pair(
        tmp_path, "b", "en-de", src_prefix="__de__"
    )
    assert drawn(tmp_path, data, 10, transforms=["prefix"]) == {("__fr__ en", "fr"): 5, ("__de__ en", "de"): 5}
    assert not prepare(tmp_path, data, transforms=["prefix"])[0].vocab.share_vocab
    assert drawn(tmp_path, one_pair(tmp_path, "a", "en-fr"), 2, dual_training=True) == {
        ("en", "fr"): 1,
        ("fr", "en"): 1,
    }


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("b", {"both_ways": True, "tgt_lang": "fr"}, "src_lang|tgt_lang of every corpus"),
        ("valid", {}, "data.valid: tgt_lang is missing"),
        ("valid", {"src_lang": "cs", "tgt_lang": "fr", "both_ways": True}, "no training corpus translates into 'cs'"),
    ],
)
def test_a_direction_without_a_known_language_is_refused(tmp_path, name, options, message):
    with pytest.raises(UserError, match=message):
        prepare(tmp_path, one_pair(tmp_path, "a", "en-fr", both_ways=True) | corpus(tmp_path, name, ["x"], **options))


def test_every_corpus_named_for_validation_is_held_out_and_its_overlap_is_reported(tmp_path, caplog):
    data = corpus(tmp_path, "validated", ["Un  café", "b"]) | corpus(tmp_path, "valid_de", ["x", "un cafe\u0301", ""])
    with caplog.at_level(logging.WARNING):
        loaded = prepare(tmp_path, data | corpus(tmp_path, "valid", ["y"]) | corpus(tmp_path, "Validation2", ["z"]))[1]
    assert [each.corpus.name for each in loaded.corpora] == ["validated"]
    assert [each.name for each in loaded.validation] == ["valid", "valid_de", "Validation2"]
    [warning] = caplog.messages
    assert "valid_de" in warning and "training has 1 of its 3 sources too (line 2)" in warning


def test_each_direction_is_validated_apart_and_the_best_goes_by_the_mean(tmp_path):
    words = {"en": ["one cat", "two dogs"], "fr": ["un chat", "deux chiens"], "zh": ["我有一只猫", "他有两只狗"]}

    def named(name, source, target, **options):
        return corpus(tmp_path, name, words[source], words[target], src_lang=source, tgt_lang=target, **options)

    data = named("a", "en", "fr", both_ways=True) | named("b", "en", "zh")
    data |= named("valid", "en", "fr", both_ways=True) | named("valid_zh", "en", "zh")
    options = {"valid_metrics": ["BLEU"], "dump_preds": str(tmp_path / "dump"), "train_steps": 40, "valid_steps": 20}
    result = onmt.train(tiny_config(tmp_path, data=data, dropout=0, **options))
    scores = json.loads(result.metrics.read_text().splitlines()[-1])
    targets = {"valid.en-fr": "fr", "valid.fr-en": "en", "valid_zh": "zh"}
    for label, language in targets.items():
        assert (tmp_path / "dump" / f"{label}_step_40.txt").read_text().splitlines() == words[language]
    assert scores["BLEU/valid_zh"] == pytest.approx(100), "Chinese is scored by characters"
    for name in ("ppl", "BLEU"):
        for each in (scores, result.best_scores):
            assert each[name] == pytest.approx(sum(each[f"{name}/{label}"] for label in targets) / 3)
    assert onmt.Translator.load(result.checkpoint, tgt_lang="zh").translate(words["en"]) == words["zh"]

    with pytest.raises(UserError, match=r"lacks the language tag >>de<<\. Add `-update_vocab`"):
        more = corpus(tmp_path, "c", ["one cat"], ["eine Katze"], src_lang="en", tgt_lang="de")
        onmt.train(tiny_config(tmp_path / "tuned", data=more, train_from=str(result.checkpoint), train_steps=41))

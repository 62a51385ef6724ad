"""From corpora to batches."""

import collections
import contextlib
import itertools
import logging
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onmt.bin import build_vocab
from onmt.config.train_config import TrainConfig
from onmt.data import encoded
from onmt.data.batching import cut_batches
from onmt.data.joining import varied_pairs
from onmt.data.loader import Loader, Position
from onmt.data.prepare import load_data, load_vocabs, report_unknown_rates
from onmt.errors import UserError
from tests.support import bpe_codes, flags, sample_lines, tiny_config, write


def corpus(folder, name, sources, targets=None, **options):
    paths = {
        "path_src": write(folder / f"{name}.src", sources),
        "path_tgt": write(folder / f"{name}.tgt", targets or sources),
    }
    return {name: paths | options}


def prepare(folder, data=None, **options):
    config = TrainConfig.parse({"save_model": str(folder / "model"), "data": data} | options)
    loaded = load_data(config)
    return config, loaded, load_vocabs(config, loaded)


def read_batches(prepared, count, start=None, seed=1):
    """Each batch as text, with the position after it."""
    config, data, vocabs = prepared
    with contextlib.closing(Loader(data.corpora, vocabs, config.batches, seed).batches(start or Position())) as batches:
        planned = list(itertools.islice(batches, count))
    found = []
    for batch in planned:
        examples = batch.read()
        assert (batch.sentences, batch.target_tokens) == (len(examples), sum(len(t) + 1 for _, t in examples))
        text = [
            (" ".join(vocabs.src.tokens[i] for i in s), " ".join(vocabs.tgt.tokens[i] for i in t)) for s, t in examples
        ]
        found.append((text, batch.following))
    return found


def pairs_of(batches):
    return [pair for text, _ in batches for pair in text]


@given(
    st.lists(st.tuples(st.integers(1, 60), st.integers(1, 60)), max_size=80),
    st.integers(1, 200),
    st.sampled_from(["sents", "tokens"]),
    st.sampled_from([1, 4]),
)
def test_batches_hold_every_sentence_once_within_their_size(lengths, size, batch_type, multiple):
    lengths = np.array(lengths, int).reshape(-1, 2)
    batches = cut_batches(lengths, size, batch_type, multiple)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        if batch_type == "sents":
            assert len(batch) == size or batch is batches[-1]
        else:
            assert len(batch) == 1 or len(batch) * lengths[batch].max() <= size
            assert len(batch) < multiple or len(batch) % multiple == 0


@pytest.mark.parametrize("bucket_size", [20, 262144])
def test_each_epoch_is_the_whole_corpus_in_a_new_order(tmp_path, bucket_size):
    lines = [f"s{n}" for n in range(96)] + ["same"] * 4
    prepared = prepare(tmp_path, corpus(tmp_path, "a", lines), batch_size=10, bucket_size=bucket_size)
    sources = [source for source, _ in pairs_of(read_batches(prepared, 20))]
    assert sorted(sources[:100]) == sorted(sources[100:]) == sorted(lines)
    assert sources[:100] != sources[100:]
    assert max(map(lines.index, sources[:20])) > 50, "the first bucket comes from the file's start alone"


def test_weights_share_out_the_examples(tmp_path):
    data = corpus(tmp_path, "a", ["a"] * 90, weight=1) | corpus(
        tmp_path, "b", ["B"] * 10, weight=3, transforms=["lowercase", "prefix"], src_prefix="__x__"
    )
    batches = read_batches(prepare(tmp_path, data, batch_size=20), 5)
    assert collections.Counter(pairs_of(batches)) == {("a", "a"): 25, ("__x__ b", "b"): 75}


def test_short_pairs_are_joined_afresh_in_each_epoch_and_none_is_lost(tmp_path):
    data = corpus(tmp_path, "a", [f"s{n} ." for n in range(200)], [f"t{n}" for n in range(200)], join_pairs=0.5)
    options = {"transforms": ["prefix", "filtertoolong"], "src_prefix": "<p>", "batch_size": 200}
    epochs = [text for text, _ in read_batches(prepare(tmp_path, data, **options), 2)]
    assert set(epochs[0]) != set(epochs[1])
    for pairs in epochs:
        assert all(source == f"<p> {target.replace('t', 's').replace(' ', ' . ')} ." for source, target in pairs)
        assert sorted(" ".join(target for _, target in pairs).split()) == sorted(f"t{n}" for n in range(200))
        sizes = collections.Counter(len(target.split()) for _, target in pairs)
        assert sizes.keys() == {1, 2, 3, 4} and 97 <= sizes[1] <= 100
    pairs = pairs_of(read_batches(prepare(tmp_path, data, **options, src_seq_length=6), 1))
    assert len(" ".join(target for _, target in pairs).split()) == 200


@pytest.mark.parametrize("source", ["le petit chat dort .", "вот рыжий котёнок спит .", "यह राष्ट्र अचानक सोया ।"])
def test_made_up_words_go_into_both_sides_afresh_and_push_no_pair_over_the_limit(tmp_path, source):
    untouched = [("猫が寝る", "it sleeps"), ('<a id="1" lang="fr"> un chat </a>', '<a id="1" lang="fr"> a cat </a>')]
    sides = zip(*[(source, "the cat sleeps .")] * 50, *untouched, strict=True)
    data = corpus(tmp_path, "a", *sides, made_up_words=0.5)
    _, prepared, _ = prepare(tmp_path, data, transforms=["filtertoolong"], src_seq_length=60)
    first, second = (varied_pairs(prepared.corpora[0], list(range(52)), seed) for seed in (1, 2))
    assert first != second and [line.texts for line in first[50:]] == untouched
    made_up = set()
    for line in first[:50]:
        sources, targets = (collections.Counter(side.split()) for side in line.texts)
        added = sources - collections.Counter(source.split())
        assert added == targets - collections.Counter(["the", "cat", "sleeps", "."])
        assert len(source.split()) + sum(len(word.encode()) + 1 for word in added.elements()) <= 60
        assert [line.texts[1].split()[place] for place in (0, -1)] == ["the", "."]
        made_up |= added.keys()
    assert len(made_up - set(source.split())) > 5


def test_joined_chinese_gains_no_spaces(tmp_path):
    data = corpus(tmp_path, "a", ["Hi."] * 2, ["你好。"] * 2, join_pairs=1)
    [pair] = pairs_of(read_batches(prepare(tmp_path, data, transforms=["sentencepiece"]), 1))
    assert [side.replace(" ", "") for side in pair] == ["▁Hi.▁Hi.", "▁你好。你好。"]


def test_another_batch_size_goes_on_after_as_many_examples(tmp_path):
    config, data, vocabs = prepare(tmp_path, corpus(tmp_path, "a", [f"s{n}" for n in range(100)]), batch_size=10)
    batches = config.batches.model_copy(update={"batch_size": 5, "bucket_size": 50})
    assert Loader(data.corpora, vocabs, batches, 1).position_at(2.7) == Position(bucket=5, batch=4)


def test_dual_training_adds_the_other_direction(tmp_path):
    prepared = prepare(
        tmp_path,
        corpus(tmp_path, "a", ["l'eau"], ["it's"]),
        dual_training=True,
        transforms=["moses"],
        src_lang="fr",
        tgt_lang="en",
    )
    assert sorted(pairs_of(read_batches(prepared, 1))) == [("it &apos;s", "l&apos; eau"), ("l&apos; eau", "it &apos;s")]


def sampling_options(folder, kind):
    if kind == "none":
        return {}
    if kind == "sentencepiece":
        return {"transforms": [kind], "learn_subwords_size": 200, "src_subword_nbest": -1, "src_subword_alpha": 0.1}
    (folder / "codes").write_bytes(bpe_codes(sample_lines("train.fr", 300), 100))
    options = {
        "subword_model": str(folder / "codes"),
        "subword_type": "bpe",
        "onmttok_kwargs": {"mode": "space", "joiner_annotate": True},
    }
    both = {f"{side}_{key}": value for side in ("src", "tgt") for key, value in options.items()}
    return both | {"transforms": [kind], "src_subword_alpha": 0.3}


@pytest.mark.parametrize("kind", ["none", "sentencepiece", "bpe", "onmt_tokenize"])
def test_a_position_resumes_the_stream_and_sampling_differs_by_epoch(tmp_path, kind):
    data = corpus(tmp_path, "a", sample_lines("train.fr", 60), sample_lines("train.en", 60))
    prepared = prepare(tmp_path, data, batch_size=10, bucket_size=30, **sampling_options(tmp_path, kind))
    batches = read_batches(prepared, 12)
    for done in (2, 3, 7):
        assert read_batches(prepared, 12 - done, batches[done - 1][1]) == batches[done:]
    assert read_batches(prepared, 12, seed=2) != batches
    (first_sources, first_targets), (sources, targets) = (
        zip(*pairs_of(part), strict=True) for part in (batches[:6], batches[6:])
    )
    assert sorted(first_targets) == sorted(targets)
    assert (sorted(first_sources) == sorted(sources)) == (kind == "none")


@pytest.mark.parametrize("kind", ["none", "sentencepiece"])
def test_an_example_knows_its_corpus_line_and_texts(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(encoded, "_CHUNK_PAIRS", 7)
    lines = {"a": sample_lines("train.fr", 40), "b": sample_lines("valid.fr", 40)}
    for blank in (0, 6, 7, 8, 39):
        lines["a"][blank] = ""
    targets = [f"Line  {number}" for number in range(1, 41)]
    corpora = corpus(tmp_path, "a", lines["a"], targets, weight=35) | corpus(
        tmp_path, "b", lines["b"], targets, weight=40
    )
    config, data, vocabs = prepare(tmp_path, corpora, batch_size=75, **sampling_options(tmp_path, kind))
    loader = Loader(data.corpora, vocabs, config.batches, 1)
    with contextlib.closing(loader.batches(Position())) as batches:
        examples = next(batches).read()
    assert any(config.cache_dir.glob("text-*")) == (kind != "none"), "texts are copied only once they are needed"
    assert len({(example.origin.corpus, example.origin.line) for example in examples}) == 75
    for example in examples + loader.mixed_batch(0):
        origin, target = example.origin, "".join(vocabs.tgt.tokens[i] for i in example[1])
        assert origin.texts == (lines[origin.corpus][origin.line - 1], targets[origin.line - 1])
        assert target.replace("▁", "") == f"Line{origin.line}"


def test_a_fingerprint_stays_what_released_checkpoints_hold(tmp_path):
    options = {"transforms": ["lowercase", "prefix"], "src_prefix": "x", "dual_training": True, "legacy_text": True}
    assert prepare(tmp_path, corpus(tmp_path, "a", ["A b"], ["c"]), **options)[1].fingerprint == "d03ae8f5c0ae0f23e402"


def test_editing_the_codes_that_onmttok_arguments_name_changes_the_tokens(tmp_path):
    data, codes = corpus(tmp_path, "a", ["abc"]), tmp_path / "codes"
    options = {"transforms": ["onmt_tokenize"], "src_onmttok_kwargs": {"mode": "space", "bpe_model_path": str(codes)}}
    for merge, pieces in (("a b", "ab c"), ("b c</w>", "a bc")):
        write(codes, ["#version: 0.2", merge])
        assert pairs_of(read_batches(prepare(tmp_path, data, **options), 1)) == [(pieces, "abc")]


def test_a_pipe_is_refused_by_name_and_no_failure_is_cached(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="pipe is a pipe"):
        prepare(tmp_path, corpus(tmp_path, "a", ["a"], path_tgt=str(tmp_path / "pipe")))
    with pytest.raises(UserError, match="no usable pair"):
        prepare(tmp_path, corpus(tmp_path, "a", [""]))
    assert not any((tmp_path / "onmt_cache").glob("corpus-*"))


def test_workers_do_not_change_the_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(encoded, "_SLOW_CHUNK_PAIRS", 20)
    data = corpus(tmp_path, "a", sample_lines("train.fr", 100), sample_lines("train.en", 100))
    options = sampling_options(tmp_path, "sentencepiece") | {"batch_size": 10}
    alone, shared = (read_batches(prepare(tmp_path / str(n), data, num_workers=n, **options), 15) for n in (0, 2))
    assert alone == shared


def test_a_fault_that_is_read_while_workers_run_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(encoded, "_CHUNK_PAIRS", 2)
    data = corpus(tmp_path, "a", ["a b"] * 100, ["x"] * 90 + ["\0"] * 10)
    with pytest.raises(UserError, match="line 91: not UTF-8"):
        prepare(tmp_path, data, num_workers=2)


def test_dropped_pairs_are_counted_with_their_reasons(tmp_path, caplog):
    data = corpus(tmp_path, "a", ["a", "", "c", "d d d d", "e"], ["x", "y", " ", "w", "v v"])
    with caplog.at_level(logging.INFO):
        prepared = prepare(tmp_path, data, transforms=["filtertoolong"], src_seq_length=3, tgt_seq_length=4)
    assert sorted(pairs_of(read_batches(prepared, 1))) == [("a", "x"), ("e", "v v")]
    assert "2 pairs kept; 2 dropped (a side is blank: line 2, 3); 1 dropped (filtertoolong: line 4)" in caplog.text
    with pytest.raises(UserError, match=r"a\.src.*line 2, 3: a side is blank"):
        prepare(tmp_path, data, skip_empty_level="error")


def test_a_corpus_with_no_usable_pair_says_why(tmp_path):
    with pytest.raises(UserError, match=r"no usable pair; 1 dropped \(over the limit of 2,048 tokens: line 1\)"):
        prepare(tmp_path, corpus(tmp_path, "a", ["w " * 5000]))


def test_truncation(tmp_path):
    prepared = prepare(tmp_path, corpus(tmp_path, "a", ["a b c d"]), src_seq_length_trunc=2, tgt_seq_length_trunc=3)
    assert pairs_of(read_batches(prepared, 1)) == [("a b", "a b c")]


def test_a_subword_model_alone_tokenises_nothing(tmp_path):
    prepared = prepare(tmp_path, corpus(tmp_path, "a", ["▁a b"]), src_subword_model="not even there")
    assert pairs_of(read_batches(prepared, 1)) == [("▁a b", "▁a b")]


@pytest.mark.parametrize("overwrite", [False, True])
def test_what_was_built_for_one_corpus_is_not_used_for_another(tmp_path, overwrite):
    names = {key: str(tmp_path / key) for key in ("src_vocab", "tgt_vocab", "src_subword_model", "tgt_subword_model")}
    options = names | {
        "transforms": ["sentencepiece"],
        "learn_subwords": True,
        "learn_subwords_size": 100,
        "overwrite": overwrite,
    }
    prepare(tmp_path, corpus(tmp_path, "a", sample_lines("train.fr", 200)), **options)
    first = (tmp_path / "src_vocab").read_text()
    english = corpus(tmp_path, "a", sample_lines("train.en", 200))
    tokens = prepare(tmp_path, english, **options)[2].src.tokens
    assert (
        tokens
        == prepare(tmp_path / "fresh", english, transforms=["sentencepiece"], learn_subwords_size=100)[2].src.tokens
    )
    assert ((tmp_path / "src_vocab").read_text() == first) != overwrite


def test_a_vocabulary_that_the_user_made_or_edited_is_used(tmp_path):
    options = {"src_vocab": str(tmp_path / "vocab")}
    prepare(tmp_path, corpus(tmp_path, "a", ["a b"]), **options)
    write(tmp_path / "vocab", ["mine\t1"])
    assert prepare(tmp_path, corpus(tmp_path, "a", ["c"]), **options, overwrite=True)[2].src.tokens[4] == "mine"


def test_build_vocab_counts_everything_and_replaces_only_when_asked(tmp_path, capsys):
    config = tiny_config(
        tmp_path, data=corpus(tmp_path, "a", ["a b"] * 6000 + ["last b"]), src_vocab=str(tmp_path / "vocab")
    )
    assert build_vocab.main(flags(config)) == 0
    assert (tmp_path / "vocab").read_text() == "b\t6001\na\t6000\nlast\t1\n"
    assert build_vocab.main(flags(config | {"n_sample": 10})) == 1
    assert "-overwrite" in capsys.readouterr().err
    assert build_vocab.main([*flags(config | {"n_sample": 10}), "-overwrite"]) == 0
    assert (tmp_path / "vocab").read_text() == "a\t10\nb\t10\n"


def test_a_subword_vocabulary_restricts_the_pieces(tmp_path):
    data = corpus(tmp_path, "a", sample_lines("train.en", 200))
    options = {"transforms": ["sentencepiece"], "learn_subwords_size": 100}
    assert "▁the" in prepare(tmp_path, data, **options)[2].src.tokens
    (tmp_path / "mine.spm").write_bytes((tmp_path / "model.src.spm").read_bytes())
    allowed = {"src_subword_vocab": write(tmp_path / "allowed", ["▁the\t1", "▁to\t9"]), "src_vocab_threshold": 5}
    tokens = prepare(tmp_path, data, **options, **allowed, src_subword_model=str(tmp_path / "mine.spm"))[2].src.tokens
    assert "▁to" in tokens and "▁the" not in tokens


def test_blank_lines_after_one_sides_end_change_nothing(tmp_path):
    prepared = prepare(tmp_path, corpus(tmp_path, "a", ["a", "b", "", " "], ["x", "y"]), skip_empty_level="error")
    assert sorted(pairs_of(read_batches(prepared, 1))) == [("a", "x"), ("b", "y")]


@pytest.mark.parametrize("language", ["FR", "fr-CA"])
def test_a_language_code_in_another_form_keeps_its_rules(tmp_path, language):
    prepared = prepare(tmp_path, corpus(tmp_path, "a", ["l'eau"]), transforms="moses", src_lang=language, tgt_lang="en")
    assert pairs_of(read_batches(prepared, 1)) == [("l&apos; eau", "l &apos;eau")]


def test_the_unknown_share_counts_every_token_that_is_read_as_unknown(tmp_path, caplog):
    with caplog.at_level(logging.INFO):
        report_unknown_rates(*prepare(tmp_path, corpus(tmp_path, "a", ["a " * 1000] * 50 + ["<unk> <blank>"]))[1:])
    assert "0.004% of the training text is unknown (2 of 50,002 tokens)" in caplog.text


def test_a_corpus_only_adds_to_an_earlier_vocabulary_but_a_named_file_replaces_it(tmp_path):
    earlier = prepare(tmp_path, corpus(tmp_path, "a", ["old old both"]))[2]
    config, data, _ = prepare(tmp_path, corpus(tmp_path, "a", ["both new"]), tgt_vocab=write(tmp_path / "v", ["new"]))
    vocabs = load_vocabs(config, data, earlier=earlier)
    assert vocabs.src.tokens[:7] == [*earlier.src.tokens[:6], "new"] and len(vocabs.src) == 8
    assert "old" not in vocabs.tgt.ids


def test_build_vocab_never_replaces_its_corpus(tmp_path, capsys):
    config = tiny_config(tmp_path, src_vocab=str(tmp_path / "train.fr"), overwrite=True)
    assert build_vocab.main(flags(config)) == 2
    assert "also an input" in capsys.readouterr().err


def test_a_vocabulary_that_fits_nothing_is_refused(tmp_path):
    with pytest.raises(UserError, match="src_vocab: nearly every token is unknown"):
        report_unknown_rates(
            *prepare(tmp_path, corpus(tmp_path, "a", ["a"]), src_vocab=write(tmp_path / "v", ["a,5"]))[1:]
        )

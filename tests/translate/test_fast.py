"""`-fast`: the shortlist, pruning, and the choice of an engine."""

import collections
import dataclasses

import pytest

import onmt
from onmt.bin.release_model import main as release
from onmt.checkpoint.averaging import average_checkpoints
from onmt.checkpoint.storage import load_checkpoint, save_checkpoint
from onmt.config.translation import SearchOptions
from onmt.data.protect import SLOTS
from onmt.data.shortlist import ALWAYS, SHORTLIST_ASSET, format_shortlist, read_shortlist
from onmt.data.vocab import BYTES, FILLER, is_word
from onmt.translate import narrowing, search
from onmt.translate.ctranslate2_engine import CTranslate2Engine
from onmt.translate.engine import Hypothesis, Query
from onmt.translate.greedy_first import greedy_first
from tests.support import ARCHITECTURES, sample_lines, tiny_config, write
from tests.translate.test_translating import LINES, PIECES, each_architecture, each_engine, run

pytestmark = pytest.mark.xdist_group("trained models")


def shortlist_of(path):
    return read_shortlist(load_checkpoint(path).assets[SHORTLIST_ASSET])


def with_shortlist(model, path, shortlist):
    checkpoint = load_checkpoint(model)
    assets = {name: content for name, content in checkpoint.assets.items() if name != SHORTLIST_ASSET}
    assets |= {SHORTLIST_ASSET: format_shortlist(shortlist)} if shortlist else {}
    save_checkpoint(dataclasses.replace(checkpoint, assets=assets), path)
    return path


def test_training_links_rare_words_and_going_on_forgets_none(tmp_path):
    def train(name, numbers, **options):
        pairs = {
            "path_src": [f"le s{n} s{n + 1}" for n in numbers],
            "path_tgt": [f"the t{n + 1} t{n}" for n in numbers],
        }
        data = {name: {key: write(tmp_path / f"{name}.{key}", lines) for key, lines in pairs.items()}}
        return onmt.train(tiny_config(tmp_path / name, data=data, **options)).last_checkpoint

    first = train("first", range(400), train_steps=1)
    shortlist = shortlist_of(first)
    assert list(filter(is_word, shortlist[ALWAYS])) == ["the"]
    assert all(f"t{n}" in shortlist[f"s{n}"] and len(shortlist[f"s{n}"]) <= 3 for n in range(400))
    second = train("second", range(20), train_steps=2, train_from=str(first))
    assert "t300" in shortlist_of(second)["s300"] and "t5" in shortlist_of(second)[ALWAYS]
    assert read_shortlist(average_checkpoints([first, second]).assets[SHORTLIST_ASSET]) == shortlist_of(second)


def test_a_shortlist_always_has_the_bytes_and_the_slots_but_no_filler(trained):
    assert set(BYTES[32:]) < set(shortlist_of(trained(**PIECES))[ALWAYS])
    assert FILLER not in str(list(shortlist_of(trained(**PIECES)).values()))
    protecting = trained(transforms=["protect", "moses"])
    slots = set(SLOTS) & load_checkpoint(protecting).vocabs.tgt.ids.keys()
    assert slots and slots < set(shortlist_of(protecting)[ALWAYS])


@each_engine
def test_only_listed_tokens_are_written_and_a_prefix_needs_no_listing(trained, tmp_path, monkeypatch, engine):
    monkeypatch.setattr(narrowing, "_SIZE_MULTIPLE", 1)
    tokens = list(filter(is_word, load_checkpoint(trained()).vocabs.tgt.tokens))
    listed = {ALWAYS: tokens[:6], "Le": tokens[6::2], "La": tokens[7::2]}
    translator = onmt.Translator.load(with_shortlist(trained(), tmp_path / "m.pt", listed), engine=engine)
    assert {token for each in translator.n_best(LINES) for token in each[0].tokens} - set(tokens[:6])
    for start in ("Le", "La", "Les"):  # each changes the tokens' places
        lines = [line for line in LINES if line.split()[0] == start]
        written = {token for each in translator.n_best(lines, fast=True) for token in each[0].tokens}
        assert written and written <= {"<unk>", *tokens[:6], *listed.get(start, ())}
        assert translator.n_best(lines[:1], [tokens[-1]], fast=True)[0][0].tokens[0] == tokens[-1]


@each_engine
def test_fast_keeps_spans_and_most_translations(trained, tmp_path, engine):
    model, spans = trained(transforms=["protect", "moses"]), ["{0}", "https://example.org/a?b=C", "😀", "Ελένη", "東京"]
    lines = [*LINES, "{} a vu {} et {} avec {} à {}.".format(*spans)]
    same = ["-precision", "fp32"] if engine == "pytorch" else ["-quantization", "int8"]  # rounding sways this model
    exact, fast = (run(model, tmp_path, lines, "-engine", engine, *same, *words) for words in ([], ["-fast"]))
    assert sum(map(str.__eq__, exact, fast, strict=True)) > len(LINES) * 0.6
    assert all(span in fast[-1] for span in spans)


@each_architecture
def test_pruning_drops_rows_and_a_wide_margin_changes_nothing(trained, monkeypatch, architecture):
    translator, rows, advance = onmt.Translator.load(trained(architecture)), [], search.Search.advance
    translator.engine.shortlist = None
    monkeypatch.setattr(search.Search, "advance", lambda *given: rows.append(len(given[1])) or advance(*given))

    def searched(**options):
        rows.clear()
        rules = {"block_ngram_repeat": 2, "min_length": 3, "coverage_penalty": "wu", "beta": 0.1}
        found = translator.n_best(LINES, ["The"] + [""] * (len(LINES) - 1), **rules | options)
        return [each[0].text for each in found], sum(rows)

    monkeypatch.setattr(search, "PRUNING_MARGIN", 0.5)
    (exact, all_rows), (_, fewer_rows) = searched(), searched(fast=True)
    assert fewer_rows < 0.9 * all_rows
    monkeypatch.setattr(search, "PRUNING_MARGIN", 1e9)
    assert searched(fast=True)[0] == exact


@pytest.mark.parametrize("options", [{"n_best": 3}, {"beam_size": 1}, {"random_sampling_topk": 5, "seed": 1}])
def test_waiting_for_the_device_less_often_changes_nothing(trained, monkeypatch, options):
    translator = onmt.Translator.load(trained(), max_length_ratio=0.6, **options)

    def searched():
        found = translator.n_best(LINES, with_attention=True)
        return [(each.text, each.was_cut, each.attention.argmax(1).tolist()) for ranks in found for each in ranks]

    at_each_step = searched()
    monkeypatch.setitem(search.STEPS_BETWEEN_WAITS, "cpu", 4)
    assert searched() == at_each_step


def test_fast_takes_ctranslate2_only_where_it_can_do_the_job(trained):
    def engine(model, **options):
        return onmt.Translator.load(model, fast=True, **options).engine

    assert engine(trained()).translator.compute_type.startswith("int8")
    assert engine(trained(), quantization="int8").translator
    others = [engine(trained(), **each) for each in ({"random_sampling_topk": 5}, {"precision": "fp32"})]
    others += [engine(trained("lstm")), engine(list(map(trained, ARCHITECTURES)))]
    assert all(not isinstance(each, CTranslate2Engine) and each.shortlist for each in others)


def test_a_release_learns_a_missing_shortlist_from_files_as_people_save_them(trained, tmp_path, capsys):
    bare = with_shortlist(trained(), tmp_path / "bare.pt", None)
    run(bare, tmp_path, LINES[:2], "-fast")
    assert "has no shortlist" in capsys.readouterr().err
    for language in ("fr", "en"):
        text = "\r\n".join([*sample_lines(f"train.{language}", 2000), "", ""])
        (tmp_path / language).write_bytes(text.encode("utf-8-sig"))
    words = ["-m", str(bare), "-o", str(tmp_path / "out"), "-format", "ctranslate2", "-shortlist", str(tmp_path / "fr")]
    assert release(words) == 2 and release([*words, write(tmp_path / "short", ["a"])]) == 1
    assert release([*words, str(tmp_path / "en")]) == 0
    assert read_shortlist((tmp_path / "out" / SHORTLIST_ASSET).read_bytes()) == shortlist_of(trained())
    capsys.readouterr()
    assert len(run(tmp_path / "out", tmp_path, LINES[:2], "-fast")) == 2 and not capsys.readouterr().err


def test_a_multilingual_models_shortlist_takes_the_languages_from_the_files_names(tmp_path, capsys):
    config = tiny_config(tmp_path, pairs=30, train_steps=1, transforms=["moses"], src_lang="fr", tgt_lang="en")
    corpus = config["data"]["sample"]
    model = onmt.train(config, data={"sample": corpus | {"both_ways": True}}).checkpoint
    words, files = ["-m", str(model), "-o", str(tmp_path / "out.pt"), "-shortlist"], list(corpus.values())
    assert release([*words, files[0], write(tmp_path / "train.txt", ["a"])]) == 2
    assert "as in `train.fr`" in capsys.readouterr().err
    assert release([*words, *files, *files[::-1]]) == 0 and shortlist_of(tmp_path / "out.pt") == shortlist_of(model)


def test_a_direction_without_a_corpus_is_not_held_to_a_shortlist(tmp_path):
    config = tiny_config(tmp_path, pairs=30, train_steps=1, tgt_lang="en")
    data = {code: config["data"]["sample"] | {"src_lang": code, "both_ways": True} for code in ("fr", "de")}
    assert SHORTLIST_ASSET not in load_checkpoint(onmt.train(config, data=data).checkpoint).assets


@pytest.mark.parametrize(("count", "sure_every", "greedy_searches"), [(10, 2, 10), (300, 2, 300), (300, 7, 19)])
def test_only_doubtful_sentences_get_a_beam_and_hard_text_gets_it_at_once(count, sure_every, greedy_searches):
    searched = collections.Counter()

    def searching(queries, options):
        searched[options.beam_size] += len(queries)
        return [
            [Hypothesis([*each.source, options.beam_size], -(each.source[0] % sure_every), False)] for each in queries
        ]

    found = greedy_first(searching, [Query([n], [], 9, 0) for n in range(count)], SearchOptions.parse({}))
    assert [ranks[0].ids[0] for ranks in found] == list(range(count)) and searched[1] == greedy_searches
    assert found[0][0].ids[1] == 1 and all(found[n][0].ids[1] == 5 for n in range(count) if n % sure_every)


def test_a_student_starts_from_its_teachers_first_and_last_decoder_layers(tmp_path):
    teacher = onmt.train(tiny_config(tmp_path, layers=3, train_steps=1)).last_checkpoint
    words = ["-m", str(teacher), "-o", str(tmp_path / "start.pt"), "-dec_layers"]
    assert release([*words, "4"]) == 2 and release([*words, "2"]) == 0
    whole, start = (load_checkpoint(path).build_model() for path in (teacher, tmp_path / "start.pt"))
    assert len(start.encoder.transformer) == 3
    for kept, original in zip(start.decoder.layers, whole.decoder.layers[::2], strict=True):
        assert kept.feed_forward.w_1.weight.equal(original.feed_forward.w_1.weight)

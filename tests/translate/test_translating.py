"""One line out for each line in, whatever the batch."""

import contextlib
import gzip
import io
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import onmt
from onmt.bin import translate
from onmt.checkpoint.storage import load_checkpoint, save_checkpoint
from onmt.config.translation import EngineOptions
from onmt.data.vocab import FILLER, is_word
from onmt.translate import ctranslate2_engine
from onmt.translate.choices import best_candidates
from tests.support import ARCHITECTURES, sample_lines, write

pytestmark = pytest.mark.xdist_group("trained models")
each_architecture = pytest.mark.parametrize("architecture", ARCHITECTURES)
each_engine = pytest.mark.parametrize("engine", ["pytorch", "ctranslate2"])
LINES = sample_lines("test.fr", 40)
PIECES = {
    "transforms": ["sentencepiece", "prefix", "suffix"],
    "learn_subwords_size": 300,
    "tgt_prefix": "__en__",
    "tgt_suffix": "__end__",
}


def run(model, folder, lines, *words, status=0):
    arguments = ["-model", model, "-src", write(folder / "in.txt", lines), "-output", folder / "out.txt", *words]
    assert translate.main(list(map(str, arguments))) == status
    return (folder / "out.txt").read_text().split("\n")[:-1]


@given(
    st.integers(1, 3),
    st.integers(1, 6),
    st.sampled_from([5, 8, 37, 64, 96, 1000]),
    st.integers(1, 12),
    st.integers(0, 99),
)
def test_searching_groups_finds_the_best_candidates(sentences, rows, size, beam, seed):
    generator = torch.Generator().manual_seed(seed)
    log_probs, scores = (
        torch.randn(sentences, rows, size, generator=generator),
        torch.randn(sentences, rows, generator=generator),
    )
    row, token = best_candidates(log_probs.flatten(0, 1), torch.arange(sentences * rows).view(-1, rows), scores, beam)
    assert torch.equal(
        row * size + token, (log_probs + scores[:, :, None]).flatten(1).topk(min(beam, rows * size)).indices
    )


@each_architecture
@pytest.mark.parametrize(
    "options",
    [
        {"n_best": 3, "max_length_ratio": 0.3},
        {"beam_size": 1},
        {"block_ngram_repeat": 1, "min_length": 6, "coverage_penalty": "wu", "beta": 0.3, "replace_unk": True},
        {"random_sampling_topp": 0.9, "seed": 3, "n_best": 2},
    ],
    ids=["beam", "greedy", "constrained", "sampled"],
)
def test_the_batch_does_not_matter(trained, architecture, options):
    translator = onmt.Translator.load(trained(architecture), **options)
    alone, together = (
        [each for found in translator.n_best(LINES, batch_size=size) for each in found] for size in (1, 64)
    )
    assert [each.text for each in alone] == [each.text for each in together]
    assert [each.score for each in alone] == pytest.approx([each.score for each in together], abs=1e-4)


@each_architecture
def test_batches_side_by_side_give_the_same_lines_and_leave_the_threads_as_they_were(trained, architecture):
    translator, threads = onmt.Translator.load(trained(architecture), batch_size=7), torch.get_num_threads()
    in_turn = translator.translate(LINES)
    torch.set_num_threads(3)
    try:
        assert translator.translate(LINES) == in_turn and torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)


@each_architecture
def test_a_translations_score_is_its_log_probability(trained, architecture):
    translator = onmt.Translator.load(trained(architecture), length_penalty="none", transforms=[])
    found = {line: each[0] for line, each in zip(LINES, translator.n_best(LINES), strict=True) if not each[0].was_cut}
    scores = translator.score(found, [each.text for each in found.values()])
    assert len(found) > 30 and scores == pytest.approx([each.score for each in found.values()], abs=1e-4)


def test_blank_lines_stay_blank_and_in_place(trained, tmp_path):
    first, last = onmt.Translator.load(trained()).translate(LINES[:2])
    assert run(trained(), tmp_path, [LINES[0], "", " \t", LINES[1]]) == [first, "", "", last]
    two_best = run(trained(), tmp_path, [LINES[0], "", LINES[1]], "-n_best", 2, "-with_score")
    without_blank = run(trained(), tmp_path, LINES[:2], "-n_best", 2)
    assert [line.split("\t")[0] for line in two_best] == [*without_blank[:2], "", "", *without_blank[2:]]
    assert two_best[2:4] == ["\t0.0"] * 2
    assert run(trained(), tmp_path, []) == []


def test_an_overlong_line_is_named_and_the_rest_is_translated(trained, tmp_path, capsys):
    found = run(trained(), tmp_path, [LINES[0], "mot " * 5000, "<s> </s> <blank>", LINES[1]], status=1)
    assert found[::3] == onmt.Translator.load(trained()).translate(LINES[:2]) and found[1] == ""
    assert "in.txt, line 2: over the limit of 2,048 tokens" in capsys.readouterr().err
    with pytest.raises(onmt.UserError, match="Sentence 2 is over the limit"):
        onmt.Translator.load(trained()).translate(["a", "mot " * 5000])


def test_cut_translations_and_unknown_text_are_reported(trained, tmp_path, capsys):
    assert len(run(trained(), tmp_path, ["xx yy zz"], "-max_length", 2, "-transforms")[0].split()) == 2
    log = capsys.readouterr().err
    assert "line 1: the translation reached the length limit" in log and "100% of the source is unknown" in log


def test_bad_input_does_not_cost_the_old_output(trained, tmp_path, capsys):
    write(tmp_path / "out.txt", ["precious"])
    (tmp_path / "bad.txt").write_bytes(b"bon\n" * 3000 + b"caf\xe9\n")
    assert run(trained(), tmp_path, [], "-src", tmp_path / "bad.txt", status=1) == ["precious"]
    assert "bad.txt, line 3001" in capsys.readouterr().err
    assert run(tmp_path / "none.pt", tmp_path, ["a"], status=1) == ["precious"]
    assert run(trained(), tmp_path, ["a"], "-src", tmp_path / "out.txt", status=2) == ["precious"]
    assert run(trained(), tmp_path, ["a"], "-dump_beam", "x", status=2) == ["precious"]


def test_standard_streams_are_translated_as_they_come(trained, monkeypatch):
    output, seen = io.BytesIO(), []

    class Pipe(io.BytesIO):
        def readline(self, size):
            seen.append(output.getvalue().count(b"\n"))
            return super().readline(size)

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe("\r\n".join(LINES[:3]).encode("utf-8-sig"))))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output))
    assert translate.main(["-model", str(trained()), "-src", "-", "-output", "-", "-batch_size", "1"]) == 0
    assert output.getvalue().decode().splitlines() == onmt.Translator.load(trained()).translate(LINES[:3])
    assert seen == [0, 1, 2, 3]


def test_gzip_in_and_out(trained, tmp_path):
    (tmp_path / "in.gz").write_bytes(gzip.compress(LINES[0].encode()))
    assert (
        translate.main(["-model", str(trained()), "-src", str(tmp_path / "in.gz"), "-output", str(tmp_path / "out.gz")])
        == 0
    )
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()).decode().splitlines() == onmt.Translator.load(
        trained()
    ).translate(LINES[:1])


def test_a_model_carries_its_subwords_and_does_not_split_twice(trained, tmp_path):
    (tmp_path / "moved.pt").write_bytes(trained(**PIECES).read_bytes())
    translator = onmt.Translator.load(tmp_path / "moved.pt")
    raw = [found[0] for found in translator.n_best(LINES)]
    assert all(each.tokens[0] == "__en__" and "▁" not in each.text and "__" not in each.text for each in raw)
    pieces = [" ".join(translator.read(line).tokens) for line in LINES]
    assert translator.translate(pieces) == [" ".join(each.tokens) for each in raw]
    assert onmt.Translator.load(tmp_path / "moved.pt", transforms=PIECES["transforms"]).translate(pieces) == [
        each.text for each in raw
    ]


def test_replace_unk_copies_the_raw_source_word(trained, tmp_path):
    translator = onmt.Translator.load(trained("lstm", tgt_vocab_size=40, src_vocab_size=40))
    lines = ["Zorglub", *LINES]
    assert sum("<unk>" in text for text in translator.translate(lines)) > 20
    assert not any("<unk>" in text for text in translator.translate(lines, replace_unk=True))
    assert not any("<unk>" in text for text in translator.translate(lines, ban_unk_token=True))
    assert "Zorglub" in translator.translate(lines, replace_unk=True)[0]
    table = write(tmp_path / "table", ["Zorglub ||| Zed", ""])
    assert "Zed" in translator.translate(lines, replace_unk=True, phrase_table=table)[0]


def test_prefixes_and_given_targets(trained, tmp_path, capsys):
    starts = write(tmp_path / "starts", ["Zorglub and", "", "We"])
    found = run(trained(), tmp_path, LINES[:3], "-tgt", starts, "-tgt_file_prefix")
    assert found[0].startswith("Zorglub and") and found[2].startswith("We")
    assert found[1] == onmt.Translator.load(trained()).translate(LINES[1:2])[0]
    run(trained(), tmp_path, LINES[:3], "-tgt", starts, "-tgt_scores", tmp_path / "scores", "-verbose", "-attn_debug")
    scores = list(map(float, (tmp_path / "scores").read_text().split()))
    assert scores == pytest.approx(onmt.Translator.load(trained()).score(LINES[:3], ["Zorglub and", "", "We"]))
    assert f"GOLD SCORE: {scores[2]:.4f}" in capsys.readouterr().err


def test_samples_follow_the_distribution(trained):
    translator = onmt.Translator.load(
        trained(), max_length=1, length_penalty="none", beam_size=1000, n_best=1000, seed=1
    )

    def draw(**options):
        return translator.n_best([LINES[0]], **options)[0]

    samples = draw(random_sampling_topk=-1)
    share = sum(each.text == samples[0].text for each in samples) / 1000
    assert share == pytest.approx(torch.tensor(samples[0].score).exp().item(), abs=0.06)
    assert all(is_word(token) or token == "<unk>" for each in samples for token in each.tokens)
    assert len({each.text for each in draw(random_sampling_topk=3, random_sampling_temp=50)}) == 3
    assert len({each.text for each in draw(random_sampling_topp=1e-6)}) == 1
    assert [each.text for each in draw(random_sampling_topk=-1, seed=2)] != [each.text for each in samples]


def test_ensembles(trained):
    models, empty = [trained(name) for name in ARCHITECTURES], [""] * len(LINES)
    twice, once = (onmt.Translator.load(paths).translate(LINES) for paths in ([models[0]] * 2, models[0]))
    assert twice == once
    probs = torch.tensor([onmt.Translator.load(model).score(LINES, empty) for model in models]).exp()
    mixed = onmt.Translator.load(models, avg_raw_probs=True).score(LINES, empty)
    assert mixed == pytest.approx(probs.mean(0).log().tolist(), abs=1e-4)
    with pytest.raises(onmt.UserError, match="different vocabularies"):
        onmt.Translator.load([models[0], trained(**PIECES)])


def test_one_string_is_not_taken_for_its_letters(trained):
    with pytest.raises(onmt.UserError, match="list of sentences"):
        onmt.Translator.load(trained()).translate("Bonjour")


def test_a_batch_that_runs_out_of_memory_is_halved(trained, monkeypatch):
    translator = onmt.Translator.load(trained())
    roomy, search = translator.translate(LINES), translator.engine.search

    def cramped(queries, *arguments):
        if len(queries) > 3:
            raise torch.OutOfMemoryError
        return search(queries, *arguments)

    monkeypatch.setattr(translator.engine, "search", cramped)
    assert translator.translate(LINES) == roomy


def test_a_stray_mark_is_raw_text(trained):
    source = onmt.Translator.load(trained(**PIECES)).read("Le chat ▁ dort dans le jardin ce soir.")
    assert not source.sentences[0].stays_split


@each_engine
def test_fillers_and_padding_are_never_written(trained, tmp_path, engine):
    checkpoint = load_checkpoint(trained(**PIECES))
    vocab, bias = checkpoint.vocabs.tgt, checkpoint.weights["generator.bias"].clone()
    tempting = [token for token in vocab.tokens if token.startswith(FILLER)] + ["<blank>", "<s>", "<0x00>"]
    bias[[vocab.ids[token] for token in tempting]] = 20
    save_checkpoint(replace(checkpoint, weights=checkpoint.weights | {"generator.bias": bias}), tmp_path / "weak.pt")
    found = onmt.Translator.load(tmp_path / "weak.pt", engine=engine).n_best(LINES[:5], n_best=5)
    written = {token for ranks in found for each in ranks for token in each.tokens}
    assert len(tempting) > 3 and len(written) > 3 and written.isdisjoint(tempting)


@each_engine
def test_a_paragraph_is_its_sentences_and_keeps_its_spans(trained, tmp_path, engine):
    model = trained(transforms=["protect", "moses"])
    spans = ["{0}", "%s", "https://example.org/a?b=C", "<b>", "</b>", "😀", "Łukasz"]
    marked = "{} a vu {} sur {}. Le {}chat{} dort {} avec {}.".format(*spans)
    *alone, together, kept = run(model, tmp_path, [*LINES[:3], " ".join(LINES[:3]), marked], "-engine", engine)
    assert together == " ".join(alone) and [kept.count(span) for span in spans] == [1] * len(spans)
    assert run(model, tmp_path, [" ".join(LINES[:3])], "-split_sentences", "false") != [together]


def test_attention_over_a_paragraph_stays_within_each_sentence(trained):
    translator = onmt.Translator.load(trained())
    first, both = (ranks[0] for ranks in translator.n_best([LINES[0], " ".join(LINES[:2])], with_attention=True))
    rows, columns = first.attention.shape
    assert both.attention.shape == (len(both.tokens), len(translator.read(" ".join(LINES[:2])).tokens))
    assert not both.attention[:rows, columns:].any() and not both.attention[rows:, :columns].any()


def test_finishing_the_beam_finds_translations_that_score_higher(trained):
    translator = onmt.Translator.load(trained())
    first, finished = (
        torch.tensor([ranks[0].score for ranks in translator.n_best(LINES, finish_beam=each)]) for each in (False, True)
    )
    assert finished.sum() > first.sum() and (finished >= first - 1e-5).all()


@pytest.mark.parametrize("installed", [False, True])
def test_ctranslate2_on_a_gpu_gets_its_cublas_or_names_the_package(tmp_path, monkeypatch, installed):
    loaded = []

    def translate_batch(*_, **__):
        if not loaded:
            raise RuntimeError("Library libcublas.so.12 is not found or cannot be loaded")

    if installed:
        write(tmp_path / "nvidia/cublas/lib/libcublas.so.12", [])
        write(tmp_path / "nvidia_cublas_cu12-12.9.dist-info/METADATA", ["Name: nvidia-cublas-cu12"])
        write(tmp_path / "nvidia_cublas_cu12-12.9.dist-info/RECORD", ["nvidia/cublas/lib/libcublas.so.12,,"])
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    translator = SimpleNamespace(translate_batch=translate_batch, num_translators=1)
    monkeypatch.setitem(
        sys.modules,
        "ctranslate2",
        SimpleNamespace(Translator=lambda *_, **__: translator, get_cuda_device_count=lambda: 1),
    )
    monkeypatch.setattr(ctranslate2_engine.ctypes, "CDLL", loaded.append)
    with contextlib.nullcontext() if installed else pytest.raises(onmt.UserError, match="install nvidia-cublas-cu12"):
        ctranslate2_engine.CTranslate2Engine(tmp_path, None, EngineOptions(device="cuda"), {})
    assert loaded == [str(tmp_path / "nvidia/cublas/lib/libcublas.so.12")] * installed

import itertools
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics.lib_ter import BeamEditDistance, translation_edit_rate

from onmt.errors import ConfigError, UserError
from onmt.evaluation import Scorer, higher_is_better, metric_name
from onmt.evaluation.edit_rate import _Distances, count_edits

METRICS = ["BLEU", "chrF", "chrF++", "TER", "METEOR", "ROUGE-L", "precision"]
REFERENCES = [
    ["The dog bit the man.", "It was not unexpected.", "The man bit him first."],
    ["A dog had bitten a man.", "No one was surprised.", "The man had bitten the dog."],
]
HYPOTHESES = ["the man bit The dog.", "It wasn't surprising.", "The man had just bitten him."]


def score(metric, hypothesis, *references, **options):
    return Scorer([metric], [[line] for line in references], **options).score([hypothesis])[metric]


def test_names_take_any_case():
    assert [metric_name(name) for name in ("bleu", "CHRF", "rouge_l")] == ["BLEU", "chrF", "ROUGE-L"]
    assert [name for name in METRICS if not higher_is_better(name.lower())] == ["TER"]
    with pytest.raises(ConfigError, match="Did you mean 'BLEU'"):
        metric_name("blue")


@pytest.mark.parametrize(("lowercase", "tokenize"), [(False, "13a"), (True, "none")])
def test_scores_and_signatures_are_sacrebleus(lowercase, tokenize):
    theirs = {
        "BLEU": sacrebleu.BLEU(lowercase, tokenize=tokenize),
        "chrF": sacrebleu.CHRF(lowercase=lowercase),
        "chrF++": sacrebleu.CHRF(lowercase=lowercase, word_order=2),
        "TER": sacrebleu.TER(),
    }
    expected = {name: metric.corpus_score(HYPOTHESES, REFERENCES).score for name, metric in theirs.items()}
    scorer = Scorer(list(theirs), REFERENCES, lowercase, tokenize)
    assert scorer.signatures == {name: str(metric.get_signature()) for name, metric in theirs.items()}
    assert scorer.score(HYPOTHESES) == pytest.approx(expected)


def test_ter_options():
    assert score("TER", "A b.", "a b.") == 0
    assert score("TER", "A b.", "a b.", ter_case_sensitive=True) == 50
    assert score("TER", "a b.", "a b .", ter_normalized=True) == 0


@given(*[st.lists(st.sampled_from(["un", "deux", "trois", "à", "b"]), max_size=14)] * 2)
def test_edits_are_sacrebleus(hypothesis, reference):
    assert count_edits(hypothesis, reference) == translation_edit_rate(hypothesis, reference)[0]


def test_distances_are_sacrebleus_on_both_sides_of_the_edge_of_its_band():
    shared = [f"w{index}" for index in range(40)]
    for before, after in itertools.product([0, 10, 23, 24, 25, 26, 35], repeat=2):
        for words, reference in itertools.permutations([["x"] * before + shared, shared + ["y"] * after]):
            assert _Distances(reference)(words)[0] == BeamEditDistance(reference)(words)[0]


def test_distances_of_long_lines_are_sacrebleus():
    random = np.random.default_rng(0)
    for sizes in [*random.integers(40, 130, (30, 2)), (2, 130), (130, 2)]:
        words, reference = (list(map(str, random.integers(12, size=size))) for size in sizes)
        distances = _Distances(reference)
        assert distances(words)[0] == distances._within_band(words) == BeamEditDistance(reference)(words)[0]


def test_precision_counts_reference_positions_over_the_corpus():
    scorer = Scorer(["precision"], [["a b c d", "e f"]])
    assert scorer.score(["a c c", "x f g h"])["precision"] == pytest.approx(100 * 3 / 6)
    assert score("precision", "a b", "x y z", "a y") == 50
    assert score("precision", "A b", "a b", lowercase=True) == 100


def test_rouge_l_keeps_accented_words_apart():
    precision, recall = 2 / 3, 2 / 4
    expected = 100 * 2.44 * precision * recall / (recall + 1.44 * precision)
    assert score("ROUGE-L", "où est là", "où il est la") == pytest.approx(expected)


def test_meteor_matches_stems_in_the_language_given():
    all_three_in_order = pytest.approx(100 * (1 - 0.5 / 3**3))
    assert score("METEOR", "The cats sleep", "the cat sleeps") == all_three_in_order
    assert score("METEOR", "les chevaux mangeaient", "les cheval mangeait", meteor_language="fr") == (
        all_three_in_order
    )
    assert score("METEOR", "cats", "cat", meteor_language="other") == 0


def test_meteor_matches_synonyms_from_a_wordnet_without_lexnames(tmp_path):
    for part in ("noun", "verb", "adj", "adv"):
        for name in (f"index.{part}", f"data.{part}", f"{part}.exc"):
            (tmp_path / name).touch()
    (tmp_path / "data.adj").write_text("  1 WordNet 3.0 Copyright\n")
    (tmp_path / "data.noun").write_text("00000000 06 n 02 car 0 auto 0 000 | a vehicle\n")
    (tmp_path / "index.noun").write_text("auto n 1 0 1 0 00000000\ncar n 1 0 1 0 00000000\n")
    scorer = Scorer(["METEOR"], [["a red auto"]], wordnet=tmp_path)
    assert "syn:wordnet-3.0" in scorer.signatures["METEOR"]
    assert scorer.score(["a red car"]) == scorer.score(["a red auto"])
    assert score("METEOR", "a red car", "a red auto") < 70


def test_blank_lines_score_nothing():
    scores = Scorer(METRICS, [["a b c d", ""]]).score(["", ""])
    assert scores == {**dict.fromkeys(METRICS, 0), "TER": 100}


def test_a_blank_reference_is_an_absent_one():
    halves = [" ".join(line.split()[:4]) for line in REFERENCES[0]]
    alone = Scorer(METRICS, REFERENCES[:1]).score(halves)
    assert Scorer(METRICS, [REFERENCES[0], ["", " ", ""]]).score(halves) == alone
    assert alone["BLEU"] < 80
    assert Scorer(METRICS, [[*REFERENCES[0], ""]]).score([*halves, "has no reference"]) == alone

    partial = Scorer(["BLEU", "TER"], [REFERENCES[0], ["", *REFERENCES[1][1:]]])
    absent = [REFERENCES[0], [None, *REFERENCES[1][1:]]]
    expected = {"BLEU": sacrebleu.corpus_bleu(halves, absent).score, "TER": sacrebleu.corpus_ter(halves, absent).score}
    assert partial.score(halves) == pytest.approx(expected)
    assert partial.signatures["BLEU"].startswith("nrefs:var")


def test_decomposed_text_scores_like_composed_text():
    references, hypotheses = (
        ["L'été est très chaud à Hà Nội.", "한국어 문장 하나"],
        ["L'été est chaud à Hà Nội.", "한국어 문장"],
    )
    nfd_references, nfd = ([unicodedata.normalize("NFD", line) for line in text] for text in (references, hypotheses))
    expected = Scorer(METRICS, [references]).score(hypotheses)
    assert Scorer(METRICS, [references]).score(nfd) == Scorer(METRICS, [nfd_references]).score(hypotheses) == expected


@pytest.mark.parametrize(
    ("language", "reference", "tokenize"),
    [
        ("zh-Hans", "请在Windows上安装这个软件包。", "zh"),
        ("jpn_Jpan", "私は毎朝七時に起きて学校へ行きます。", "char"),
        ("TH", "ฉันชอบกินข้าวผัดกับไข่ดาว", "char"),
        ("km", "ខ្ញុំចូលចិត្តអានសៀវភៅណាស់", "char"),
        ("ko", "나는 매일 아침 일곱 시에 일어나 학교에 간다", "13a"),
        ("en", "The name 東京 means the eastern capital of it", "13a"),
    ],
)
def test_every_metric_suits_the_language_or_else_the_script(language, reference, tokenize):
    for scorer in (Scorer(METRICS, [[reference]]), Scorer(METRICS, [[reference]], tgt_lang=language)):
        assert f"tok:{tokenize}|" in scorer.signatures["BLEU"]
        assert scorer.score([reference])["BLEU"] == pytest.approx(100)
        nearly = scorer.score([reference[:-1]])
        assert 0 < nearly.pop("TER") < 20 and all(70 < each < 100 for each in nearly.values())


def test_chinese_scores_are_sacrebleus_for_chinese():
    hypotheses, references = ["他昨天买了3本书。"], [["他今天买了3本新书。"]]
    theirs = {"BLEU": sacrebleu.BLEU(trg_lang="zh"), "TER": sacrebleu.TER(normalized=True, asian_support=True)}
    scorer = Scorer(list(theirs), references)
    assert scorer.score(hypotheses) == {
        name: m.corpus_score(hypotheses, references).score for name, m in theirs.items()
    }
    assert scorer.signatures == {name: str(metric.get_signature()) for name, metric in theirs.items()}
    assert "tok:none" in Scorer(["BLEU"], references, tokenize="none").signatures["BLEU"]


@pytest.mark.parametrize(
    ("language", "reference", "stemmer"),
    [("fra", "les", "snowball-fr"), ("bzd", "ye'", "none"), (None, "cats", "porter"), (None, "кошки", "none")],
)
def test_meteors_stemmer_follows_the_language(language, reference, stemmer):
    assert f"stem:{stemmer}|" in Scorer(["METEOR"], [[reference]], tgt_lang=language).signatures["METEOR"]


def test_a_sum_of_rows_scores_like_those_sentences():
    picks = [2, 0, 2]
    whole = Scorer(METRICS, REFERENCES)
    picked = Scorer(METRICS, np.take(REFERENCES, picks, axis=1).tolist())
    rows = whole.statistics(HYPOTHESES)
    resampled = {name: metric.score(rows[name][picks]) for name, metric in whole.metrics.items()}
    assert resampled == pytest.approx(picked.score([HYPOTHESES[index] for index in picks]))


@pytest.mark.parametrize(
    ("references", "hypotheses", "message"),
    [
        ([["a", "b"]], ["a"], "1 translations for 2 references"),
        ([["a", "b"], ["a"]], ["a"], "same number"),
        ([[]], [], "no reference"),
        (["a", "b"], ["a"], "list of sentences"),
        ([["a"]], "a", "list of sentences"),
    ],
)
def test_sentences_that_do_not_line_up_are_refused(references, hypotheses, message):
    with pytest.raises(UserError, match=message):
        Scorer(["BLEU"], references).score(hypotheses)


def test_a_bad_tokenizer_is_refused_before_scoring():
    with pytest.raises(ConfigError, match="Did you mean '13a'"):
        Scorer(["TER"], REFERENCES, tokenize="v13a")


def test_bleu_of_tokenised_text_is_silent_and_imports_nothing_heavy():
    script = (
        "import sys; from onmt.evaluation import Scorer; lines = ['a b .'] * 200;"
        "Scorer(['BLEU'], [lines]).score(lines); print({'torch', 'nltk', 'scipy'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("set()\n", "")

import csv
import random
import unicodedata

import pytest

from benchmarks.misaligned import target_places
from onmt.bin.prepare import main
from onmt.corpora.language_check import LanguageCheck
from onmt.corpora.misalignment import find_misaligned
from onmt.files import read_aligned, read_lines
from tests.support import sample_lines, write


def sample(count):
    return list(dict.fromkeys(zip(sample_lines("train.fr", count), sample_lines("train.en", count), strict=True)))


@pytest.fixture
def prepare(tmp_path, out, capsys):
    """Runs the command on pairs in two files, checks its exit status, and returns its messages."""

    def run(pairs, *flags, langs=("fr", "en"), status=0):
        files = [tmp_path / "corpus.src", tmp_path / "corpus.tgt"]
        for side, file in enumerate(files):
            write(file, [pair[side] for pair in pairs])
        returned = main([str(word) for word in ("-input", *files, "-langs", *langs, "-output", out, *flags)])
        messages = capsys.readouterr().err
        assert returned == status, messages
        return messages

    return run


def pairs_in(folder, name):
    return list(read_aligned(folder / f"{name}.fr", folder / f"{name}.en"))


def dropped(folder):
    with open(folder / "dropped.tsv", encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream, delimiter="\t"))[1:]


def test_every_pair_is_kept_as_it_is_or_listed_with_its_reason(prepare, out):
    good = [*sample(100), ("10⁶ cellules par m²\xa0!", "10⁶ cells per m²!"), ("Va !", "Go away now.")]
    accented = next(pair for pair in good if "é" in pair[0])
    bad = [
        ("empty", "Bonjour", ""),
        ("empty", "…", "Hello"),
        ("too_long", "très " * 300 + "bien", "very " * 300 + "good"),
        ("copied", "Tour de France !", "tour de France"),
        ("wrong_language", "Der Hund schläft den ganzen Tag im Garten.", "The dog sleeps in the garden all day."),
        ("wrong_language", "Le chien dort dans le jardin.", "Собака весь день спит в саду."),
        ("duplicate", unicodedata.normalize("NFD", accented[0]), accented[1].replace(" ", "  ")),
        ("length_ratio", "Oui.", "The baker does not sell the old car to the teacher who lives near the station."),
    ]
    messages = prepare(good + [row[1:] for row in bad])

    assert sorted(pair for name in ("train", "valid", "test") for pair in pairs_in(out, name)) == sorted(good)
    assert [row[:2] for row in dropped(out)] == [[str(n), row[0]] for n, row in enumerate(bad, start=len(good) + 1)]
    assert "Dropped as wrong_language: 2" in messages


def test_kinds_of_pair_can_be_kept(prepare, out):
    pairs = [("Paris", "Paris"), ("Oui", "Yes"), ("Oui", "Yes"), ("Der Hund schläft im Garten.", "The dog is asleep.")]
    prepare(pairs, "-keep", "copied", "duplicate", "wrong_language", "-valid_size", 0, "-test_size", 0)
    assert (pairs_in(out, "train"), pairs_in(out, "test")) == (pairs, [])


def test_lengths_are_compared_as_is_usual_for_the_two_languages(prepare, out):
    pairs = [(f"欧洲议会通过第{n}号决议。", f"The European Parliament has adopted resolution {n}.") for n in range(40)]
    prepare([*pairs, ("欧洲议会今天上午在斯特拉斯堡以多数票通过了决议。", "Adopted.")], langs=("zh", "en"))
    assert [row[:2] for row in dropped(out)] == [["41", "length_ratio"]]


def test_the_split_is_random_repeatable_and_shares_no_source(prepare, out):
    pairs = sample(300)
    pairs += [(source.upper().replace(".", " !"), f"Well, {target}") for source, target in pairs]
    pairs.sort(key=lambda pair: len(pair[0]))

    def sources(pairs, *flags):
        prepare(pairs, "-valid_size", 100, "-test_size", 60, "-overwrite", *flags)
        return [sorted(pair[0] for pair in pairs_in(out, name)) for name in ("train", "valid", "test")]

    sets = sources(pairs)
    assert [len(each) for each in sets] == [len(pairs) - 160, 100, 60]
    words = [{source.lower().rstrip(" .!") for source in each} for each in sets]
    assert len(set().union(*words)) == sum(map(len, words))
    train_length, valid_length, _ = (sum(map(len, each)) / len(each) for each in sets)
    assert valid_length == pytest.approx(train_length, rel=0.15)
    assert sources(random.Random(1).sample(pairs, len(pairs))) == sets != sources(pairs, "-seed", 2)


@pytest.mark.parametrize(("count", "sizes"), [(2, [2, 0, 0]), (3, [1, 1, 1]), (60, [54, 3, 3])])
def test_a_small_corpus_gets_small_sets(prepare, out, count, sizes):
    prepare(sample(count))
    assert [len(pairs_in(out, name)) for name in ("train", "valid", "test")] == sizes


def test_dropped_text_stays_text_in_a_spreadsheet(prepare, out):
    texts = ["=1+1", "@SUM(A1)", "-2+A1", "007", "1/2", '"Oui', "a;=1+1", "a,=1+1"]
    prepare([*sample(20), *((text, "") for text in texts)])
    assert [row[2] for row in dropped(out)] == [f"'{text}" for text in texts[:5]] + texts[5:]
    assert '\t"a;=1+1"\t' in (out / "dropped.tsv").read_text(encoding="utf-8")


def test_neither_inputs_nor_other_files_are_replaced(prepare, out, written):
    prepare(sample(40))
    before = written()
    prepare(sample(40))
    assert "-overwrite" in prepare(sample(60), status=1)
    files = [str(out / "train.fr"), str(out / "train.en")]
    assert main(["-input", *files, "-langs", "fr", "en", "-output", str(out), "-overwrite"]) == 2
    assert written() == before


@pytest.mark.parametrize(
    ("pairs", "flags", "message"),
    [
        ([pair[::-1] for pair in sample(40)], [], "the side given as 'fr' is mostly 'en'"),
        (sample(40), ["-valid_size", 30, "-test_size", 30], "Lower -valid_size"),
        ([("Oui", "")], [], "No pair"),
        ([], [], "No pair"),
    ],
)
def test_nothing_is_written_from_a_corpus_that_cannot_be_right(prepare, written, pairs, flags, message):
    assert message in prepare(pairs, *flags, status=1)
    assert written() == {}


@pytest.mark.parametrize(
    ("language", "sentence", "is_foreign"),
    [
        ("fra_Latn", "This sentence is in the wrong column of the table.", True),
        ("pt-BR", "This sentence is in the wrong column of the table.", True),
        ("en", "这句话放错了地方。", True),
        ("bzd", "This sentence is in the wrong column of the table.", False),
        ("hi-Latn", "Mujhe kal subah bazaar se sabzi aur doodh lana hai.", False),
        ("bs", "Tisuće ljudi okupile su se prošloga tjedna na glavnome kolodvoru u Zagrebu.", False),
        ("ms", "Pemerintah mengatakan bahwa harga bensin tidak akan naik karena alasan apa pun.", False),
        ("ja", "東京都立大学経済学部", False),
        ("zh", "见François Lefèvre、Hélène Châteauneuf和Jérôme Périgueux", False),
        ("en", "Déjà vu", False),
        ("en", "See François Lefèvre, Hélène Châteauneuf, Jérôme Périgueux", False),
    ],
)
def test_only_a_sentence_that_is_surely_in_another_language_is_foreign(language, sentence, is_foreign):
    translation = "Voir François Lefèvre, Hélène Châteauneuf, Jérôme Périgueux"
    assert LanguageCheck(language).is_foreign(sentence, translation) == is_foreign


def test_knowing_a_sides_words_hides_no_foreign_sentence(shared_data):
    check = LanguageCheck("es")
    assert sum(check.is_foreign(line, "") for line in read_lines(shared_data / "newstest/newstest2013.es.gz")) < 5
    for other in ("fr", "en"):
        lines = list(read_lines(shared_data / f"newstest/newstest2013.{other}.gz"))[:300]
        assert sum(check.is_foreign(line, "") for line in lines) > 0.85 * len(lines)


def shifted(pairs, kind):
    return [(pairs[line][0], pairs[other][1]) for line, other in enumerate(target_places(kind, len(pairs)))]


def test_misaligned_pairs_are_dropped(prepare, out):
    good = sample(1200)
    noisy = shifted(good, "scattered")
    prepare(noisy, "-drop_misaligned")
    wrong = set(noisy) - set(good)
    gone = {tuple(row[2:]) for row in dropped(out) if row[1] == "misaligned"}
    assert len(gone & wrong) > 0.9 * len(wrong) and len(gone - wrong) < 0.03 * len(good)


def test_files_that_are_out_of_step_from_the_top_are_refused(prepare):
    codes = [f"{number * 7919:x} {number * 104729:x}" for number in range(600)]
    sources, targets = ([f"{word} {code}" for code in codes] for word in ("Pièce", "Part"))
    pairs = list(zip(sources, [*targets[:10], *targets[11:], "The end."], strict=True))
    assert "out of step" in prepare(pairs, "-drop_misaligned", status=1)


@pytest.mark.parametrize(("kind", "least_caught", "most_lost"), [("runs", 0.85, 0.05), ("none", 0, 0.02)])
def test_the_matcher_needs_neither_spaces_nor_a_shared_script(shared_data, kind, least_caught, most_lost):
    lines = read_aligned(shared_data / "enja/train.ja.gz", shared_data / "enja/train.en.gz")
    good = [(japanese.replace(" ", ""), english) for japanese, english in lines][:2400]
    noisy = shifted(good, kind)
    found = find_misaligned(lambda: noisy, len(noisy))
    is_wrong = [one != other for one, other in zip(noisy, good, strict=True)]
    caught = found[is_wrong].sum()
    assert caught >= least_caught * sum(is_wrong) and found.sum() - caught < most_lost * len(good)


@pytest.mark.parametrize("count", [30, 600])
def test_a_corpus_that_teaches_the_matcher_nothing_loses_no_pair(prepare, out, count):
    generator = random.Random(1)
    pairs = [
        ["".join(generator.choices(letters, k=30)) for letters in ("abcdefgh ", "αβγδεζηθ ")] for _ in range(count)
    ]
    assert "cannot learn enough" in prepare(pairs, "-drop_misaligned", langs=("xx", "yy"))
    assert dropped(out) == []

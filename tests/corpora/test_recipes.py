import hashlib
from pathlib import PurePosixPath

import pytest
from sacrebleu.dataset import DATASETS

from onmt.corpora.origins import SacreBleu
from onmt.corpora.recipes import RECIPES

IWSLT14_SETS = ["TED.dev2010", "TEDX.dev2012", "TED.tst2010", "TED.tst2011", "TED.tst2012"]
IWSLT14_PATH = "/fairseq/data/iwslt14/de-en.tgz"


def parts_from(kind):
    return [
        (recipe.languages, part)
        for recipe in RECIPES.values()
        for split in recipe.splits.values()
        for part in split.parts
        if isinstance(part.origin, kind)
    ]


def talks(edition, test_sets):
    members = {}
    for lang in ("de", "en"):
        lines = ["<url>x</url>", "<talkid>1</talkid>", "<title>A Title</title>", ""]
        lines += ["short" if lang == "de" else "far too long", *(f"Line {n}!" for n in range(2, 51))]
        members[f"de-en/train.tags.de-en.{lang}"] = "\n".join(lines)
        for name in test_sets:
            members[f"de-en/{edition}.{name}.de-en.{lang}.xml"] = f'<seg id="1"> It’s {name[-7:]} </seg>'
    return members


def test_iwslt14_follows_the_usual_split(server, tgz, get_data, written):
    server.files[IWSLT14_PATH] = tgz(talks("IWSLT14", IWSLT14_SETS))
    get_data("iwslt14_de_en", "-url", server.url)
    files = written()
    assert files["valid.de"] == files["valid.en"] == ["line 23 !", "line 46 !"]
    assert files["train.en"] == ["a title", *(f"line {n} !" for n in range(2, 51) if n % 23)]
    assert files["test.en"] == [f"it &apos;s {name[-7:]}" for name in IWSLT14_SETS]
    assert server.requests == [IWSLT14_PATH]


def test_iwslt16_is_read_from_the_archive_inside_its_archive(server, tmp_path, tgz, get_data, written):
    assert "2016-01.tgz" in get_data("iwslt16_de_en", "-url", server.url, status=1)
    inner = tgz(talks("IWSLT16", [f"TED.tst{year}" for year in range(2010, 2015)]))
    (tmp_path / "2016-01.tgz").write_bytes(tgz({"2016-01/texts/de/en/de-en.tgz": inner}))
    get_data("iwslt16_de_en", "-from", tmp_path)
    assert [len(written()[f"{name}.de"]) for name in ("train", "valid", "test")] == [48, 3, 5]


@pytest.mark.parametrize("name", RECIPES)
def test_each_recipe_writes_its_sets_aligned(name, tmp_path, get_data, written):
    recipe = RECIPES[name]
    for split in recipe.splits.values():
        for part in split.parts:
            for lang, (file, *_) in zip(recipe.languages, part.file_names(recipe.languages), strict=True):
                form = "<seg>{}</seg>\n" if file.endswith((".sgm", ".xml")) else "{}\n"
                (tmp_path / file).write_text("".join(form.format(f"{lang.upper()} {n}!") for n in range(30)))
    get_data(name, "-from", tmp_path)
    files, (source, target) = written(), recipe.languages
    sets = {"valid", *recipe.splits}
    assert set(files) == {f"{each}.{lang}" for each in sets for lang in recipe.languages}
    for each in sets:
        assert [line.replace(source, target) for line in files[f"{each}.{source}"]] == files[f"{each}.{target}"]
    assert f"{source} 0 !" in files[f"train.{source}"] + files[f"valid.{source}"]


def test_a_tenth_is_held_out_the_same_with_any_number_of_workers(tmp_path, get_data, written):
    for corpus, numbers in [("europarl-v7", range(2500)), ("commoncrawl", range(2500, 3000))]:
        for lang in ("fr", "en"):
            lines = [*map(str, numbers), "word " * 41]
            (tmp_path / f"{corpus}.fr-en.{lang}").write_text("\n".join(lines))
    for jobs in (1, 2):  # the second run would refuse to replace files that differ
        get_data("wmt14_fr_en", "-from", tmp_path, "-only", "train", jobs=jobs)
    train, valid = (list(map(int, written()[name])) for name in ("train.fr", "valid.fr"))
    assert sorted(train + valid) == list(range(3000))
    assert len(valid) == 300
    assert len({number % 10 for number in valid}) == 10


@pytest.mark.parametrize(("language", "pairs"), [("fr", 2623), ("es", 2653), ("de", 2741)])
def test_newstest2013_has_the_size_in_jungs_table_3(shared_data, get_data, written, language, pairs):
    get_data(f"wmt14_{language}_en", "-from", shared_data / "newstest", "-only", "newstest2013")
    assert [len(lines) for lines in written().values()] == [pairs, pairs]


def test_newstest2014_has_the_size_in_jungs_table_5(shared_data, get_data, written):
    get_data("europarl_fr_en", "-from", shared_data / "newstest", "-only", "newstest2014")
    for language, tokens in [("fr", 81_191), ("en", 71_114)]:
        lines = written()[f"newstest2014.{language}"]
        assert len(lines) == 3003
        assert len(" ".join(lines).split()) == pytest.approx(tokens, rel=1e-3)


def test_common_test_is_latin1_and_paths_in_an_archive_are_ignored(server, tgz, get_data, written, tmp_path):
    members = {"../../../ep-test.fr": b"Tr\xe8s bien\n", f"{tmp_path}/ep-test.en": "Good\n", "../x": "x"}
    server.files["/europarl/v1/common-test2.tgz"] = tgz(members)
    get_data("europarl_fr_en", "-url", server.url, "-only", "valid")
    assert written() == {"valid.fr": ["très bien"], "valid.en": ["good"]}
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_test_set_must_have_sacrebleus_checksum(server, tgz, get_data, written, monkeypatch):
    archive = tgz({f"test/newstest2017-ende-{side}.sgm": "<seg>Hi!</seg>" for side in ("src.en", "ref.de")})
    server.files["/wmt17/translation-task/test.tgz"] = archive
    flags = "wmt17_en_de", "-url", server.url, "-only", "newstest2017"
    assert "MD5" in get_data(*flags, status=1)
    monkeypatch.setattr(DATASETS["wmt17"], "md5", [hashlib.md5(archive).hexdigest()])
    get_data(*flags)
    assert written() == {"newstest2017.en": ["hi !"], "newstest2017.de": ["hi !"]}


def test_sacrebleu_lists_the_files_that_recipes_expect():
    for languages, part in parts_from(SacreBleu):
        listed = DATASETS[part.origin.id].langpairs["-".join(languages)]
        assert [PurePosixPath(path).name for path in listed] == [n[0] for n in part.file_names(languages)]


def test_missing_broken_and_conflicting_archives(tmp_path, tgz, get_data, written):
    flags = "iwslt14_de_en", "-from", tmp_path
    assert "train.tags.de-en.de" in get_data(*flags, status=1)
    archive = tgz(talks("IWSLT14", IWSLT14_SETS))
    (tmp_path / "de-en.tgz").write_bytes(archive[:-100])
    assert "de-en.tgz is not a whole tar archive" in get_data(*flags, status=1)
    (tmp_path / "de-en.tgz").write_bytes(archive)
    (tmp_path / "train.tags.de-en.de").write_text("another year's\n")
    assert "differ" in get_data(*flags, status=1)
    assert written() == {}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["multi30", "-from", "."], "Did you mean 'multi30k'?"),
        (["multi30k", "-from", ".", "-only", "valid"], "train, val, test2016"),
        (["multi30k", "-from", ".", "-langs", "fr"], "unknown option 'langs'"),
        (["multi30k", "-url", "mirror"], "must start with http"),
        (["convert", "-input", "a.tsv", "-langs", "fr", "fr"], "two different codes"),
        (["convert", "-input", "a.sgm", "-langs", "fr", "en"], "one language"),
    ],
)
def test_bad_options(get_data, flags, message):
    assert message in get_data(*flags, status=2)

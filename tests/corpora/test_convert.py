import csv
import io
import zipfile

import pytest

from onmt.files import read_lines

TMX = """<?xml version="1.0" encoding="{}"?><tmx><body>
<tu><tuv xml:lang="FR-fr"><seg>Très <bpt>&lt;b&gt;</bpt>bien<ept>&lt;/b&gt;</ept></seg></tuv>
    <tuv lang="en"><seg><hi>Very</hi>
      good</seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>Alone</seg></tuv></tu>
</body></tmx>"""
WMT = """<dataset><collection>
<doc><src lang="en"><p><seg id="1">One</seg><seg id="2">Two</seg></p></src>
     <hyp lang="fr" system="x"><p><seg id="1">Hein</seg></p></hyp>
     <ref lang="fr" translator="A"><p><seg id="2">Deux</seg></p></ref>
     <ref lang="fr" translator="B"><p><seg id="1">Un</seg><seg id="2">Une paire</seg></p></ref></doc>
<doc testsuite="x"><src lang="en"><p><seg id="1">Alone</seg></p></src></doc>
<doc><src lang="fr"><p><seg id="1">Trois</seg></p></src><ref lang="en"><p><seg id="1">Three</seg></p></ref></doc>
</collection></dataset>"""


@pytest.fixture
def convert(tmp_path, get_data):
    def run(files, *flags, status=0):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        paths = [tmp_path / name for name in files]
        return get_data("convert", "-input", *paths, "-langs", "fr", "en", *flags, status=status)

    return run


def test_real_sgml_equals_the_published_plain_text(shared_data, get_data, written):
    folder = shared_data / "newstest"
    files = folder / "newstest2014-fren-src.fr.sgm", folder / "newstest2014-fren-ref.en.sgm"
    get_data("convert", "-input", *files, "-langs", "fr", "en", "-name", "test")
    for lang in ("fr", "en"):
        plain = read_lines(folder / f"newstest2014-fren.{lang}.gz")
        assert [line.split() for line in written()[f"test.{lang}"]] == [line.split() for line in plain]


@pytest.mark.parametrize(
    ("pattern", "langs", "pairs", "first_english"),
    [
        ("iwslt14/*.xml", ["de", "en"], 887, "You know, one of the intense pleasures"),
        ("tmx/*.tmx", ["fr", "en"], 3071, "about how long have these symptoms"),
        ("tatoeba/fra.txt.gz", ["en", "fr"], 167_130, "Go."),
    ],
)
def test_real_files(shared_data, get_data, written, pattern, langs, pairs, first_english):
    get_data("convert", "-input", *sorted(shared_data.glob(pattern)), "-langs", *langs)
    files = written()
    assert [len(lines) for lines in files.values()] == [pairs, pairs]
    assert files["train.en"][0].startswith(first_english)


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
def test_tmx_dialects_formatting_and_missing_sides(convert, written, encoding):
    assert "lack of one side: 1" in convert({"a.tmx": TMX.format(encoding).encode(encoding)})
    assert written() == {"train.fr": ["Très bien"], "train.en": ["Very good"]}


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ('Close the valve<ph type="lb"/>before use', "Close the valve before use"),
        ("Close<ph>&lt;br /&gt;</ph>(now)", "Close (now)"),
        ('Close<ph x="1"/>the valve<ph>&lt;img src="a.png"&gt;</ph>.', "Close the valve."),
        ("One<ept>&lt;/li&gt;</ept><bpt>&lt;li&gt;</bpt>Two", "One Two"),
        ("Delete <ph>{0}</ph> files in <ph>%s</ph>", "Delete {0} files in %s"),
        (r"<bpt>{\b </bpt>O<ept>}</ept>pen", "Open"),
    ],
)
def test_tmx_keeps_placeholders_and_keeps_words_apart(convert, written, segment, text):
    variants = "".join(f'<tuv xml:lang="{code}"><seg>{segment}</seg></tuv>' for code in ("fra", "en_US"))
    convert({"a.xml": f'<tmx xmlns="urn:tmx"><body><tu>{variants}</tu></body></tmx>'})
    assert written()["train.en"] == [text]


@pytest.mark.parametrize("times", [1, 2])
def test_wmt_xml_pairs_segments_by_id(tmp_path, get_data, written, times):
    (tmp_path / "wmt.xml").write_text(WMT, encoding="utf-8")
    get_data("convert", "-input", *[tmp_path / "wmt.xml"] * times, "-langs", "fr", "en")
    assert written() == {"train.fr": ["Un", "Deux", "Trois"], "train.en": ["One", "Two", "Three"]}


def test_a_zipped_file_has_the_format_of_what_it_holds(tmp_path, get_data, written):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("memory.TMX", TMX.format("UTF-8"))
    get_data("convert", "-input", tmp_path / "export.zip", "-langs", "fr", "en")
    assert written()["train.en"] == ["Very good"]


def test_two_files_may_differ_by_blank_lines_at_the_end(convert, written):
    convert({"a.fr": "Oui\n\nNon\n\n\n", "a.en": "Yes\n\nNo"})
    assert written() == {"train.fr": ["Oui", "", "Non"], "train.en": ["Yes", "", "No"]}


def test_segments_with_entities_breaks_and_comments(convert, written):
    text = "<SEG id=1>S&P &amp; a?b&copy=1\r\n c</SEG><!-- <seg>no</seg> --><seg/><seg><![CDATA[&lt;]]></seg>"
    convert({"a.sgm": text, "b.xml": text})
    assert written()["train.fr"] == ["S&P & a?b&copy=1 c", "", "&lt;"]


@pytest.mark.parametrize(
    ("text", "flags", "french"),
    [
        ('\ufeff"Oui\tYes\tcredit\r\n\r\n\t\r\n"Non"\tNo', [], ['"Oui', '"Non"']),
        ("Title\nid\ten\tfr\n1\tYes\tOui\n", ["-skip_lines", 2, "-columns", 3, 2], ["Oui"]),
        ('"Dis ""oui""\nvite"\tSay\n', ["-quoted"], ['Dis "oui" vite']),
        ('"Oui"\t"Yes"\n', ["-quoted", "false"], ['"Oui"']),
        ('English\tFrench\n"Yes, of course."\t"Oui, bien sûr."\nNo\tNon\n', [], ["Oui, bien sûr.", "Non"]),
        ('Oui, merci\tYes, thanks\nNon\tNo\n"Va"\tGo\n', [], ["Oui, merci", "Non", '"Va"']),
        ("fr\tOui\ten\tYes\nfr\tNon\ten\tNo\n", [], ["Oui", "Non"]),
        ('Dis "oui"\tSay\n"Non"\t"No"\n', [], ['Dis "oui"', '"Non"']),
        ("French\tFrançais\nYes\tOui\n", ["-columns", 2, 1], ["Français", "Oui"]),
        ("Traduction\tSource\nOui\tYes\n", [], ["Traduction", "Oui"]),
        ("Inglés\tFrench\nYes\tOui\n", [], ["Oui"]),
        ("17\tOui\t204\tYes\n", [], ["Oui"]),
        ("sep=;\nOui, merci;Yes, thanks\n", [], ["Oui, merci"]),
        ("Oui, merci;Yes, thanks\n", ["-separator", ";"], ["Oui, merci"]),
        ("Oui\tYes\nNon\tNo\nSi\tYes\tinformal\nSeul\n", ["-columns", 1, 2], ["Oui", "Non", "Si"]),
        ("Oui\tYes\n" * 1500 + '"Dis ""si"""\tSay\n', [], ["Oui"] * 1500 + ['Dis "si"']),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_tsv(convert, written, text, flags, french):
    convert({"a.tsv": text}, *flags)
    assert written()["train.fr"] == french


@pytest.mark.parametrize(
    ("separator", "quoting", "header"),
    [
        ("\t", csv.QUOTE_MINIMAL, ["id", "English", "French"]),
        ("\t", csv.QUOTE_NONNUMERIC, ["", "en-GB", "fr_FR"]),
        (",", csv.QUOTE_MINIMAL, ["Key", "Target text", "Source text"]),
        (",", csv.QUOTE_ALL, ["n", "text_eng", " FRENCH (Canada) "]),
        (";", csv.QUOTE_MINIMAL, ["N°", "Anglais", "Français"]),
    ],
)
@pytest.mark.parametrize("french", ['Dis "oui"\nvite', "Oui; merci"])
def test_a_spreadsheet_gives_its_cells(convert, written, separator, quoting, header, french):
    rows = [["Phrases", "", ""], [], header, [1, "Yes, thanks", french], ["", "", ""], header, [2, "No", "Non"]]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    convert({"sheet.csv": "\ufeff" + text.getvalue()})
    assert written() == {"train.fr": [french.replace("\n", " "), "Non"], "train.en": ["Yes, thanks", "No"]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": "Oui\nNon, merci\nSi\nPeut-être\n"}, "a.txt is not a table"),
        ({"a.csv": "Oui, merci;Yes, thanks\n"}, "either ',' or ';'"),
        ({"a.csv": 'Oui,Yes\nSi,Yes\n"Non,No\nVa,Go\n'}, "a.csv, line 3: a cell starts with a quote"),
        ({"a.csv": "fr-FR,fr-CA,en\nOui,Ouais,Yes\n"}, "'fr-FR' and 'fr-CA' are both 'fr'"),
        ({"a.tsv": 'Oui\t"Yes"\n"Non"\tNo\n'}, "a.tsv, line 1: these quotes"),
        ({"a.csv": "key,note,French\nok_button,OK,Bien\n"}, "names only one of the two languages"),
        ({"a.tsv": 'Oui, merci\tYes, thanks\nNon\tNo\n"Va, Tom"\tGo\n'}, "a.tsv, line 3: these quotes"),
        ({"a.xml": WMT, "b.xml": WMT}, "a.xml holds both languages"),
        ({"a.xml": "<doc><seg>Oui</seg></doc>"}, "give the other's file too"),
        ({"a.tsv": b"Oui\tYes\nTr\xe8s\tVery\n"}, "a.tsv, line 2: not UTF-8"),
        ({"a.tsv": "Oui\tYes\nNon\tmerci\tNo\n"}, "a.tsv, line 2: 3 columns"),
        ({"a.tsv": "\n"}, "no pair"),
        ({"a.tmx": "<tmx>\n<tu></tmx>"}, "line 2"),
        ({"a.tmx": TMX.format("UTF-8").replace("FR-fr", "de")}, "no text in 'fr'. It has: de, en"),
        ({"a.tmx": TMX.format("UTF-8").replace('v lang="en"', 'v lang="fr-CA"')}, "fr-fr and fr-ca"),
        ({"a.sgm": "<doc>\n<seg>a\n<seg>b</seg>", "b.sgm": "<seg>a</seg>"}, "a.sgm, line 2"),
        ({"a.sgm": "<seg>a</seg><seg>b</seg>", "b.sgm": "<seg>a</seg>"}, "a.sgm has 2"),
        ({"a.xml": "<doc/>", "b.xml": "<doc/>"}, "no <seg>"),
    ],
)
def test_bad_files(convert, written, files, message):
    assert message in convert(files, status=1)
    assert written() == {}

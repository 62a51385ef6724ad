"""Sentences, tags, spans and capitals, around an engine that does as it is told."""

import functools
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onmt
from onmt.config.data import DataOptions
from onmt.config.transforms import TransformOptions, translation_transforms
from onmt.config.translation import SearchOptions
from onmt.data.protect import SLOTS
from onmt.data.subwords import learn_sentencepiece
from onmt.data.transforms import Pipeline, special_tokens
from onmt.data.vocab import SPECIALS, Vocab, Vocabs
from onmt.translate.engine import Hypothesis
from onmt.translate.sentences import join_sentences, split_sentences
from onmt.translate.shield import hidden_spans, restore, spans_to_hide
from onmt.translate.tags import with_chosen_tag
from tests.support import bpe_codes, sample_lines

KNOWN = [*sample_lines("train.fr", 100), 'Je suis très fatigué, Tom a 10 messages : l\'ONU "voit" (ça) !']
SPANS = ["{0}", "{name}", "{{ user.id }}", "${x}", "%s", "%1$d", "%(n)s", "%.2f", "$HOME", "&nbsp;", "<br/>", "❷"]
SPANS += ['<a href="x.html?a=b">', "https://ex.org/a_(b)?c=D.e", "www.ex.fr", "a.b@ex.com", "@tom_1", "Łukasz", "北京"]
SPANS += ["👩\u200d👩\u200d👧", "🇫🇷", "❤️", "Привет мир"]


class Echo:
    """Gives the source back, and then less and less of it."""

    batch_tokens, batches_at_once = 10000, 1

    def __init__(self, vocab):
        self.vocabs = Vocabs(vocab, vocab)

    def search(self, queries, options, with_attention):
        return [[Hypothesis(each.source[n:], -1 - n, False) for n in range(options.n_best)] for each in queries]


@functools.cache
def subword_model(name):
    return bpe_codes(KNOWN, 100).strip() if name == "bpe" else learn_sentencepiece(KNOWN, 500, symbols=SLOTS)


def echo(transforms, corpora=(), known=KNOWN, given=None, **options):
    """A translator for a model trained on `corpora`, loaded with the options in `given`."""
    data = DataOptions.parse({"data": {n: {"path_src": "a", "path_tgt": "b"} | c for n, c in dict(corpora).items()}})
    usual = {"transforms": transforms, "src_lang": "fr", "tgt_lang": "fr"}
    own = translation_transforms(data, TransformOptions.parse(usual | options))
    model = subword_model("bpe" if "bpe" in transforms else "sentencepiece")
    assets = {"src_subword_model": model, "tgt_subword_model": model}
    tokens = [token for line in Pipeline(own, "src", assets).apply_all(known, 0, list) for token in line]
    vocab = Vocab(dict.fromkeys([*SPECIALS, *own.src_tags, *tokens, *special_tokens(own, assets)["src"]]))
    chosen = with_chosen_tag(own, own.model_copy(update=given or {}), given or {}, vocab)
    return onmt.Translator(Echo(vocab), chosen, assets, SearchOptions())


@pytest.mark.parametrize(
    ("language", "parts"),
    [
        ("fr", "Je suis fatigué. |Tom est à la maison ! |Il fait froid aujourd'hui."),
        ("fr", "M. Dupont a env. trois ans. |Et J. K. Rowling ?"),
        ("en", "1. Ask Dr. Lee at 3.5 p.m. today. |See www.ex.org/A.B?C. |Done. 😀"),
        ("en", "<p>One. </p>|<p>Two.</p>|<p>Open file.Txt now.</p>"),
        ("en", "i am tired. |so is he."),
        ("en", "Hug me. |I said no. |See No. 5."),
        ("fr", "Il a raté son vol. |Voir le vol. II."),
        ("en", "a man . a dog ."),
        ("zh", "你好。|你好吗？|我很好！"),
        ("hi", "यह घर है। |वह कार है।"),
        ("fr", "Il a dit : « Je suis fatigué. |Tom est là. |Il fait froid. » |Puis il part."),
        ("en", '"I am tired. |Tom is home." |(He is cold. |So am I.)'),
        ("en", '"Are you tired?" she asked (see Fig. A).'),
        ("fr", "Je suis fatigué. |tom est à la maison. |il a env. trois ans."),
        ("en", "So do I. |He left with J. Smith."),
        ("zh", "我累了.|汤姆在家!|今天很冷?|好"),
        ("km", "ខ្ញុំហត់។ |គាត់នៅផ្ទះ។"),
        ("bo", "ང་ཐང་ཆད། |ཁོ་ནང་ལ་ཡོད།"),
        ("fr", "Je suis fatigué\n|Tom est là"),
        ("fr", "<ul><li>Je suis fatigué</li>|<li>Tom est <b>là</b></li></ul>"),
        ("", "Я устал. |Он дома."),
    ],
)
def test_lines_are_split_where_sentences_end(language, parts):
    assert split_sentences(parts.replace("|", ""), language) == [part.strip() for part in parts.split("|")]


def test_sentences_are_joined_as_their_script_does():
    assert join_sentences(["你好。", "「好！」", "Hi.", "", "안녕.", "Bye."]) == "你好。「好！」Hi. 안녕. Bye."


def test_line_breaks_blocks_and_longer_language_codes_reach_the_splitter():
    translator, blocks = echo(["protect", "moses"]), "<p>Je suis fatigué.</p><p>Tom a 10 messages.</p>"
    assert [each.tokens for each in translator.read("Je suis\r\n\nTom a\n").sentences] == [["Je", "suis"], ["Tom", "a"]]
    assert translator.translate([blocks]) == [blocks]
    assert len(echo(["moses"], src_lang="deu").read("Am 3. Oktober kam er.").sentences) == 1


def test_a_line_without_words_is_copied():
    translator, lines = echo(["protect", "sentencepiece"]), ["12345", "2024-05-01", "---", "€ 15"]
    assert translator.translate(lines) == lines and not any(translator.read(line).tokens for line in lines)


def test_the_nth_best_joins_each_sentences_nth_and_log_probabilities_add():
    translator, line = echo(["moses"]), "Je suis fatigué. Tom a 10 messages."
    best, second = translator.n_best([line], n_best=2, length_penalty="none")[0]
    assert (best.text, best.score, second.text, second.score) == (line, -2, "suis fatigué. a 10 messages.", -4)
    assert translator.n_best([line])[0][0].score == pytest.approx(-(6 + 7) / 12)  # over all tokens, as for one sentence


def test_lines_stay_whole_as_tokens_with_a_target_and_on_request():
    line = "Je suis fatigué. Tom a 10 messages."
    whole = [
        echo([]).read(line),
        echo(["moses"]).read(line, "Je"),
        echo(["moses"]).read_all([line], [""], whole=True)[0],
        echo(["moses"]).read_all([line], options=SearchOptions(split_sentences=False))[0],
    ]
    assert [len(source.sentences) for source in whole] == [1] * 4


def test_the_limit_is_for_a_sentence_not_for_a_paragraph():
    paragraph = " ".join(["Je suis fatigué."] * 1000)
    assert echo(["moses"]).translate([paragraph]) == [paragraph]


@pytest.mark.parametrize("legacy_text", [False, True])
def test_decomposed_text_translates_like_composed(legacy_text):
    decomposed = unicodedata.normalize("NFD", "très fatigué")
    assert echo(["moses"], legacy_text=legacy_text).translate([decomposed]) == ["très fatigué"]


def test_an_older_model_keeps_the_decomposed_tokens_that_it_learnt():
    decomposed = unicodedata.normalize("NFD", "très")
    assert echo([], known=[decomposed], legacy_text=True).translate([decomposed]) == [decomposed]


def test_a_line_is_raw_or_in_pieces_whatever_its_neighbours():
    translator = echo(["moses", "bpe"])
    lines = [*KNOWN[:4], "@@ -1,3 +1,4 @@ bonjour", "le ch@@ at", "n&apos; a"]
    together = translator.read_all(lines)
    assert together == [translator.read(line) for line in lines]
    assert [source.sentences[0].stays_split for source in together] == [False] * 5 + [True] * 2
    assert [source.tokens for source in together[5:]] == [line.split() for line in lines[5:]]


@pytest.mark.parametrize(
    "options",
    [
        {"transforms": ["moses", "bpe"]},
        {"transforms": ["bpe", "prefix"], "src_prefix": "translate"},
        {"transforms": ["bpe", "suffix"], "src_suffix": "<x>"},
    ],
)
def test_a_line_of_bpe_without_a_mark_is_still_used_as_it_is(options):
    translator = echo(**options, known=[*KNOWN, "le , la ."])
    for raw in ("le, la.", "le la.") if "moses" in options["transforms"] else ("le la",):
        first = translator.read(raw)
        again = translator.read(pieces := " ".join(first.tokens))
        assert "@@" not in pieces and again.tokens == first.tokens
        assert again.sentences[0].stays_split and not first.sentences[0].stays_split


OWN_TAGS = {"a": {"src_prefix": ">>fra<<"}, "b": {"src_prefix": ">>deu<<"}}
LANGUAGES = {name: {"src_lang": "en", "tgt_lang": name, "both_ways": True} for name in ("fr", "de")}


@pytest.mark.parametrize("transforms", [["sentencepiece", "prefix"], ["prefix", "moses", "lowercase"]])
def test_a_known_tag_is_one_token_and_replaces_the_default(transforms):
    translator = echo(transforms, OWN_TAGS)
    default, *words = translator.read("Je suis").tokens
    assert default == ">>fra<<"
    for source in (
        translator.read(">>deu<< Je suis"),
        translator.read(" >>deu<<Je suis"),
        translator.read("Je suis", tgt_lang="deu"),
        echo(transforms, OWN_TAGS, given={"src_prefix": ">>deu<<"}).read("Je suis"),
        echo(transforms, OWN_TAGS, given={"tgt_lang": "deu"}).read("Je suis"),
    ):
        assert source.tokens == [">>deu<<", *words]
    assert [each.tokens[0] for each in translator.read(">>deu<< Je suis. Tom a.").sentences] == [">>deu<<"] * 2


def test_tags_of_another_form_and_tags_in_the_corpus_are_known_too():
    other_form = echo(["moses", "prefix"], {"a": {"src_prefix": "<2fr>"}, "b": {"src_prefix": "<2de>"}})
    assert other_form.read("<2de> Je").tokens == ["<2de>", "Je"]
    in_text = echo(["moses"], known=[">>fra<< Je", ">>deu<< Je"])
    assert in_text.read(">>deu<< Je").tokens == in_text.read("Je", tgt_lang="deu").tokens == [">>deu<<", "Je"]
    assert echo(["sentencepiece"]).translate([">>ja<< Je"]) == [">>ja<< Je"]  # quotes, to a model without tags


def test_an_unknown_tag_is_refused_with_the_known_ones():
    with pytest.raises(onmt.UserError, match=r"Line 2: .* '>>de<<'. Its tags are: >>deu<<, >>fra<<"):
        echo(["moses", "prefix"], OWN_TAGS).translate(["Je", ">>de<< Je"])
    with pytest.raises(onmt.UserError, match=r"src_prefix: .* '>>de<<'. Its tags are: >>deu<<, >>fra<<"):
        echo(["moses", "prefix"], OWN_TAGS, given={"src_prefix": ">>de<<"})


def test_a_multilingual_model_needs_a_language_that_it_knows():
    translator = echo(["sentencepiece"], LANGUAGES)
    sources = translator.read_all(["Je", "Je", ">>en<< Je", "▁Je", ""], tgt_lang=["DE", "fr_CA", "de", "de", None])
    assert [source.tokens[:1] for source in sources] == [[">>de<<"], [">>fr<<"], [">>en<<"], [">>de<<"], []]
    assert echo(["sentencepiece"], LANGUAGES, given={"tgt_lang": "en"}).read("Je").tokens[0] == ">>en<<"
    for language in (None, "es"):
        with pytest.raises(onmt.UserError, match="de, en, fr"):
            translator.translate(["Je"], tgt_lang=language)
    with pytest.raises(onmt.UserError, match="only into fr"):
        echo(["moses"], given={"tgt_lang": "de"})


def test_each_language_is_detokenised_by_its_own_rules():
    translator = echo(["moses"], {name: {"tgt_lang": name} for name in ("fr", "en")})
    assert translator.translate(["Tom !"] * 2, tgt_lang=["fr", "en"]) == [">>fr<< Tom !", ">>en<< Tom!"]


@pytest.mark.parametrize("tokenisers", [["sentencepiece"], ["moses"], ["moses", "bpe"], ["moses", "sentencepiece"]])
def test_spans_come_back_as_they_were_written(tokenisers):
    lines = [f"Tom a {span} messages." for span in SPANS] + [
        " a ".join(SPANS),
        "{0}: https://ex.org",
        "Tom a ({0}), %s.",
    ]
    lines += ["<p>Je suis <b>très</b> fatigué.</p>", "JE SUIS TRÈS FATIGUÉ, {name}, ŁUKASZ."]
    assert echo(["protect", *tokenisers]).translate(lines) == lines


def test_a_model_reads_the_usual_case_and_the_quotes_that_it_knows():
    translator = echo(["protect", "moses"])
    for line in ("JE SUIS TRÈS FATIGUÉ, TOM", "Je suis TRÈS\u00a0fatigué, Tom"):
        assert translator.read(line).tokens == ["Je", "suis", "très", "fatigué", ",", "Tom"]
    assert translator.read("l’ONU “voit”").tokens == translator.read('l\'ONU "voit"').tokens
    assert echo(["protect", "moses"], known=["JE SUIS"]).read("JE SUIS").tokens == ["JE", "SUIS"]


def test_ordinary_punctuation_is_no_span():
    assert (
        spans_to_hide("50% de 3%d'eux, a < b > c, 5 $… R&D; fin.Puis {un mot} © n°1 <Entrée pour continuer>", None)
        == []
    )


@pytest.mark.parametrize(
    "parts",
    [
        "请联系|a.b@ex.com|获取|%s|个文件，见|https://zh.ex.org/wiki/北京|。",
        "詳しくは|www.ex.jp/a|をご覧ください|😀|",
        "|%d|개의 |{name}|을 |ex.com|에서",
        "راجع |https://ex.org/a|، أو (|$USER|)",
    ],
)
def test_spans_end_where_words_touch_them(parts):
    text = parts.replace("|", "")
    assert [text[start:end] for start, end in spans_to_hide(text, None)] == parts.split("|")[1::2]


def test_a_target_to_score_gets_its_sources_slots():
    source = echo(["protect", "moses"]).read_all(["{0} a {1}"], ["{1} voit {0}"], whole=True)[0]
    assert (source.tokens, source.prefix) == (["❶", "a", "❷"], ["❷", "voit", "❶"])


def restored(source, translation):
    return restore(translation, hidden_spans(source, spans_to_hide(source, None)))


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("{0} voit {1}.", "❷ is seen by ❶.", "{1} is seen by {0}."),
        ("%s a %d ans.", "❷ years has ❶.", "%s years has %d."),
        ("Un <b>mot</b> ici.", "A ❷word❶ here.", "A <b>word</b> here."),
        ("<b>Un</b> ou <i>deux</i>", "❸Two❹ or ❶one❷", "<i>Two</i> or <b>one</b>"),
        ("Voir www.ex.fr.", "See.", "See www.ex.fr."),
        ("Voir www.ex.fr ici.", "See❶here.", "See www.ex.fr here."),
        ("<p>Bonjour.</p>", "Hello.", "<p>Hello.</p>"),
        ("Salut {0} !", "Hi ❶ ❶, ❺ {0} you!", "Hi {0}, you!"),
        ("C'est <b>très</b> grand.", "It is ❶very big.", "It is <b>very</b> big."),
        ("C'est un <b>mot</b> important.", "A word❷ that matters.", "A <b>word</b> that matters."),
        ("Lis {0} ce soir.", "Read it tonight.", "Read {0} it tonight."),
        ("Lis {0} ce soir.", "今晚读", "今 {0} 晚读"),
        ("Salut !", "Hi ❶.", "Hi."),
    ],
)
def test_a_models_mistakes_with_slots_are_mended(source, translation, expected):
    assert restored(source, translation) == expected


@settings(max_examples=200)
@given(st.integers(0, 20), st.data(), st.text([*SLOTS, *"ab .,", "你"]))
def test_each_span_comes_out_once_whatever_the_model_writes(count, data, translation):
    forms = st.sampled_from(["{{n{}}}", "<t{}>", "</t{}>", "%{}$s", "www.a{}.fr/x"])
    spans = [data.draw(forms).format(number) for number in range(count)]
    source = "".join(span + data.draw(st.sampled_from([" ", " mot ", ", "])) for span in spans)
    result = restored(source, translation)
    assert all(result.count(span) == 1 for span in spans) and not set(result) & set(SLOTS)

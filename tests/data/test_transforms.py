"""Transforms give back what they were given, and a user can add one."""

import functools
import io
import pickle
import random
import re
import subprocess
import sys
import unicodedata

import pytest
import sentencepiece
from hypothesis import example, given, settings
from hypothesis import strategies as st

import onmt
from onmt.config.data import VocabOptions
from onmt.config.train_config import TrainConfig
from onmt.config.transforms import TransformOptions
from onmt.constants import DefaultTokens
from onmt.data.protect import SLOT
from onmt.data.subwords import learn_sentencepiece
from onmt.data.transforms import Pipeline, apply_to_pairs, special_tokens
from onmt.data.vocab import BYTES, SPECIALS, build_vocab, read_counts
from onmt.plugins import load_plugins
from tests.support import bpe_codes, sample_lines, tiny_config, write

SCRIPTS = [
    "10⁶ cellules, 3 m², ½ ﬁn\u00a0! J’ai 78 ans… ™",
    "你好，你好吗？\u3000ｶﾀｶﾅ　（全角）한국어",
    "ที่นี่มีน้ำ हिन्दी क्\u200dष தமிழ் ខ្មែរ",
    "مَرْحَبًا\u200f می\u200cخواهم שָׁלוֹם",
    "Ελληνικά Русский Հայերեն ქართული አማርኛ Tiếng Việt",
    "👩\u200d👩\u200d👧 🇫🇷 <unk> </s> <0x41> ▁▂▃ a▁b \ufeff\ufffd\u2028\x85 ⁇",
]
TEXT = st.lists(
    st.sampled_from([word for line in SCRIPTS for word in line.split(" ")] + [" "] * 20)
    | st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\t\r\n"), max_size=6)
).map("".join)


def pipeline(transforms, side="tgt", assets=None, training=False, **options):
    return Pipeline(TransformOptions.parse({"transforms": transforms, **options}), side, assets or {}, training)


@functools.cache
def learnt(kind="unigram"):
    model = learn_sentencepiece(sample_lines("train.fr", 300) + SCRIPTS[:3], 400, kind)
    return {"src_subword_model": model, "tgt_subword_model": model}


@functools.cache
def pieces_and_vocabulary(kind, nbest):
    """The vocabulary is cut short, so it lacks many of the model's pieces."""
    pieces = pipeline(["sentencepiece"], "tgt", learnt(kind), True, tgt_subword_nbest=nbest, tgt_subword_alpha=0.2)
    counts = dict.fromkeys(token for line in sample_lines("train.fr", 20) for token in pieces.apply(line))
    specials = special_tokens(pieces.options, pieces.assets)["tgt"]
    return pieces, build_vocab(counts, "tgt", VocabOptions(tgt_vocab_size=60), specials)


@pytest.mark.parametrize(("kind", "nbest"), [("unigram", 1), ("bpe", 1), ("unigram", -1), ("bpe", -1), ("unigram", 4)])
@settings(max_examples=100)
@given(TEXT)
@example(" ".join(SCRIPTS))
@example("▁▂▃ chart")
def test_decoding_an_encoded_line_gives_it_back(kind, nbest, line):
    pieces, vocab = pieces_and_vocabulary(kind, nbest)
    ids = vocab.encode(vocab.spell(pieces.apply(line)), "tgt")
    assert vocab.unk not in ids
    expected = "" if line.isspace() else re.sub(" +", " ", unicodedata.normalize("NFC", line)).strip(" ")
    assert pieces.undo([vocab.tokens[index] for index in ids]) == expected


def test_bytes_take_no_other_tokens_place():
    _, vocab = pieces_and_vocabulary("unigram", 1)
    assert vocab.tokens[:4] == list(SPECIALS) and vocab.tokens[60:316] == list(BYTES)


def test_very_long_lines_are_learnt_from():
    model = learn_sentencepiece(["zyx " * 2000, "a b c"], 50)
    assert pipeline(["sentencepiece"], assets={"tgt_subword_model": model}).apply("zyx") == ["▁zyx"]


def test_too_many_segmentations_are_refused():
    with pytest.raises(onmt.UserError, match="src_subword_nbest: 513 is over the limit of 512"):
        TransformOptions.parse({"src_subword_nbest": 513})


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_sentencepieces_own_vocabulary_is_read_in_its_order(tmp_path, kind):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sample_lines("train.fr", 100)),
        model_prefix=str(tmp_path / "sp"),
        vocab_size=100,
        model_type=kind,
        minloglevel=2,
    )
    pieces = [line.split("\t")[0] for line in io.StringIO((tmp_path / "sp.vocab").read_text())]
    vocab = build_vocab(read_counts(tmp_path / "sp.vocab"), "src", VocabOptions(src_words_min_frequency=2))
    assert vocab.tokens[1:101] == pieces


@pytest.mark.parametrize(
    ("language", "line"), [("en", "I don’t know, it's Tom’s ‘x’"), ("fr", "L’homme qu’il a vu aujourd'hui.")]
)
def test_moses_takes_either_apostrophe(language, line):
    source, target = (pipeline(["moses"], side, src_lang=language, tgt_lang=language) for side in ("src", "tgt"))
    assert source.apply(line) == source.apply(re.sub(r"(?<=\w)’(?=\w)", "'", line))
    assert target.undo(target.apply(line)).startswith(line.removesuffix("‘x’"))
    assert "’" in pipeline(["moses"], "src", src_lang=language, legacy_text=True).apply(line)


def test_moses_leaves_marks_with_their_letters():
    words = ["ที่นี่", "मैं", "क्\u200dष", "مَرْحَبًا", "می\u200cخواهم", "שָׁלוֹם", "ọ̀rọ̀", "g̃uahẽ", "𞤀𞤣𞤤", "❤️"]
    assert pipeline(["moses"], tgt_lang="en").apply(", ".join(words))[::2] == words
    with pytest.raises(onmt.UserError, match="Thai script"):
        pipeline(["moses"], tgt_lang="th-TH").apply("ที่นี่")


def test_decomposed_text_is_composed_except_for_an_older_model():
    decomposed = unicodedata.normalize("NFD", "été")
    assert pipeline([]).apply(decomposed) == ["été"]
    assert pipeline([], legacy_text=True).apply(decomposed) == [decomposed]


@pytest.mark.parametrize("name", ["sentencepiece", "bpe"])
def test_sampling_has_a_generator_of_its_own(name):
    lines = sample_lines("train.fr", 50)
    assets = learnt() if name == "sentencepiece" else {"src_subword_model": bpe_codes(lines, 100).strip()}
    sampled = pipeline([name], "src", assets, True, src_subword_nbest=-1, src_subword_alpha=0.3)
    before = random.getstate()
    first = sampled.apply_all(lines, 1, list)
    assert random.getstate() == before
    random.random()
    assert sampled.apply_all(lines, 1, list) == first != sampled.apply_all(lines, 2, list)


def test_protect_puts_the_same_slots_into_both_sides():
    pairs = [("Voir {0} et <b>Tom</b> %s", "See <b>Tom</b> and {0}")]
    pairs += zip(sample_lines("train.fr", 1000), sample_lines("train.en", 1000), strict=True)

    def encoded(training):
        sides = {side: pipeline(["protect"], side, training=training) for side in ("src", "tgt")}
        return list(zip(*apply_to_pairs(sides, pairs, 1, lambda tokens, _: " ".join(tokens)), strict=True))

    assert encoded(False) == [("Voir ❶ et ❷ Tom ❸ %s", "See ❷ Tom ❸ and ❶"), *pairs[1:]]
    slots = [[sorted(SLOT.findall(line)) for line in pair] for pair in encoded(True)]
    assert all(source == target for source, target in slots) and 50 < sum(any(each) for each in slots) < 120


@pytest.mark.parametrize(
    ("name", "message"),
    [("switchout", "a transform of OpenNMT-py that"), ("sentencepeice", "Did you mean 'sentencepiece'")],
)
def test_a_missing_transform_is_told_from_a_misspelt_one(tmp_path, name, message):
    with pytest.raises(onmt.UserError, match=message):
        TrainConfig.parse(tiny_config(tmp_path, transforms=[name]))


def test_sampling_options_without_a_side_are_for_both(tmp_path):
    given = tiny_config(tmp_path, subword_nbest=8, subword_alpha=0.1, tgt_subword_nbest=1)
    options = TrainConfig.parse(given).transforms
    assert (options.src_subword_nbest, options.tgt_subword_nbest, options.tgt_subword_alpha) == (8, 1, 0.1)


def test_scripts_find_the_special_tokens_by_opennmts_names():
    assert (DefaultTokens.UNK, DefaultTokens.PAD, DefaultTokens.BOS, DefaultTokens.EOS) == SPECIALS


PLUGIN = """
from onmt.transforms import Transform, register_transform

@register_transform(name="mirror")
class Mirror(Transform):
    def apply_to_pairs(self, pairs):
        return [("", "") if self.training and "?" in source else (source, target) for source, target in pairs]

    def apply(self, lines):
        return [line[::-1] for line in lines]

    undo = apply
"""


def test_a_plug_in_transform_trains_and_translates(tmp_path):
    plugin = write(tmp_path / "mirror.py", [PLUGIN])
    model = onmt.train(tiny_config(tmp_path, transforms=["mirror"], plugins=[plugin])).last_checkpoint
    load_plugins([])
    with pytest.raises(onmt.UserError, match=r"'mirror'.*`plugins`"):
        onmt.Translator.load(model)
    translator = onmt.Translator.load(model, plugins=[plugin])
    best = translator.n_best(["Le chat"], min_length=2)[0][0]
    assert translator.read("Le chat").tokens == ["tahc", "eL"] and best.text == " ".join(best.tokens)[::-1]
    assert not any("?" in token for token in translator.engine.vocabs.src.tokens)


def test_a_plug_in_reaches_other_processes_and_counts_in_the_cache(tmp_path):
    load_plugins([write(tmp_path / "mirror.py", [PLUGIN])])
    mirror = pipeline(["mirror"])
    identity, program = (
        mirror.options.identity(),
        "import pickle, sys; print(*pickle.load(sys.stdin.buffer).apply('ab'))",
    )
    worker = subprocess.run([sys.executable, "-c", program], input=pickle.dumps(mirror), capture_output=True)
    assert worker.stdout.strip() == b"ba"
    load_plugins([write(tmp_path / "mirror.py", [PLUGIN.replace("[line[::-1] for line in lines]", "[]")])])
    assert mirror.options.identity() != identity
    with pytest.raises(onmt.UserError, match="'mirror' gave 0 results for 1"):
        pipeline(["mirror"]).apply("ab")

"""Running Moses's rules on parts of a line gives what they give on the whole."""

import random

import pytest
import sacremoses

from onmt.config.transforms import TransformOptions
from onmt.data.moses import _tokenizer
from onmt.data.transforms import Pipeline

PARTS = [
    *["a", "s", "M", "Mr", "No", "etc", "l", "été", "Éa", "DOTMULTI", "1", "23"],
    *["Привет", "中", "한", "नमस्ते", "ไทย", "𝐚", "𐐀"],
    *".,'`-!\"(&’\x01\u00a0\u0301",
    *["..", ".'", ". ", " '", " , ", *[" "] * 16],
]


@pytest.mark.parametrize("language", ["en", "fr", "de"])
def test_the_tokens_are_those_of_sacremoses(language):
    ours, theirs, rng = _tokenizer(language, True), sacremoses.MosesTokenizer(language), random.Random(1)
    theirs.islower, theirs.isanyalpha = ours.moses.islower, ours.moses.isanyalpha  # for speed; compared below
    for _ in range(1500):
        line = "".join(rng.choices(PARTS, k=rng.randrange(14)))
        assert ours(line) == theirs.tokenize(line, return_str=True, escape=False), repr(line)
    for name in ("islower", "isanyalpha"):
        assert [getattr(ours.moses, name)(each) for each in PARTS[:20]] == [
            getattr(sacremoses.MosesTokenizer, name)(theirs, each) for each in PARTS[:20]
        ]


@pytest.mark.parametrize("code", ["fr", "FR-ca", "fra", "fre", "fra_Latn"])
def test_every_code_of_a_language_gets_its_rules(code):
    options = TransformOptions.parse({"transforms": ["moses"], "src_lang": code, "tgt_lang": "en"})
    assert Pipeline(options, "src", {}).apply("l'été") == ["l&apos;", "été"]

# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["gensim>=4.4"]
# ///
"""Prints what gensim reads from the real files of a folder: each file's rows, by word."""

import json
import sys

from gensim.models import KeyedVectors
from gensim.models.fasttext import load_facebook_vectors

LISTINGS = {
    "word2vec_pre_kv_c": {},
    "euclidean_vectors.bin": {"binary": True},
    "lee_fasttext.vec": {},
    "test_glove.txt": {"no_header": True},
    "pang_lee_polarity_fasttext.vec": {"unicode_errors": "replace"},
}

folder, *unseen = sys.argv[1:]
rows = {}
for name, how in LISTINGS.items():
    vectors = KeyedVectors.load_word2vec_format(f"{folder}/{name}", **how)
    rows[name] = {word: vectors[word].tolist() for word in vectors.index_to_key if word and "\ufffd" not in word}
model = load_facebook_vectors(f"{folder}/lee_fasttext_new.bin")
rows["lee_fasttext_new.bin"] = {word: model[word].tolist() for word in [*model.index_to_key[::7], *unseen]}
json.dump(rows, sys.stdout)

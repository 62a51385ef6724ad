"""fastText's `.bin` models, which also give vectors to unseen words.

gensim would load both of a model's matrices (7 GB for the published ones); this reads the rows it needs.
"""

import collections
import os
import struct
from collections.abc import Collection
from typing import IO, Any

import numpy as np

from onmt.embeddings.vectors import EXAMPLE_COUNT, MAX_WIDTH, Vectors
from onmt.errors import UserError
from onmt.workers.process import Worker

MAGIC = struct.pack("<i", 793712314)

_SETTINGS = "<4x2i24x4i12x"  # version, width, kind of model, buckets, shortest and longest n-gram
_DICTIONARY = "<2i12xq"  # entries (words, then labels), words, pruned n-grams
_MATRIX = "<?2q"  # quantised, rows, columns
_AFTER_ENTRY = 9  # its count and its type
_SUPERVISED = 3


def read(path: str, stream: IO[bytes], wanted: Collection[str]) -> Vectors:
    """A word's vector is the mean of its own row, if it has one, and those of its character n-grams."""

    def take(size: int) -> bytes:
        if len(content := stream.read(size)) < size:
            raise UserError(f"{path}: the fastText model is cut off.")
        return content

    def unpack(layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, take(struct.calcsize(layout)))

    version, width, kind, buckets, shortest, longest = unpack(_SETTINGS)
    entries, word_count, pruned = unpack(_DICTIONARY)
    vectors, own_rows = Vectors(path, width), {}
    for index in range(entries):
        word = b"".join(iter(lambda: take(1), b"\0")).decode(errors="surrogateescape")
        take(_AFTER_ENTRY)
        if index < EXAMPLE_COUNT:
            vectors.examples.append(word)
        if index < word_count and word in wanted:
            own_rows[word] = index
    quantised, *shape = unpack(_MATRIX)
    if quantised or pruned > 0:
        raise UserError(f"{path}: a quantised fastText model (.ftz) cannot be read. Give the .bin or .vec.")
    if shape != [word_count + buckets, width] or not 0 < width <= MAX_WIDTH:
        raise UserError(f"{path}: the fastText model is damaged: its header does not describe its matrix.")

    has_ngrams = buckets > 0 and longest > 0 and not (version == 11 and kind == _SUPERVISED)
    words = sorted(wanted) if has_ngrams else list(own_rows)
    users = collections.defaultdict(list)  # a row of the matrix → the places in `words` that need it
    for place, word in enumerate(words):
        if word in own_rows:
            users[own_rows[word]].append(place)
    if has_ngrams:
        with Worker("gensim") as gensim:
            for place, hashes in enumerate(gensim.call("ngram_buckets", words, shortest, longest, buckets)):
                for bucket in hashes:
                    users[word_count + bucket].append(place)

    sums, counts = np.zeros((len(words), width), np.float32), np.zeros(len(words), np.float32)
    position, row_bytes = 0, 4 * width
    for index in sorted({*users, shape[0] - 1}):  # the last row shows that the matrix is whole
        stream.seek((index - position) * row_bytes, os.SEEK_CUR)
        row, position = np.frombuffer(take(row_bytes), "<f4"), index + 1
        for place in users[index]:
            sums[place] += row
            counts[place] += 1
    sums /= np.maximum(counts, 1)[:, None]
    for word, row in zip(words, sums, strict=True):
        vectors.add(word, row, "input matrix")
    vectors.composed = vectors.rows.keys() - own_rows.keys()
    return vectors

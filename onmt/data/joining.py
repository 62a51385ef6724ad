"""Long pairs made of short ones, for corpora whose sentences are shorter than what the model will be given."""

from collections.abc import Sequence

import numpy as np
import regex

from onmt.config.data import SIDES
from onmt.data.corpus import CorpusLine
from onmt.data.encoded import EncodedCorpus
from onmt.data.made_up_words import WordMaker
from onmt.data.subwords import subword_kind

_FEWEST, _MOST = 2, 4
_TAKES_NO_SPACE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}。！？」』]$")


def _join(sentences: Sequence[str], has_subwords: bool) -> str:
    """Without subwords, only a space keeps two tokens apart."""
    is_unspaced = all(map(_TAKES_NO_SPACE.search, sentences[:-1])) and not any(" " in each for each in sentences)
    return ("" if is_unspaced and has_subwords else " ").join(sentences)


def varied_pairs(encoded: EncodedCorpus, indices: list[int], seed: int) -> list[CorpusLine]:
    """Each pair once, with any made-up words, and some joined in twos to fours. `indices` are in a random order.

    A joined pair has the line of its first part.
    """
    corpus, generator = encoded.corpus, np.random.default_rng(seed)
    texts, lines = encoded.texts(indices), encoded.lines(indices).tolist()
    lengths = encoded.lengths[indices].astype(np.int64)
    transforms = corpus.transforms
    most_tokens = [
        min(transforms.src_seq_length, transforms.src_seq_length_trunc or transforms.src_seq_length),
        min(transforms.tgt_seq_length - 2, transforms.tgt_seq_length_trunc or transforms.tgt_seq_length),
    ]
    if corpus.made_up_words:
        maker, rooms = WordMaker([source for source, _ in texts], seed), (np.array(most_tokens) - lengths).min(1)
        grown = [maker.put_into(pair, corpus.made_up_words, room) for pair, room in zip(texts, rooms, strict=True)]
        texts, lengths = [pair for pair, _ in grown], lengths + np.array([[added] for _, added in grown])
    if not corpus.join_pairs:
        return [CorpusLine(corpus.name, line, pair) for line, pair in zip(lines, texts, strict=True)]
    # A line that brings its own tag may be in another language than the next.
    may_join = [not encoded.pipelines["src"].take_tag(source)[0] for source, _ in texts]
    splits = [bool(subword_kind(transforms, side)) for side in SIDES]
    joined, start = [], 0
    while start < len(indices):
        count = int(generator.integers(_FEWEST, _MOST + 1)) if start < corpus.join_pairs * len(indices) else 1
        while count > 1 and (
            (lengths[start : start + count].sum(0) > most_tokens).any() or not all(may_join[start : start + count])
        ):
            count -= 1
        sources, targets = zip(*texts[start : start + count], strict=True)
        joined.append(CorpusLine(corpus.name, lines[start], (_join(sources, splits[0]), _join(targets, splits[1]))))
        start += count
    return joined

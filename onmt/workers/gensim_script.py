# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["gensim>=4.4"]
# ///
"""word2vec, and the hashes of fastText's n-grams."""

from collections.abc import Iterator
from typing import Any

import gensim
import numpy as np
from gensim.models.callbacks import CallbackAny2Vec
from gensim.models.fasttext import ft_ngram_hashes
from serving import report_progress, serve


class Sentences:
    """A file of tokenised lines. gensim's own reader would also split at spaces other than U+0020."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __iter__(self) -> Iterator[list[str]]:
        with open(self.path, encoding="utf-8", newline="\n") as lines:
            for line in lines:
                yield line[:-1].split(" ") if len(line) > 1 else []


class EpochReporter(CallbackAny2Vec):
    """Moves the caller's progress bar."""

    def on_epoch_end(self, _model: object) -> None:
        report_progress()


def word2vec(text: str, counts: dict[str, int], tokens: int, settings: dict[str, Any], output: str) -> None:
    """Saves the rows of the words of `counts`, in their order."""
    model = gensim.models.Word2Vec(**settings)
    model.build_vocab_from_freq(counts)
    model.train(Sentences(text), total_words=tokens, epochs=model.epochs, callbacks=[EpochReporter()])
    np.save(output, model.wv[list(counts)])


def ngram_buckets(words: list[str], shortest: int, longest: int, buckets: int) -> list[list[int]]:
    return [ft_ngram_hashes(word, shortest, longest, buckets) for word in words]


def version() -> str:
    return gensim.__version__


serve(word2vec, ngram_buckets, version)

"""word2vec trained on the user's own text."""

import dataclasses
import logging
import math
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np
from rich.progress import Progress

from onmt.data.cache import cached
from onmt.embeddings.vectors import Vectors, row_norms
from onmt.errors import UserError
from onmt.files import derive_seed, fingerprint, write_lines
from onmt.progress import progress_bar
from onmt.workers.process import Worker

logger = logging.getLogger(__name__)

_RECIPE_VERSION = 2
_LEAST_EPOCHS, _MOST_EPOCHS = 5, 30
_ENOUGH_TOKENS = 2_000_000


@dataclasses.dataclass(frozen=True)
class Text:
    """Tokenised text that can be read again and again."""

    counts: Mapping[str, int]
    sentences: Callable[[], Iterator[list[str]]]
    fingerprint: str


def default_epochs(tokens: int) -> int:
    return min(max(math.ceil(_ENOUGH_TOKENS / tokens), _LEAST_EPOCHS), _MOST_EPOCHS)


@dataclasses.dataclass(frozen=True)
class Word2vec:
    """The training of one table."""

    text: Text
    wanted: Collection[str]
    width: int
    window: int
    epochs: int | None
    seed: int

    def vectors(self, cache_dir: Path, progress: Progress) -> Vectors:
        words = sorted(word for word in self.wanted if word in self.text.counts)
        if len(words) < 2:
            raise UserError(
                f"word2vec cannot be trained: {len(words)} of the vocabulary's words are in the corpus. "
                "Was the vocabulary made from this text, with the same transforms?"
            )
        key = fingerprint(
            _RECIPE_VERSION, self.text.fingerprint, words, (self.width, self.window, self.epochs, self.seed)
        )

        def build(folder: Path) -> None:
            np.save(folder / "table.npy", _centre_and_scale(self._train(words, folder, progress)))

        table = np.load(cached(cache_dir, f"word2vec-{key}", build) / "table.npy")
        return Vectors("word2vec trained on the corpus", self.width, dict(zip(words, table, strict=True)))

    def _train(self, words: list[str], folder: Path, progress: Progress) -> np.ndarray:
        tokens = sum(self.text.counts.values())
        epochs = self.epochs or default_epochs(tokens)
        logger.info("Training word2vec: %d epochs over %s tokens, width %d.", epochs, f"{tokens:,}", self.width)
        # Skip-gram, as in the paper. Several threads would race, and give another table each time.
        settings = {"vector_size": self.width, "window": self.window, "epochs": epochs, "sg": 1, "min_count": 1}
        settings |= {"workers": 1, "seed": derive_seed(self.seed)}
        counts = {word: int(self.text.counts[word]) for word in words}
        with tempfile.TemporaryDirectory(dir=folder) as scratch, Worker("gensim") as gensim:
            lines, rows = str(Path(scratch, "text")), str(Path(scratch, "rows.npy"))
            write_lines(lines, map(" ".join, self.text.sentences()))
            task = progress.add_task("word2vec", total=epochs)
            gensim.call("word2vec", lines, counts, tokens, settings, rows, on_progress=lambda: progress.advance(task))
            return np.load(rows)


def train_together(trainings: Sequence[Word2vec], cache_dir: Path) -> list[Vectors]:
    """Each has a process of its own, so the tables do not depend on each other."""
    if not trainings:
        return []
    # Unlike an executor, this pool does not wait for its threads after Ctrl-C.
    with progress_bar() as progress, ThreadPool(len(trainings)) as pool:
        return pool.map(lambda training: training.vectors(cache_dir, progress), trainings)


def _centre_and_scale(table: np.ndarray) -> np.ndarray:
    """Raw rows share one large direction, and those of common words are several times the mean length.

    Multiplied by √width, such rows would drown a Transformer's positions, so each is given length 1.
    """
    centred = table - table.mean(0)
    return (centred / row_norms(centred)[:, None]).astype(np.float32)

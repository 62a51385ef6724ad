"""The Moses steps that the papers apply: tokenising, lower-casing and cleaning."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

import joblib
from sacremoses import MosesPunctNormalizer, MosesTokenizer

from onmt.corpora.recipes import Steps
from onmt.progress import progress_bar

Row = Sequence[str]

ROWS_PER_TASK = 2000


@functools.cache
def _moses(language: str) -> tuple[MosesPunctNormalizer, MosesTokenizer]:
    return MosesPunctNormalizer(language), MosesTokenizer(language)


def _tokenize(sentence: str, language: str, steps: Steps) -> str:
    normalizer, tokenizer = _moses(language)
    if steps.straight_apostrophes:
        sentence = sentence.replace("’", "'")
    if steps.normalize:
        # Moses sees each line with its end, and its rule for a final quotation mark needs that.
        sentence = normalizer.normalize(sentence + "\n")
    return " ".join(tokenizer.tokenize(sentence)).lower()


def _is_kept(row: Row, steps: Steps) -> bool:
    if steps.max_tokens is None:
        return True
    lengths = [len(sentence.split()) for sentence in row]
    return min(lengths) > 0 and max(lengths) <= min(steps.max_tokens, steps.max_ratio * min(lengths))


def _process(rows: list[Row], languages: Sequence[str], steps: Steps) -> list[Row]:
    tokenized = ([_tokenize(*side, steps) for side in zip(row, languages, strict=True)] for row in rows)
    return [row for row in tokenized if _is_kept(row, steps)]


def preprocess(rows: Iterable[Row], languages: Sequence[str], steps: Steps, jobs: int | None) -> Iterator[Row]:
    with joblib.Parallel(n_jobs=jobs or -1) as parallel, progress_bar() as progress:
        task = progress.add_task("Tokenising", total=None)
        # Reading stays in this thread, so that a bad line is reported as it is without workers.
        for tasks in itertools.batched(itertools.batched(rows, ROWS_PER_TASK), 4 * joblib.effective_n_jobs(jobs or -1)):
            for kept in parallel(joblib.delayed(_process)(chunk, languages, steps) for chunk in tasks):
                progress.advance(task, len(kept))
                yield from kept

"""Metrics of meaning, from pretrained encoders: BERTScore, and the similarity of sentence vectors."""

import abc
import contextlib
import functools
import importlib.metadata
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from onmt.errors import ConfigError, UserError, import_extra
from onmt.evaluation.metric import Array, PairMetric, Task, Text
from onmt.language_codes import shortest_code

logger = logging.getLogger(__name__)

DEFAULT_SENTENCE_ENCODER = "sentence-transformers/LaBSE"
# Bounds memory: BERTScore holds a vector for each token of a block.
_TEXTS_IN_BLOCK = 512


class EncoderMetric(PairMetric):
    """A metric that encodes each distinct text once. `model` is what follows the colon in its name."""

    _tokenizer: Any
    _most_tokens: int

    def __init__(self, task: Task, model: str) -> None:
        super().__init__(task)
        self._case = "lc" if task.options.lowercase else "mixed"

    @abc.abstractmethod
    def _compare(self, hypotheses: Text, references: Text) -> Array:
        """[pairs], out of 1."""

    def score_pairs(self, sources: Text, hypotheses: Text, references: Text) -> Array:
        if self.options.lowercase:
            hypotheses, references = ([line.lower() for line in side] for side in (hypotheses, references))
        scores = np.zeros(len(hypotheses))
        for block, texts in _blocks(hypotheses, references):
            self._note_cut(texts)
            scores[block] = self._compare([hypotheses[i] for i in block], [references[i] for i in block])
        return 100 * scores

    def _note_cut(self, texts: set[str]) -> None:
        lengths = map(len, self._tokenizer(list(texts), verbose=False)["input_ids"])
        if cut := sum(length > self._most_tokens for length in lengths):
            logger.warning(
                "The encoder reads only the first %d tokens of a line. Longer lines: %d.", self._most_tokens, cut
            )


def _blocks(hypotheses: Text, references: Text) -> Iterator[tuple[list[int], set[str]]]:
    """The indices of some pairs, and their texts. A blank translation is in none, and so scores 0."""
    block: list[int] = []
    texts: set[str] = set()
    for index, pair in enumerate(zip(hypotheses, references, strict=True)):
        if len(texts) >= _TEXTS_IN_BLOCK:
            yield block, texts
            block, texts = [], set()
        if pair[0].strip():
            block.append(index)
            texts.update(pair)
    if block:
        yield block, texts


@contextlib.contextmanager
def _loading(model: str) -> Iterator[None]:
    """Without the library's report on the heads that an encoder does not use."""
    settings = import_extra("transformers", "metrics").logging
    verbosity = settings.get_verbosity()
    settings.set_verbosity_error()
    try:
        yield
    except (OSError, ValueError, AssertionError) as error:
        raise UserError(f"Cannot load the model {model}. {' '.join(str(error).split())}") from error
    finally:
        settings.set_verbosity(verbosity)


@functools.cache
def _bert_scorer(model: str, layer: int) -> Any:
    with _loading(model):
        return import_extra("bert_score", "metrics").BERTScorer(model_type=model, num_layers=layer)


@functools.cache
def sentence_encoder(model: str) -> Any:
    with _loading(model):
        return import_extra("sentence_transformers", "metrics").SentenceTransformer(model)


class BertScore(EncoderMetric):
    """The F-score of tokens that are matched by their vectors in context (Zhang et al. 2020)."""

    def __init__(self, task: Task, model: str = "") -> None:
        super().__init__(task, model)
        tables = import_extra("bert_score.utils", "metrics")
        model, _, layer = model.partition("@")
        model = model or tables.lang2model[shortest_code(task.options.tgt_lang or "")]
        # The library's table has the Hub's older names, without their owner.
        layer = layer or str(tables.model2layers.get(model) or tables.model2layers.get(model.rpartition("/")[2]))
        if not layer.isdecimal():
            raise ConfigError(f"BERTScore has no tuned layer for {model}. Name one, as in BERTScore:{model}@9.")
        self._scorer = _bert_scorer(model, int(layer))
        self._tokenizer, self._most_tokens = self._scorer._tokenizer, self._scorer._tokenizer.model_max_length
        version = importlib.metadata.version("bert-score")
        self.signature = self._sign(
            case=self._case, model=model, layer=layer, idf="no", variant=f"bert-score-{version}"
        )

    def _compare(self, hypotheses: Text, references: Text) -> Array:
        _, _, f_scores = self._scorer.score(hypotheses, references)
        return f_scores.float().numpy()


class Similarity(EncoderMetric):
    """The cosine between a sentence encoder's vectors of the translation and of the reference."""

    def __init__(self, task: Task, model: str = "") -> None:
        super().__init__(task, model)
        model = model or DEFAULT_SENTENCE_ENCODER
        self._encoder = sentence_encoder(model)
        self._tokenizer, self._most_tokens = self._encoder.tokenizer, self._encoder.max_seq_length
        version = importlib.metadata.version("sentence-transformers")
        self.signature = self._sign(case=self._case, model=model, variant=f"sentence-transformers-{version}")

    def _compare(self, hypotheses: Text, references: Text) -> Array:
        rows = {text: row for row, text in enumerate(dict.fromkeys([*hypotheses, *references]))}
        vectors = self._encoder.encode(list(rows), normalize_embeddings=True, show_progress_bar=False)
        return (vectors @ vectors.T)[[rows[text] for text in hypotheses], [rows[text] for text in references]]

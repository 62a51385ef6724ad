"""The embedding tables that a training config asks for."""

import functools
import logging

import torch

from onmt.config.data import SIDES, Side
from onmt.config.embeddings import EmbeddingOptions
from onmt.config.train_config import TrainConfig
from onmt.data.prepare import TrainingData
from onmt.data.vocab import Vocabs
from onmt.embeddings.sources import Source, Table, TableRequest, words_of
from onmt.embeddings.vectors import Vectors
from onmt.embeddings.word2vec import Text, Word2vec, train_together
from onmt.events import TableImported, emit
from onmt.files import fingerprint

logger = logging.getLogger(__name__)


def named_source(options: EmbeddingOptions, side: Side) -> Source | None:
    """What the side's type says, whether or not a ready table takes its place."""
    kind = options.kind(side)
    return Source(kind, options.source(side), options.embeddings_lookup) if kind else None


def fixed_vocabularies(config: TrainConfig) -> dict[Side, list[str]]:
    """BERT's word pieces, for each side that looks its words up exactly."""
    fixed: dict[Side, list[str]] = {}
    for side in SIDES:
        if (source := named_source(config.embeddings, side)) and (pieces := source.fixed_vocabulary()):
            fixed[side] = pieces
    if config.vocab.share_vocab and "tgt" in fixed:  # a shared vocabulary goes by the source's name
        fixed.setdefault("src", fixed["tgt"])
    return fixed


def load_tables(config: TrainConfig, vocabs: Vocabs, data: TrainingData, seed: int) -> dict[Side, torch.Tensor]:
    """A float32 [vocabulary, its own width] table for each side that asks for one."""
    tables: dict[Side, torch.Tensor] = {}
    for sides, table in build_tables(config, vocabs, data, seed).items():
        logger.info("%s", table.report)
        facts = {"side": " and ".join(sides), "origin": table.origin, "shape": table.shape, **table.measures}
        emit(TableImported(facts))
        tables |= dict.fromkeys(sides, table.weights)
    return tables


def build_tables(config: TrainConfig, vocabs: Vocabs, data: TrainingData, seed: int) -> dict[tuple[Side, ...], Table]:
    """Each table under the sides that use it."""
    options = config.embeddings
    sources: dict[Side, Source] = {}
    for side in SIDES:
        path = options.table_file(side)
        if source := Source("table", path) if path else named_source(options, side):
            sources[side] = source

    @functools.cache
    def read_once(source: Source) -> Vectors:
        """A file that both sides name may have millions of lines."""
        return source.read([token for side in sources if sources[side] == source for token in vocabs[side].tokens])

    def read(source: Source, request: TableRequest) -> Vectors:
        vectors = read_once(source) if source.is_vector_file else source.read(request.tokens)
        request.require_overlap(vectors)
        return vectors

    groups: list[tuple[Side, ...]] = [SIDES] if config.model.share_embeddings else [("src",), ("tgt",)]
    distinct = {sides: dict.fromkeys(sources[side] for side in sides if side in sources) for sides in groups}
    requests = {
        sides: TableRequest(f"{' and '.join(sides)} embeddings", vocabs[sides[0]].tokens, data.counts(*sides), seed)
        for sides in groups
        if distinct[sides]
    }
    to_train = [sides for sides in requests if any(source.is_trained for source in distinct[sides])]
    trainings = [_word2vec(config, data, sides, requests[sides]) for sides in to_train]
    trained = dict(zip(to_train, train_together(trainings, config.cache_dir), strict=True))
    tables = {}
    for sides, request in requests.items():
        given = [source for source in distinct[sides] if source.kind != "random"]
        if layers := [trained[sides] if source.is_trained else read(source, request) for source in given]:
            tables[sides] = request.filled(functools.reduce(Vectors.under, layers))
        else:
            tables[sides] = request.random(config.model.table_width(sides[0]))
    return tables


def _word2vec(config: TrainConfig, data: TrainingData, sides: tuple[Side, ...], request: TableRequest) -> Word2vec:
    text = Text(request.counts, lambda: data.sentences(*sides), fingerprint(data.fingerprint, sides))
    width, options = config.model.table_width(sides[0]), config.embeddings
    return Word2vec(
        text, words_of(request.tokens), width, options.word2vec_window, options.word2vec_epochs, request.seed
    )

"""The semantic regression loss (Li and Luo 2021, §3)."""

import dataclasses
import functools
from typing import Literal, Self

import numpy as np
import pydantic
import torch
from torch import Tensor, nn

from onmt.config.embeddings import EmbeddingOptions
from onmt.embeddings.tables import load_tables
from onmt.losses import Chunk, ForwardPass, Loss, LossOptions, LossSetup, PerChunk, option, register_loss
from onmt.paths import is_file

_DISTANCES = {
    "squared_euclidean": lambda x, y: (x - y).square().sum(1),
    "max_pooling": lambda x, y: (x - y).abs().sum(1) / 2,  # Σ max(x, y) − ½ Σ (x + y)
    "dot": lambda x, y: -(x * y).sum(1),
    "cosine": lambda x, y: 1 - nn.functional.cosine_similarity(x, y),
}


@register_loss("semantic_regression")
class SemanticRegression(Loss):
    """Compares a translation with its reference as a whole, whatever the order of the words."""

    class Options(LossOptions):
        """The distance between a sentence's pooled predictions and its pooled references."""

        space: Literal["vocabulary", "embedding"] = option(
            "vocabulary", "Compare the pooled distributions, or their products with a table."
        )
        pooling: Literal["mean", "sum", "idf"] = option(
            "mean", "`mean` counts its distance once for each token; `idf` also weights tokens by rarity."
        )
        distance: Literal["squared_euclidean", "max_pooling", "dot", "cosine"] = option(
            "squared_euclidean", "The paper's ED, MPD and Cos, and 1 − cosine."
        )
        vectors: str | None = option(
            None, "For `embedding`, in place of the target table: a BERT, a vector file or an imported `.pt`."
        )

        @pydantic.model_validator(mode="after")
        def _vectors_need_their_space(self) -> Self:
            if self.vectors and self.space != "embedding":
                raise ValueError("vectors needs space: embedding.")
            return self

    table: Tensor | None
    idf: Tensor | None

    def __init__(self, options: Options, setup: LossSetup) -> None:
        super().__init__(options, setup)
        self.smoothing = setup.config.objective.label_smoothing
        table = _named_table(options.vectors, setup) if options.vectors else None
        self.register_buffer("table", table, persistent=False)
        self.register_buffer("idf", _inverse_frequencies(setup) if options.pooling == "idf" else None, persistent=False)

    def forward(self, run: ForwardPass) -> PerChunk:
        return PerChunk(functools.partial(self.term, run.target_table if self.table is None else self.table))

    def term(self, table: Tensor, chunk: Chunk) -> Tensor:
        layout, weights, counted = chunk.layout, None, torch.ones_like(chunk.layout.lengths)
        if self.options.pooling != "sum":
            weights = torch.ones_like(chunk.logits[:, 0]) if self.idf is None else self.idf[chunk.labels]
            weights, counted = weights / layout.sum(weights)[layout.sentence], layout.lengths
        x, y = (chunk.sum_probs(weights), chunk.sum_references(self.smoothing, weights))  # [sentences, vocabulary]
        if self.options.space == "embedding":
            x, y = x @ table, y @ table
        return (_DISTANCES[self.options.distance](x, y) * counted).sum()


def _inverse_frequencies(setup: LossSetup) -> Tensor:
    """1 + log((1 + sentences) / (1 + sentences with the token)): never 0, even for the end symbol."""
    vocab = setup.vocabs.tgt
    containing = np.zeros(len(vocab))
    for sentence in setup.data.sentences("tgt"):
        containing[[*vocab.encode(sentence, "tgt"), vocab.eos]] += 1  # once for each distinct id
    return torch.from_numpy(1 + np.log((1 + containing[vocab.eos]) / (1 + containing))).float()


def _named_table(name: str, setup: LossSetup) -> Tensor:
    if name.endswith(".pt"):
        values = {"pre_word_vecs_dec": name}
    else:
        values = {"tgt_embeddings": name, "tgt_embeddings_type": "word2vec" if is_file(name) else "bert"}
    config = dataclasses.replace(setup.config, embeddings=EmbeddingOptions.parse(values))
    return load_tables(config, setup.vocabs, setup.data, setup.config.run.seed)["tgt"]

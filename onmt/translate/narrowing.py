"""A search among the tokens that the shortlist has for one batch."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from onmt.data.batch import to_device
from onmt.data.shortlist import Shortlist
from onmt.data.vocab import Vocab
from onmt.models.interfaces import EncoderDecoder
from onmt.models.products import Product, prepared
from onmt.translate.engine import Hypothesis, Query

_SIZE_MULTIPLE = 512  # each size of a product is compiled once


class Narrowed:
    """A smaller vocabulary, with the queries and the output layers in its ids."""

    def __init__(self, models: Sequence[EncoderDecoder], shortlist: Shortlist, queries: Sequence[Query]) -> None:
        is_allowed = shortlist.allowed(token for query in queries for token in query.source)
        is_allowed[[token for query in queries for token in query.prefix]] = True
        is_allowed[np.flatnonzero(~is_allowed)[: -is_allowed.sum() % _SIZE_MULTIPLE]] = True
        self._models, self._ids, tokens = models, np.flatnonzero(is_allowed), models[0].vocabs.tgt.tokens
        self.ids = to_device(self._ids, models[0].device)  # each token's in the whole vocabulary
        self.vocab = Vocab(map(tokens.__getitem__, self._ids.tolist()))
        self.queries = [
            dataclasses.replace(query, prefix=self._ids.searchsorted(query.prefix).tolist()) if query.prefix else query
            for query in queries
        ]
        self._products: list[Product] = []

    def logits(self, states: Sequence[Tensor]) -> list[Tensor]:
        layers = [model.output_layer(each) for model, each in zip(self._models, states, strict=True)]
        self._products = self._products or [
            prepared(weight[self.ids], None if bias is None else bias[self.ids]) for _, weight, bias in layers
        ]
        return [product(layer.inputs) for product, layer in zip(self._products, layers, strict=True)]

    def widen(self, found: Sequence[Sequence[Hypothesis]]) -> list[list[Hypothesis]]:
        return [[dataclasses.replace(each, ids=self._ids[each.ids].tolist()) for each in ranks] for ranks in found]

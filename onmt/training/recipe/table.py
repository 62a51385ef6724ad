"""What `recipe: auto` knows. docs/auto.md says which rows were measured."""

import math
from typing import Any, NamedTuple


class CorpusRow(NamedTuple):
    """What suits a corpus of up to so many megabytes, both sides together."""

    megabytes: float
    pieces: int
    widest: int
    most_epochs: int
    usual_minutes: int  # the most that a run takes if none are given


class ModelRow(NamedTuple):
    """A model that is the best once the time lets it read so many million target tokens."""

    million_tokens: float
    hidden_size: int
    enc_layers: int
    dec_layers: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    most_pieces: int


CORPORA = [
    CorpusRow(1.5, 1000, 256, 120, 30),
    CorpusRow(10, 5000, 256, 60, 60),
    CorpusRow(50, 8000, 384, 40, 240),
    CorpusRow(500, 16000, 512, 25, 720),
    CorpusRow(math.inf, 32000, 768, 12, 1440),
]
MODELS = [
    ModelRow(0, 128, 3, 2, 1024, 0.008, 0.2, 2000),
    ModelRow(1.5, 128, 3, 2, 2048, 0.008, 0.2, 4000),
    ModelRow(4, 192, 4, 2, 3072, 0.01, 0.2, 6000),
    ModelRow(15, 256, 4, 3, 8192, 0.01, 0.15, 8000),
    ModelRow(100, 384, 6, 3, 12288, 0.005, 0.1, 16000),
    ModelRow(400, 512, 6, 4, 16384, 0.003, 0.1, 32000),
    ModelRow(2000, 768, 8, 4, 24576, 0.002, 0.05, 32000),
]
# From so many passes over the corpus, this dropout.
DROPOUTS = {0: 0, 7: 0.1, 10: 0.15, 25: 0.2, 50: 0.3}
# If the validation sources are this much longer than those of training, pairs are joined to match, up to this share.
LONGER_BY, MOST_JOINED = 1.25, 0.8
# If this share of the validation's words are new and are copied, a corpus of the first row gets so many times as many
# made-up words, up to this share.
LEAST_COPIED, MADE_UP_FOR_COPIED, MOST_MADE_UP = 0.02, 2, 0.15

ALWAYS: dict[str, Any] = {
    "learn_subwords_type": "bpe",
    "share_vocab": True,
    "encoder_type": "transformer",
    "decoder_type": "transformer",
    "position_encoding": True,
    "share_embeddings": True,
    "share_decoder_embeddings": True,
    "param_init_glorot": True,
    "param_init_embeddings": "normal",
    "attention_dropout": 0,
    "label_smoothing": 0.1,
    "batch_type": "tokens",
    "normalization": "tokens",
    "optim": "muon",
    "adam_beta2": 0.98,
    "decay_method": "linear",
    "max_grad_norm": 1,
    "keep_checkpoint": 2,
}

"""The special tokens, under the names that scripts for OpenNMT-py import."""

from onmt.data import vocab


class DefaultTokens:
    """The tokens that every vocabulary holds, and the stem of its fillers."""

    UNK = vocab.UNK
    PAD = vocab.PAD
    BOS = vocab.BOS
    EOS = vocab.EOS
    VOCAB_PAD = vocab.FILLER

"""The Transformer. Tokens stay packed, except inside attention."""

from typing import NamedTuple, Self, cast

from torch import Tensor, nn

from onmt.config.model import ModelOptions
from onmt.data.batch import Layout, Packed
from onmt.data.grid import EqualGroups
from onmt.models.attention import Arrangement, Memory, MultiHeadAttention
from onmt.models.decoder_cache import DecoderCache
from onmt.models.dropout import Dropout
from onmt.models.embeddings import Embeddings
from onmt.models.interfaces import Encoded
from onmt.models.onednn import first_rows
from onmt.models.products import Linear
from onmt.models.spare_rows import with_spare_rows
from onmt.runtime import product_dtype


def _norm(options: ModelOptions) -> nn.Module:
    return (nn.RMSNorm if options.layer_norm == "rms" else nn.LayerNorm)(options.width, eps=options.norm_eps)


def _final_norm(options: ModelOptions) -> nn.Module:
    return _norm(options) if options.norm_position == "pre" else nn.Identity()


def _padding_bias(layout: Layout) -> Tensor | None:
    return layout.padding_bias if layout.has_padding else None


class _Source(NamedTuple):
    """What each decoder layer makes its memory of."""

    states: Tensor
    rows: Arrangement
    bias: Tensor | None

    @classmethod
    def of(cls, encoded: Encoded, options: ModelOptions) -> Self:
        states = encoded.states.to(product_dtype(encoded.states))  # once, for all the layers
        return cls(*with_spare_rows(states, encoded.layout, options), _padding_bias(encoded.layout))


class _Residual(nn.Module):
    """Wraps sublayers: `leave(norm, x, sublayer(enter(norm, x)))`."""

    def __init__(self, options: ModelOptions) -> None:
        super().__init__()
        self.norm_first = options.norm_position == "pre"
        self.dropout = Dropout()

    def enter(self, norm: nn.Module, x: Tensor) -> Tensor:
        return (norm(x) if self.norm_first else x).to(product_dtype(x))  # once, for all the products that take it

    def leave(self, norm: nn.Module, x: Tensor, change: Tensor) -> Tensor:
        x = x + self.dropout(change)
        return x if self.norm_first else norm(x)


class FeedForward(_Residual):
    """The sublayer that works on each token alone."""

    def __init__(self, options: ModelOptions) -> None:
        super().__init__(options)
        self.activation = options.pos_ffn_activation_fn
        width, inner, bias = options.width, options.transformer_ff, options.add_ffnbias
        self.w_1, self.w_2 = Linear(width, inner, bias), Linear(inner, width, bias)
        self.layer_norm = _norm(options)
        self.w_3 = Linear(width, inner, bias) if options.is_gated else None

    def forward(self, x: Tensor) -> Tensor:
        entering = self.enter(self.layer_norm, x)
        inner = self.w_1(entering)
        if self.activation == "relu":
            inner = self.dropout.after_relu(inner)
        else:
            inner = nn.functional.silu(inner) if self.activation == "silu" else nn.functional.gelu(inner)
            inner = self.dropout(inner if self.w_3 is None else inner * self.w_3(entering))
        return self.leave(self.layer_norm, x, self.w_2(inner))


class EncoderLayer(_Residual):
    """Self-attention, then the feed-forward sublayer."""

    def __init__(self, options: ModelOptions) -> None:
        super().__init__(options)
        self.self_attn = MultiHeadAttention(options, attends_to_itself=True)
        self.feed_forward = FeedForward(options)
        self.layer_norm = _norm(options)

    def forward(self, x: Tensor, rows: Arrangement, bias: Tensor | None) -> Tensor:
        entering = self.enter(self.layer_norm, x)
        change, _ = self.self_attn(entering, rows, self.self_attn.memory(entering, rows, bias))
        return self.feed_forward(self.leave(self.layer_norm, x, change))


class TransformerEncoder(nn.Module):
    """The source's embeddings and layers."""

    def __init__(self, options: ModelOptions, embeddings: Embeddings) -> None:
        super().__init__()
        self.embeddings, self.options = embeddings, options
        self.transformer = nn.ModuleList(EncoderLayer(options) for _ in range(options.enc_layers))
        self.layer_norm = _final_norm(options)

    def forward(self, source: Packed) -> Encoded:
        x, rows = with_spare_rows(self.embeddings(source), source.layout, self.options)
        for layer in self.transformer:
            x = layer(x, rows, _padding_bias(source.layout))
        return Encoded(first_rows(self.layer_norm(x), source.layout.tokens), source.layout)


class DecoderLayer(_Residual):
    """Attention to the past and to the source, then the feed-forward sublayer."""

    def __init__(self, options: ModelOptions) -> None:
        super().__init__(options)
        self.self_attn = MultiHeadAttention(options, attends_to_itself=True)
        self.feed_forward = FeedForward(options)
        self.layer_norm_1 = _norm(options)
        self.context_attn = MultiHeadAttention(options, attends_to_itself=False)
        self.layer_norm_2 = _norm(options)

    def attend_to_past(self, x: Tensor, rows: Arrangement, past: Tensor | None = None) -> Tensor:
        """With its part of a `DecoderCache`, `x` is the last position. Padding needs no mask, since it comes last."""
        entering = self.enter(self.layer_norm_1, x)
        start = 0 if past is None else past.size(3) - 1
        memory = self.self_attn.memory(entering, rows, start=start)
        if past is not None:
            keys, values = past.unbind()
            keys.narrow(2, start, 1).copy_(memory.keys)
            values.narrow(2, start, 1).copy_(memory.values)
            memory = Memory(keys, values)
        change, _ = self.self_attn(entering, rows, memory, causal=past is None, start=start)
        return self.leave(self.layer_norm_1, x, change)

    def attend_to_source(
        self, x: Tensor, rows: Arrangement, source: Memory, with_weights: bool = False
    ) -> tuple[Tensor, Tensor | None]:
        change, weights = self.context_attn(self.enter(self.layer_norm_2, x), rows, source, with_weights=with_weights)
        return self.leave(self.layer_norm_2, x, change), weights

    def forward(self, x: Tensor, rows: Arrangement, source: _Source) -> Tensor:
        x = self.attend_to_past(x, rows)
        x, _ = self.attend_to_source(x, rows, self.context_attn.memory(*source))
        return self.feed_forward(x)


class TransformerDecoder(nn.Module):
    """The target's embeddings and layers."""

    def __init__(self, options: ModelOptions, embeddings: Embeddings) -> None:
        super().__init__()
        self.embeddings, self.options = embeddings, options
        self.layer_norm = _final_norm(options)
        self.transformer_layers = nn.ModuleList(DecoderLayer(options) for _ in range(options.dec_layers))

    @property
    def layers(self) -> list[DecoderLayer]:
        return cast(list[DecoderLayer], list(self.transformer_layers))

    def forward(self, target: Packed, encoded: Encoded) -> Tensor:
        x, rows = with_spare_rows(self.embeddings(target), target.layout, self.options)
        source = _Source.of(encoded, self.options)
        for layer in self.layers:
            x = layer(x, rows, source)
        return first_rows(self.layer_norm(x), target.layout.tokens)

    def start(self, encoded: Encoded) -> TransformerState:
        return TransformerState(self, encoded)


class TransformerState:
    """A Transformer's decoding in progress. A sentence's rows share one copy of its source."""

    def __init__(self, decoder: TransformerDecoder, encoded: Encoded) -> None:
        self.decoder, self.position = decoder, 0
        source = _Source.of(encoded, decoder.options)
        self.sources = [layer.context_attn.memory(*source) for layer in decoder.layers]
        self.layers, keys = decoder.layers, self.sources[0].keys
        self.cache = DecoderCache(len(self.layers), keys)

    def step(self, ids: Tensor, with_attention: bool) -> tuple[Tensor, Tensor | None]:
        x = self.decoder.embeddings.step(ids, self.position)
        self.position += 1
        each_row, each_sentence = EqualGroups(len(ids)), EqualGroups(len(self.sources[0].keys))
        for layer, past, source in zip(self.layers, self.cache.extended(), self.sources, strict=True):
            x = layer.attend_to_past(x, each_row, past)
            x, weights = layer.attend_to_source(x, each_sentence, source, with_attention and source is self.sources[-1])
            x = layer.feed_forward(x)
        return self.decoder.layer_norm(x), None if weights is None else weights.flatten(0, 1)

    def select(self, rows: Tensor, sentences: Tensor | None) -> None:
        self.cache.select(rows)
        if sentences is not None:
            self.sources = [source.select(sentences) for source in self.sources]

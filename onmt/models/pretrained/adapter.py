"""The adapter from transformers' encoder-decoders to `EncoderDecoder`."""

import functools
from typing import Any

import torch
from torch import Tensor, nn

from onmt.data.batch import Collator, Packed
from onmt.data.pretrained.conventions import Conventions
from onmt.data.vocab import Vocabs
from onmt.models.dropout import Dropout
from onmt.models.interfaces import DecoderState, EncoderDecoder, OutputLayer, Sizes
from onmt.models.onednn import first_rows
from onmt.models.pretrained.lora import Lora
from onmt.models.pretrained.packing import (
    Call,
    Decoding,
    PositionBias,
    Rows,
    WholeSentences,
    true_positions,
    without_cut_tokens,
)
from onmt.models.products import Linear, prepared
from onmt.runtime import autocast, product_dtype

_CROSS_ATTENTION = ("encoder_attn", "EncDecAttention")
_ATTENTION = ("self_attn", "SelfAttention", *_CROSS_ATTENTION)


class PretrainedModel(EncoderDecoder):
    """Marian, NLLB, M2M-100, mBART or T5. It takes the network over, whose own `forward` no longer works."""

    encoder: Any
    decoder: Any
    network: Any
    output_bias: Tensor | None

    def __init__(self, network: Any, vocabs: Vocabs, conventions: Conventions, lora: Lora | None = None) -> None:
        super().__init__()
        self.vocabs, self.conventions, self.lora = vocabs, conventions, lora
        self.encoder, self.decoder, self.generator = network.get_encoder(), network.get_decoder(), network.lm_head
        self.__dict__["network"] = network  # not a submodule, or each weight would have two names
        bias = getattr(network, "final_logits_bias", None)
        self.register_buffer("output_bias", None if bias is None else bias[0], persistent=False)
        self.width = network.config.d_model
        self.output_scale = self.width**-0.5 if getattr(network.config, "scale_decoder_outputs", False) else 1
        self.attention_dropout = Dropout(is_on_attention=True)
        self._logits: Any = None
        self._scheduled: tuple[float, ...] = ()
        for stack in (self.encoder, self.decoder):
            _take_over(stack)
        self.train()

    @property
    def collator(self) -> Collator:
        return Collator(self.vocabs, self.device, src_eos=self.vocabs.src.ends_sources)

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.width, self.width, self.width, len(self.vocabs.tgt))

    @property
    def target_table(self) -> Tensor:
        return self.decoder.embed_tokens.weight

    def word_vectors(self, stack: Any) -> nn.Module:
        return stack.embed_tokens

    def saved_weights(self) -> dict[str, Tensor]:
        return self.lora.weights() if self.lora else dict(self.network.state_dict())

    def _run(self, stack: Any, tokens: Packed, source: Rows | None = None, **arguments: Any) -> tuple[Tensor, Rows]:
        rows = Rows.of(tokens.layout, stack.config.num_attention_heads, self.target_table)
        attend = WholeSentences(rows, source, _position_bias(stack), self.attention_dropout)
        is_kept = None if tokens.is_kept is None else rows.filled(tokens.is_kept)
        call = Call(attend, rows.filled(tokens.layout.position), is_kept)
        return call.run(stack, rows.filled(tokens.ids), **arguments), rows

    def forward(self, source: Packed, target: Packed | None = None) -> tuple[Tensor, ...]:
        encoded, rows = self._run(self.encoder, source)
        if target is None:
            return (first_rows(encoded, len(source.ids)),)
        decoded, _ = self._run(self.decoder, target, rows, encoder_hidden_states=encoded[:, None], use_cache=False)
        return first_rows(encoded, len(source.ids)), first_rows(decoded, len(target.ids))

    def start_decoding(self, source: Packed) -> DecoderState:
        encoded, rows = self._run(self.encoder, source)
        return Decoding(self.decoder, encoded, rows, _position_bias(self.decoder), self.attention_dropout)

    def output_layer(self, decoder_states: Tensor) -> OutputLayer:
        return OutputLayer(decoder_states * self.output_scale, self.generator.weight, self.output_bias)

    def logits(self, decoder_states: Tensor) -> Tensor:
        return self._logits(decoder_states * self.output_scale) if self._logits else super().logits(decoder_states)

    def follow_schedule(self, dropout: float, attention_dropout: float, finished_epochs: int) -> None:
        if self._scheduled == (wanted := (dropout, attention_dropout)):
            return
        self._scheduled = wanted
        for module in self.modules():
            if isinstance(module, Dropout):
                module.rate = attention_dropout if module.is_on_attention else dropout
            elif isinstance(getattr(module, "dropout", None), float):
                module.__dict__["dropout"] = dropout

    @torch.no_grad()
    def prepack_weights(self, dtype: torch.dtype = torch.float32) -> None:
        if self.lora:
            self.lora.merge()
            self.lora = None
        with autocast(self.device, dtype):
            self._logits = prepared(self.generator.weight, self.output_bias)
            for module in (*self.eval().encoder.modules(), *self.decoder.modules()):
                if isinstance(module, Linear):
                    module.prepack_weights()


class _FrozenLinear(Linear):
    """The layer under an adapter. Autocast would convert its weight anew for each batch."""

    _converted: tuple[Tensor, Tensor | None] | None = None

    def prepack_weights(self) -> None:
        self._converted = None
        super().prepack_weights()

    def forward(self, x: Tensor) -> Tensor:
        if not torch.is_grad_enabled() or (dtype := product_dtype(x)) == self.weight.dtype:
            return super().forward(x)
        if self._converted is None or self._converted[0].dtype != dtype:
            self._converted = self.weight.to(dtype), None if self.bias is None else self.bias.to(dtype)
        return nn.functional.linear(x, *self._converted)


def _convert_once(_layer: nn.Module, arguments: tuple[Tensor]) -> tuple[Tensor]:
    """A forward pre-hook. A layer and its adapter would each convert their input, and each its gradient."""
    return (arguments[0].to(product_dtype(arguments[0])),)


def _take_over(stack: Any) -> None:
    stack.layerdrop = 0  # a skipped layer would have no gradient for DDP, and differ between a loss's passes
    stack.embed_tokens.register_forward_hook(without_cut_tokens)
    if hasattr(stack, "embed_positions"):
        stack.embed_positions.register_forward_hook(true_positions)
    for name, module in list(stack.named_modules()):
        if name.endswith(_ATTENTION):
            module.reads_source = name.endswith(_CROSS_ATTENTION)
        elif isinstance(module, nn.Dropout):
            stack.set_submodule(name, Dropout())
        elif hasattr(module, "base_layer"):
            module.cast_input_dtype_enabled = False  # peft would take it back to the weights' precision
            module.register_forward_pre_hook(_convert_once)
        elif type(module) is nn.Linear:
            module.__class__ = _FrozenLinear if name.endswith("base_layer") else Linear


def _position_bias(stack: Any) -> PositionBias | None:
    """T5's first layer makes one for all."""
    if not hasattr(stack, "block"):
        return None
    return functools.partial(_t5_bias, stack.block[0].layer[0].SelfAttention)


def _t5_bias(layer: Any, queries: int, keys: int, start: int) -> Tensor:
    return layer.compute_bias(queries, keys, past_seen_tokens=start)

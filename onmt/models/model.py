"""Our own models: an encoder, a decoder and the output layer."""

from typing import Any

import torch
from torch import Tensor

from onmt.config.model import ModelOptions
from onmt.data.batch import Collator, Packed
from onmt.data.vocab import Vocabs
from onmt.models.dropout import Dropout
from onmt.models.interfaces import DecoderState, EncoderDecoder, OutputLayer, Sizes
from onmt.models.products import Linear
from onmt.models.rnn_decoder import RnnDecoder
from onmt.models.rnn_encoder import BlendedBatchNorm, RnnEncoder
from onmt.models.transformer import TransformerDecoder, TransformerEncoder
from onmt.runtime import autocast


class Model(EncoderDecoder):
    """A Transformer or an RNN, under OpenNMT-py's weight names."""

    encoder: RnnEncoder | TransformerEncoder
    decoder: RnnDecoder | TransformerDecoder

    def __init__(
        self,
        options: ModelOptions,
        vocabs: Vocabs,
        encoder: RnnEncoder | TransformerEncoder,
        decoder: RnnDecoder | TransformerDecoder,
    ) -> None:
        super().__init__()
        self.options, self.vocabs = options, vocabs
        self.encoder, self.decoder = encoder, decoder
        self.generator = Linear(options.width, len(vocabs.tgt))
        if options.share_decoder_embeddings:
            self.generator.weight = decoder.embeddings.table
        self.has_attention = options.decoder_type != "rnn" or options.global_attention != "none"
        # Batch statistics would count the padding, and BERT draws its layer on the host.
        self.can_replay = not (options.batch_norm_decay or options.src_contextual_model)
        self._scheduled: tuple[float, ...] = ()

    @property
    def collator(self) -> Collator:
        return Collator(self.vocabs, self.device, self.options.src_bos, self.options.src_eos)

    @property
    def sizes(self) -> Sizes:
        vocabulary, table_width = self.target_table.shape
        return Sizes(self.options.enc_hid_size, self.options.dec_hid_size, table_width, vocabulary)

    @property
    def target_table(self) -> Tensor:
        return self.decoder.embeddings.table

    def word_vectors(self, stack: Any) -> torch.nn.Module:
        return stack.embeddings.make_embedding

    def forward(self, source: Packed, target: Packed | None = None) -> tuple[Tensor, ...]:
        encoded = self.encoder(source)
        return (encoded.states,) if target is None else (encoded.states, self.decoder(target, encoded))

    def start_decoding(self, source: Packed) -> DecoderState:
        return self.decoder.start(self.encoder(source))

    def _generator_input(self, decoder_states: Tensor) -> Tensor:
        """When the output layer is a projected table, the states take the projection in reverse."""
        projection = self.decoder.embeddings.projection
        if self.options.share_decoder_embeddings and projection is not None:
            return decoder_states @ projection.weight
        return decoder_states

    def output_layer(self, decoder_states: Tensor) -> OutputLayer:
        return OutputLayer(self._generator_input(decoder_states), self.generator.weight, self.generator.bias)

    def logits(self, decoder_states: Tensor) -> Tensor:
        return self.generator(self._generator_input(decoder_states))

    def follow_schedule(self, dropout: float, attention_dropout: float, finished_epochs: int) -> None:
        if self._scheduled == (wanted := (dropout, attention_dropout, finished_epochs)):
            return
        self._scheduled = wanted
        for module in self.modules():
            if isinstance(module, Dropout):
                module.rate = attention_dropout if module.is_on_attention else dropout
            elif isinstance(module, BlendedBatchNorm):
                module.set_epoch(finished_epochs)

    @torch.no_grad()
    def prepack_weights(self, dtype: torch.dtype = torch.float32) -> None:
        with autocast(self.device, dtype):
            for module in self.eval().modules():
                if isinstance(module, Linear | RnnDecoder):
                    module.prepack_weights()

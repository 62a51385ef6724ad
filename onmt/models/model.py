"""An encoder, a decoder and the output layer."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from onmt.config.model import ModelOptions
from onmt.data.batch import Batch, Collator
from onmt.data.vocab import Vocabs
from onmt.models.dropout import Dropout
from onmt.models.products import Linear
from onmt.models.rnn_decoder import RnnDecoder
from onmt.models.rnn_encoder import BlendedBatchNorm, RnnEncoder
from onmt.models.transformer import TransformerDecoder, TransformerEncoder
from onmt.runtime import autocast


class ModelOutput(NamedTuple):
    encoder_states: Tensor  # [source tokens, H]
    decoder_states: Tensor  # [target tokens, H]


class Model(nn.Module):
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
        self.dropout_rates: dict[str, float] = {}
        self.generator = Linear(options.width, len(vocabs.tgt))
        if options.share_decoder_embeddings:
            self.generator.weight = decoder.embeddings.table

    @property
    def device(self) -> torch.device:
        return self.generator.weight.device

    @property
    def collator(self) -> Collator:
        return Collator(self.vocabs, self.device, self.options.src_bos, self.options.src_eos)

    def forward(self, batch: Batch, cutoff: float = 0) -> ModelOutput:
        encoded = self.encoder(batch.source, cutoff)
        return ModelOutput(encoded.states, self.decoder(batch.target, encoded, cutoff))

    def generator_input(self, decoder_states: Tensor) -> Tensor:
        """When the output layer is a projected table, the states take the projection in reverse."""
        projection = self.decoder.embeddings.projection
        if self.options.share_decoder_embeddings and projection is not None:
            return decoder_states @ projection.weight
        return decoder_states

    def logits(self, decoder_states: Tensor) -> Tensor:
        return self.generator(self.generator_input(decoder_states))

    def set_dropout(self, **rates: float) -> None:
        """By the option's name: `dropout` and `attention_dropout`."""
        if rates == self.dropout_rates:
            return
        self.dropout_rates = rates
        for module in self.modules():
            if isinstance(module, Dropout):
                module.rate = rates[module.option]

    def set_epoch(self, finished_epochs: int) -> None:
        for module in self.encoder.children():
            if isinstance(module, BlendedBatchNorm):
                module.set_epoch(finished_epochs)

    @torch.no_grad()
    def fix(self, dtype: torch.dtype = torch.float32) -> None:
        """Prepares for translating in `dtype`, with weights that never change again."""
        with autocast(self.device, dtype):
            for module in self.eval().modules():
                if isinstance(module, Linear | RnnDecoder):
                    module.fix()

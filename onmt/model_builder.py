"""Builds a model: its layers, first weights, imported tables, ties and frozen parts."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from onmt.config.data import Side
from onmt.config.embeddings import EmbeddingOptions
from onmt.config.model import InitOptions, ModelOptions
from onmt.data.transform import Assets
from onmt.data.vocab import Vocabs
from onmt.errors import ConfigError
from onmt.models.contextual import ContextualBert
from onmt.models.embeddings import Embeddings
from onmt.models.interfaces import EncoderDecoder
from onmt.models.model import Model
from onmt.models.rnn_decoder import RnnDecoder
from onmt.models.rnn_encoder import RnnEncoder
from onmt.models.transformer import TransformerDecoder, TransformerEncoder

TABLE_NAMES: dict[Side, str] = {
    "src": "encoder.embeddings.make_embedding.emb_luts.0.weight",
    "tgt": "decoder.embeddings.make_embedding.emb_luts.0.weight",
}
CONTEXTUAL_PREFIX = "encoder.embeddings.contextual."


def build_layers(options: ModelOptions, vocabs: Vocabs, assets: Assets, table_widths: Mapping[Side, int]) -> Model:
    """A model whose weights are still to be set. `table_widths` are those of imported tables."""

    def table(side: Side) -> nn.Embedding:
        shape = (len(vocabs[side]), table_widths.get(side, options.table_width(side)))
        return nn.Embedding(*shape, _weight=torch.empty(shape))

    target_table = table("tgt")
    if options.src_contextual_model:
        bert = ContextualBert(assets, vocabs.src, options.contextual_layers)
        source = Embeddings(options, options.embedding_width("src"), bert)
    else:
        source_table = table("src")
        if options.share_embeddings:  # the weight and not the module, so that pressure can tell the two uses apart
            source_table.weight = target_table.weight
        source = Embeddings(options, options.embedding_width("src"), source_table)
    target = Embeddings(options, options.embedding_width("tgt"), target_table)
    encoder = (TransformerEncoder if options.encoder_type == "transformer" else RnnEncoder)(options, source)
    decoder = (TransformerDecoder if options.decoder_type == "transformer" else RnnDecoder)(options, target)
    return Model(options, vocabs, encoder, decoder)


@torch.no_grad()
def build_model(
    options: ModelOptions, init: InitOptions, vocabs: Vocabs, assets: Assets, tables: Mapping[Side, Tensor]
) -> Model:
    """A new model, drawn from torch's random stream."""
    if options.src_contextual_model and "src" in tables:
        raise ConfigError("src_contextual_model replaces the source table: use tgt_embeddings_type alone.")
    if options.share_embeddings and tables:
        tables = dict.fromkeys(TABLE_NAMES, tables["tgt" if "tgt" in tables else "src"])
    model = build_layers(options, vocabs, assets, {side: table.size(1) for side, table in tables.items()})
    for name, parameter in model.named_parameters():
        if not name.startswith(CONTEXTUAL_PREFIX):
            _initialise(name, parameter, init)
    for side, table in tables.items():
        model.get_parameter(TABLE_NAMES[side]).copy_(table)
    if options.src_contextual_model and isinstance(bert := model.encoder.embeddings.contextual, ContextualBert):
        bert.load_pretrained(options.src_contextual_model)
    return model


def _initialise(name: str, parameter: Tensor, init: InitOptions) -> None:
    is_table = name in TABLE_NAMES.values()
    if is_table and init.param_init_embeddings == "normal":
        parameter.normal_(std=parameter.size(1) ** -0.5)
    elif init.param_init_glorot:
        if name.endswith(".weight") and parameter.dim() > 1:
            nn.init.xavier_uniform_(parameter)
        elif name.endswith(".bias"):
            parameter.zero_()
    elif init.param_init:
        parameter.uniform_(-init.param_init, init.param_init)
    elif is_table:
        parameter.normal_()


def freeze(model: EncoderDecoder, init: InitOptions, embeddings: EmbeddingOptions) -> None:
    """A tied weight is frozen if any of its owners is."""
    if init.freeze_encoder:
        model.encoder.requires_grad_(False)
    if init.freeze_decoder:
        model.decoder.requires_grad_(False)
    if embeddings.freeze_word_vecs_enc:
        model.word_vectors(model.encoder).requires_grad_(False)
    if embeddings.freeze_word_vecs_dec:
        model.word_vectors(model.decoder).requires_grad_(False)

"""A Hugging Face model for CTranslate2, through that library's own converters."""

from typing import Any

import torch

from onmt.checkpoint.pretrained.checkpoint import PretrainedCheckpoint
from onmt.data.vocab import EOS, UNK
from onmt.errors import import_extra
from onmt.models.pretrained.network import quietly

# Marian's own converter drops the row that starts the decoder, which fine-tuning changes. BART's keeps it.
_CONVERTERS = {
    "marian": ("BartLoader", {"normalize_before": False, "normalize_embedding": False}),
    "m2m_100": ("M2M100Loader", {}),
    "mbart": ("MBartLoader", {"normalize_before": True, "normalize_embedding": True}),
    "t5": ("T5Loader", {}),
    "mt5": ("MT5Loader", {}),
}


@torch.no_grad()
def pretrained_spec(checkpoint: PretrainedCheckpoint) -> Any:
    converters = import_extra("ctranslate2.converters.transformers", "ctranslate2")
    network, vocab = checkpoint.merged_network(), checkpoint.vocabs.tgt
    converter, settings = _CONVERTERS[network.config.model_type]
    network.config.update(settings)
    with quietly(f"CTranslate2 cannot convert {checkpoint.path}"):
        spec = getattr(converters, converter)().get_model_spec(network)
    spec.register_source_vocabulary(vocab.tokens)
    spec.register_target_vocabulary(vocab.tokens)
    config = spec.config
    config.unk_token, config.bos_token, config.eos_token = UNK, vocab.tokens[vocab.bos], EOS
    config.decoder_start_token = checkpoint.vocabs.decoder_start_token
    config.add_source_eos = False  # the tokens of transformers' tokenizers end with it already
    config.layer_norm_epsilon = getattr(network.config, "layer_norm_epsilon", 1e-5)
    return spec

"""A frozen encoder, such as BERT or XLM-R, whose contextual output embeds the source (BiBERT, in Jung §5.3)."""

import inspect
import json
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from onmt.data.batch import Layout, Packed, to_device
from onmt.data.subwords import WORDPIECE_ASSET
from onmt.data.transform import Assets
from onmt.data.vocab import Vocab
from onmt.data.wordpiece import WordPiece
from onmt.embeddings.bert import bert_tokenizer
from onmt.embeddings.hub import model_file, read_json, weights_file
from onmt.errors import ConfigError, UserError, import_extra, quoted

CONFIG_ASSET = "src_bert_config"


def contextual_assets(name: str) -> dict[str, bytes]:
    """With these and its weights in the checkpoint, translating needs no download."""
    settings = read_json(model_file(name, "config.json"))
    _encoder_config(settings)  # refuses another kind of model before any text is read
    contents = {WORDPIECE_ASSET: bert_tokenizer(name).description, CONFIG_ASSET: settings}
    return {asset: json.dumps(content, ensure_ascii=False).encode() for asset, content in contents.items()}


def _encoder_config(settings: dict[str, Any]) -> Any:
    library, kind = import_extra("transformers", "bert"), str(settings.get("model_type"))
    if kind not in library.CONFIG_MAPPING:
        raise ConfigError(f"src_contextual_model: transformers has no model {quoted(kind)}, and no remote code is run.")
    # An "implementation" may name a kernel on the Hub, which is code too.
    config = library.AutoConfig.for_model(**{k: v for k, v in settings.items() if "implementation" not in k})
    if type(config) not in library.MODEL_FOR_MASKED_LM_MAPPING or config.is_encoder_decoder:
        raise ConfigError(f"src_contextual_model: a {kind} model is not an encoder alone, as BERT and XLM-R are.")
    return config


def word_pieces(assets: Assets) -> list[str]:
    ids = WordPiece(json.loads(assets[WORDPIECE_ASSET])).ids
    return sorted(ids, key=ids.__getitem__)


class ContextualBert(nn.Module):
    """Embeds each source token as the frozen encoder sees it in its sentence."""

    bert_ids: Tensor  # BERT's id for each of ours

    def __init__(self, assets: Assets, vocab: Vocab, layers: int) -> None:
        super().__init__()
        self.library = import_extra("transformers", "bert")
        config = _encoder_config(json.loads(assets[CONFIG_ASSET]))
        if layers > config.num_hidden_layers:
            raise ConfigError(f"contextual_layers: this BERT has only {config.num_hidden_layers} layers.")
        has_pooler = "add_pooling_layer" in inspect.signature(self.library.MODEL_MAPPING[type(config)]).parameters
        self.arguments = {"dtype": torch.float32, "trust_remote_code": False}
        self.arguments |= {"add_pooling_layer": False} if has_pooler else {}
        self.bert = self.library.AutoModel.from_config(config, **self.arguments)
        self.bert.requires_grad_(False).eval()
        self.width, self.layers = config.hidden_size, layers
        self.window = config.max_position_embeddings - 4  # less its two symbols, and RoBERTa's offset
        tokenizer = WordPiece(json.loads(assets[WORDPIECE_ASSET]))
        self.opening, self.closing = tokenizer.encode("", with_symbols=True)
        ids = [tokenizer.ids.get(token, tokenizer.unknown or 0) for token in vocab.tokens]
        self.register_buffer("bert_ids", torch.tensor(ids), persistent=False)

    def load_pretrained(self, name: str) -> None:
        folder = weights_file(name).parent
        self.library.logging.set_verbosity_error()  # it would list the unused pre-training heads
        self.bert, found = self.library.AutoModel.from_pretrained(
            folder, config=self.bert.config, output_loading_info=True, **self.arguments
        )
        if missing := sorted(found["missing_keys"]):
            raise UserError(f"{name} lacks {len(missing)} of its encoder's weights, such as {missing[0]}.")
        self.bert.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        self.training = mode  # BERT itself stays without dropout
        return self

    @torch.no_grad()
    def forward(self, tokens: Packed) -> Tensor:
        # A sentence longer than BERT's positions is read in several windows.
        lengths = [
            min(self.window, n - start) for n in tokens.layout.host_lengths for start in range(0, n, self.window)
        ]
        windows = Layout(lengths, tokens.ids.device)
        ids = nn.functional.pad(windows.pad(self.bert_ids[tokens.ids, None]).squeeze(2), (1, 1))
        ids[:, 0] = self.opening
        ids.scatter_(1, windows.lengths[:, None] + 1, self.closing)
        mask = to_device(np.arange(ids.size(1)) < windows.host_lengths[:, None] + 2, ids.device)
        layers = self.bert(ids, attention_mask=mask, output_hidden_states=True).hidden_states[-self.layers :]
        chosen = layers[int(torch.randint(self.layers, ()))] if self.training else torch.stack(layers).mean(0)
        return windows.pack(chosen[:, 1:-1])

"""Contextual embeddings from encoders other than BERT, with tiny ones."""

import json

import pytest
import torch

from onmt.data.batch import Layout, Packed
from onmt.data.subwords import WORDPIECE_ASSET
from onmt.data.vocab import SPECIALS, Vocab
from onmt.data.wordpiece import WordPiece
from onmt.errors import UserError
from onmt.models.contextual import ContextualBert, contextual_assets

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.xdist_group("contextual")

LINES = ["le chat dort", "chat"]
PIECES = ["<s>", "<pad>", "</s>", "<unk>", "▁le", "▁chat", "▁dor", "t", "<mask>"]
SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8, "vocab_size": 9}


def save_encoder(folder, kind):
    tokenizer = transformers.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in PIECES])
    symbols = {
        f"{name}_token_id": index for name, index in [("pad", 1), ("bos", 0), ("cls", 0), ("eos", 2), ("sep", 2)]
    }
    config = transformers.AutoConfig.for_model(kind, **SIZES, **symbols)
    model = transformers.AutoModel.from_config(config).eval()
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return tokenizer, model


@pytest.mark.parametrize("kind", ["xlm-roberta", "distilbert", "electra", "modernbert"])
def test_a_source_is_embedded_as_the_library_would(tmp_path, kind):
    tokenizer, reference = save_encoder(tmp_path, kind)
    settings = json.loads((tmp_path / "config.json").read_bytes()) | {"attn_implementation": "never heeded"}
    (tmp_path / "config.json").write_text(json.dumps(settings))
    assets = contextual_assets(str(tmp_path))
    splitter, vocab = WordPiece(json.loads(assets[WORDPIECE_ASSET])), Vocab([*SPECIALS, *PIECES[4:]])
    encoder = ContextualBert(assets, vocab, layers=1)
    encoder.load_pretrained(str(tmp_path))
    sentences = [[vocab.ids[splitter.pieces[index]] for index in splitter.encode(line)] for line in LINES]
    ids = torch.tensor([index for sentence in sentences for index in sentence])
    found = encoder.eval()(Packed(ids, Layout(list(map(len, sentences)), ids.device)))
    expected = [reference(torch.tensor([tokenizer(line).input_ids])).last_hidden_state[0, 1:-1] for line in LINES]
    torch.testing.assert_close(found, torch.cat(expected), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("kind", "message"), [("gpt2", "not an encoder"), ("bart", "not an encoder"), ("x", "remote")])
def test_another_kind_of_model_is_refused(tmp_path, kind, message):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind}))
    with pytest.raises(UserError, match=message):
        contextual_assets(str(tmp_path))

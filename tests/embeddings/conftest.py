import json

import pytest
import torch
from safetensors.torch import save_file

from onmt.config.train_config import TrainConfig
from onmt.data.prepare import load_data, load_vocabs
from onmt.embeddings.tables import fixed_vocabularies, load_tables

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "play", "##ing", "ing", "##er", "l", "'", ",", "##,", "a", "b"]
PIECES += ["schon", "schön", "中", "##中", "<"]


@pytest.fixture
def tiny_bert(tmp_path):
    """A BERT folder, and its vectors by piece."""
    folder = tmp_path / "bert"
    folder.mkdir()
    (folder / "vocab.txt").write_text("\n".join(PIECES) + "\n")
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    model |= {"max_input_chars_per_word": 100, "vocab": {piece: index for index, piece in enumerate(PIECES)}}
    cleaning = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": False}
    description = {"version": "1.0", "added_tokens": [], "model": model, "post_processor": None, "decoder": None}
    description |= {"normalizer": {"type": "BertNormalizer", **cleaning}, "pre_tokenizer": {"type": "BertPreTokenizer"}}
    (folder / "tokenizer.json").write_text(json.dumps(description))
    table = torch.randn(len(PIECES), 6, generator=torch.Generator().manual_seed(0))
    save_file({"bert.embeddings.word_embeddings.weight": table}, folder / "model.safetensors")
    return folder, dict(zip(PIECES, table, strict=True))


@pytest.fixture
def corpus_options(tmp_path):
    (tmp_path / "src").write_text("a b c\na b\na\n")
    (tmp_path / "tgt").write_text("a x y\nx y\nx\n")
    paths = {"train_src": tmp_path / "src", "train_tgt": tmp_path / "tgt", "save_model": tmp_path / "model"}
    return {key: str(path) for key, path in paths.items()} | {"word_vec_size": 8}


@pytest.fixture
def tables_for(corpus_options):
    """What training does: the vocabularies and tables for some options."""

    def load(seed=1, **options):
        config = TrainConfig.parse(corpus_options | options)
        data = load_data(config)
        vocabs = load_vocabs(config, data, fixed_vocabularies(config))
        return vocabs, load_tables(config, vocabs, data, seed)

    return load

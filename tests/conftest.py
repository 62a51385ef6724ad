import os

import pytest
from hypothesis import settings

from tests.support import ARCHITECTURES, SHARED_DATA, tiny_config

# Tests run side by side, and their tensors are too small to share out.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real corpora are not beside the checkout")
    return SHARED_DATA


@pytest.fixture
def any_cpu_takes_bf16(monkeypatch):
    """However slowly, so that the test is of bf16 on every machine."""
    monkeypatch.setattr("onmt.runtime.onednn_supports", lambda _dtype: True)


@pytest.fixture(scope="session")
def mbert():
    from onmt.config.embeddings import DEFAULT_BERT
    from onmt.embeddings.hub import model_file
    from onmt.errors import UserError

    try:
        model_file(DEFAULT_BERT, "model.safetensors")
    except UserError as error:
        pytest.skip(f"mBERT cannot be downloaded: {error}")
    return DEFAULT_BERT


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """`trained("lstm", **options)`: a checkpoint that translates the sample's raw text roughly. Do not change it."""
    import onmt

    made = {}

    def checkpoint(architecture="transformer", **options):
        key = repr((architecture, sorted(options.items())))
        if key not in made:
            usual = {"transforms": ["moses"], "src_lang": "fr", "tgt_lang": "en", "train_steps": 120, "batch_size": 32}
            folder = tmp_path_factory.mktemp(architecture)
            config = tiny_config(folder, ARCHITECTURES[architecture], pairs=2000, **usual | options)
            made[key] = onmt.train(config).last_checkpoint
        return made[key]

    return checkpoint

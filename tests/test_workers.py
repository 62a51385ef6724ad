"""The libraries that run on an older Python."""

import importlib.util
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from onmt.config.transforms import TransformOptions
from onmt.data.onmttok import OnmtTokenizer
from onmt.errors import ConfigError, UserError
from onmt.workers.process import PYONMTTOK, Worker
from tests.support import bpe_codes, sample_lines, write

JOINED = {"mode": "aggressive", "joiner_annotate": True}


def tokenizer(arguments=JOINED, assets=None, sampled=False, **options):
    options = TransformOptions.parse({"src_onmttok_kwargs": arguments, **options})
    return OnmtTokenizer(options, "src", assets or {}, sampled)


def test_lines_come_back_in_order_to_each_thread():
    joined, spaced = tokenizer(), tokenizer({"mode": "space"})

    def round_trip(number):
        lines = [f"l'été {number}.", "", "你好, мир"]
        assert joined.apply(lines) == [f"l ￭'￭ été {number} ￭.", "", "你好 ￭, мир"]
        assert joined.undo(joined.apply(lines)) == spaced.apply(lines) == lines

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(round_trip, range(40)))


def test_the_seed_decides_the_samples():
    lines = sample_lines("train.fr", 50)
    assets = {"src_subword_model": bpe_codes(lines, 100)}
    sampler = tokenizer(assets=assets, sampled=True, src_subword_type="bpe", src_subword_alpha=0.3)

    def samples(seed):
        sampler.seed(seed)
        return sampler.apply(lines), sampler.apply(lines)

    first, second = samples(1)
    assert samples(2)[0] != first != second and samples(1) == (first, second)


def test_a_tokeniser_outlives_its_process_and_its_files(tmp_path):
    codes = write(tmp_path / "codes", ["#version: 0.2", "c h", "ch a"])
    pickled = pickle.dumps(tokenizer(JOINED | {"bpe_model_path": codes}))
    (tmp_path / "codes").unlink()
    PYONMTTOK.close()
    assert pickle.loads(pickled).apply(["chat"]) == ["cha￭ t"]


def test_a_bad_argument_is_named_and_harms_no_other_tokeniser():
    good = tokenizer()
    with pytest.raises(ConfigError, match=r"src_onmttok_kwargs.*mode"):
        tokenizer({"mode": "gentle"})
    assert good.apply(["a."]) == ["a ￭."]


def test_an_interrupted_call_ends_the_worker_at_once(tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    text, endless = write(tmp_path / "text", ["a b"]), {"vector_size": 2, "min_count": 1, "epochs": 10**9}
    with Worker("gensim") as gensim, pytest.raises(KeyboardInterrupt):
        gensim.call("word2vec", text, {"a": 1, "b": 1}, 2, endless, str(tmp_path / "rows"), on_progress=interrupt)


@pytest.mark.skipif(bool(importlib.util.find_spec("pyonmttok")), reason="this Python has the library itself")
def test_without_a_network_the_message_says_what_to_run(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path))
    with pytest.raises(UserError, match=r"needs the network once: run `.* -m onmt.workers.process`"):
        Worker("pyonmttok").call("version")

"""Losses on a tiny model in float64, outside a training run."""

from types import SimpleNamespace

import torch

from onmt.config.train_config import TrainConfig
from onmt.data.batch import Example
from onmt.losses import TOTAL, LossCompute, LossSetup
from onmt.losses.registry import build_losses
from tests.support import EXAMPLES, LSTM, tiny_model


def text(ids):
    return " ".join(f"w{each}" for each in ids)


def with_origins(pairs):
    return [Example(*pair, SimpleNamespace(texts=tuple(map(text, pair)))) for pair in pairs]


def make(architecture, losses, smoothing=0.1, chunk_size=7):
    model = tiny_model(architecture)
    config = TrainConfig.parse({"train_src": "-", "train_tgt": "-", "losses": losses, "label_smoothing": smoothing})
    targets = [[model.vocabs.tgt.tokens[word] for word in target] for _, target in EXAMPLES]
    data = SimpleNamespace(sentences=lambda side: targets, corpora=[])
    setup = LossSetup(
        model.sizes,
        model.vocabs,
        config,
        data,
        load_model=lambda _: tiny_model(LSTM, src_eos=True).eval(),
        decode=lambda targets: list(map(text, targets)),
    )
    compute = LossCompute(model, build_losses(setup, seed=1), chunk_size=chunk_size).double()
    return compute, {name: loss.options.weight for name, loss in compute.losses.items()}


def backward(compute, pairs, weights, scale=1, seed=0):
    sums = compute(compute.model.collator.batch(pairs), weights, seed=seed)
    (scale * sums[TOTAL]).backward()
    return sums


def take_gradients(compute):
    found = {name: torch.zeros_like(p) if p.grad is None else p.grad for name, p in compute.named_parameters()}
    compute.zero_grad()
    return found


def assert_equal(actual, expected):
    # The inverse document frequencies are stored in float32.
    torch.testing.assert_close(actual, expected, atol=1e-7, rtol=1e-6)

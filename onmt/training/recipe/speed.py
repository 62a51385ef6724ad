"""How fast this device trains a model, as it is loaded now."""

import dataclasses
import time

import numpy as np
import torch

from onmt.config.train_config import TrainConfig
from onmt.data.prepare import TrainingData
from onmt.data.vocab import SPECIALS, Vocab, Vocabs
from onmt.losses import LossCompute, LossSetup
from onmt.losses.registry import CROSS_ENTROPY, build_losses
from onmt.model_builder import build_model
from onmt.runtime import compute_dtype, random_stream
from onmt.training.distributed import Ranks
from onmt.training.graphs import Graphs
from onmt.training.optimizer import Optimizer
from onmt.training.update import Plan, Updater

_SECONDS = 0.4
_SENTENCE_TOKENS = 24
_UNTIMED_STEPS = {"cpu": 1, "cuda": 4, "mps": 2}  # they set memory and kernels up


def tokens_per_second(config: TrainConfig, device: torch.device) -> float:
    """Of the target, in real updates on random sentences, with cross entropy alone."""
    vocab = Vocab([*SPECIALS, *map(str, range(config.vocab.learn_subwords_size))])
    vocabs, dtype = Vocabs(vocab, vocab), compute_dtype(config.devices.model_dtype, device)
    with random_stream(0):
        options = config.model.model_copy(update={"src_contextual_model": None})
        model = build_model(options, config.init, vocabs, {}, {}).to(device)
    config = dataclasses.replace(config, objective=config.objective.model_copy(update={"losses": {}}))
    setup = LossSetup(model.sizes, vocabs, config, TrainingData([], [], {}), lambda _: model, lambda _: [])
    compute = LossCompute(model, build_losses(setup, 0)).to(device)
    graphs = Graphs(model, dtype) if device.type == "cuda" and model.can_replay else None
    updater = Updater(compute, Optimizer(model, compute.losses, config.optimizer, dtype), Ranks(), dtype, graphs)

    sentences = max(config.batches.batch_size // (_SENTENCE_TOKENS if config.batches.batch_type == "tokens" else 1), 1)
    ids = np.random.default_rng(0).integers(len(SPECIALS), len(vocab), (sentences, 2, _SENTENCE_TOKENS - 2))
    tokens = sentences * (_SENTENCE_TOKENS - 1)
    plan = Plan([[(source, target) for source, target in ids]], {CROSS_ENTROPY: 1}, tokens, 0, 1, 0)
    for _ in range(_UNTIMED_STEPS[device.type]):
        updater.update(plan)
    started, steps = time.monotonic(), 0
    while (seconds := time.monotonic() - started) < _SECONDS:
        updater.update(plan)
        steps += 1
    return steps * tokens / seconds

"""What each loss adds to a training step.

    python -m benchmarks.losses --src train.fr --tgt train.en --workload paper-transformer

It is the CPU time of one process, on the same batches in turns.
"""

import contextlib
import itertools
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from benchmarks.commands import write_config
from benchmarks.reporting import Row, new_parser, ratios, report
from benchmarks.training import shared_options
from benchmarks.workloads import WORKLOADS, clean_copy
from onmt.config.train_config import TrainConfig, given_options
from onmt.data.loader import Loader, Position
from onmt.memory import keep_freed_memory
from onmt.training.distributed import Ranks
from onmt.training.setup import set_up
from onmt.training.update import Plan

BASELINE = "cross_entropy"


def step_seconds(config_path: Path, losses: list[str], batches: int) -> dict[str, list[float]]:
    overrides = {"losses": {name: {} for name in losses}, "seed": 1, "save_model": config_path.with_name("timed")}
    config = TrainConfig.parse(given_options(config_path, overrides))
    keep_freed_memory(except_huge_blocks=True)
    state = set_up(config, None, False, torch.device("cpu"), Ranks())
    updater, model = state.learner.updater, state.learner.compute.model
    state.learner.enter_step(1, 0)
    seconds: dict[str, list[float]] = {name: [] for name in (BASELINE, *losses)}
    with contextlib.closing(Loader(state.data.corpora, model.vocabs, config.batches, 1).batches(Position())) as stream:
        for number, batch in enumerate(itertools.islice(stream, batches + 1)):
            for name in list(seconds)[:: 1 if number % 2 else -1]:
                started = time.process_time()
                weights, rate = {BASELINE: 1.0, name: 1.0}, config.optimizer.learning_rate
                updater.update(Plan([batch.read()], weights, batch.sentences, rate, step=1, seed=number))
                seconds[name].append(time.process_time() - started)
    return {name: each[1:] for name, each in seconds.items()}  # the first batch warms up


def measure(config: Path, losses: list[str], batches: int) -> Iterator[Row]:
    seconds = step_seconds(config, losses, batches)
    for loss in losses:
        yield {"Loss": f"`{loss}`", "Ratio of times": ratios(seconds[loss], seconds[BASELINE])}


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--src", required=True)
    parser.add_argument("--tgt", required=True)
    parser.add_argument("--workload", choices=WORKLOADS, default="paper-transformer")
    parser.add_argument("--losses", nargs="+", default=["sentence_matching", "semantic_regression"])
    parser.add_argument("--batches", type=int, default=8)
    given = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as name:
        corpus = clean_copy(given.src, given.tgt, Path(name), most_tokens=40)
        options = shared_options(WORKLOADS[given.workload], corpus, Path(name), gpu=False)
        report(measure(write_config(Path(name, "config.yaml"), options), given.losses, given.batches), given)


if __name__ == "__main__":
    main()

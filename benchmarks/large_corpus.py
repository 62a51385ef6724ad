"""How memory and start-up grow with the corpus: a tiny model's first steps on it, and on it repeated.

python -m benchmarks.large_corpus --src train.fr --tgt train.en --times 10
"""

import contextlib
import itertools
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from benchmarks.commands import OURS, Finished, run
from benchmarks.reporting import Row, new_parser, report
from onmt.config.train_config import TrainConfig
from onmt.data.batch import Collator
from onmt.data.loader import Loader, Position
from onmt.data.prepare import load_data, load_vocabs
from onmt.files import read_lines, write_lines


def start_up(source: str, target: str, times: int) -> Finished:
    with tempfile.TemporaryDirectory() as folder:
        words: list[object] = ["-save_model", Path(folder, "model"), "-seed", 1, "-train_steps", 3, "-batch_size", 2]
        for side, path in (("src", source), ("tgt", target)):
            write_lines(Path(folder, side), (line for _ in range(times) for line in read_lines(path)))
            words += [f"-train_{side}", Path(folder, side)]
        return run(OURS, "onmt_train", [*words, "-hidden_size", 16, "-word_vec_size", 16])


def loading_speed(source: str, target: str, folder: str) -> float:
    """Target tokens a second, from the cache to tensors, in batches of a GPU's size."""
    options = {"train_src": source, "train_tgt": target, "batch_type": "tokens", "batch_size": 8192}
    config = TrainConfig.parse(options | {"save_model": f"{folder}/model"})
    data = load_data(config)
    collator = Collator(load_vocabs(config, data), torch.device("cpu"))
    loader, started = Loader(data.corpora, collator.vocabs, config.batches, seed=1), time.perf_counter()
    with contextlib.closing(loader.updates(Position(), itertools.repeat(1), rank=0, ranks=1)) as updates:
        tokens = sum(len(collator.batch(update.own[0]).labels) for update in itertools.islice(updates, 1000))
    return tokens / (time.perf_counter() - started)


def measure(source: str, target: str, times: int) -> Iterator[Row]:
    pairs = sum(1 for _ in read_lines(source))
    finished = {each: start_up(source, target, each) for each in (1, times)}
    with tempfile.TemporaryDirectory() as folder:
        speed = loading_speed(source, target, folder)
    for each, own in finished.items():
        yield {
            "Pairs": each * pairs,
            "Seconds": own.seconds,
            "Peak MB": own.peak_megabytes,
            "Tokens/s of loading alone": speed if each == 1 else "",
        }


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--src", required=True)
    parser.add_argument("--tgt", required=True)
    parser.add_argument("--times", type=int, default=10)
    given = parser.parse_args(words)
    report(measure(given.src, given.tgt, given.times), given)


if __name__ == "__main__":
    main()

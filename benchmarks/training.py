"""Times training steps beside the real OpenNMT-py and Eole, in turns, and prints the ratios to the faster one.

    python -m benchmarks.training --src train.fr --tgt train.en --workloads small-transformer small-lstm

All get the same options through their own commands, and ours adds sentence matching.
"""

import contextlib
import dataclasses
import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.arithmetic import best_rate, operations_per_target_token
from benchmarks.commands import EOLE, OPENNMT, OURS, run, write_config
from benchmarks.eole_config import for_eole
from benchmarks.reporting import Row, new_parser, ratios, report
from benchmarks.workloads import WORKLOADS, Workload, clean_copy
from onmt.training.run_files import read_records

_GPU_REPORT_STEPS = 60
_OUR_GPU_FACTOR = 8  # we take this many times the steps, since our first hundreds also record CUDA graphs


@dataclasses.dataclass(frozen=True)
class Timing:
    tokens_per_second: float
    peak_megabytes: float
    accuracy: float


def shared_options(workload: Workload, corpus: dict[str, str], folder: Path, gpu: bool) -> dict[str, Any]:
    report_steps = _GPU_REPORT_STEPS if gpu else workload.steps // 2
    return workload.options | {
        "data": {"train": corpus},
        "src_vocab": str(folder / "vocab.src"),
        "tgt_vocab": str(folder / "vocab.tgt"),
        "src_vocab_size": workload.vocabulary,
        "tgt_vocab_size": workload.vocabulary,
        "optim": "adam",
        "learning_rate": 0.0005,
        "num_workers": 0,
        "bucket_size": 30000,
        "save_checkpoint_steps": 0,
        "report_every": report_steps,
        "train_steps": 3 * report_steps,
        **({"gpu_ranks": [0], "model_dtype": "fp16"} if gpu else {}),
    }


@contextlib.contextmanager
def _watching_the_gpu(megabytes: list[float]) -> Iterator[None]:
    """What the driver counts, with all that an allocator keeps in reserve."""
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--loop-ms=500"]
    with subprocess.Popen(query, stdout=subprocess.PIPE) as watcher:
        try:
            yield
        finally:
            watcher.terminate()
        readings = [float(line) for line in watcher.communicate()[0].split()]
    megabytes.append(max(readings) - readings[0])


def time_once(tool: str, options: dict[str, Any], cache: Path) -> Timing:
    gpu, on_gpu = "gpu_ranks" in options, list[float]()
    with tempfile.TemporaryDirectory(dir=cache) as name, _watching_the_gpu(on_gpu) if gpu else contextlib.nullcontext():
        options = options | {"save_model": f"{name}/model"}
        if tool == OURS:
            options |= {"losses": {"sentence_matching": {}}, "cache_dir": str(cache)}
            options["train_steps"] *= _OUR_GPU_FACTOR if gpu else 1
        config = write_config(Path(name, "config.yaml"), for_eole(options) if tool == EOLE else options)
        command, *words = ["eole", "train"] if tool == EOLE else ["onmt_train"]
        finished = run(tool, command, [*words, "-config", config])
        if tool == OURS:
            records = read_records(Path(name, "model_metrics.jsonl"))
            reports = [(each["accuracy"], each["tokens_per_second"]) for each in records]
        else:
            found = re.findall(r"acc: +([\d.]+);.*?/ *(\d+) tok/s", finished.log)
            reports = [(float(accuracy), float(speed)) for accuracy, speed in found]
    speed = statistics.harmonic_mean([speed for _, speed in reports[len(reports) // 3 :]])  # without the start-up
    return Timing(speed, on_gpu[0] if gpu else finished.peak_megabytes, reports[2][0])


def measure(name: str, corpus: dict[str, str], folder: Path, rounds: int, gpu: bool) -> Iterator[Row]:
    options = shared_options(WORKLOADS[name], corpus, folder, gpu)
    run(OURS, "onmt_build_vocab", ["-config", write_config(folder / "vocab.yaml", options), "-cache_dir", folder])
    timings: dict[str, list[Timing]] = {tool: [] for tool in (OURS, OPENNMT, EOLE)}
    for seed in range(1, rounds + 1):
        for tool, own in timings.items():
            own.append(time_once(tool, options | {"seed": seed}, folder))
    speeds = {tool: [each.tokens_per_second for each in own] for tool, own in timings.items()}
    memory = {tool: [each.peak_megabytes for each in own] for tool, own in timings.items()}
    best_peer = max((OPENNMT, EOLE), key=lambda tool: statistics.median(speeds[tool]))
    limit = best_rate(gpu) / operations_per_target_token(options)
    for tool, own in timings.items():
        yield {
            "Workload": name,
            "Tool": tool,
            "Tokens/s": speeds[tool],
            "Ratio": ratios(speeds[tool], speeds[best_peer]),
            "Share of the matrix rate": [speed / limit for speed in speeds[tool]],
            "Peak MB": memory[tool],
            "Share of the peer's memory": ratios(memory[tool], memory[best_peer]),
            "Accuracy": [each.accuracy for each in own],
        }


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--src", required=True)
    parser.add_argument("--tgt", required=True)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=["small-transformer", "small-lstm"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gpu", action="store_true", help="on the first GPU, in fp16")
    given = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        corpus = clean_copy(given.src, given.tgt, folder, most_tokens=40)
        report(
            (row for each in given.workloads for row in measure(each, corpus, folder, given.rounds, given.gpu)), given
        )


if __name__ == "__main__":
    main()

"""Times training steps beside the real OpenNMT-py and Eole, in turns, and prints the ratios to the fastest.

    python -m benchmarks.training --src train.fr --tgt train.en --workloads small-transformer small-lstm

All get the same options through their own commands, and ours adds sentence matching. A run in fp32 is compared
with the peers in fp32, and one in bf16 with the peers in any precision.
"""

import argparse
import contextlib
import dataclasses
import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.arithmetic import best_rate, operations_per_target_token
from benchmarks.commands import EOLE, OPENNMT, OURS, run, write_config
from benchmarks.eole_config import for_eole
from benchmarks.reporting import Row, new_parser, ratios, report
from benchmarks.workloads import WORKLOADS, Workload, clean_copy
from onmt.training.run_files import read_records

_EOLE_COMMAND = str(Path(__file__).with_name("eole_peer.py"))
_GPU_REPORT_STEPS = 60
_OUR_GPU_FACTOR = 8  # we take this many times the steps, since our first hundreds also record CUDA graphs


class Contender(NamedTuple):
    tool: str
    precision: str = ""  # other than fp32
    options: Mapping[str, Any] = {}


CONTENDERS = {
    "ours": Contender(OURS),
    "opennmt": Contender(OPENNMT),  # which has no bf16
    "eole": Contender(EOLE),
    "ours-auto": Contender(OURS, "auto", {"model_dtype": "auto"}),
    "eole-mixed": Contender(EOLE, "mixed bf16", {"model_dtype": "bf16"}),
    "eole-pure": Contender(EOLE, "pure bf16", {"model_dtype": "bf16", "use_amp": False}),
}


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
        command, *words = ["python", _EOLE_COMMAND, "train"] if tool == EOLE else ["onmt_train"]
        finished = run(tool, command, [*words, "-config", config])
        if tool == OURS:
            records = read_records(Path(name, "model_metrics.jsonl"))
            reports = [(each["accuracy"], each["tokens_per_second"]) for each in records]
        else:
            found = re.findall(r"acc: +([\d.]+);.*?/ *(\d+) tok/s", finished.log)
            reports = [(float(accuracy), float(speed)) for accuracy, speed in found]
    speed = statistics.harmonic_mean([speed for _, speed in reports[len(reports) // 3 :]])  # without the start-up
    return Timing(speed, on_gpu[0] if gpu else finished.peak_megabytes, reports[2][0])


def with_vocabulary(name: str, corpus: dict[str, str], folder: Path, gpu: bool = False) -> dict[str, Any]:
    options = shared_options(WORKLOADS[name], corpus, folder, gpu)
    run(OURS, "onmt_build_vocab", ["-config", write_config(folder / "vocab.yaml", options), "-cache_dir", folder])
    return options


def measure(name: str, corpus: dict[str, str], folder: Path, given: argparse.Namespace) -> Iterator[Row]:
    options = with_vocabulary(name, corpus, folder, given.gpu)
    timings: dict[str, list[Timing]] = {key: [] for key in given.tools}
    for seed in range(1, given.rounds + 1):
        for key, own in timings.items():
            own.append(time_once(CONTENDERS[key].tool, options | {"seed": seed, **CONTENDERS[key].options}, folder))
    speeds = {key: [each.tokens_per_second for each in own] for key, own in timings.items()}
    memory = {key: [each.peak_megabytes for each in own] for key, own in timings.items()}
    peers = [key for key in timings if CONTENDERS[key].tool != OURS]
    operations = operations_per_target_token(options)
    for key, own in timings.items():
        tool, precision, own_options = CONTENDERS[key]
        rivals = [peer for peer in peers if precision or not CONTENDERS[peer].precision]
        best_peer = max(rivals or [key], key=lambda peer: statistics.median(speeds[peer]))
        limit = best_rate(given.gpu, (options | dict(own_options)).get("model_dtype", "fp32")) / operations
        yield {
            "Workload": name,
            "Tool": f"{tool}, {precision}" if precision else tool,
            "Tokens/s": speeds[key],
            "Ratio": ratios(speeds[key], speeds[best_peer]),
            "Share of the matrix rate": [speed / limit for speed in speeds[key]],
            "Peak MB": memory[key],
            "Share of the peer's memory": ratios(memory[key], memory[best_peer]),
            "Accuracy": [each.accuracy for each in own],
        }


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--src", required=True)
    parser.add_argument("--tgt", required=True)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=["small-transformer", "small-lstm"])
    parser.add_argument("--tools", nargs="+", choices=CONTENDERS, default=["ours", "opennmt", "eole"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gpu", action="store_true", help="on the first GPU, in fp16")
    given = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        corpus = clean_copy(given.src, given.tgt, folder, most_tokens=40)
        report((row for each in given.workloads for row in measure(each, corpus, folder, given)), given)


if __name__ == "__main__":
    main()

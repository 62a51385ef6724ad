"""Fine-tunes a T5 and translates with it, beside transformers' `Seq2SeqTrainer` and `generate`, on a CPU.

python -m benchmarks.fine_tuning --train raw/train.en raw/train.de --test raw/test2016.en

Both train for one epoch in updates of 8 pairs, with the trainer's default optimiser. Times leave loading out.
"""

import argparse
import itertools
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.commands import OURS, ROOT, Finished, run
from benchmarks.reporting import Row, new_parser, report
from onmt.data.pretrained.conventions import prompt
from onmt.files import read_lines, write_lines
from onmt.training.run_files import read_records

_AS_THE_TRAINER = ["-batch_size", 8, "-learning_rate", 5e-5, "-warmup_steps", 0, "-train_epochs", 1, "-seed", 1]
_OUR_TRANSLATION = """
import sys, time, onmt
from onmt.files import read_lines, write_lines
from onmt.memory import keep_freed_memory
keep_freed_memory()
model, source, output, *options = sys.argv[1:]
translator = onmt.Translator.load(model, split_sentences=False, **dict(each.split("=") for each in options))
started = time.perf_counter()
write_lines(output, translator.translate(read_lines(source)))
print("seconds:", time.perf_counter() - started)
"""


def _seconds(finished: Finished) -> float:
    return float(re.findall(r"seconds: (\S+)", finished.log)[-1])


def _peer(given: argparse.Namespace, *words: object) -> Finished:
    return run(
        OURS, "python", [ROOT / "benchmarks/transformers_peer.py", given.model, prompt(*given.languages), *words]
    )


def _row(task: str, seconds: float, ours: Finished, peer: Finished, same: str = "") -> Row:
    return {
        "Task": task,
        "Seconds": seconds,
        "transformers' seconds": _seconds(peer),
        "Ratio": _seconds(peer) / seconds,
        "Peak MB": ours.peak_megabytes,
        "transformers' MB": peer.peak_megabytes,
        "Same lines": same,
    }


def measure(given: argparse.Namespace, folder: Path) -> Iterator[Row]:
    source, target, test = folder / "train.src", folder / "train.tgt", folder / "test"
    counts = [given.pairs, given.pairs, given.lines]
    for path, whole, count in zip([source, target, test], [*given.train, given.test], counts, strict=True):
        write_lines(path, itertools.islice(read_lines(whole), count))
    languages = dict(zip(["src_lang", "tgt_lang"], given.languages, strict=True))

    for rank in given.lora_ranks:
        peer = _peer(given, source, folder / "peer", "--tgt", target, "--lora_rank", rank)
        for dtype in given.dtypes:
            prefix = folder / f"{rank}-{dtype}" / "model"
            words = ["-train_from", given.model, "-train_src", source, "-train_tgt", target, "-save_model", prefix]
            words += [word for key, code in languages.items() for word in (f"-{key}", code)]
            ours = run(
                OURS,
                "onmt_train",
                [*words, *_AS_THE_TRAINER, "-lora_rank", rank, "-model_dtype", dtype, "-device", "cpu"],
            )
            seconds = read_records(Path(f"{prefix}_metrics.jsonl"))[-1]["seconds"]
            yield _row(
                f"Fine-tuning {f'with LoRA of rank {rank}' if rank else 'in full'}, {dtype}", seconds, ours, peer
            )

    for beam in given.beams:
        peer = _peer(given, test, folder / "expected", "--beam_size", beam)
        for name in given.engines:
            engine = dict(zip(["engine", "quantization"], name.split(","), strict=False))
            options = [f"{key}={value}" for key, value in (languages | engine | {"beam_size": beam}).items()]
            ours = run(OURS, "python", ["-c", _OUR_TRANSLATION, given.model, test, folder / "found", *options])
            same = list(map(str.__eq__, read_lines(folder / "found"), read_lines(folder / "expected"), strict=True))
            task = f"Translating, beam {beam}, {', '.join(engine.values())}"
            yield _row(task, _seconds(ours), ours, peer, f"{sum(same)} of {len(same)}")


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--train", nargs=2, required=True, metavar=("SRC", "TGT"))
    parser.add_argument("--test", required=True, metavar="SRC")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--languages", nargs=2, default=["en", "de"])
    parser.add_argument("--pairs", type=int, default=640, help="of the training files")
    parser.add_argument("--lines", type=int, default=320, help="of the test file")
    parser.add_argument("--lora_ranks", nargs="*", type=int, default=[0, 16], help="0 trains all weights")
    parser.add_argument("--dtypes", nargs="+", default=["fp32", "bf16"], help="ours; the trainer keeps its fp32")
    parser.add_argument("--beams", nargs="*", type=int, default=[1, 4])
    parser.add_argument("--engines", nargs="+", default=["pytorch", "ctranslate2,int8"])
    given = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as folder:
        report(measure(given, Path(folder)), given)


if __name__ == "__main__":
    main()

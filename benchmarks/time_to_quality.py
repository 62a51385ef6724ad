"""Trains a tuned OpenNMT-py and our quick recipe from raw files, and prints how long each took and how good it is.

    python -m benchmarks.time_to_quality --corpus corpora/multi30k --languages fr en

The time is that of the whole commands, vocabulary and start-up included. BLEU is greedy, on the validation set.
"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import onmt
from benchmarks.commands import OPENNMT, OURS, ROOT, run, write_config
from benchmarks.reporting import Row, new_parser, report
from benchmarks.workloads import WORKLOADS, clean_copy
from onmt.evaluation import Scorer
from onmt.files import read_lines

PEER_MODEL, OUR_MODEL = "peer.pt", "ours.pt"
_TUNED_PEER = WORKLOADS["small-transformer"].options | {
    "share_decoder_embeddings": True,
    "src_words_min_frequency": 2,
    "tgt_words_min_frequency": 2,
    "optim": "adam",
    "decay_method": "noam",
    "learning_rate": 0.25,
    "warmup_steps": 200,
    "adam_beta2": 0.98,
    "max_grad_norm": 1,
    "average_decay": 0.0005,
    "train_steps": 1610,
    "num_workers": 0,
    "bucket_size": 30000,
    "seed": 1,
}


def _train_peer(corpus: dict[str, str], folder: Path, threads: int) -> tuple[float, Path]:
    files = {name: str(folder / name) for name in ("src_vocab", "tgt_vocab", "save_data")}
    options = _TUNED_PEER | files | {"data": {"train": corpus}, "save_model": str(folder / "peer"), "overwrite": True}
    config = write_config(folder / "peer.yaml", options)
    seconds = run(OPENNMT, "onmt_build_vocab", ["-config", config, "-n_sample", -1], threads).seconds
    seconds += run(OPENNMT, "onmt_train", ["-config", config], threads).seconds
    return seconds, next(folder.glob("peer_step_*.pt")).replace(folder / PEER_MODEL)


def _train_ours(corpus: dict[str, str], folder: Path, threads: int) -> tuple[float, Path]:
    with tempfile.TemporaryDirectory() as cache:
        recipe = {"base": str(ROOT / "config/multi30k_fr_en_quick.yaml"), "device": "cpu", "cache_dir": cache}
        options = recipe | {"data": {"multi30k": corpus}, "save_model": str(folder / "ours")}
        config = write_config(folder / "ours.yaml", options | {"save_checkpoint_steps": 0})
        words = ["-config", config, "-overwrite_checkpoints", "-data.valid", "null"]
        seconds = run(OURS, "onmt_train", words, threads).seconds
    return seconds, next(folder.glob("ours_step_*.pt")).replace(folder / OUR_MODEL)


def measure(corpus: Path, languages: Sequence[str], folder: Path, threads: int) -> Iterator[Row]:
    training = clean_copy(f"{corpus}/train.{languages[0]}", f"{corpus}/train.{languages[1]}", folder)
    sources, references = (list(read_lines(corpus / f"val.{each}")) for each in languages)
    scorer, seconds = Scorer(["BLEU"], [references], tokenize="none"), {}
    for tool, train in ((OPENNMT, _train_peer), (OURS, _train_ours)):
        seconds[tool], model = train(training, folder, threads)
        bleu = scorer.score(onmt.Translator.load(model, beam_size=1).translate(sources))["BLEU"]
        yield {"Tool": tool, "Seconds": seconds[tool], "Ratio": seconds[OPENNMT] / seconds[tool], "BLEU": bleu}


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="a folder of tokenised train.* and val.*")
    parser.add_argument("--languages", nargs=2, default=["fr", "en"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep both models")
    arguments = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        report(measure(arguments.corpus, arguments.languages, folder, arguments.threads), arguments)


if __name__ == "__main__":
    main()

"""The models and corpora that the benchmarks use, in options that OpenNMT-py knows too."""

import dataclasses
from pathlib import Path
from typing import Any

from onmt.data.transforms import split_tokens
from onmt.files import read_aligned, write_lines

_TRANSFORMER = {
    "encoder_type": "transformer",
    "decoder_type": "transformer",
    "position_encoding": True,
    "self_attn_type": "scaled-dot",
    "param_init": 0,
    "param_init_glorot": True,
    "dropout": [0.1],
    "label_smoothing": 0.1,
}
_PAPER = {"word_vec_size": 512, "freeze_word_vecs_enc": True, "freeze_word_vecs_dec": True}


@dataclasses.dataclass(frozen=True)
class Workload:
    options: dict[str, Any]
    vocabulary: int
    steps: int  # the timed ones


WORKLOADS = {
    "small-transformer": Workload(
        _TRANSFORMER
        | {"layers": 3, "hidden_size": 256, "word_vec_size": 256, "heads": 4, "transformer_ff": 1024}
        | {"batch_type": "tokens", "batch_size": 2048, "normalization": "tokens"},
        vocabulary=10000,
        steps=20,
    ),
    "small-lstm": Workload({"layers": 2, "hidden_size": 512, "word_vec_size": 512}, vocabulary=10000, steps=20),
    "medium-transformer": Workload(
        _TRANSFORMER
        | {"layers": 2, "hidden_size": 384, "word_vec_size": 384, "heads": 6}
        | {"transformer_ff": 1536, "batch_type": "tokens", "batch_size": 1024, "normalization": "tokens"},
        vocabulary=16000,
        steps=12,
    ),
    "medium-lstm": Workload(
        {"layers": 3, "hidden_size": 640, "word_vec_size": 320, "batch_size": 48},
        vocabulary=16000,
        steps=12,
    ),
    "paper-transformer": Workload(_TRANSFORMER | _PAPER | {"layers": 6, "hidden_size": 512}, vocabulary=50000, steps=6),
    "paper-lstm": Workload(_PAPER | {"layers": 4, "hidden_size": 1000}, vocabulary=50000, steps=4),
}


def clean_copy(source: str, target: str, folder: Path, most_tokens: int = 100) -> dict[str, str]:
    """Both sides get the same lower-cased pairs, without the double spaces that stop OpenNMT-py."""
    pairs = ([split_tokens(line.lower()) for line in pair] for pair in read_aligned(source, target))
    kept = [[" ".join(side) for side in pair] for pair in pairs if all(0 < len(s) <= most_tokens for s in pair)]
    paths = {"path_src": str(folder / "train.src"), "path_tgt": str(folder / "train.tgt")}
    for side, path in enumerate(paths.values()):
        write_lines(path, (pair[side] for pair in kept))
    return paths

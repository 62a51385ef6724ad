"""The limit: a model's matrix arithmetic, at the best rate of a large product on this machine."""

import functools
import timeit
from collections.abc import Mapping
from typing import Any

import torch

from onmt.config.model import ModelOptions
from onmt.data.vocab import SPECIALS, Vocab, Vocabs
from onmt.files import read_lines
from onmt.model_builder import build_layers
from onmt.models.onednn import fastest_products
from onmt.runtime import compute_dtype


@functools.cache
def best_rate(gpu: bool, model_dtype: str) -> float:
    """Operations a second."""
    size, device = (8192, torch.device("cuda")) if gpu else (2048, torch.device("cpu"))
    x = torch.randn(size, size, device=device, dtype=compute_dtype(model_dtype, device))
    with fastest_products(device):
        seconds = min(timeit.repeat(lambda: (x @ x)[0, 0].item(), number=1, repeat=10))
    return 2 * size**3 / seconds


def operations_per_target_token(options: Mapping[str, Any]) -> float:
    """Two for each weight that a token meets, once forwards and twice backwards. Attention's own are left out."""
    sizes = {side: len(list(read_lines(options[f"{side}_vocab"]))) + len(SPECIALS) for side in ("src", "tgt")}
    src, tgt = (Vocab([*SPECIALS, *map(str, range(min(n, options[f"{s}_vocab_size"]) - 4))]) for s, n in sizes.items())
    with torch.device("meta"):
        model = build_layers(ModelOptions.pick(options), Vocabs(src, tgt), {}, {})
    source, target = ([line.count(" ") + 1 for line in read_lines(p)] for p in options["data"]["train"].values())
    sources_per_target = sum(source) / (sum(target) + len(target))
    on_source = ("encoder.", "context_attn.linear_keys", "context_attn.linear_values", "attn.linear_in")
    return 6 * sum(
        weight.numel() * (sources_per_target if any(part in name for part in on_source) else 1)
        for name, weight in model.named_parameters()
        if weight.dim() == 2 and "embeddings" not in name
    )

"""Sums over the batches between two reports."""

import collections
import contextlib
import math
import sys
import time
from collections.abc import Iterator, Mapping

import torch

from onmt.losses.compute import LOGGED
from onmt.losses.output_layer import CORRECT, NLL, TOTAL


class Window:
    """Turns some batches' sums into means."""

    def __init__(self) -> None:
        self.sums: dict[str, float] = collections.defaultdict(float)
        self.counts: dict[str, int] = collections.defaultdict(int)
        self.tokens, self.started = 0, time.monotonic()

    def add(self, totals: Mapping[str, float], tokens: int, count: int) -> None:
        """`count` is what the losses are divided by."""
        self.tokens += tokens
        for name, total in totals.items():
            self.sums[name] += total
            self.counts[name] += 1 if name.startswith(LOGGED) else count

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        since = time.monotonic()
        yield
        self.started += time.monotonic() - since

    def tokens_per_second(self) -> float:
        return self.tokens / (time.monotonic() - self.started)

    def means(self) -> dict[str, float]:
        if not self.tokens:
            return {}
        terms = {
            name.removeprefix(LOGGED) if name.startswith(LOGGED) else f"loss/{name}": total / self.counts[name]
            for name, total in self.sums.items()
            if name not in (NLL, CORRECT, TOTAL)
        }
        perplexity = math.exp(min(self.sums[NLL] / self.tokens, 100))
        return {"ppl": perplexity, "accuracy": 100 * self.sums[CORRECT] / self.tokens, **terms}


def peak_memory_mb(device: torch.device) -> float | None:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**20
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)

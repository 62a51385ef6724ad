"""Several processes that train one model."""

import contextlib
import dataclasses
import datetime
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from onmt.errors import UserError
from onmt.memory import is_out_of_memory


@dataclasses.dataclass(frozen=True)
class Ranks:
    """This process's place among those that train together, and what they tell each other."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    meeting_point: str | Path = "env://"  # an address, or a file that this machine's ranks share

    @classmethod
    def from_torchrun(cls) -> Ranks | None:
        names = ("RANK", "WORLD_SIZE", "LOCAL_RANK")
        if not all(name in os.environ for name in names):
            return None
        rank, size, local_rank = (int(os.environ[name]) for name in names)
        return cls(rank, size, local_rank)

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    @contextlib.contextmanager
    def connected(self, device: torch.device, timeout: int) -> Iterator[None]:
        if self.size == 1:
            yield
            return
        with self.talking():
            backend, patience = ("nccl" if device.type == "cuda" else "gloo", datetime.timedelta(seconds=timeout))
            if isinstance(self.meeting_point, Path):  # not as a `file:` address, which torch does not decode
                store = dist.FileStore(str(self.meeting_point), self.size)
                dist.init_process_group(backend, None, patience, self.size, self.rank, store)
            else:
                dist.init_process_group(backend, self.meeting_point, patience, self.size, self.rank)
        try:
            yield
        except BaseException:
            if backend == "gloo":  # NCCL would wait for the ranks that are waiting for this one
                dist.destroy_process_group()
            raise
        dist.destroy_process_group()

    @contextlib.contextmanager
    def talking(self, is_so: bool = True) -> Iterator[None]:
        """Around work that involves the other ranks, and so cannot be tried again."""
        try:
            yield
        except RuntimeError as error:
            if self.size == 1 or not is_so:
                raise
            if is_out_of_memory(error):
                raise UserError("Out of GPU memory. Lower batch_size, and raise accum_count to match.") from error
            if not isinstance(error, dist.DistError) and not re.search(
                r"gloo|nccl|timed out", str(error), re.IGNORECASE
            ):
                raise
            reason = str(error).splitlines()[0]
            raise LostRank(f"Rank {self.rank} has lost or cannot reach another rank, and stops: {reason}") from error

    def share[Value](self, value: Value) -> Value:
        """The first rank's value."""
        holder = [value]
        if self.size > 1:
            with self.talking():
                dist.broadcast_object_list(holder)
        return holder[0]

    def gather[Value](self, value: Value) -> list[Value]:
        """Each rank's value."""
        values = [value] * self.size
        if self.size > 1:
            with self.talking():
                dist.all_gather_object(values, value)
        return values

    def in_parallel(self, module: nn.Module) -> nn.Module:
        """With the first rank's weights, and gradients averaged over the ranks."""
        if self.size == 1:
            return module
        with self.talking():
            # A loss that has not started leaves its head unused.
            return DistributedDataParallel(
                _WithSpareWeight(module), find_unused_parameters=True, forward_sync_buffers=False
            )

    def exchanging(self, parallel: nn.Module, is_so: bool) -> contextlib.AbstractContextManager[None]:
        """Around a forward pass: whether its backward pass will average the gradients so far."""
        return (
            parallel.no_sync()
            if isinstance(parallel, DistributedDataParallel) and not is_so
            else contextlib.nullcontext()
        )


class _WithSpareWeight(nn.Module):
    """DDP prints a warning, from C++, when it is asked to look for unused weights and finds none."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module, self.spare = module, nn.Parameter(next(module.parameters()).new_zeros(1))

    def forward(self, *arguments: Any) -> Any:
        return self.module(*arguments)


class LostRank(UserError):
    """A consequence of another rank's failure, whose own message says more."""

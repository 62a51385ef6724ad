"""Several processes that train one model."""

import contextlib
import dataclasses
import datetime
import os
from collections.abc import Iterable, Iterator

import torch
import torch.distributed as dist
from torch import Tensor

from onmt.errors import UserError

_BUCKET_ELEMENTS = 2**23


@dataclasses.dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    meeting_point: str = "env://"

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
        with self._talking():
            backend, patience = ("nccl" if device.type == "cuda" else "gloo", datetime.timedelta(seconds=timeout))
            dist.init_process_group(backend, self.meeting_point, patience, self.size, self.rank)
        try:
            yield
        except BaseException:
            if backend == "gloo":  # NCCL would wait for the ranks that are waiting for this one
                dist.destroy_process_group()
            raise
        dist.destroy_process_group()

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            reason = str(error).splitlines()[0]
            raise LostRank(f"Rank {self.rank} has lost or cannot reach another rank, and stops: {reason}") from error

    def share[Value](self, value: Value) -> Value:
        """The first rank's value."""
        holder = [value]
        if self.size > 1:
            with self._talking():
                dist.broadcast_object_list(holder)
        return holder[0]

    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        if self.size > 1:
            with self._talking():
                for tensor in tensors:
                    dist.broadcast(tensor.detach(), 0)

    def add_up(self, tensors: Iterable[Tensor]) -> None:
        """Replaces each tensor by its sum over the ranks, sending many at once."""
        if self.size == 1:
            return
        buckets: list[list[Tensor]] = [[]]
        for tensor in tensors:
            if sum(each.numel() for each in buckets[-1]) > _BUCKET_ELEMENTS:
                buckets.append([])
            buckets[-1].append(tensor)
        with self._talking():
            for bucket in filter(None, buckets):
                joined = torch.cat([tensor.flatten() for tensor in bucket])
                dist.all_reduce(joined)
                for tensor, total in zip(bucket, joined.split([each.numel() for each in bucket]), strict=True):
                    tensor.copy_(total.view_as(tensor))


class LostRank(UserError):
    """A consequence of another rank's failure, whose own message says more."""

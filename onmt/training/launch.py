"""Starting this machine's ranks from OpenNMT-py's `world_size` and `gpu_ranks`."""

import contextlib
import logging
import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import tempfile
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from onmt.config.training import DeviceOptions
from onmt.errors import ConfigError, UserError
from onmt.log import log_to_terminal
from onmt.training.distributed import LostRank, Ranks
from onmt.training.interruption import catching_signals, end_with_parent

logger = logging.getLogger(__name__)

_SECONDS_TO_FOLLOW = 10


def _check(options: DeviceOptions) -> None:
    here, gpus = len(options.gpu_ranks), torch.cuda.device_count()
    if not here or (here < options.world_size and "master_ip" not in options.model_fields_set):
        raise ConfigError(
            f"world_size is {options.world_size}, but gpu_ranks lists {here}. "
            "List every rank, or set master_ip if the others run on other machines."
        )
    if options.device != "cpu" and here > gpus and not (options.device == "auto" and not gpus):
        raise ConfigError(
            f"gpu_ranks asks for {here} GPUs, and this machine has {gpus}. Use `-world_size 1 -gpu_ranks 0`, "
            "with a larger accum_count for the same updates, or `-device cpu` for processes on the CPU."
        )


def _run_rank(work: Callable[[Ranks], Any], ranks: Ranks, threads: int, results: Any) -> None:
    end_with_parent()
    torch.set_num_threads(threads)
    try:
        with log_to_terminal():
            results.send(work(ranks))
    except UserError as error:
        results.send(error)
        raise SystemExit(1) from None


@contextlib.contextmanager
def _main_module_hidden() -> Iterator[None]:
    """A new process would otherwise run the caller's script again, and with it `onmt.train`."""
    main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def launch(work: Callable[[Ranks], Any], options: DeviceOptions) -> Any:
    """Runs `work` once for each of `gpu_ranks`, and gives the first one's result. One failure ends them all."""
    _check(options)
    context, here = multiprocessing.get_context("spawn"), len(options.gpu_ranks)
    with tempfile.TemporaryDirectory() as folder:
        meeting_point: Path | str = Path(folder, "ranks")
        if here < options.world_size:
            meeting_point = f"tcp://{options.master_ip}:{options.master_port}"
            logger.info("Waiting up to %d s for the other machines at %s.", options.timeout, meeting_point)
        processes, pipes = [], []
        for local_rank, rank in enumerate(options.gpu_ranks):
            ranks = Ranks(rank, options.world_size, local_rank, meeting_point)
            reading, writing = context.Pipe(duplex=False)
            threads = max(1, torch.get_num_threads() // here)
            processes.append(context.Process(target=_run_rank, args=(work, ranks, threads, writing)))
            pipes.append((reading, writing))
            with _main_module_hidden():
                processes[-1].start()
        _wait(processes)
    outcomes = [reading.recv() for reading, _ in pipes if reading.poll()]
    errors = [outcome for outcome in outcomes if isinstance(outcome, UserError)]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, LostRank))
    if len(outcomes) < here:
        raise UserError(f"A rank has died. The exit statuses were {[each.exitcode for each in processes]}.")
    return outcomes[0]


def _wait(processes: list[Any]) -> None:
    def pass_on(number: int) -> None:
        if number != signal.SIGINT or not os.isatty(0):  # a terminal sends Ctrl-C to every process itself
            for process in processes:
                if process.is_alive():
                    os.kill(process.pid, number)

    try:
        with catching_signals(pass_on):
            while (running := [p.sentinel for p in processes if p.is_alive()]) and not any(
                p.exitcode for p in processes
            ):
                multiprocessing.connection.wait(running)
            for process in processes:
                process.join(_SECONDS_TO_FOLLOW)
    finally:
        for process in processes:
            process.kill()
            process.join()

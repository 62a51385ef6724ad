"""One model of the server: loading it, letting it go when idle, and batching the requests that wait."""

import asyncio
import collections
import dataclasses
import itertools
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from onmt.config.translation import SearchOptions
from onmt.server.conf import ModelSetup
from onmt.translate.loading import chosen_device, load_model
from onmt.translate.text import Source
from onmt.translate.translator import Translation, Translator

logger = logging.getLogger(__name__)


# A long request takes turns with the others, this many segments at a time.
SEGMENTS_IN_A_TURN = 128


@dataclasses.dataclass(frozen=True)
class _Job:
    """One turn of a request."""

    sources: Sequence[Source]
    first_line: int
    answer: Future[list[list[Translation]]] = dataclasses.field(default_factory=Future)


class ServedModel:
    """Everything that uses or changes the network runs on one thread, in the order of arrival."""

    def __init__(self, setup: ModelSetup) -> None:
        self.setup, self.options = setup, SearchOptions.pick(setup.given)
        self.translator: Translator | None = None
        self._device: dict[str, Any] = {}  # replaces the configured one
        self._is_on_gpu = False
        self._waiting: collections.deque[_Job] = collections.deque()
        self._worker = ThreadPoolExecutor(1)
        self._idle_timer: asyncio.TimerHandle | None = None

    def preload(self) -> None:
        self._worker.submit(self._load).result()

    async def load(self) -> Translator:
        """Does not wait for other requests if the model is loaded."""
        self.restart_idle_timer()
        return self.translator or await self._on_worker(self._load)

    async def unload(self) -> None:
        await self._on_worker(self._unload)

    async def move(self, device: str) -> None:
        await self._on_worker(lambda: self._move(device))

    async def translate(self, sources: Sequence[Source]) -> list[list[Translation]]:
        found: list[list[Translation]] = []
        for turn in itertools.batched(sources, SEGMENTS_IN_A_TURN):
            job = _Job(turn, len(found))
            self._waiting.append(job)
            self._worker.submit(self._serve_waiting)
            found += await asyncio.wrap_future(job.answer)
            self.restart_idle_timer()
        return found

    def close(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        self._worker.shutdown(wait=False, cancel_futures=True)

    async def _on_worker[Result](self, work: Callable[[], Result]) -> Result:
        try:
            return await asyncio.wrap_future(self._worker.submit(work))
        finally:
            self.restart_idle_timer()

    def restart_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if (seconds := self.setup.conf.timeout) > 0:
            self._idle_timer = asyncio.get_running_loop().call_later(seconds, self._worker.submit, self._rest)

    def _rest(self) -> None:
        if not self._waiting and (self.setup.conf.on_timeout == "unload" or self._is_on_gpu):
            self._unload()

    def _load(self) -> Translator:
        if self.translator is None:
            setup, given = self.setup, self.setup.given | self._device
            device = chosen_device(setup.paths, given)
            parts = load_model(setup.paths, given | {"device": device}, setup.ctranslate2_arguments)
            translator = Translator(*parts, own_transforms="transforms" not in given)
            translator.warm_up()  # finds faults that show only in use
            self.translator, self._is_on_gpu = translator, device == "cuda"
            logger.info("Loaded %s.", ", ".join(map(str, setup.paths)))
        return self.translator

    def _unload(self) -> None:
        self.translator = None
        if self._is_on_gpu:
            import torch  # a CTranslate2 folder starts without it

            torch.cuda.empty_cache()
        self._is_on_gpu = False

    def _move(self, device: str) -> None:
        chosen_device(self.setup.paths, self.setup.given | {"device": device})  # fails before anything is lost
        self._device = {"device": device}
        if self._is_on_gpu != (device == "cuda"):
            self._unload()
        self._load()

    def _serve_waiting(self) -> None:
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        jobs = [job for job in taken if job.answer.set_running_or_notify_cancel()]
        # A seeded sample depends on a segment's place in its batch.
        if self.options.samples and self.options.seed >= 0:
            for job in jobs:
                self._serve([job])
        elif jobs:
            self._serve(jobs)

    def _serve(self, jobs: list[_Job]) -> None:
        sources = [source for job in jobs for source in job.sources]
        try:
            translator = self._load()
            found = iter(translator.search(sources, translator.options, first_line=jobs[0].first_line))
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].answer.set_exception(error)
        else:
            for job in jobs:
                job.answer.set_result([next(found) for _ in job.sources])
            return
        if len(jobs) > 1:  # only the request at fault may fail
            for job in jobs:
                self._serve([job])

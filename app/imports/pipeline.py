"""An import's batches, ready to store. While one is stored, the next is analyzed and the one after that is read."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from app.core.errors import AppError, ErrorCode
from app.core.keys.ciphers import OrgKeys
from app.core.logs import log
from app.core.offloading.parent import WorkerEnded, WorkerProcess
from app.core.suppression import Suppressions
from app.imports.analysis import Analysis, Analyst, Texts
from app.imports.archive import Archive
from app.imports.batches import Batch, Batcher

THREAD_BYTES = 2**22
"""Analyzing an export of this size takes about as long as starting a worker process."""
BATCHES_AHEAD = 2

Analyze = Callable[[Texts], Awaitable[list[Analysis]]]


class Pipeline:
    def __init__(self, archive: Archive, batcher: Batcher, analyze: Analyze, suppressions: Suppressions) -> None:
        self._archive, self._batcher, self._analyze, self._suppressions = archive, batcher, analyze, suppressions
        self._coming = deque(asyncio.create_task(self._prepare()) for _ in range(BATCHES_AHEAD))

    async def take(self) -> Batch | None:
        batch = await self._coming.popleft()
        self._coming.append(asyncio.create_task(self._prepare()))
        return batch

    async def check(self, batch: Batch, suppressions: Suppressions) -> None:
        """Checks it again if the suppressions have changed since it was read. Later batches are read under these."""
        self._suppressions = suppressions
        if suppressions.ids != batch.checked_against.ids:
            # Not on the archive's thread, which may be waiting for a connection while the caller holds one.
            batch = await asyncio.to_thread(self._batcher.check_again, batch, suppressions)
            batch.complete(await self._analyze(batch.texts))

    async def aclose(self) -> None:
        for task in self._coming:
            task.cancel()
        await asyncio.gather(*self._coming, return_exceptions=True)

    async def _prepare(self) -> Batch | None:
        if batch := await self._archive.start(partial(self._batcher.take, self._suppressions)):
            batch.complete(await self._analyze(batch.texts))
        return batch


@asynccontextmanager
async def analyzing(keys: OrgKeys, export_bytes: int) -> AsyncIterator[Analyze]:
    task, turn = Analyst(keys).analyze, asyncio.Lock()
    worker = None
    if export_bytes > THREAD_BYTES:
        worker = await WorkerProcess[Texts, list[Analysis]].start(task, is_urgent=True)

    async def analyze(texts: Texts) -> list[Analysis]:
        async with turn:
            if worker is None:
                return await asyncio.to_thread(task, texts)
            worker.send(texts)
            return await worker.receive()

    try:
        yield analyze
    except WorkerEnded as error:  # as when a signal reaches all of the server's processes, so the import must resume
        log.warning("An import's worker process ended early")
        raise AppError(ErrorCode.UNAVAILABLE, str(error)) from None
    finally:
        if worker:
            await worker.stop()

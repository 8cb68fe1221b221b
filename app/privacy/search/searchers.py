"""Where a scan's batches are searched.

The first few go to a thread. The rest go to worker processes, because a thread that holds the GIL for seconds would
make every other tenant's request wait for it. The workers last for one pass, so no key or text stays behind in them.
"""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from typing import Self

from app.core.offloading.parent import WorkerProcess
from app.privacy.search.searching import Batch, Findings, Search

THREAD_BYTES = 4 * 2**20
"""Searching this much takes less time than starting a worker."""
WORKERS = min(os.cpu_count() or 1, 4)
BATCHES_PER_WORKER = 3
"""Those in flight. With the size of a batch, this bounds a scan's memory."""

Receiver = Callable[[Findings], None]
_Worker = WorkerProcess[Batch, Findings]


class Searchers:
    """Findings are delivered in the order of their batches, and all of them by the end of the block."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._bytes = 0
        self._workers: deque[_Worker] = deque()
        self._in_flight: deque[tuple[_Worker, Receiver]] = deque()

    @property
    def has_workers(self) -> bool:
        return bool(self._workers)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        try:
            while self._in_flight and not failure:
                await self._deliver()
        finally:
            await asyncio.gather(*(worker.stop() for worker in self._workers))

    async def submit(self, batch: Batch, receive: Receiver) -> None:
        self._bytes += len(batch.rows)
        if self._bytes <= THREAD_BYTES:
            receive(await asyncio.to_thread(self._search.run, batch))
            return
        while len(self._workers) < WORKERS:
            self._workers.append(await _Worker.start(self._search.run, is_urgent=self._search.is_urgent))
        if len(self._in_flight) == WORKERS * BATCHES_PER_WORKER:
            await self._deliver()
        self._workers.rotate()
        self._workers[0].send(batch)
        self._in_flight.append((self._workers[0], receive))

    async def _deliver(self) -> None:
        worker, receive = self._in_flight.popleft()
        receive(await worker.receive())

"""Work that a process starts by itself and does not wait for. Nothing here survives a crash: that takes a job."""

import asyncio
from collections.abc import Coroutine
from contextvars import Context
from typing import Any

from app.core.logs import log, log_ids, log_under


class Background:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        context = Context()  # not the starter's, which may hold a tenant's key
        context.run(log_under, **log_ids())
        task = asyncio.create_task(work, context=context)
        self._tasks.add(task)
        task.add_done_callback(self._forget, context=context)
        return task

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            log.error("Background work failed", exc_info=task.exception())

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

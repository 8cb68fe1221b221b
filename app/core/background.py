"""Work that a process starts by itself and does not wait for. Nothing here survives a crash: that takes a job."""

import asyncio
from collections.abc import Coroutine
from contextvars import Context
from typing import Any, TypeVar

from app.core.logs import log, log_ids, log_under

T = TypeVar("T")


class Tasks(set[asyncio.Task[None]]):
    """Those that are still running. The event loop would not keep them from the garbage collector."""

    def start(self, work: Coroutine[Any, Any, None], context: Context | None = None) -> asyncio.Task[None]:
        self.add(task := asyncio.create_task(work, context=context))
        task.add_done_callback(self.discard)
        return task

    async def finish(self) -> None:
        """Giving up on the wait leaves them running."""
        if self:
            await asyncio.wait(self)

    async def cancel(self) -> None:
        for task in self:
            task.cancel()
        await asyncio.gather(*self, return_exceptions=True)


class Background:
    def __init__(self) -> None:
        self._tasks = Tasks()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        context = Context()  # not the starter's, which may hold a tenant's key
        context.run(log_under, **log_ids())
        task = self._tasks.start(work, context)
        task.add_done_callback(_log_failure, context=context)
        return task

    async def stop(self) -> None:
        await self._tasks.cancel()


async def to_its_end(work: Coroutine[Any, Any, T]) -> T:
    """A cancellation is put off until the work has ended."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise


def _log_failure(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and task.exception():
        log.error("Background work failed", exc_info=task.exception())

"""Running the jobs, through PgQueuer."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial
from uuid import UUID

import pgqueuer
from pgqueuer import QueueManager
from pgqueuer.errors import RetryRequested

from app.core import metrics
from app.core.background import Tasks
from app.core.caller import Caller
from app.core.context import Context, Runtime
from app.core.errors import AppError
from app.core.fairness.pacing import Work
from app.core.logs import log, log_under
from app.core.postgres.connections import connect_watched
from app.core.queue.chores import keep_scheduling
from app.core.queue.claiming import FairQueries
from app.core.queue.jobs import JOBS, decode_payload

MAX_RETRY_SECONDS = 60
ORPHANED_AFTER = timedelta(seconds=10)
"""A job whose process has been silent for this long is handed out again."""

FindCaller = Callable[[Runtime, UUID], Awaitable[Caller | None]]


class Worker:
    def __init__(self, runtime: Runtime, find_caller: FindCaller) -> None:
        self._runtime = runtime
        self._find_caller = find_caller
        self._stopping = False
        self._manager: QueueManager | None = None
        self._running = Tasks()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        serving = asyncio.create_task(self._serve())
        try:
            yield
        finally:
            self._stopping = True
            self._interrupt()
            with suppress(TimeoutError):
                await asyncio.wait_for(serving, 5)

    def _interrupt(self) -> None:
        if self._manager:
            self._manager.shutdown.set()
        for task in self._running:
            task.cancel()

    async def _serve(self) -> None:
        while not self._stopping:
            try:
                await self._consume()
            except Exception:
                log.exception("The job worker lost the database, and will reconnect")
                await asyncio.sleep(1)

    async def _consume(self) -> None:
        # PgQueuer listens for new jobs, which needs a connection of its own.
        driver = await connect_watched(self._runtime.db.url)
        queue = FairQueries(driver)
        manager = self._manager = queue.manager
        # Without it the running jobs have no heartbeat, and go to others. PgQueuer would wait for their ends.
        driver.add_termination_listener(lambda _: self._interrupt())
        for job in JOBS.values():
            manager.entrypoint(job.name, accepts_context=False)(partial(self._dispatch, queue))
        chores = asyncio.create_task(keep_scheduling(self._runtime))
        try:
            if not self._stopping:
                await manager.run(
                    heartbeat_timeout=ORPHANED_AFTER,
                    log_aggregation_interval=timedelta(),
                    dequeue_timeout=ORPHANED_AFTER / 2,  # under 8 s: a job that is further off sends no notice
                )
        finally:
            chores.cancel()
            await driver.close()

    async def _dispatch(self, queue: FairQueries, queued: pgqueuer.Job) -> None:
        log_under(job=queued.entrypoint, job_id=queued.id, attempt=queued.attempts + 1)
        log_under(**dict(zip(("org_id", "row_id"), decode_payload(queued.payload or b""), strict=True)))
        # Its own task, because PgQueuer drops a job whose handler is cancelled.
        task = self._running.start(self._run(queued))
        await asyncio.wait([task])
        await queue.make_way(queued, is_done=not (task.cancelled() or task.exception()))
        if task.cancelled():
            raise RetryRequested(timedelta(), "stopped")
        if error := task.exception():
            if isinstance(error, AppError):
                log.warning("A job will be retried", code=error.code)
            else:
                log.error("A job failed, and will be retried", exc_info=error)
            seconds = min(2 ** min(queued.attempts, 10), MAX_RETRY_SECONDS) * random.uniform(0.5, 1)
            # Raised afresh, because PgQueuer stores an exception's text.
            raise RetryRequested(timedelta(seconds=seconds), type(error).__name__)

    async def _run(self, queued: pgqueuer.Job) -> None:
        org_id, row_id = decode_payload(queued.payload or b"")
        with metrics.timed(metrics.JOB_ATTEMPTS, queued.entrypoint), Work(org_id, is_request=False):
            if caller := await self._find_caller(self._runtime, org_id):
                await JOBS[queued.entrypoint].run(Context(self._runtime, caller, queued.attempts), row_id)

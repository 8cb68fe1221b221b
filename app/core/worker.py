"""Running the jobs, through PgQueuer."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from uuid import UUID

import asyncpg
import pgqueuer
from pgqueuer import Queries, QueueManager
from pgqueuer.errors import RetryRequested

from app.core import metrics
from app.core.caller import Caller
from app.core.context import Context, Runtime
from app.core.errors import AppError
from app.core.jobs import CHORES, JOBS, decode_payload, encode_payload
from app.core.logs import log, log_under

CHORE_INTERVAL_SECONDS = 600
MAX_RETRY_SECONDS = 60
MAX_RUNNING_JOBS = 256
ORPHANED_AFTER = timedelta(seconds=10)
"""A job whose process has been silent for this long is handed out again."""

FindCaller = Callable[[Runtime, UUID], Awaitable[Caller | None]]


class Worker:
    def __init__(self, runtime: Runtime, find_caller: FindCaller) -> None:
        self._runtime = runtime
        self._find_caller = find_caller
        self._stopping = False
        self._manager: QueueManager | None = None
        self._running: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        serving = asyncio.create_task(self._serve())
        try:
            yield
        finally:
            self._stopping = True
            if self._manager:
                self._manager.shutdown.set()
            for task in self._running:
                task.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(serving, 5)

    async def _serve(self) -> None:
        while not self._stopping:
            try:
                await self._consume()
            except Exception:
                log.exception("The job worker lost the database, and will reconnect")
                await asyncio.sleep(1)

    async def _consume(self) -> None:
        # PgQueuer listens for new jobs, which needs a connection of its own.
        driver = await asyncpg.connect(self._runtime.db.url)
        manager = self._manager = QueueManager(Queries.from_asyncpg_connection(driver))
        driver.add_termination_listener(lambda _: manager.shutdown.set())
        for job in JOBS.values():
            manager.entrypoint(job.name, concurrency_limit=job.at_once)(self._dispatch)
        chores = asyncio.create_task(self._schedule_chores())
        try:
            if not self._stopping:
                await manager.run(
                    max_concurrent_tasks=MAX_RUNNING_JOBS,
                    heartbeat_timeout=ORPHANED_AFTER,
                    log_aggregation_interval=timedelta(),
                    dequeue_timeout=ORPHANED_AFTER / 2,
                )
        finally:
            chores.cancel()
            await driver.close()

    async def _dispatch(self, queued: pgqueuer.Job) -> None:
        log_under(job=queued.entrypoint, job_id=queued.id, attempt=queued.attempts + 1)
        log_under(**dict(zip(("org_id", "row_id"), decode_payload(queued.payload or b""), strict=True)))
        # Its own task, because PgQueuer drops a job whose handler is cancelled.
        task = asyncio.create_task(self._run(queued))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        await asyncio.wait([task])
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
        with metrics.timed(metrics.JOB_ATTEMPTS, queued.entrypoint):
            if caller := await self._find_caller(self._runtime, org_id):
                await JOBS[queued.entrypoint].run(Context(self._runtime, caller), row_id)

    async def _schedule_chores(self) -> None:
        while True:
            try:
                await enqueue_chores(self._runtime)
            except Exception:
                log.exception("Could not schedule the chores")
            await asyncio.sleep(CHORE_INTERVAL_SECONDS)


async def enqueue_chores(runtime: Runtime) -> None:
    async with runtime.db.as_owner() as driver:
        await driver.execute("DELETE FROM pgqueuer_log WHERE created < now() - interval '1 hour'")
        org_ids = [row["id"] for row in await driver.fetch("SELECT id FROM organizations")]
        for chore in CHORES:
            await Queries.from_asyncpg_connection(driver).enqueue(
                [chore.name] * len(org_ids),
                [encode_payload(org_id, org_id) for org_id in org_ids],
                [-1] * len(org_ids),
                dedupe_key=[f"{chore.name} {org_id}" for org_id in org_ids],
                on_conflict="skip",
            )

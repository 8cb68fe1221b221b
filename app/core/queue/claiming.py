"""Choosing which jobs to run next. PgQueuer would take the oldest, so one organization's backlog would come first.

The queue is read as a line for each kind of job and organization. The next job is from the organization that has
fewest running here, and among equals from the one that was served longest ago.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator
from datetime import timedelta
from itertools import count
from typing import Any, NamedTuple
from uuid import UUID

import asyncpg
import pgqueuer
from cachetools import LRUCache
from pgqueuer import Queries, QueueManager
from pgqueuer.db import AsyncpgDriver

from app.core.logs import log
from app.core.queue.jobs import JOBS

MAX_RUNNING_JOBS = 256
MAX_ORGANIZATION_JOBS = 64
RETRY_SECONDS = 0.5

_ORG = "substring(payload FOR 16)"
_IS_DUE = "status = 'queued' AND execute_after <= now()"
_FIRST_LINE = (
    f"SELECT entrypoint, {_ORG} FROM pgqueuer WHERE {_IS_DUE} {{}} ORDER BY entrypoint, {_ORG}, execute_after LIMIT 1"
)
_IS_ORPHANED = "status = 'picked' AND heartbeat < now() - $2::interval"
# It hops from line to line through the index `pgqueuer_lines`, so a line's length costs nothing.
_HEADS = f"""
    WITH RECURSIVE lines(kind, org) AS (
        ({_FIRST_LINE.format("")})
        UNION ALL
        SELECT next.* FROM lines, LATERAL ({_FIRST_LINE.format(f"AND (entrypoint, {_ORG}) > (kind, org)")}) next
    )
    SELECT id, entrypoint, {_ORG}, execute_after FROM pgqueuer WHERE {_IS_ORPHANED}
    UNION ALL
    SELECT id, kind, org, execute_after FROM lines, LATERAL (
        SELECT id, execute_after FROM pgqueuer WHERE {_IS_DUE} AND entrypoint = kind AND {_ORG} = org
        ORDER BY execute_after LIMIT $1
    ) head
    ORDER BY execute_after, id
"""
_CLAIM = f"""
    UPDATE pgqueuer SET status = 'picked', updated = now(), heartbeat = now(), queue_manager_id = $3, slot = NULL
    WHERE id = ANY(ARRAY(
        SELECT id FROM pgqueuer WHERE id = ANY($1) AND ({_IS_DUE} OR {_IS_ORPHANED}) FOR UPDATE SKIP LOCKED
    ))
    RETURNING *
"""


class _Line(NamedTuple):
    kind: str
    org: bytes


class _Manager(QueueManager):
    async def fetch_jobs(self, *arguments: Any, **options: Any) -> AsyncGenerator[pgqueuer.Job, None]:
        """After a claim that fails, as on a full disk, PgQueuer would take no job until its longest had ended."""
        try:
            async for job in super().fetch_jobs(*arguments, **options):
                yield job
        except asyncpg.PostgresError:
            log.exception("Could not take jobs from the queue, and will try again")
            await asyncio.sleep(RETRY_SECONDS)

    async def log_failure(self, job: pgqueuer.Job, executor: object, exc: Exception, jbuff: object) -> None:
        """PgQueuer would delete a job whose retry it cannot store, as on a full disk. Left alone, it is orphaned."""
        log.error("A job's outcome could not be stored, so it will run again", exc_info=exc)


class FairQueries(Queries):
    def __init__(self, connection: asyncpg.Connection) -> None:
        super().__init__(AsyncpgDriver(connection))
        self.manager = _Manager(self)
        self._running: dict[int, _Line] = {}
        self._last_served: LRUCache[bytes, int] = LRUCache(10_000)
        self._serial = count(1)
        self._is_holding_back = False

    async def dequeue(
        self,
        batch_size: int,
        entrypoints: dict[Any, Any],
        queue_manager_id: UUID,
        global_concurrency_limit: int | None,
        heartbeat_timeout: timedelta,
    ) -> list[pgqueuer.Job]:
        heads: list[Any] = await self.driver.fetch(_HEADS, batch_size, heartbeat_timeout)
        due = {
            row["id"]: _Line(row["entrypoint"], row["substring"])
            for row in heads
            if row["entrypoint"] in entrypoints and row["id"] not in self.manager.job_context
        }
        chosen = self._choose(due, batch_size)
        self._is_holding_back = len(chosen) < len(due)
        rows: list[Any] = await self.driver.fetch(_CLAIM, chosen, heartbeat_timeout, queue_manager_id) if chosen else []
        self._running |= {row["id"]: due[row["id"]] for row in rows}
        return sorted(map(pgqueuer.Job.model_validate, rows), key=lambda job: chosen.index(job.id))

    async def make_way(self, job: pgqueuer.Job, *, is_done: bool) -> None:
        """PgQueuer deletes finished jobs in batches. Doing it now wakes it for those that wait for this place."""
        self._running.pop(job.id, None)
        if is_done and self._is_holding_back:
            await self.driver.execute("DELETE FROM pgqueuer WHERE id = $1", job.id)

    def _choose(self, due: dict[int, _Line], most: int) -> list[int]:
        by_line = Counter(self._running.values())
        by_kind = Counter(line.kind for line in self._running.values())
        by_org = Counter(line.org for line in self._running.values())

        def has_room(line: _Line) -> bool:
            job = JOBS[line.kind]
            return (
                by_kind[line.kind] < job.at_once
                and by_line[line] < job.share
                and by_org[line.org] < MAX_ORGANIZATION_JOBS
            )

        def turn_of(job_id: int) -> tuple[int, int]:
            return by_org[due[job_id].org], self._last_served.get(due[job_id].org, 0)

        chosen: list[int] = []
        for _ in range(min(most, MAX_RUNNING_JOBS - len(self._running))):
            ready = [job_id for job_id, line in due.items() if job_id not in chosen and has_room(line)]
            if not ready:
                break
            chosen.append(min(ready, key=turn_of))
            line = due[chosen[-1]]
            by_line[line] += 1
            by_kind[line.kind] += 1
            by_org[line.org] += 1
            self._last_served[line.org] = next(self._serial)
        return chosen

"""Getting usage into the database.

A model call is stored before its answer is used, because the spending cap rests on it. A charged request waits in the
process for the next batch, so that it costs the request no round trip; a crash loses the batch.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from app.audit.activity import store_activities
from app.audit.models import ActivityKind, UsageKind
from app.audit.origin import Origin
from app.audit.usage import store_records
from app.core import fence
from app.core.background import Tasks
from app.core.caller import Caller
from app.core.database import Database, Tx, is_outage
from app.core.errors import AppError
from app.core.fairness.pacing import paced
from app.core.logs import log
from app.core.models import new_id, now
from app.core.text.words import count_words

FLUSH_SECONDS = 0.5
BATCH_ROWS = 250
"""Few enough that encoding them does not hold up a request."""
LANES = 3
"""How many of the pool's connections a flush may take."""
MAX_WAITING_ROWS = 50_000
"""For each organization, while the database is away."""
CLOSE_SECONDS = 5

_ACTIVITIES = {
    UsageKind.MEMORY_ADD: ActivityKind.MEMORIES_ADDED,
    UsageKind.OBSERVE: ActivityKind.MESSAGES_OBSERVED,
    UsageKind.RECALL: ActivityKind.RECALLED,
    UsageKind.RUN_CREATE: ActivityKind.RUN_STARTED,
    UsageKind.UPLOAD: ActivityKind.FILE_UPLOADED,
    UsageKind.FILE_OBSERVE: ActivityKind.FILE_OBSERVED,
}

Record = dict[str, Any]


@dataclass
class _Queue:
    caller: Caller
    records: list[Record] = field(default_factory=list)
    draining: asyncio.Task[None] | None = None


class Meter:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._queues: dict[UUID, _Queue] = {}
        self._lanes = asyncio.Semaphore(LANES)
        self._writes = Tasks()

    async def charge(
        self, caller: Caller, kind: UsageKind, origin: Origin, sent: Iterable[str] = (), returned: Iterable[str] = ()
    ) -> None:
        """Count a request that has succeeded, and note its activity. Of the texts, only the word counts are kept."""
        words = {"input_words": await _words_in(sent), "output_words": await _words_in(returned)}
        self._hold(caller, new_record(caller, kind, origin) | words)

    async def store(self, caller: Caller, record: Record, along: Callable[[Tx], Awaitable[None]]) -> None:
        """Store a model call now, in one transaction with `along`, even if whoever waits for this is cancelled."""
        await asyncio.shield(self._writes.start(self._store(caller, record, along)))

    async def keep_flushing(self) -> None:
        while True:
            await asyncio.sleep(FLUSH_SECONDS)
            self._start_draining()

    async def flush(self) -> None:
        """Returns when each row so far has been stored, or its attempt has failed."""
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_SECONDS):
                await self._writes.finish()
                self._start_draining()
                await self._writes.finish()

    async def close(self) -> None:
        await self.flush()
        await self._writes.cancel()
        if lost := sum(len(queue.records) for queue in self._queues.values()):
            log.error("Usage records were lost at shutdown", count=lost)

    async def _store(self, caller: Caller, record: Record, along: Callable[[Tx], Awaitable[None]]) -> None:
        try:
            async with self._db.begin(caller.over_organization(), lock=fence.PASS) as tx:
                await along(tx)
                await store_records(tx, [record])  # last, as it locks a row that all the organization's calls need
        except Exception:
            self._hold(caller, record)
            raise

    def _hold(self, caller: Caller, record: Record) -> None:
        queue = self._queues.get(caller.org_id)
        if queue is None:
            queue = self._queues[caller.org_id] = _Queue(caller.over_organization())
        if len(queue.records) < MAX_WAITING_ROWS:
            queue.records.append(record)
        else:
            log.error("A usage record was dropped, as too many wait for the database", org_id=str(caller.org_id))

    def _start_draining(self) -> None:
        for queue in self._queues.values():
            if queue.draining is None or queue.draining.done():
                queue.draining = self._writes.start(self._drain(queue))

    async def _drain(self, queue: _Queue) -> None:
        """Rows leave the queue once they are stored, so that an outage only delays them. Newer ones wait their turn."""
        for _ in range(0, len(queue.records), BATCH_ROWS):
            async with self._lanes:
                batch = queue.records[:BATCH_ROWS]
                try:
                    async with self._db.begin(queue.caller, lock=fence.try_writing(queue.caller.org_id)) as tx:
                        await store_activities(tx, [each for each in map(_as_activity, batch) if each])
                        await store_records(tx, batch)
                except Exception as error:
                    if isinstance(error, AppError) or is_outage(error):
                        return
                    log.exception("Usage records could not be stored", count=len(batch))
            del queue.records[: len(batch)]
        if not queue.records:
            del self._queues[queue.caller.org_id]


async def _words_in(texts: Iterable[str]) -> int:
    return sum([count_words(text) async for text in paced(texts)])


def new_record(caller: Caller, kind: UsageKind, origin: Origin) -> Record:
    return vars(origin) | {
        "org_id": caller.org_id,
        "id": new_id(),
        "created_at": now(),
        "kind": kind,
        "key_id": caller.key_id,
        "client_id": origin.client_id or caller.client_id,
    }


def _as_activity(record: Record) -> Record | None:
    return record | {"kind": _ACTIVITIES[record["kind"]]} if record["kind"] in _ACTIVITIES else None

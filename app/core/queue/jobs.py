"""Declaring and enqueueing background work.

A job is enqueued in the writer's transaction, and its payload is two ids: the organization and a row. It runs at
least once, and again after any failure, so a handler reloads its row and does nothing when that is gone.
"""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from pgqueuer import Queries

from app.core.context import Context
from app.core.database import Tx
from app.core.models import now
from app.settings import Settings

Handler = Callable[[Context, UUID], Awaitable[None]]


@dataclass(frozen=True)
class Job:
    name: str
    run: Handler
    at_once: int
    """How many may run at once in one process."""
    share: int
    """How many of those may be one organization's."""

    async def enqueue(self, tx: Tx, *row_ids: UUID, delay: timedelta = timedelta()) -> None:
        count = len(row_ids)
        payloads: list[bytes | None] = [encode_payload(tx.caller.org_id, row_id) for row_id in row_ids]
        await Queries.from_asyncpg_connection(tx.driver).enqueue(
            [self.name] * count, payloads, [0] * count, [delay] * count
        )


JOBS: dict[str, Job] = {}


def job(name: str, *, at_once: int = 128, share: int | None = None) -> Callable[[Handler], Job]:
    """The name is stored in the queue, so it must outlast the function's. A share is a quarter by default."""

    def register(handler: Handler) -> Job:
        JOBS[name] = Job(name, handler, at_once, share or math.ceil(at_once / 4))
        return JOBS[name]

    return register


def last_nightfall(settings: Settings) -> datetime:
    """Nightly work is a chore that has not been done since this moment, so a server that was off then catches up."""
    today = now().replace(hour=settings.nightly_hour, minute=0, second=0, microsecond=0)
    return today if today <= now() else today - timedelta(days=1)


def encode_payload(org_id: UUID, row_id: UUID) -> bytes:
    return org_id.bytes + row_id.bytes


def decode_payload(payload: bytes) -> tuple[UUID, UUID]:
    return UUID(bytes=payload[:16]), UUID(bytes=payload[16:])

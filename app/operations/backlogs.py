"""The work that waits in the database, over all organizations."""

from typing import NamedTuple

import asyncpg

from app.core.queue.jobs import JOBS, decode_payload
from app.memory.embedding import embed_backlog

MOST_COUNTED_MEMORIES = 100_000

_QUEUES = """
    SELECT entrypoint,
        count(*) FILTER (WHERE status = 'queued' AND attempts = 0),
        count(*) FILTER (WHERE status = 'queued' AND attempts > 0),
        count(*) FILTER (WHERE status = 'picked'),
        greatest(extract(epoch FROM now() - min(
            CASE WHEN status = 'queued' THEN execute_after ELSE heartbeat END
        )), 0)::float,
        greatest(extract(epoch FROM now() - min(created) FILTER (WHERE attempts > 1)), 0)::float
    FROM pgqueuer WHERE execute_after <= now() OR attempts > 0 GROUP BY entrypoint
"""
# Each backlog has a job, so this reads only the spaces that are behind.
_UNEMBEDDED = f"""
    SELECT count(*) FROM (
        SELECT FROM spaces JOIN memories ON memories.org_id = spaces.org_id AND memories.space_id = spaces.id
        WHERE spaces.org_id = ANY($1) AND spaces.id = ANY($2) AND memories.version > spaces.backlog_after
            AND memories.embedding_model IS DISTINCT FROM spaces.embedding_model
        LIMIT {MOST_COUNTED_MEMORIES}
    ) AS waiting
"""
_OUTBOX = """
    SELECT count(*), coalesce(extract(epoch FROM now() - min(created_at)), 0)::float
    FROM ledger_entries WHERE NOT is_appended
"""


class Queue(NamedTuple):
    waiting: int = 0
    retrying: int = 0
    running: int = 0
    overdue_seconds: float = 0
    """The longest that one has waited since it fell due, or has run without a sign of life."""
    failing_seconds: float = 0
    """The age of the oldest that has failed more than once."""


class Outbox(NamedTuple):
    entries: int
    oldest_seconds: float


async def read_queues(driver: asyncpg.Connection) -> dict[str, Queue]:
    found = {name: Queue(*numbers) for name, *numbers in await driver.fetch(_QUEUES)}
    return dict.fromkeys(JOBS, Queue()) | found


async def count_unembedded(driver: asyncpg.Connection) -> int:
    queued = await driver.fetch("SELECT DISTINCT payload FROM pgqueuer WHERE entrypoint = $1", embed_backlog.name)
    org_ids, space_ids = zip(*(decode_payload(row[0]) for row in queued), strict=True) if queued else ((), ())
    return int(await driver.fetchval(_UNEMBEDDED, org_ids, space_ids))


async def read_outbox(driver: asyncpg.Connection) -> Outbox:
    """The entries that are not in the ledger yet."""
    return Outbox(*(await driver.fetch(_OUTBOX))[0])

"""Deleting what an erasure reached, the first time and again after a restore."""

from uuid import UUID

from app.agents.lifecycle import cancel_runs_that_read
from app.core.bus import announce
from app.core.database import Tx
from app.memory.models import Memory, Space
from app.privacy.search.reach import Reach, find_pointed_to


async def remove(tx: Tx, reach: Reach) -> tuple[dict[str, int], list[UUID]]:
    """Returns the counts by store, and the runs that stay but had read some of it."""
    space_ids = await find_pointed_to(tx, Memory.__store__, "space_id", "id", reach.rows.get(Memory.__store__, ()))
    deleted = await _delete(tx, reach)
    reader_ids = await cancel_runs_that_read(tx, reach.rows, None if reach.has_shared else reach.owner_ids)
    # Their streams look again, and every process drops what it has cached of those spaces.
    await announce(tx, *reach.owner_ids, *space_ids.union(reach.rows.get(Space.__store__, ())))
    return deleted, reader_ids


async def _delete(tx: Tx, reach: Reach) -> dict[str, int]:
    """In one statement, after which cascades and triggers run, so that none takes a row from Postgres's own counts."""
    if not reach.rows:
        return {}
    deletes = ", ".join(
        f"gone_{store.name} AS (DELETE FROM {store.name} WHERE id = ANY(${number}) RETURNING 1)"
        for number, store in enumerate(reach.rows, 1)
    )
    counts = ", ".join(f"(SELECT count(*) FROM gone_{store.name}) AS {store.name}" for store in reach.records)
    return dict(await tx.driver.fetchrow(f"WITH {deletes} SELECT {counts}", *map(list, reach.rows.values())) or {})

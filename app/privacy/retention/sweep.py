"""Removing what has expired: each night, in small batches that give way to everyone else."""

import asyncio
from collections import Counter
from uuid import UUID

from sqlalchemy import Select, exists, func, select, text
from sqlalchemy.dialects.postgresql import insert

from app.connectors.sync.models import SyncEvent
from app.connectors.sync.versions import release_taught
from app.conversations.models import Message
from app.core.audit_trail import AuditAction, record
from app.core.caller import Caller
from app.core.context import Context, Runtime
from app.core.database import Tx
from app.core.models import now
from app.core.queue.chores import chore
from app.core.queue.jobs import job, last_nightfall
from app.core.registry import Store
from app.core.retention import RetentionType
from app.inference.transmissions import prune_transmissions
from app.memory.sources import release_facts
from app.privacy.retention.due import Removal, due_condition, stores_of
from app.privacy.retention.models import Sweep
from app.privacy.retention.rules import read_days
from app.tenancy.models import Organization

BATCH_RECORDS = 2_000
"""About how many a batch takes, with the rows that cascade. It starts with far fewer, and adapts."""
FIRST_BATCH_ROWS = 10
PAUSE_SECONDS = 0.02
# Writers lock a space first, and a cascade reaches it last. Giving up before Postgres looks for a deadlock makes it
# the sweep that is tried again, and never a request.
_GIVE_WAY = "SET LOCAL lock_timeout = '200ms'"


def _not_swept(runtime: Runtime) -> list[Select[UUID]]:
    tonight = exists().where(Sweep.org_id == Organization.org_id, Sweep.created_at >= last_nightfall(runtime.settings))
    return [select(Organization.org_id).where(~tonight)]


@chore("schedule_sweep", _not_swept)
async def schedule_sweep(ctx: Context) -> None:
    async with ctx.write() as tx:
        last = await tx.scalar(select(func.max(Sweep.created_at)))
        if last is None or last < last_nightfall(ctx.settings):
            await _start(tx)


async def start_sweep(tx: Tx) -> Sweep:
    tx.caller.require_admin()
    sweep = await _start(tx)
    await record(tx, AuditAction.RETENTION_SWEEP_STARTED, Sweep.format_id(sweep.id))
    return sweep


async def _start(tx: Tx) -> Sweep:
    """Or find the one that is under way."""
    while not (sweep := await tx.scalar(select(Sweep).where(Sweep.ended_at.is_(None)))):
        if sweep := await tx.scalar(insert(Sweep).on_conflict_do_nothing().returning(Sweep)):
            await run_sweep.enqueue(tx, sweep.id)
            break
    return sweep


def select_sweeps(caller: Caller) -> Select[Sweep]:
    caller.require_admin()
    return select(Sweep)


@job("run_sweep", at_once=4)
async def run_sweep(ctx: Context, sweep_id: UUID) -> None:
    async with ctx.read() as tx:
        if not await tx.existing(Sweep, [sweep_id]):
            return
        chosen = await read_days(tx)
    for kind in filter(chosen.get, RetentionType):
        for store in stores_of(kind):
            await _sweep_store(ctx, sweep_id, kind, store)
    after: UUID | None = UUID(int=0)
    while after:
        async with ctx.write() as tx:
            after = await prune_transmissions(tx, after, BATCH_RECORDS)
        await asyncio.sleep(PAUSE_SECONDS)
    async with ctx.write() as tx:
        (await tx.get_row(Sweep, sweep_id)).ended_at = now()


async def _sweep_store(ctx: Context, sweep_id: UUID, kind: RetentionType, store: Store) -> None:
    after, size = UUID(int=0), FIRST_BATCH_ROWS
    while True:
        async with ctx.write() as tx:
            days = (await read_days(tx))[kind]  # for each batch, so that a change of mind holds at once
            ids = await _lock_due(tx, store, days, after, size) if days else []
            if not ids:
                return
            removed = await _remove(tx, store, ids)
            sweep = await tx.get_row(Sweep, sweep_id, lock=True)
            sweep.removed = {**sweep.removed, kind: dict(Counter(sweep.removed.get(kind)) + Counter(removed))}
        after, size = ids[-1], max(1, min(4 * size, len(ids) * BATCH_RECORDS // sum(removed.values())))
        await asyncio.sleep(PAUSE_SECONDS)


async def _lock_due(tx: Tx, store: Store, days: int, after: UUID, size: int) -> list[UUID]:
    await tx.driver.execute(_GIVE_WAY)
    due = f"SELECT id FROM {store.name} WHERE id > $1 AND {due_condition(store, days)}"
    return [row["id"] for row in await tx.driver.fetch(f"{due} ORDER BY id LIMIT $2 FOR UPDATE", after, size)]


async def _remove(tx: Tx, store: Store, ids: list[UUID]) -> dict[str, int]:
    batch = f"id = ANY('{{{','.join(map(str, ids))}}}')"
    removal = Removal.of({store: batch})
    if Message.__store__ in removal.conditions:
        await release_facts(tx, text(removal.select_ids(Message.__store__)).columns(Message.id))
    if store is SyncEvent.__store__:
        await release_taught(tx, text(removal.select_ids(store)).columns(SyncEvent.id))
    removed = await removal.count(tx)
    await tx.driver.execute(f"DELETE FROM {store.name} WHERE {batch}")
    return removed

"""Choosing what a connection syncs, starting syncs, and reporting on them."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta
from uuid import UUID

from sqlalchemy import ColumnElement, Select, func, select, update
from sqlalchemy.dialects.postgresql import distinct_on

from app.connectors.client import connect
from app.connectors.models import Connection
from app.connectors.service import audit, get_managed, stop_sync
from app.connectors.sync.items import Item
from app.connectors.sync.job import run_sync
from app.connectors.sync.models import Sync, SyncEvent, SyncItem, SyncStatus
from app.connectors.sync.reading import Reader, find_unusable
from app.connectors.sync.sources import Source, check_sources, sources_of
from app.connectors.sync.target import choose_target
from app.core.audit_trail import AuditAction
from app.core.caller import Caller
from app.core.context import Context
from app.core.database import Tx, among, narrowed
from app.core.errors import invalid
from app.core.models import now
from app.core.queue.chores import chore
from app.memory.models import Memory
from app.tenancy.models import Member
from app.tenancy.scope import Scope

DUE_WITHIN = timedelta(minutes=5)
"""Half the time between chores, or each sync would just miss one and slip by ten minutes."""
FINDING_SECONDS = 120


async def set_sources(ctx: Context, connection_id: UUID, scope: Scope, sources: Sequence[Source]) -> Connection:
    async with ctx.read() as tx:
        connection = await get_managed(tx, connection_id)
    check_sources(ctx.limits, sources)
    if any(source.tool is not None for source in sources):
        async with connect(ctx, connection) as client:
            if unusable := await find_unusable(ctx, client, sources):
                place = sources.index(unusable[0])
                raise invalid(f"`sources[{place}]` names no tool that the server marks read-only. Pick one that is.")
    async with ctx.write() as tx:
        connection = await get_managed(tx, connection_id, lock=True)
        await choose_target(tx, connection, scope)
        connection.sources, connection.next_sync_at = list(map(asdict, sources)), now() if sources else None
        await stop_sync(tx, connection_id)
        await _drop_bookmarks(tx, connection_id)
        dropped = SyncItem.source_hash.not_in([source.hash(ctx.caller.keys) for source in sources])
        theirs = update(SyncItem).filter_by(connection_id=connection_id, is_suppressed=True)
        await tx.execute(theirs.where(dropped).values(is_suppressed=False))
        await audit(tx, AuditAction.CONNECTION_UPDATED, connection_id)
    return connection


async def start_sync(tx: Tx, connection_id: UUID) -> Sync:
    connection = await get_managed(tx, connection_id, lock=True)
    if connection.paused_at:
        raise invalid("This connection is paused. Use `connectionResume` first.")
    if not connection.sources:
        raise invalid("This connection has nothing to sync. Choose its sources with `connectionSyncSet`.")
    return await _start(tx, connection)


def _is_due() -> ColumnElement[bool]:
    return (Connection.next_sync_at <= now() + DUE_WITHIN) & Connection.paused_at.is_(None)


@chore("start_syncs", lambda _: [select(Connection.org_id).where(_is_due())])
async def start_due_syncs(ctx: Context) -> None:
    has_left = select(Member.id).where(Member.id == Connection.end_user_id, Member.removed_at.is_not(None)).exists()
    due = select(Connection).where(_is_due())
    async with ctx.write() as tx:
        for connection in await tx.scalars(due.where(~has_left).with_for_update(key_share=True, skip_locked=True)):
            await _start(tx, connection)


async def _start(tx: Tx, connection: Connection) -> Sync:
    """Or find the one that is under way. A new one takes up each source where the last left off."""
    last = (await last_sync_by_connection(tx, [connection.id])).get(connection.id)
    if last and last.status == SyncStatus.RUNNING:
        return last
    unfinished = {name: mark for name, mark in (last.progress or {}).items() if mark} if last else {}
    await _drop_bookmarks(tx, connection.id)
    owners = {"client_id": connection.client_id, "end_user_id": connection.end_user_id, "connection_id": connection.id}
    sync = await tx.insert(Sync(**owners, status=SyncStatus.RUNNING, progress=unfinished))
    connection.next_sync_at = now() + timedelta(seconds=tx.limits.settings.sync_interval_seconds)
    await run_sync.enqueue(tx, sync.id)
    return sync


async def _drop_bookmarks(tx: Tx, connection_id: UUID) -> None:
    marked = update(Sync).where(Sync.connection_id == connection_id, Sync.progress.is_not(None))
    await tx.execute(marked.values(progress=None))


async def find_suppressed(ctx: Context, connection_id: UUID) -> list[tuple[Source, Item]]:
    """We keep only keyed hashes of their ids, so the source is listed again to see which they are."""
    async with ctx.read() as tx:
        connection = await get_managed(tx, connection_id)
        query = select(SyncItem.key_hash, SyncItem.source_hash).filter_by(connection_id=connection_id)
        rows = await tx.execute(query.where(SyncItem.is_suppressed).limit(ctx.settings.max_page_items))
        sought = dict(rows.all())
    found: list[tuple[Source, Item]] = []
    if not sought:
        return found
    keys = ctx.caller.keys
    async with connect(ctx, connection, seconds=FINDING_SECONDS) as client:
        for source in sources_of(connection):
            pages = Reader(ctx, client, source).pages()
            while source.hash(keys) in sought.values() and (page := await anext(pages, None)):
                listed = (entry.listed for entry in page[0])
                found += [(source, item) for item in listed if sought.pop(source.hash_item(keys, item.key), None)]
    return found


def select_syncs(caller: Caller, connection_id: UUID) -> Select[Sync]:
    caller.require_member()
    return select(Sync).filter_by(connection_id=connection_id)


def select_events(caller: Caller, connection_id: UUID | None) -> Select[SyncEvent]:
    caller.require_member()
    return narrowed(select(SyncEvent), connection_id=connection_id)


async def last_sync_by_connection(tx: Tx, ids: Sequence[UUID]) -> dict[UUID, Sync]:
    query = select(Sync).where(among(Sync.connection_id, ids)).ext(distinct_on(Sync.connection_id))
    return {sync.connection_id: sync for sync in await tx.scalars(query.order_by(Sync.connection_id, Sync.id.desc()))}


async def suppressed_by_connection(tx: Tx, ids: Sequence[UUID]) -> dict[UUID, int]:
    query = select(SyncItem.connection_id, func.count()).where(among(SyncItem.connection_id, ids))
    return dict((await tx.execute(query.where(SyncItem.is_suppressed).group_by(SyncItem.connection_id))).all())


async def event_by_memory(tx: Tx, ids: Sequence[UUID]) -> dict[UUID, SyncEvent]:
    return dict((await tx.execute(select(Memory.id, SyncEvent).join(SyncEvent).where(among(Memory.id, ids)))).all())

"""Running a sync. No transaction is open while the server is asked, and each page that is stored leaves a bookmark."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple
from uuid import UUID

from sqlalchemy import select

from app.connectors.client import connect, explained
from app.connectors.errors import ConnectionFailed, Unauthorized
from app.connectors.models import Connection
from app.connectors.service import note_health
from app.connectors.sync.items import Item
from app.connectors.sync.models import Sync, SyncItem, SyncStatus
from app.connectors.sync.reading import Entry, Reader
from app.connectors.sync.sources import Source, sources_of
from app.connectors.sync.storing import Writer
from app.connectors.sync.target import open_target
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import AppError
from app.core.failures import explain
from app.core.models import new_id, now
from app.core.queue.jobs import job
from app.core.suppression import load_suppressions

if TYPE_CHECKING:
    from mcp import Client

BATCH_ITEMS = 200
BATCH_CHARACTERS = 500_000
"""A transaction's worth. The space's other writers, and an erasure, wait for one."""
RETRY_AFTER = timedelta(minutes=10)


class Bookmark(NamedTuple):
    pass_id: str
    """One pass through a source may take several syncs."""
    cursor: str | None = None


class _Stopped(Exception):
    """The connection was paused, changed or removed, or another run of the job has taken over."""


@job("run_sync", at_once=128)  # an organization's share is more than one owner's connections
async def run_sync(ctx: Context, sync_id: UUID) -> None:
    with suppress(_Stopped):
        await _Run(ctx, sync_id).run()


@dataclass
class _Run:
    ctx: Context
    sync_id: UUID
    runner_id: UUID = field(default_factory=new_id)
    items_read: int = 0

    async def run(self) -> None:
        async with self.ctx.write() as tx:
            connection, sync = await self._hold(tx, claim=True)
        failures: list[AppError] = []
        try:
            async with self.ctx.write() as tx:
                await open_target(tx, connection)
            async with connect(self.ctx, connection, seconds=self.ctx.settings.max_sync_seconds) as client:
                for source in sources_of(connection):
                    try:
                        if saved := (sync.progress or {}).get(source.name, Bookmark(new_id().hex)):
                            await self._resume(client, source, Bookmark(*saved))
                    except ConnectionFailed as error:  # one broken source does not keep the others from their turn
                        failures.append(error)
        except _Stopped:
            raise
        except Exception as error:
            failures.append(explain(error))
        await self._end(next(iter(failures), None))

    async def _resume(self, client: "Client", source: Source, mark: Bookmark) -> None:
        try:
            await self._pass(client, source, mark)
        except ConnectionFailed as error:
            async with self.ctx.write() as tx:
                progress = (await self._hold(tx))[1].progress or {}
            # A cursor may have expired, or lead to a page that always fails, while the first pages have news.
            if isinstance(error, Unauthorized) or progress.get(source.name) != [*mark] or not mark.cursor:
                raise
            await self._pass(client, source, Bookmark(new_id().hex))

    async def _pass(self, client: "Client", source: Source, mark: Bookmark) -> None:
        reader = Reader(self.ctx, client, source)
        with explained():
            async for page, cursor in reader.pages(mark.cursor):
                for start in range(0, len(page), BATCH_ITEMS):
                    entries = await self._unmet(source, mark, page[start : start + BATCH_ITEMS])
                    self.ctx.limits.check("The number of items in one sync", self.items_read + 1, "max_sync_items")
                    self.items_read += len(entries)
                    for items in _batches(await reader.read(entries)):
                        async with self._writing(source, mark) as writer:
                            await writer.store(items)
                if cursor:
                    mark = await self._turn_page(source, mark, cursor)
        while True:
            async with self._writing(source, mark) as writer:
                if not await writer.retire_some():
                    writer.sync.progress = (writer.sync.progress or {}) | {source.name: None}
                    return

    async def _turn_page(self, source: Source, mark: Bookmark, cursor: str) -> Bookmark:
        """A cursor can be the last record's name or address. If that was erased, the bookmark stays a page behind."""
        async with self.ctx.write() as tx:
            _, sync = await self._hold(tx)
            if not (await load_suppressions(tx, sync.created_at)).names_someone(cursor):
                mark = mark._replace(cursor=cursor)
            sync.progress = (sync.progress or {}) | {source.name: mark}
        return mark

    async def _unmet(self, source: Source, mark: Bookmark, entries: list[Entry]) -> list[Entry]:
        """Each item counts once in a pass: two that share an id do not swap, and a resumed page is not read again."""
        by_hash = {source.hash_item(self.ctx.caller.keys, entry.listed.key): entry for entry in reversed(entries)}
        met = select(SyncItem.key_hash).join(Sync, Sync.connection_id == SyncItem.connection_id)
        met = met.where(Sync.id == self.sync_id, SyncItem.key_hash.in_(by_hash), SyncItem.seen_in == UUID(mark.pass_id))
        async with self.ctx.read() as tx:
            for key_hash in await tx.scalars(met):
                del by_hash[key_hash]
        return list(reversed(by_hash.values()))

    @asynccontextmanager
    async def _writing(self, source: Source, mark: Bookmark) -> AsyncIterator[Writer]:
        """A transaction that also saves the bookmark."""
        async with self.ctx.write() as tx:
            connection, sync = await self._hold(tx)
            sync.progress = (sync.progress or {}) | {source.name: mark}
            yield Writer(tx, connection, sync, await open_target(tx, connection), source, UUID(mark.pass_id))

    async def _hold(self, tx: Tx, *, claim: bool = False) -> tuple[Connection, Sync]:
        its_connection = select(Sync.connection_id).filter_by(id=self.sync_id).scalar_subquery()
        connection = await tx.scalar(select(Connection).filter_by(id=its_connection).with_for_update(key_share=True))
        sync = await tx.scalar(select(Sync).filter_by(id=self.sync_id, status=SyncStatus.RUNNING))
        if not (connection and sync and (claim or sync.runner_id == self.runner_id)):
            raise _Stopped
        sync.runner_id = self.runner_id
        return connection, sync

    async def _end(self, failure: AppError | None) -> None:
        async with self.ctx.write() as tx:
            connection, sync = await self._hold(tx)
            sync.status, sync.ended_at = SyncStatus.FAILED if failure else SyncStatus.SUCCEEDED, now()
            sync.problem = failure.message if failure else None
            if failure and not connection.problem and connection.next_sync_at:  # only the first of a run of failures
                connection.next_sync_at = min(connection.next_sync_at, now() + RETRY_AFTER)
            note_health(connection, failure)


def _batches(items: Sequence[Item]) -> Iterator[list[Item]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        if (size := size + len(item.content)) >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

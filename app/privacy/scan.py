"""Searching by name: every sealed value of the organization is opened and read. No index, so no blind spots."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any
from uuid import UUID

import asyncpg

from app.core.database import Tx
from app.core.matching import Matcher
from app.core.registry import STORES, Erasure, Store
from app.core.sealing import OrgKeys

FIRST_BATCH_ROWS, MOST_BATCH_ROWS, BATCH_BYTES = 50, 1_000, 2**22
SCANS_AT_ONCE = 2


class ScanTurns(asyncio.Semaphore):
    """A scan holds a connection and a core for as long as it takes, so a process runs only a few at once."""

    def __init__(self) -> None:
        super().__init__(SCANS_AT_ONCE)

    def taken_for(self, matcher: Matcher) -> AbstractAsyncContextManager[None]:
        return self if matcher.identifiers else nullcontext()


def texts_of(keys: OrgKeys, store: Store, sealed: Iterable[bytes | None]) -> Iterator[str]:
    """The text in a row's content columns."""
    for column, value in zip(store.content, sealed, strict=True):
        if value is not None:
            opened = column.type.open(keys, value)  # type: ignore[attr-defined]
            yield from (opened,) if isinstance(opened, str) else _texts_in_json(opened)


def _texts_in_json(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield key
            yield from _texts_in_json(child)
        if len(strings := [child for child in value.values() if isinstance(child, str)]) > 1:
            yield " ".join(strings)  # a first and a last name are often two fields
    elif isinstance(value, list):
        for child in value:
            yield from _texts_in_json(child)
    elif value is not None and not isinstance(value, bool):
        yield str(value)  # a phone number may be stored as a number


def select_content(store: Store) -> str:
    return f"SELECT {', '.join(['id', *(column.name for column in store.content)])} FROM {store.name}"


class Scan:
    """The rows that name someone. It can be brought up to date, by reading only what was written since."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._watermark: int | None = None
        self.matches: defaultdict[Store, dict[UUID, set[int]]] = defaultdict(dict)
        """For each row, which identifiers it holds."""
        self.rows_read = 0

    def found(self, erasure: Erasure, identifier: int | None = None) -> dict[Store, set[UUID]]:
        by_store = {
            store: {row_id for row_id, held in rows.items() if identifier is None or identifier in held}
            for store, rows in self.matches.items()
            if store.erasure is erasure
        }
        return {store: row_ids for store, row_ids in by_store.items() if row_ids}

    async def catch_up(self, tx: Tx) -> None:
        if not self._matcher.identifiers:
            return
        # Every transaction below this id has ended, so a row that this pass cannot see has an id at or above it.
        watermark = await tx.driver.fetchval("SELECT pg_snapshot_xmin(pg_current_snapshot())")
        for store in STORES.values():
            if store.content:
                since = () if self._watermark is None else ("WHERE written_xid >= $1", self._watermark)
                await self._read(tx, store, *since)
        self._watermark = watermark

    async def check_again(self, tx: Tx) -> None:
        """Search once more, over every row that matched or has changed."""
        for store, rows in list(self.matches.items()):
            row_ids = list(rows)
            rows.clear()
            if row_ids:
                await self._read(tx, store, "WHERE id = ANY($1)", row_ids)
        await self.catch_up(tx)

    async def drop_unfinished(self, tx: Tx) -> None:
        """Behind the fence: what cannot be searched yet must not appear once the receipt is signed."""
        for store in STORES.values():
            if store.unfinished and self._matcher.identifiers:
                await tx.driver.execute(f"DELETE FROM {store.name} WHERE {store.unfinished}")

    async def find_unsearchable(self, tx: Tx) -> dict[Store, list[UUID]]:
        """By store, the rows that may hold the names where no search can see them."""
        return {
            store: await tx.driver.fetchval(
                f"SELECT ARRAY(SELECT id FROM {store.name} WHERE {store.unsearchable} ORDER BY id)"
            )
            for store in STORES.values()
            if store.unsearchable and self._matcher.identifiers
        }

    async def _read(self, tx: Tx, store: Store, condition: str = "", *arguments: object) -> None:
        cursor = await tx.driver.cursor(f"{select_content(store)} {condition}", *arguments)
        rows = await cursor.fetch(asked := FIRST_BATCH_ROWS)
        while len(rows) == asked:
            size = sum(len(value) for row in rows for value in row[1:] if value)
            asked = max(1, min(4 * asked, MOST_BATCH_ROWS, asked * BATCH_BYTES // (size + 1)))
            matching = asyncio.to_thread(self._match, tx.caller.keys, store, rows)
            rows, _ = await asyncio.gather(cursor.fetch(asked), matching)
        if rows:
            await asyncio.to_thread(self._match, tx.caller.keys, store, rows)

    def _match(self, keys: OrgKeys, store: Store, rows: Sequence[asyncpg.Record]) -> None:
        matches, find = self.matches[store], self._matcher.find
        for row in rows:
            if held := {place for text in texts_of(keys, store, row[1:]) for place in find(text)}:
                matches[row[0]] = held
            elif matches:
                matches.pop(row[0], None)  # it may have been edited since the last pass
        self.rows_read += len(rows)

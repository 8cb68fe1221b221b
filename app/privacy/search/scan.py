"""Searching by name: every sealed value of the organization is opened and read. No index, so no blind spots."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any
from uuid import UUID

from app.core.database import Tx
from app.core.fairness.turns import Turns
from app.core.keys.ciphers import OrgKeys
from app.core.registry import STORES, Erasure, Store
from app.core.sealing import Sealed, SealedJson
from app.core.text.json_text import texts_in_json
from app.core.text.matching import Matcher
from app.privacy.search.searchers import Searchers
from app.privacy.search.searching import Batch, Findings, Search, has_rows

BATCH_BYTES = 2**18
SCANS_AT_ONCE = 2
TRICKLE_BYTES = range(2**12, 2**16)
"""Postgres sends 8 kB at a time. Letting a few of those gather costs far less than waking for each."""

_IS_JSON = {Sealed: False, SealedJson: True}


class ScanTurns(Turns):
    """A scan holds a connection and a core for as long as it takes, so a process runs only a few at once."""

    def __init__(self) -> None:
        super().__init__(SCANS_AT_ONCE, share=1)

    def taken_for(self, org_id: UUID, matcher: Matcher) -> AbstractAsyncContextManager[None]:
        return self.taken(org_id) if matcher.identifiers else nullcontext()


def texts_of(keys: OrgKeys, store: Store, sealed: Iterable[bytes | None]) -> Iterator[str]:
    """The text in a row's content columns."""
    for column, value in zip(store.content, sealed, strict=True):
        if value is not None:
            yield from texts_in_json(column.type.open(keys, value))  # type: ignore[attr-defined]


def select_content(store: Store) -> str:
    return f"SELECT {', '.join(['id', *(column.name for column in store.content)])} FROM {store.name}"


class Scan:
    """The rows that name someone. It can be brought up to date, by reading only what was written since."""

    is_urgent = False
    """Until it is set, the workers have a low priority. Set it behind the fence."""

    def __init__(self, matcher: Matcher, stores: Iterable[Store] | None = None) -> None:
        self.matcher = matcher
        self._watermark = 0
        self.stores = [store for store in stores or STORES.values() if store.content and matcher.identifiers]
        self.matches: defaultdict[Store, dict[UUID, frozenset[int]]] = defaultdict(dict)
        """For each row, which identifiers it holds."""
        self.ignored: frozenset[int] = frozenset()
        """The identifiers that are no longer sought."""
        self.rows_read = 0

    def found(self, erasure: Erasure, places: Collection[int] | None = None) -> dict[Store, set[UUID]]:
        """The rows that hold any of the identifiers at these places, or any at all."""
        by_store = {
            store: {row_id for row_id, held in rows.items() if places is None or not held.isdisjoint(places)}
            for store, rows in self.matches.items()
            if store.erasure is erasure
        }
        return {store: row_ids for store, row_ids in by_store.items() if row_ids}

    async def catch_up(self, tx: Tx) -> None:
        if not self.stores:
            return
        # Every transaction below this id has ended, so a row that this pass cannot see has an id at or above it.
        newest = (f"(SELECT written_xid FROM {store.name} ORDER BY 1 DESC LIMIT 1)" for store in self.stores)
        [(watermark, *xids)] = await tx.driver.fetch(
            f"SELECT pg_snapshot_xmin(pg_current_snapshot()), {', '.join(newest)}"
        )
        changed = [store for store, xid in zip(self.stores, xids, strict=True) if xid and xid >= self._watermark]
        await self.read(tx, changed, f"written_xid >= '{self._watermark}'" if self._watermark else "true")
        self._watermark = watermark

    async def check_again(self, tx: Tx) -> None:
        """Search once more, over every row that matched or has changed."""
        for store, rows in list(self.matches.items()):
            row_ids = list(rows)
            rows.clear()
            if row_ids:
                await self.read(tx, [store], "id = ANY($1)", row_ids)
        await self.catch_up(tx)

    async def read(self, tx: Tx, stores: Iterable[Store], condition: str, *arguments: object) -> None:
        """One pass over the rows that meet the condition."""
        async with Searchers(Search(tx.caller.keys, self.matcher, self.is_urgent)) as searchers:
            for store in stores:
                await self._stream(tx, searchers, store, f"{select_content(store)} WHERE {condition}", *arguments)

    async def drop_unfinished(self, tx: Tx) -> None:
        """Behind the fence: what cannot be searched yet must not appear once the receipt is signed."""
        for store in STORES.values():
            if store.unfinished and self.matcher.identifiers:
                await tx.driver.execute(f"DELETE FROM {store.name} WHERE {store.unfinished}")

    async def find_unsearchable(self, tx: Tx) -> dict[Store, list[UUID]]:
        """By store, the rows that may hold the names where no search can see them."""
        return {
            store: await tx.driver.fetchval(
                f"SELECT ARRAY(SELECT id FROM {store.name} WHERE {store.unsearchable} ORDER BY id)"
            )
            for store in STORES.values()
            if store.unsearchable and self.matcher.identifiers
        }

    async def _stream(self, tx: Tx, searchers: Searchers, store: Store, query: str, *arguments: object) -> None:
        """COPY sends whole rows, and waits while the searchers are behind. This process never looks inside one."""
        types: list[Any] = [column.type for column in store.content]
        columns, copied = [(each.column, _IS_JSON[type(each)]) for each in types], bytearray()
        has_matched = bool(self.matches[store])  # and those rows may have been edited since

        async def submit() -> None:
            batch = Batch(bytes(copied), columns, self.ignored, lists_misses=has_matched)
            copied.clear()
            await searchers.submit(batch, partial(self.receive, store))

        async def collect(rows: bytes) -> None:
            copied.extend(rows)
            if len(copied) >= BATCH_BYTES:
                await submit()
            elif len(rows) in TRICKLE_BYTES and searchers.has_workers:
                await asyncio.sleep(0.001)

        try:
            await tx.driver.copy_from_query(query, *arguments, output=collect, format="binary")
        except BaseException:
            # If `collect` failed on the last rows, asyncpg would wait for ever to cancel a COPY that has ended.
            tx.driver.terminate()
            raise
        if has_rows(copied):
            await submit()

    def receive(self, store: Store, findings: Findings) -> None:
        self.rows_read += findings.rows_read
        matches = self.matches[store]
        for row_id, held in findings.held.items():
            if held:
                matches[UUID(bytes=row_id)] = held
            elif matches:
                matches.pop(UUID(bytes=row_id), None)

"""Reading any store's rows as JSON values, a batch at a time, with no transaction open while a batch is sent."""

import re
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache
from pathlib import PurePosixPath
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, JSON, Boolean, Column, Date, DateTime, Float, Integer, Numeric, String, Uuid

from app.core.audit_trail import AuditEvent
from app.core.context import Context
from app.core.fairness.pacing import paced
from app.core.keys.ciphers import OrgKeys
from app.core.registry import STORES, Erasure, Store
from app.core.sealing import Sealed, SealedBytes
from app.files.models import File
from app.privacy.export.contents import Entry, Mark
from app.tenancy.models import EndUser, Member

BATCH_ROWS, BATCH_BYTES = 500, 2**20
NAME_BYTES = 120

_UNSAFE_IN_NAME = re.compile(r"[^\w .,()+-]")

Row = dict[str, Any]


async def read_records(ctx: Context, store: Store, entries: Sequence[Entry]) -> AsyncIterator[Row]:
    for batch in _batches(entries):
        async with ctx.read() as tx:
            found = await tx.driver.fetch(f"{_select(store)} WHERE id = ANY($1)", [entry.id for entry in batch])
        by_id = {row["id"]: row for row in found}
        async for entry in paced(batch):
            if entry.id in by_id:  # or it was deleted a moment ago
                fields = _fields(ctx.caller.keys, store, by_id[entry.id])
                record = {"id": fields.pop("id"), "mark": entry.mark, "namesSubject": entry.names_subject}
                if store is File.__store__ and fields["size"] is not None:
                    record["path"] = _path_of(record["id"], fields["name"], entry.mark)
                yield record | {"fields": fields}


def _batches(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    batch, size = [], 0
    for entry in entries:
        batch.append(entry)
        if (size := size + entry.size) >= BATCH_BYTES or len(batch) == BATCH_ROWS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _path_of(file_id: str, name: str, mark: Mark) -> str:
    """One that any system can unpack. Led by the id, it is unique, and never a device's name or a hidden file."""
    safe = _UNSAFE_IN_NAME.sub("_", name).rstrip(". ")
    suffix = PurePosixPath(safe).suffix[:10]
    stem = safe.removesuffix(suffix).encode()[:NAME_BYTES].decode(errors="ignore")
    return f"{'files-to-review' if mark is Mark.TO_REVIEW else 'files'}/{file_id}-{stem}{suffix}".rstrip(". ")


@dataclass(frozen=True)
class Log:
    """A store whose rows are no records, and hold no content, but are kept under people's ids."""

    store: Store
    condition: str
    """SQL for the rows of the person `$1`. One person at a time, so that an index yields their rows in order."""
    person_ids: Collection[UUID]

    async def count(self, ctx: Context) -> int:
        query = f"SELECT count(*) FROM {self.store.name} WHERE {self.condition}"
        async with ctx.read() as tx:
            return sum([await tx.driver.fetchval(query, person_id) for person_id in self.person_ids])

    async def read(self, ctx: Context) -> AsyncIterator[Row]:
        query = f"{_select(self.store)} WHERE ({self.condition}) AND id > $2 ORDER BY id LIMIT $3"
        for person_id in self.person_ids:
            after: UUID | None = UUID(int=0)
            while after:
                async with ctx.read() as tx:
                    found = await tx.driver.fetch(query, person_id, after, BATCH_ROWS)
                async for row in paced(found):
                    yield _fields(ctx.caller.keys, self.store, row)
                after = found[-1]["id"] if len(found) == BATCH_ROWS else None


def list_logs(person_ids: Collection[UUID]) -> list[Log]:
    logs = []
    for store in STORES.values():
        columns = {*store.person_columns, "member_id"}.intersection(store.table.c.keys())
        conditions = [f"{column} = $1" for column in sorted(columns)]
        if store is AuditEvent.__store__:  # besides what they did as a member, what was done to them
            prefixes = (model.__store__.prefix for model in (EndUser, Member))
            conditions += [f"'{prefix}_' || replace($1::text, '-', '') = ANY(target_ids)" for prefix in prefixes]
        if conditions and (store.impersonal or store.erasure is Erasure.BOOKKEEPING):
            logs.append(Log(store, " OR ".join(conditions), person_ids))
    return logs


@cache
def _columns(store: Store) -> list[Column[Any]]:
    """Content and plain values. Not hashes, vectors or credentials, nor the lists of whom else an event was about."""
    content = {column.name for column in store.content}

    def is_shown(column: Column[Any]) -> bool:
        if isinstance(column.type, Sealed):
            return column.name in content and not isinstance(column.type, SealedBytes)
        if isinstance(column.type, ARRAY):
            return isinstance(column.type.item_type, Uuid | String) and store is not AuditEvent.__store__
        return isinstance(column.type, Uuid | String | Integer | Numeric | Float | Boolean | Date | DateTime | JSON)

    return [column for column in store.table.columns if column.name != "org_id" and is_shown(column)]


def _select(store: Store) -> str:
    names = ", ".join(f'"{column.name}"' for column in _columns(store))
    return f"SELECT {names} FROM {store.name}"


def _fields(keys: OrgKeys, store: Store, row: Iterable[Any]) -> Row:
    return {column.name: _value(keys, column, value) for column, value in zip(_columns(store), row, strict=True)}


def _value(keys: OrgKeys, column: Column[Any], value: Any) -> Any:
    match value:
        case bytes() if isinstance(column.type, Sealed):
            return column.type.open(keys, value)
        case UUID():
            return _prefix_of(column) + value.hex
        case date():
            return value.isoformat()
        case Decimal():
            return float(value)
        case list():
            return [_value(keys, column, each) for each in value]
    return value


@cache
def _prefix_of(column: Column[Any]) -> str:
    """Of the ids in a column, as the API shows them, where its key or its name says which table's they are."""
    keyed = [key.column.table.name for key in column.foreign_keys]
    noun = column.name.removesuffix("_id")
    tables = [column.table.name] if column.name == "id" else [*keyed, f"{noun}s", f"api_{noun}s"]
    return next((f"{STORES[name].prefix}_" for name in tables if name in STORES and STORES[name].prefix), "")

"""Rows for any registered table, made from its keys and column types alone, so that a new table needs no fixture."""

import os
from datetime import date, datetime, timedelta
from decimal import Decimal
from inspect import getmodule
from itertools import count
from uuid import UUID

from sqlalchemy import insert

from app.core.models import Base, new_id, now
from app.core.registry import STORES, Erasure
from app.core.sealing import Sealed, SealedBytes, SealedJson
from app.privacy.people.subject import Subject

_serial = count(1_000)
_BY_TYPE = {
    UUID: new_id,
    int: lambda: next(_serial),
    str: lambda: f"x{next(_serial)}",
    bytes: lambda: os.urandom(16),
    datetime: lambda: now() + timedelta(days=1),
    date: lambda: now().date(),
    Decimal: Decimal,
    float: float,
    bool: bool,
    list: list,
    dict: dict,
}


def holding(column, text):
    """A value of a sealed column's type, with the text in it."""
    if isinstance(column.type, SealedJson):
        return Subject(None, [], [text]).dump() if column.name == "subject" else [{"text": text}]
    return text.encode() if isinstance(column.type, SealedBytes) else text


def _named_choice(store, column):
    """The last value of the enum beside the model that is named for the column, as `AliasKind` is for `Alias.kind`."""
    model = next(mapper.class_ for mapper in Base.registry.mappers if mapper.local_table is store.table)
    return next(reversed(getattr(getmodule(model), model.__name__ + column.name.title(), ())), None)


def _parent_of(store, column):
    """The table that a column points to, by a foreign key or by the store's own account of it."""
    declared = {store.client: "api_clients", store.end_user: "end_users", store.author: "end_users"}
    keys = [key.column.table.name for key in column.foreign_keys if key.column.name == "id"]
    return next(iter(keys), None) or (declared | dict(filter(None, [store.part_of]))).get(column.name)


class Family:
    """At most one row of each table, made when asked for, with each of its keys pointing to another of the family."""

    def __init__(self, tx, text, *, sparse=False, shared=False, **known):
        """`text` fills sealed columns. A `sparse` row sets few keys, and a `shared` one has an author for an owner."""
        self._tx, self._text, self._sparse, self._shared = tx, text, sparse, shared
        self.ids = {"organizations": tx.caller.org_id, **known}

    async def get(self, table):
        if table not in self.ids:
            self.ids[table] = await self.add(STORES[table])
        return self.ids[table]

    async def add(self, store, **given):
        row, parents = {"org_id": self._tx.caller.org_id, "id": new_id(), **given}, set()
        for column in store.table.columns:
            if column.name in row or column.server_default is not None:
                continue
            if isinstance(column.type, Sealed):
                row[column.name] = holding(column, self._text(store))
            elif parent := _parent_of(store, column):
                if parent != store.name and self._sets(store, column, STORES[parent]):
                    is_second = parent in parents and column.name not in store.person_columns
                    row[column.name] = await (self.add(STORES[parent]) if is_second else self.get(parent))
                    parents.add(parent)
            elif column.default is None and (not column.nullable or column.name in (store.unfinished or "").split()):
                row[column.name] = _named_choice(store, column) or _BY_TYPE[column.type.python_type]()
        await self._tx.execute(insert(store.table).values(row))
        return row["id"]

    def _sets(self, store, column, parent):
        if column.name == store.end_user:
            return not (self._shared and column.nullable)
        if column.name == store.author:
            return self._shared
        return not (self._sparse and column.nullable) or parent.erasure is Erasure.FLAG

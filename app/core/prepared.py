"""Statements on the hottest paths: written in SQLAlchemy, compiled once, and sent straight to asyncpg.

That saves about 0.4 ms each. They run in the caller's `Tx`, under the same policies and with the same sealing.
"""

from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import asyncpg
from sqlalchemy import ARRAY, ClauseElement, Column, ColumnElement, TypeDecorator, Uuid, any_, bindparam, insert
from sqlalchemy.dialects.postgresql.asyncpg import dialect
from sqlalchemy.sql.compiler import SQLCompiler

from app.core.database import Tx
from app.core.models import TenantRow, new_id, now
from app.core.pacing import paced

ROWS_PER_TRIP = 64
"""asyncpg encodes a whole batch without giving other tasks a turn."""

_DIALECT = dialect()  # type: ignore[no-untyped-call]


def _converter(column_type: object, method: str) -> Callable[[Any, Any], Any] | None:
    # asyncpg speaks every plain type itself, so only our own column types need converting.
    return getattr(column_type, method) if isinstance(column_type, TypeDecorator) else None


class Prepared:
    """Takes its `bindparam`s by name, and returns named tuples. Python-side column defaults do not apply."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement

    @cached_property
    def _compiled(self) -> SQLCompiler:
        compiled = self._statement.compile(dialect=_DIALECT, column_keys=[])
        assert isinstance(compiled, SQLCompiler)
        return compiled

    @cached_property
    def _parameters(self) -> list[tuple[str, Any, Callable[[Any, Any], Any] | None]]:
        binds = [(name, self._compiled.binds[name]) for name in self._compiled.positiontup or ()]
        return [(name, bind, _converter(bind.type, "process_bind_param")) for name, bind in binds]

    @cached_property
    def _make_row(self) -> Callable[[asyncpg.Record], Any]:
        columns = self._statement.exported_columns  # type: ignore[attr-defined]
        row_type: Any = namedtuple("Row", columns.keys(), rename=True)  # type: ignore[misc]
        converters = [
            (place, convert)
            for place, column in enumerate(columns)
            if (convert := _converter(column.type, "process_result_value"))
        ]

        def make_row(record: asyncpg.Record) -> Any:
            values = list(record)
            for place, convert in converters:
                values[place] = convert(values[place], _DIALECT)
            return row_type._make(values)

        return make_row

    def _arguments(self, given: Mapping[str, Any]) -> list[Any]:
        arguments = []
        for name, bind, convert in self._parameters:
            value = given[name] if bind.required else bind.value
            arguments.append(convert(value, _DIALECT) if convert else value)
        return arguments

    async def all(self, tx: Tx | asyncpg.Connection, /, **given: Any) -> list[Any]:
        driver = tx.driver if isinstance(tx, Tx) else tx
        return [self._make_row(record) for record in await driver.fetch(self._compiled.string, *self._arguments(given))]

    async def first(self, tx: Tx | asyncpg.Connection, /, **given: Any) -> Any:
        """The first row, or None."""
        return next(iter(await self.all(tx, **given)), None)

    async def run_many(self, tx: Tx, each: Iterable[Mapping[str, Any]]) -> None:
        rows = [self._arguments(given) async for given in paced(each)]
        for start in range(0, len(rows), ROWS_PER_TRIP):
            await tx.driver.executemany(self._compiled.string, rows[start : start + ROWS_PER_TRIP])


def any_of(parameter: str) -> ColumnElement[Any]:
    """For `column == any_of("ids")`, with a list of ids as the argument."""
    return any_(bindparam(parameter, type_=ARRAY(Uuid)))


def columns_of(model: type[TenantRow]) -> list[Column[Any]]:
    """Those that the application writes."""
    return [column for column in model.__table__.columns if column.server_default is None]


class Inserter:
    """Inserts a model's rows in batches, and hands them back as plain objects."""

    def __init__(self, model: type[TenantRow]) -> None:
        self._columns = [column.name for column in columns_of(model)]
        self._insert = Prepared(insert(model).values({name: bindparam(name) for name in self._columns}))

    async def __call__(self, tx: Tx, each: Iterable[Mapping[str, Any]], **shared: Any) -> list[Any]:
        """Columns that are not given are NULL."""
        blank = dict.fromkeys(self._columns) | {"org_id": tx.caller.org_id, "created_at": now()} | shared
        rows = [{**blank, "id": new_id(), **given} async for given in paced(each)]
        await self._insert.run_many(tx, rows)
        return [SimpleNamespace(**row) for row in rows]

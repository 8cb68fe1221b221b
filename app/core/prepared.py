"""Statements on the hottest paths: written in SQLAlchemy, compiled once, and sent straight to asyncpg.

That saves about 0.4 ms each. They run in the caller's `Tx`, under the same policies and with the same sealing.
"""

from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from operator import itemgetter
from types import SimpleNamespace
from typing import Any

import asyncpg
from sqlalchemy import (
    ARRAY,
    ClauseElement,
    Column,
    ColumnElement,
    Dialect,
    Integer,
    Text,
    TypeDecorator,
    Uuid,
    any_,
    bindparam,
    cast,
    insert,
)
from sqlalchemy.dialects.postgresql.asyncpg import dialect
from sqlalchemy.sql.compiler import SQLCompiler

from app.core.database import Tx
from app.core.fairness.pacing import give_way, paced
from app.core.models import TenantRow, new_id, now

ROWS_PER_TRIP = 64
"""asyncpg encodes a whole batch without giving other tasks a turn."""
ROWS_PER_INSERT = 16
"""Postgres sets up a table's policy and indexes for each statement, which costs about as much as a row."""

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

    async def run_many(self, tx: Tx, each: Iterable[Mapping[str, Any]], per_trip: int = ROWS_PER_TRIP) -> None:
        rows = [self._arguments(given) async for given in paced(each)]
        for start in range(0, len(rows), per_trip):
            await give_way()
            await tx.driver.executemany(self._compiled.string, rows[start : start + per_trip])


def any_of(parameter: str) -> ColumnElement[Any]:
    """For `column == any_of("ids")`, with a list of ids as the argument."""
    return any_(bindparam(parameter, type_=ARRAY(Uuid)))


def columns_of(model: type[TenantRow]) -> list[Column[Any]]:
    """Those that the application writes."""
    return [column for column in model.__table__.columns if column.server_default is None]


class _IntegersAsText(TypeDecorator[list[int]]):
    """asyncpg asks of each element of a list whether it is a list too, which takes longer than Postgres's parsing."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: list[int] | None, dialect: Dialect) -> str | None:
        return None if value is None else f"{{{str(value)[1:-1]}}}"


def _parameter(column: Column[Any], name: str) -> ColumnElement[Any]:
    if isinstance(column.type, ARRAY) and isinstance(column.type.item_type, Integer):
        return cast(bindparam(name, type_=_IntegersAsText), column.type)
    return bindparam(name, type_=column.type)


class Inserter:
    """Inserts a model's rows in batches, and hands them back as plain objects."""

    def __init__(self, model: type[TenantRow]) -> None:
        self._model, columns = model, columns_of(model)
        self._columns = [column.name for column in columns]
        self._insert_one = Prepared(insert(model).values({each.name: _parameter(each, each.name) for each in columns}))

    async def __call__(self, tx: Tx, each: Iterable[Mapping[str, Any]], **shared: Any) -> list[Any]:
        """Columns that are not given are NULL."""
        blank = dict.fromkeys(self._columns) | {"org_id": tx.caller.org_id, "created_at": now()} | shared
        rows = [{**blank, "id": new_id(), **given} async for given in paced(each)]
        if grouped := len(rows) - len(rows) % ROWS_PER_INSERT:
            await self._insert_group.run_many(tx, self._groups(rows[:grouped]), ROWS_PER_TRIP // ROWS_PER_INSERT)
        await self._insert_one.run_many(tx, rows[grouped:])
        return [SimpleNamespace(**row) for row in rows]

    @cached_property
    def _insert_group(self) -> Prepared:
        columns, places = columns_of(self._model), range(ROWS_PER_INSERT)
        rows = [{each.name: _parameter(each, f"{each.name}_{place}") for each in columns} for place in places]
        return Prepared(insert(self._model).values(rows))

    def _groups(self, rows: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        names = [f"{name}_{place}" for place in range(ROWS_PER_INSERT) for name in self._columns]
        values = chain.from_iterable(map(itemgetter(*self._columns), rows))
        while group := dict(zip(names, values, strict=False)):
            yield group

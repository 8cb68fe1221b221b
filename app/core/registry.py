"""The store registry: what each table holds, whose it is, and what it was derived from.

Row-level security, erasure and expiry are written once, over this registry, so a new table gets them by declaring
a `Store`. Its content is its sealed columns, and its sources are its `belongs_to` and `came_from` keys.
"""

from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum, auto
from functools import cache, cached_property
from graphlib import TopologicalSorter
from typing import Any
from uuid import UUID

from sqlalchemy import Column, Table

from app.core.errors import not_found
from app.core.retention import Expiry
from app.core.sealing import Sealed

ORIGIN = "origin"
"""Marks a `came_from` key."""


class Erasure(Enum):
    DELETE = auto()  # a person's records: searched, counted and deleted
    BOOKKEEPING = auto()  # nothing to search or count; a row goes when its source does
    FLAG = auto()  # accounts and their labels: searched and reported, but kept


@dataclass(frozen=True)
class Acts:
    """A row that goes on acting when the member who set it up has left. Its `keeper_id` says who answers for it."""

    stop: str
    """The service `(tx, row_id)` that ends it, as `module:function`."""
    label: str
    """The column by which an admin knows it."""
    only: str = "true"
    """SQL for a row that is acting now."""


@dataclass(eq=False)
class Store:
    noun: str
    """One row, as an error message names it."""
    prefix: str = ""
    """Starts a row's public id, as in `mem_0192…`."""
    erasure: Erasure = Erasure.DELETE
    impersonal: str = ""
    """Why the table holds no personal data. Erasure never looks at such a table."""
    unsearched: str = ""
    """For bookkeeping that has sealed columns: why a search by name need not read them."""
    client: str | None = None
    end_user: str | None = None
    member: str | None = None
    """The columns that say whose a row is. A table with none is visible to its whole organization."""
    shared_when_unowned: bool = False
    """Whether a row with NULL in one of those columns is everyone's at that level, rather than nobody's."""
    members_see: str | None = None
    """SQL for the rows that the member `{me}` sees besides their own and those in the spaces that they see."""
    author: str | None = None
    """For such a row, the column of the end user who wrote it."""
    part_of: tuple[str, str] | None = None
    """A column and the table that it points to. Erasing the part erases that whole record.

    A part that has no owner's columns is its whole's owner's, and is visible to whoever sees the whole.
    """
    used_by: tuple[str, str] | None = None
    """A table of parts of other records, and its column that points here. Whoever sees such a use sees the row.

    While a record outside an erasure uses the row, the erasure of what it `came_from` spares it.
    """
    rests_on: tuple[str, str] | None = None
    """A table of supports, and its `belongs_to` column that points here. The row goes when its last support does.

    A row that never had one stays. To keep one for good, give it a support that derives from nothing else.
    """
    needs_all: bool = False
    """Whether the row goes with the first of its supports to go, instead."""
    ties: tuple[str, str] | None = None
    """Two `belongs_to` columns, or `id` and one. An erasure that matches the first's row takes the second's too."""
    unfinished: str | None = None
    """SQL for a row whose content is still arriving. An erasure by name cannot search it yet, and so deletes it."""
    unsearchable: str | None = None
    """SQL for a row with content that could not be turned into text. An erasure by name counts and lists them."""
    readable: tuple[str, ...] = ()
    """Text columns that are not sealed, because they never hold content."""
    lifetime: timedelta | None = None
    """How long a row is kept. None means until it is deleted."""
    expiry: Expiry | None = None
    """For rows whose period an admin chooses."""
    acts: Acts | None = None
    table: Table = field(init=False)

    @property
    def name(self) -> str:
        return self.table.name

    def format_id(self, row_id: UUID) -> str:
        return f"{self.prefix}_{row_id.hex}"

    def parse_id(self, public_id: str) -> UUID:
        prefix, _, digits = public_id.partition("_")
        try:
            if prefix == self.prefix:
                return UUID(digits)
        except ValueError:
            pass
        raise not_found(self.noun)

    @property
    def person_columns(self) -> list[str]:
        """The first of these that is set says which person a row is about."""
        return [column for column in (self.end_user, self.author, self.member) if column]

    @property
    def holds_records(self) -> bool:
        """Whether a person would call its rows records, which are counted and shown when they go."""
        return self.erasure is Erasure.DELETE or (self.erasure is Erasure.FLAG and self.end_user is not None)

    @property
    def inherits_owner(self) -> bool:
        return self.part_of is not None and not (self.client or self.person_columns)

    @cached_property
    def content(self) -> list[Column[Any]]:
        """The columns that erasure searches."""
        searched = not self.impersonal and self.erasure is not Erasure.BOOKKEEPING
        return [column for column in self.table.columns if searched and isinstance(column.type, Sealed)]

    @cached_property
    def origins(self) -> set[str]:
        """The columns of its `came_from` keys."""
        return {key.column_keys[-1] for key in self.table.foreign_key_constraints if ORIGIN in key.info}

    @cached_property
    def user(self) -> tuple[str, "Store"] | None:
        """The column of `used_by`'s table that says which record has a use for the row, and that record's store."""
        whole = STORES[self.used_by[0]].part_of if self.used_by else None
        return (whole[0], STORES[whole[1]]) if whole else None

    @cached_property
    def sources(self) -> list[tuple[Column[Any], "Store"]]:
        """Each column that points to a row whose erasure reaches this one, and that row's store."""
        keys = [key for key in self.table.foreign_keys if key.column.name == "id"]
        keys = [key for key in keys if key.ondelete == "CASCADE" or key.parent.name in self.origins]
        return [(key.parent, STORES[key.column.table.name]) for key in sorted(keys, key=lambda key: key.parent.name)]


STORES: dict[str, Store] = {}


def id_in(table: str, row_id: UUID | None) -> str | None:
    """A public id by the table's name, for code that lies below the table's model."""
    return None if row_id is None else STORES[table].format_id(row_id)


def parse_id_in(table: str, given: str | None) -> UUID | None:
    return None if given is None else STORES[table].parse_id(given)


@cache
def generations() -> list[tuple[Store, ...]]:
    """Every store, each in a later generation than those that it is derived from or used by."""
    order = TopologicalSorter({store: [source for _, source in store.sources] for store in STORES.values()})
    for store in STORES.values():
        if store.user:
            order.add(store, store.user[1])
    order.prepare()
    found = []
    while generation := order.get_ready():
        found.append(generation)
        order.done(*generation)
    return found


@cache
def sources_first() -> list[Store]:
    return [store for generation in generations() for store in generation]


SERVER_TABLES = {
    "alembic_version": "The schema's version.",
    "signing_keys": "The server's own keys, wrapped by the master key.",
    "installation": "An id, and the ledger's key, wrapped by the master key.",
    "deleted_organizations": "An id and two times.",
    "ledger_checks": "A table's oid.",
    "sign_in_attempts": "Keyed hashes, which count for minutes and are then deleted.",
    "pgqueuer": "Jobs, whose payload is two ids.",
    "pgqueuer_log": "Outcomes of jobs. Failures are stripped of their text first.",
    "pgqueuer_schedules": "When chores are next due, and digests of the settings that processes run them with.",
    "pgqueuer_statistics": "Unused.",
}
"""The tables that belong to no organization, and why each holds no personal data."""

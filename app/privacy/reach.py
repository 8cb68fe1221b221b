"""From the rows that are, or name, a person to everything that goes with them.

First up, from a part to its whole record (a message to its conversation), and then down, to all that was derived
from any of it. Both directions come from the store registry, so a new table is reached with no code of its own.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from app.core.database import Tx
from app.core.registry import STORES, Erasure, Store, sources_first
from app.tenancy.models import EndUser

Reached = tuple[UUID | None, bool]
"""Whose a row is, and whether it is a whole record rather than part of one."""


@dataclass(frozen=True)
class Reach:
    rows: Mapping[Store, Mapping[UUID, Reached]]
    """Sources before what was derived from them."""
    subject_ids: Collection[UUID]
    has_shared: bool
    """Whether any of the rows could be read by end users other than its owner."""

    @cached_property
    def records(self) -> dict[Store, Mapping[UUID, Reached]]:
        """The rows that a person would call records, which are the ones counted and shown."""
        return {store: rows for store, rows in self.rows.items() if store.erasure is Erasure.DELETE}

    @cached_property
    def total(self) -> int:
        return sum(map(len, self.records.values()))

    @cached_property
    def owner_ids(self) -> set[UUID]:
        return {owner_id for rows in self.records.values() for owner_id, _ in rows.values() if owner_id}

    @cached_property
    def others_affected(self) -> int:
        return len(self.owner_ids.difference(self.subject_ids))

    @cached_property
    def others_record_ids(self) -> set[str]:
        return {
            store.format_id(row_id)
            for store, rows in self.records.items()
            for row_id, (owner_id, is_whole) in rows.items()
            if is_whole and owner_id not in self.subject_ids
        }


async def find_reach(tx: Tx, end_user_ids: Collection[UUID], matches: Mapping[Store, Collection[UUID]]) -> Reach:
    seeds: defaultdict[Store, set[UUID]] = defaultdict(set, {store: set(ids) for store, ids in matches.items()})
    seeds[EndUser.__store__].update(end_user_ids)
    for store in reversed(sources_first()):
        if store.part_of and seeds[store]:
            column, whole = store.part_of
            query = f"SELECT DISTINCT {column} FROM {store.name} WHERE id = ANY($1) AND {column} IS NOT NULL"
            seeds[STORES[whole]].update(row[0] for row in await tx.driver.fetch(query, seeds[store]))

    reached: dict[Store, dict[UUID, Reached]] = {}
    has_shared = False
    for store in sources_first():
        routes = {"id": list(seeds[store])} | {
            column.name: list(reached.get(source, ())) for column, source in store.sources
        }
        if routes := {column: ids for column, ids in routes.items() if ids}:
            owner = f"coalesce({', '.join([*store.person_columns, 'NULL::uuid'])})"
            is_whole = f"{store.part_of[0]} IS NULL" if store.part_of else "true"
            is_shared = f"{store.end_user} IS NULL" if store.end_user and store.shared_when_unowned else "false"
            query = " UNION ".join(
                f"SELECT id, {owner}, {is_whole}, {is_shared} FROM {store.name} WHERE {column} = ANY(${number})"
                for number, column in enumerate(routes, 1)
            )
            if rows := await tx.driver.fetch(query, *routes.values()):
                reached[store] = {row[0]: row[1:3] for row in rows}
                has_shared = has_shared or any(row[3] for row in rows)
    return Reach(reached, end_user_ids, has_shared)

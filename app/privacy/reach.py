"""From the rows that are, or name, a person to everything that goes with them.

First up, from a part to its whole record (a message to its conversation), and then down, to all that was derived
from any of it. Both directions come from the store registry, so a new table is reached with no code of its own.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

import asyncpg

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
    spared: Mapping[Store, Collection[UUID]]
    """The rows that would go, if records that stay did not use them."""

    @cached_property
    def records(self) -> dict[Store, Mapping[UUID, Reached]]:
        """The rows that a person would call records, which are the ones counted and shown."""
        return {store: rows for store, rows in self.rows.items() if store.erasure is Erasure.DELETE}

    @cached_property
    def spared_ids(self) -> list[str]:
        return [store.format_id(row_id) for store, ids in self.spared.items() for row_id in ids]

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
    spared: dict[Store, list[UUID]] = {}
    has_shared = False
    for store in sources_first():
        rows = await _follow(tx, store, seeds[store], reached)
        taken = {row["id"]: row[1:3] for row in rows if not row["is_spared"]}
        if taken:
            reached[store] = taken
        if len(taken) < len(rows) and (in_use := {row["id"] for row in rows}.difference(taken)):
            spared[store] = sorted(in_use)
        has_shared = has_shared or any(row["is_shared"] and not row["is_spared"] for row in rows)
    return Reach(reached, end_user_ids, has_shared, spared)


async def _follow(
    tx: Tx, store: Store, seeds: Collection[UUID], reached: Mapping[Store, Collection[UUID]]
) -> list[asyncpg.Record]:
    """A store's rows that are seeds or derive from what was reached, in one statement. One may come by two routes."""
    arguments: list[list[UUID]] = []

    def among(column: str, ids: Collection[UUID]) -> str:
        arguments.append(list(ids))
        return f"{column} = ANY(${len(arguments)})"

    sources = {"id": seeds} | {column.name: reached.get(source, ()) for column, source in store.sources}
    # Each condition, and whether a row that is still in use is spared from it.
    routes = {among(column, ids): column in store.origins for column, ids in sources.items() if ids}
    is_used = "false"
    if store.used_by and store.user and (routes or store.user[1] in reached):
        erased = among(store.user[0], reached.get(store.user[1], ()))
        uses = "SELECT {1} FROM {0} WHERE".format(*store.used_by)
        is_used = f"EXISTS ({uses} {store.used_by[1]} = {store.name}.id AND NOT {erased})"
        # What an earlier erasure spared goes with the last record that uses it.
        routes[f"{store.end_user} IS NULL AND id IN ({uses} {erased}) AND NOT {is_used}"] = False

    is_whole = f"{store.part_of[0]} IS NULL" if store.part_of else "true"
    is_shared = f"{store.end_user} IS NULL" if store.end_user and store.shared_when_unowned else is_used
    query = " UNION ".join(
        f"SELECT id, {_owner(store)}, {is_whole}, {is_shared} AS is_shared, "
        f"{is_used if spares else 'false'} AS is_spared FROM {store.name} WHERE {condition}"
        for condition, spares in routes.items()
    )
    return await tx.driver.fetch(query, *arguments) if routes else []


def _owner(store: Store) -> str:
    if store.part_of and store.inherits_owner:
        column, whole = store.part_of
        return f"(SELECT {_owner(STORES[whole])} FROM {whole} WHERE id = {column})"
    return f"coalesce({', '.join([*store.person_columns, 'NULL::uuid'])})"

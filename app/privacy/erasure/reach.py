"""From the rows that are, or name, a person to everything that goes with them.

First up, from a part to its whole record (a message to its conversation) and to what is tied to that (an entity's
facts). Then only down: to all that was derived from any of it, and to what is left with nothing to rest on. Every
step comes from the store registry, so a new table is reached with no code of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

import asyncpg

from app.core.database import Tx
from app.core.registry import STORES, Store, sources_first
from app.tenancy.models import EndUser

Reached = tuple[UUID | None, bool]
"""Whose a row is, and whether it is a whole record rather than part of one."""
Seeds = defaultdict[Store, set[UUID]]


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
        return {store: rows for store, rows in self.rows.items() if store.holds_records}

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
        return len(self.others)

    @cached_property
    def others(self) -> Counter[UUID]:
        """How many records each of them would lose."""
        owner_ids = (owner_id for rows in self.records.values() for owner_id, _ in rows.values())
        return Counter(owner_id for owner_id in owner_ids if owner_id and owner_id not in self.subject_ids)

    @cached_property
    def others_record_ids(self) -> set[str]:
        return {
            store.format_id(row_id)
            for store, rows in self.records.items()
            for row_id, (owner_id, is_whole) in rows.items()
            if is_whole and owner_id not in self.subject_ids
        }


async def find_reach(
    tx: Tx, end_user_ids: Collection[UUID], matches: Mapping[Store, Collection[UUID]], *, upwards: bool = True
) -> Reach:
    seeds: Seeds = defaultdict(set, {store: set(ids) for store, ids in matches.items()})
    seeds[EndUser.__store__].update(end_user_ids)
    if upwards:
        await _add_wholes(tx, seeds)
        await _add_tied(tx, seeds)

    reached: dict[Store, dict[UUID, Reached]] = {store: {} for store in sources_first()}
    in_use: Seeds = defaultdict(set)
    read: defaultdict[Store, list[asyncpg.Record]] = defaultdict(list)
    has_shared = has_fallen = False
    while any(seeds.values()):
        fresh: dict[Store, Collection[UUID]] = {}
        for store, known in reached.items():
            rows = [row for row in await _follow(tx, store, seeds[store], fresh, reached) if row["id"] not in known]
            in_use[store].update(row["id"] for row in rows if row["is_spared"])
            if taken := {row["id"]: row for row in rows if not row["is_spared"]}:
                fresh[store] = taken
                read[store] += taken.values()
                has_shared = has_shared or any(row["is_shared"] for row in taken.values())
                # What is nobody's, and only lost its last support, is not a record of someone else's.
                known |= {key: (row[1], row[2] and not (has_fallen and not row[1])) for key, row in taken.items()}
        seeds, has_fallen = await _find_unsupported(tx, fresh, read, reached), True
    spared = {store: sorted(left) for store, ids in in_use.items() if (left := ids.difference(reached[store]))}
    return Reach({store: rows for store, rows in reached.items() if rows}, end_user_ids, has_shared, spared)


async def _add_wholes(tx: Tx, seeds: Seeds) -> None:
    for store in reversed(sources_first()):
        if store.part_of:
            column, whole = store.part_of
            seeds[STORES[whole]] |= await find_pointed_to(tx, store, column, "id", seeds[store])


async def _add_tied(tx: Tx, seeds: Seeds) -> None:
    for store in sources_first():
        if store.ties:
            (near, far), ends = store.ties, {"id": store} | {column.name: source for column, source in store.sources}
            seeds[ends[far]] |= await find_pointed_to(tx, store, far, near, seeds[ends[near]])


async def find_pointed_to(tx: Tx, store: Store, column: str, key: str, ids: Collection[UUID]) -> set[UUID]:
    query = f"SELECT DISTINCT {column} FROM {store.name} WHERE {key} = ANY($1) AND {column} IS NOT NULL"
    return {row[0] for row in await tx.driver.fetch(query, list(ids))} if ids else set()


async def _find_unsupported(
    tx: Tx,
    fresh: Container[Store],
    read: Mapping[Store, Iterable[asyncpg.Record]],
    reached: Mapping[Store, Collection[UUID]],
) -> Seeds:
    """The rows that are not reached yet, though what they rest on is."""
    unsupported: Seeds = defaultdict(set)
    for store, known in reached.items():
        if store.rests_on and STORES[store.rests_on[0]] in fresh:
            supports, column = store.rests_on
            query = f"SELECT {column} FROM {supports} AS going WHERE id = ANY($1) GROUP BY {column}"
            if not store.needs_all:
                query += f" HAVING count(*) = (SELECT count(*) FROM {supports} WHERE {column} = going.{column})"
            if going := [row["id"] for row in read[STORES[supports]] if row[column] not in known]:
                unsupported[store] = {row[0] for row in await tx.driver.fetch(query, going)}
    return unsupported


async def _follow(
    tx: Tx,
    store: Store,
    seeds: Collection[UUID],
    fresh: Mapping[Store, Collection[UUID]],
    reached: Mapping[Store, Collection[UUID]],
) -> list[asyncpg.Record]:
    """A store's rows that are seeds or derive from what was just reached, in one statement. One may come twice."""
    arguments: list[list[UUID]] = []

    def among(column: str, ids: Collection[UUID]) -> str:
        arguments.append(list(ids))
        return f"{column} = ANY(${len(arguments)})"

    sources = {"id": seeds} | {column.name: fresh.get(source, ()) for column, source in store.sources}
    # Each condition, and whether a row that is still in use is spared from it.
    routes = {among(column, ids): column in store.origins for column, ids in sources.items() if ids}
    is_used = "false"
    if store.used_by and store.user and (routes or store.user[1] in fresh):
        erased = among(store.user[0], reached[store.user[1]])
        uses = "SELECT {1} FROM {0} WHERE".format(*store.used_by)
        is_used = f"EXISTS ({uses} {store.used_by[1]} = {store.name}.id AND NOT {erased})"
        # What an earlier erasure spared goes with the last record that uses it.
        routes[f"{store.end_user} IS NULL AND id IN ({uses} {erased}) AND NOT {is_used}"] = False

    is_whole = f"{store.part_of[0]} IS NULL" if store.part_of else "true"
    is_shared = f"{store.end_user} IS NULL" if store.end_user and store.shared_when_unowned else is_used
    # Looking up an owner costs a probe for each row, and only records are counted by theirs.
    owner = "NULL::uuid" if store.inherits_owner and not store.holds_records else owner_of(store)
    supported = [each.rests_on[1] for each in STORES.values() if each.rests_on and each.rests_on[0] == store.name]
    columns = ", ".join(["id", owner, is_whole, *supported])
    query = " UNION ".join(
        f"SELECT {columns}, {is_shared} AS is_shared, "
        f"{is_used if spares else 'false'} AS is_spared FROM {store.name} WHERE {condition}"
        for condition, spares in routes.items()
    )
    return await tx.driver.fetch(query, *arguments) if routes else []


def owner_of(store: Store) -> str:
    """SQL for the person whose row it is."""
    if store.part_of and store.inherits_owner:
        column, whole = store.part_of
        return f"(SELECT {owner_of(STORES[whole])} FROM {whole} WHERE id = {column})"
    return f"coalesce({', '.join([*store.person_columns, 'NULL::uuid'])})"

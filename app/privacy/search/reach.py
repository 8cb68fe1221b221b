"""From the rows that are, or name, a person to everything that goes with them.

First up, from a part to its whole record (a message to its conversation) and to what is tied to that (an entity's
facts). Then only down: to all that was derived from any of it, and to what is left with nothing to rest on. Every
step comes from the store registry, so a new table is reached with no code of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from uuid import UUID

import asyncpg

from app.core.database import Tx
from app.core.registry import STORES, Store, generations, sources_first
from app.tenancy.models import EndUser

Reached = tuple[UUID | None, bool]
"""Whose a row is, and whether it is a whole record rather than part of one."""
Seeds = defaultdict[Store, set[UUID]]
Ids = Mapping[Store, Collection[UUID]]


@dataclass(frozen=True)
class Reach:
    rows: Mapping[Store, Mapping[UUID, Reached]]
    """Sources before what was derived from them."""
    subject_ids: Collection[UUID]
    has_shared: bool
    """Whether any of the rows could be read by end users other than its owner."""
    spared: Ids
    """The rows that would go, if records that stay did not use them."""

    @cached_property
    def records(self) -> dict[Store, Mapping[UUID, Reached]]:
        """The rows that a person would call records, which are the ones counted and shown."""
        return {store: rows for store, rows in self.rows.items() if store.holds_records}

    @cached_property
    def record_ids(self) -> list[UUID]:
        return [row_id for rows in self.records.values() for row_id in rows]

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
        counts = Counter(owner_id for rows in self.records.values() for owner_id, _ in rows.values() if owner_id)
        return Counter({owner_id: count for owner_id, count in counts.items() if owner_id not in self.subject_ids})

    @cached_property
    def others_record_ids(self) -> set[str]:
        return {
            store.format_id(row_id)
            for store, rows in self.records.items()
            for row_id, (owner_id, is_whole) in rows.items()
            if is_whole and owner_id not in self.subject_ids
        }


async def find_reach(tx: Tx, end_user_ids: Collection[UUID], matches: Ids, *, upwards: bool = True) -> Reach:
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
        for generation in generations():
            for store, rows in (await _follow(tx, generation, seeds, fresh, reached)).items():
                in_use[store].update(row["id"] for row in rows if row["is_spared"])
                known = reached[store]
                if taken := {row["id"]: row for row in rows if not row["is_spared"] and row["id"] not in known}:
                    fresh[store] = taken
                    read[store] += taken.values()
                    has_shared = has_shared or any(row["is_shared"] for row in taken.values())
                    # What is nobody's, and only lost its last support, is not a record of someone else's.
                    known |= {
                        key: (row["owner_id"], row["is_whole"] and not (has_fallen and not row["owner_id"]))
                        for key, row in taken.items()
                    }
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
    reached: Ids,
) -> Seeds:
    """The rows that are not reached yet, though what they rest on is."""
    unsupported: Seeds = defaultdict(set)
    for store, known in reached.items():
        if store.rests_on and STORES[store.rests_on[0]] in fresh:
            supports, column = store.rests_on
            query = f"SELECT {column} FROM {supports} AS going WHERE id = ANY($1) GROUP BY {column}"
            if not store.needs_all:
                query += f" HAVING count(*) = (SELECT count(*) FROM {supports} WHERE {column} = going.{column})"
            if going := [row["id"] for row in read[STORES[supports]] if row["supported_id"] not in known]:
                unsupported[store] = {row[0] for row in await tx.driver.fetch(query, going)}
    return unsupported


class _Arguments(dict[str, list[UUID]]):
    """A statement's lists of ids, by name. Many stores derive from memories, whose ids need be sent only once."""

    def any_of(self, name: str, ids: Iterable[UUID]) -> str:
        if name not in self:
            self[name] = list(ids)
        return f"ANY(${list(self).index(name) + 1})"


async def _follow(
    tx: Tx, stores: Sequence[Store], seeds: Ids, fresh: Ids, reached: Ids
) -> dict[Store, list[asyncpg.Record]]:
    """The stores' rows that are seeds or derive from what was just reached, in one statement. One may come twice."""
    arguments, selects = _Arguments(), []
    for place, store in enumerate(stores):
        if select := _select_following(store, seeds.get(store, ()), fresh, reached, arguments):
            selects.append(f"SELECT {place}, * FROM ({select}) AS following")
    found: list[list[asyncpg.Record]] = [[] for _ in stores]
    for row in await tx.driver.fetch(" UNION ALL ".join(selects), *arguments.values()) if selects else ():
        found[row[0]].append(row)
    return {store: rows for store, rows in zip(stores, found, strict=True) if rows}


def _select_following(store: Store, seeds: Collection[UUID], fresh: Ids, reached: Ids, arguments: _Arguments) -> str:
    """Empty if nothing leads to the store."""
    # Each condition, and whether a row that is still in use is spared from it.
    routes = {f"id = {arguments.any_of(f'seeds in {store.name}', seeds)}": False} if seeds else {}
    for column, source in store.sources:
        if source in fresh:
            routes[f"{column.name} = {arguments.any_of(source.name, fresh[source])}"] = column.name in store.origins
    is_used = "false"
    if store.used_by and store.user and (routes or store.user[1] in fresh):
        erased = f"{store.user[0]} = {arguments.any_of(f'users of {store.name}', reached[store.user[1]])}"
        uses = "SELECT {1} FROM {0} WHERE".format(*store.used_by)
        is_used = f"EXISTS ({uses} {store.used_by[1]} = {store.name}.id AND NOT {erased})"
        # What an earlier erasure spared goes with the last record that uses it.
        routes[f"{store.end_user} IS NULL AND id IN ({uses} {erased}) AND NOT {is_used}"] = False
    is_shared = f"{store.end_user} IS NULL" if store.end_user and store.shared_when_unowned else is_used
    return " UNION ".join(
        f"SELECT {_columns_of(store)}, {is_shared} AS is_shared, {is_used if spares else 'false'} AS is_spared "
        f"FROM {store.name} WHERE {condition}"
        for condition, spares in routes.items()
    )


@cache
def _columns_of(store: Store) -> str:
    # Looking up an owner costs a probe for each row, and only records are counted by theirs.
    owner = "NULL::uuid" if store.inherits_owner and not store.holds_records else owner_of(store)
    is_whole = f"{store.part_of[0]} IS NULL" if store.part_of else "true"
    supported = [each.rests_on[1] for each in STORES.values() if each.rests_on and each.rests_on[0] == store.name]
    only = supported[0] if len(supported) == 1 else "NULL::uuid"
    return f"id, {owner} AS owner_id, {is_whole} AS is_whole, {only} AS supported_id"


def owner_of(store: Store) -> str:
    """SQL for the person whose row it is."""
    if store.part_of and store.inherits_owner:
        column, whole = store.part_of
        return f"(SELECT {owner_of(STORES[whole])} FROM {whole} WHERE id = {column})"
    return f"coalesce({', '.join([*store.person_columns, 'NULL::uuid'])})"

"""What an erasure leaves behind so that it lasts, and how it is done again on a database from before it.

Its ledger entry holds its suppressions, whose keyed hashes find the person by name and by ref, and the ids of the other
records that went. Those are only where a replay starts: the registry's reach does the rest, as it did the first time.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Self
from uuid import UUID

from sqlalchemy import delete, select

from app.core.database import Tx
from app.core.ledger.changes import note
from app.core.ledger.models import LedgerEntry
from app.core.registry import STORES, Erasure, Store
from app.core.suppression import Suppression, hash_erased_ref, suppress
from app.core.text.matching import HashedMatcher
from app.inference.transmissions import forget_transmissions
from app.privacy.erasure.removal import remove
from app.privacy.models import Preview, Receipt
from app.privacy.people.subject import Subject
from app.privacy.requests.meeting import drop_notes_again
from app.privacy.search.reach import Reach, Seeds, find_reach
from app.privacy.search.scan import Scan
from app.tenancy.models import Agent, EndUser

ERASED = "erased"

Rows = Mapping[Store, Collection[UUID]]


async def keep_erased(
    tx: Tx, receipt: Receipt, subject: Subject, reach: Reach, spared: Rows, *, single_words: bool
) -> None:
    suppressions = await suppress(
        tx,
        receipt.id,
        receipt.created_at,
        identifiers=subject.identifiers,
        single_words=single_words,
        doubted_forms=subject.aliases.unconfirmed,
        ref=subject.ref,
        client_ids=subject.client_ids,
    )
    went = {Agent.__store__: [subject.agent_id]} if subject.agent_id else _starting_points(reach)
    facts = {"receipt_id": receipt.id, "suppressions": list(map(_dump, suppressions)), "ids": _by_name(went)}
    await note(tx, ERASED, facts | {"spared": _by_name(spared)})


def _starting_points(reach: Reach) -> Rows:
    """The subject's own records follow from their end user, and a part from its whole."""
    others = {
        store: [row_id for row_id, (owner, is_whole) in rows.items() if is_whole and owner not in reach.subject_ids]
        for store, rows in reach.records.items()
    }
    return others | {EndUser.__store__: reach.rows.get(EndUser.__store__, ())}


def _by_name(rows: Rows) -> dict[str, list[str]]:
    return {store.name: [row_id.hex for row_id in ids] for store, ids in rows.items() if ids}


def _dump(row: Suppression) -> dict[str, Any]:
    return {name: getattr(row, name) for name in ("id", "kind", "form_hashes", "ref_hash", "client_id", "is_standing")}


def _suppressions_in(entry: LedgerEntry) -> list[Suppression]:
    facts = entry.facts
    return [
        Suppression(
            id=UUID(each["id"]),
            created_at=entry.created_at,
            receipt_id=UUID(facts["receipt_id"]),
            kind=each["kind"],
            form_hashes=list(map(bytes.fromhex, each["form_hashes"])),
            ref_hash=each["ref_hash"] and bytes.fromhex(each["ref_hash"]),
            client_id=each["client_id"] and UUID(each["client_id"]),
            is_standing=each["is_standing"],
        )
        for each in facts["suppressions"]
    ]


class ErasureReplay:
    """Any number of an organization's erasures, for one reading of its content."""

    def __init__(self, holders: Mapping[object, Sequence[tuple[Store, UUID]]]) -> None:
        self._holders = holders
        """By hashed form, the rows that hold it. By client and hashed ref, the end user."""

    @classmethod
    async def search(cls, tx: Tx, entries: Sequence[LedgerEntry]) -> Self:
        forms = (form for entry in entries for row in _suppressions_in(entry) for form in row.form_hashes)
        scan = Scan(matcher := HashedMatcher(tx.caller.keys, forms))
        scan.is_urgent = True
        await scan.drop_unfinished(tx)
        await scan.catch_up(tx)
        holders: defaultdict[object, list[tuple[Store, UUID]]] = defaultdict(list)
        for store, rows in scan.matches.items():
            for row_id, places in rows.items() if store.erasure is Erasure.DELETE else ():
                for place in places:
                    holders[matcher.identifiers[place]].append((store, row_id))
        for user in await tx.execute(select(EndUser.id, EndUser.client_id, EndUser.ref)):
            holders[user.client_id, hash_erased_ref(tx.caller, user.ref)].append((EndUser.__store__, user.id))
        return cls(holders)

    async def replay(self, tx: Tx, entry: LedgerEntry) -> None:
        suppressions = _suppressions_in(entry)
        seeds, spared = _by_store(entry.facts["ids"]), _by_store(entry.facts["spared"])
        for row in suppressions:
            for store, row_id in (held for form in row.form_hashes for held in self._holders.get(form, ())):
                if row_id not in spared[store]:  # where the name means someone else
                    seeds[store].add(row_id)
            for store, row_id in self._holders.get((row.client_id, row.ref_hash), ()):
                seeds[store].add(row_id)
        reach = await _reach_before(tx, seeds, entry.created_at)
        await remove(tx, reach)
        await forget_transmissions(
            tx,
            reach.record_ids,
            list(reach.rows.get(EndUser.__store__, ())),
        )
        await tx.execute(delete(Preview).where(Preview.created_at <= entry.created_at))  # one may hold the names
        forms = (form for row in suppressions for form in row.form_hashes)
        await drop_notes_again(tx, HashedMatcher(tx.caller.keys, forms), entry.created_at)
        tx.add_all(suppressions)


def _by_store(ids: Mapping[str, list[str]]) -> Seeds:
    return defaultdict(set, {STORES[name]: set(map(UUID, each)) for name, each in ids.items() if name in STORES})


async def _reach_before(tx: Tx, seeds: Rows, moment: datetime) -> Reach:
    """Newer rows are there only if the restored database served without its ledger. They are new data, and stay."""
    reach = await find_reach(tx, (), await _older(tx, seeds, moment))
    if EndUser.__store__ in reach.rows:
        older = await _older(tx, reach.records, moment)
        if sum(map(len, older.values())) < reach.total:
            return await find_reach(tx, (), older | {EndUser.__store__: []})
    return reach


async def _older(tx: Tx, rows: Rows, moment: datetime) -> dict[Store, list[UUID]]:
    query = "SELECT ARRAY(SELECT id FROM {} WHERE id = ANY($1) AND created_at <= $2)"
    return {store: await tx.driver.fetchval(query.format(store.name), list(ids), moment) for store, ids in rows.items()}

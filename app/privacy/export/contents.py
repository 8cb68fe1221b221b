"""What an export holds: what its preview reaches, each row marked by whose it is, less what the reviewer left out.

It comes from the store registry, so a new table joins with no code of its own. Only ids are held here.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import select

from app.conversations.models import Message, RawItem
from app.core.database import Tx, among
from app.core.errors import invalid
from app.core.registry import STORES, Erasure, Store, sources_first
from app.inference.transmissions import list_recipients
from app.memory.models import FactSource, Memory
from app.privacy.export.models import Export
from app.privacy.models import Preview
from app.privacy.people.subject import Subject
from app.privacy.preview.service import matches_of
from app.privacy.receipts.service import find_sent_ids
from app.privacy.search.reach import Reach, find_pointed_to, find_reach

Rows = dict[Store, dict[UUID, UUID | None]]
"""By store, each row and whose it is."""


class Mark(StrEnum):
    OWN = "OWN"
    TO_REVIEW = "TO_REVIEW"
    RELEASED = "RELEASED"


class Entry(NamedTuple):
    id: UUID
    mark: Mark
    names_subject: bool
    size: int


@dataclass(frozen=True)
class Contents:
    subject: Subject
    reach: Reach
    sections: Mapping[Store, list[Entry]]
    """Wholes before their parts, and each whole's parts together and in order."""
    left_out: int
    providers: list[dict[str, Any]]

    @property
    def counts(self) -> dict[str, int]:
        total, to_review = sum(map(len, self.sections.values())), sum(map(self.count_to_review, self.sections))
        return {"total": total, "to_review": to_review, "left_out": self.left_out}

    def count_to_review(self, store: Store) -> int:
        return sum(entry.mark is Mark.TO_REVIEW for entry in self.sections[store])


async def find_contents(tx: Tx, export: Export, preview: Preview, *, strictly: bool = False) -> Contents:
    """With `strictly`, a decision on a record that is not there is refused: it may be a slip for one that is."""
    subject, matches = Subject.load(preview.subject), matches_of(preview)
    reach = await subject.find_reach(tx, matches)
    if reach.spared:  # an erasure would leave these to the others who use them, but they are held about the subject
        seeds = {store: {*matches.get(store, ()), *reach.spared.get(store, ())} for store in {*matches, *reach.spared}}
        reach = await subject.find_reach(tx, seeds)
    records = {store: held for store, held in reach.records.items() if not store.impersonal}  # the rest are logs
    rows = {store: {key: owner for key, (owner, _) in held.items()} for store, held in records.items()}
    said = await _find_said(tx, reach.subject_ids)
    rows = {store: held for store in sources_first() if (held := rows.get(store, {}) | said.get(store, {}))}
    rows |= await _find_accounts(tx, preview.kept_ids, reach.subject_ids)
    if strictly and (unknown := {*export.left_out_ids, *export.released_ids}.difference(*rows.values())):
        raise invalid(f"The record whose id ends in {min(unknown).hex} is not in this export, or was deleted.")

    left_out, released = await _find_left_out(tx, rows, set(export.left_out_ids)), set(export.released_ids)
    sections = {}
    for store, owners in rows.items():
        entries = []
        for row_id, whole_id, size in await _measure(tx, store, owners):
            if whole_id in released:
                released.add(row_id)
            is_own = owners[row_id] in reach.subject_ids
            mark = Mark.OWN if is_own else Mark.RELEASED if row_id in released else Mark.TO_REVIEW
            if row_id not in left_out.get(store, ()) and not (mark is Mark.TO_REVIEW and export.leaves_out_unreviewed):
                entries.append(Entry(row_id, mark, row_id in matches.get(store, ()), size))
        if entries:
            sections[store] = entries
    withheld = sum(map(len, rows.values())) - sum(map(len, sections.values()))
    record_ids, person_ids = await find_sent_ids(tx, subject, reach)
    providers = await list_recipients(tx, {*record_ids}.union(*said.values()), person_ids)
    return Contents(subject, reach, sections, withheld, providers)


async def _find_said(tx: Tx, subject_ids: Collection[UUID]) -> Rows:
    """The shared facts that the subject said. An erasure leaves one that others said too, but it is theirs as well."""
    said = select(FactSource.memory_id, FactSource.author_id).where(among(FactSource.author_id, subject_ids))
    return {Memory.__store__: dict((await tx.execute(said)).all())}


async def _find_accounts(tx: Tx, kept_ids: Collection[str], subject_ids: Collection[UUID]) -> Rows:
    """What an erasure only reports: the accounts and labels that name the subject, or are theirs."""
    accounts = {}
    for store in sources_first():
        if store.erasure is Erasure.FLAG:
            ids = [store.parse_id(kept) for kept in kept_ids if kept.startswith(f"{store.prefix}_")]
            owner = f"coalesce({', '.join([*store.person_columns, 'NULL::uuid'])})"
            query = f"SELECT id, {owner} FROM {store.name} WHERE id = ANY($1) OR {owner} = ANY($2)"
            accounts[store] = {row[0]: row[1] for row in await tx.driver.fetch(query, ids, subject_ids)}
    return accounts


async def _find_left_out(tx: Tx, rows: Rows, ids: set[UUID]) -> Mapping[Store, Collection[UUID]]:
    """Those rows, and all that would go if they were deleted, which may be copies of their text."""
    chosen = defaultdict(set, {store: ids.intersection(held) for store, held in rows.items()})
    for store in rows:
        if store.part_of and store.inherits_owner and chosen[store]:  # a passage's text is in its file's bytes too
            chosen[STORES[store.part_of[1]]].update(row[1] for row in await _measure(tx, store, chosen[store]))
    messages, originals, sources = Message.__store__, RawItem.__store__, FactSource.__store__
    # An imported conversation's original repeats its messages, and a fact may repeat any one of its sources.
    conversation_ids = await find_pointed_to(tx, messages, "conversation_id", "id", chosen[messages])
    chosen[originals] |= await find_pointed_to(tx, originals, "id", "conversation_id", conversation_ids)
    records = {store: held for store, held in chosen.items() if store.erasure is Erasure.DELETE}
    source_ids = (await find_reach(tx, (), records, upwards=False)).rows.get(sources, ())
    fact_ids = await find_pointed_to(tx, sources, "memory_id", "id", source_ids)
    records[Memory.__store__] = chosen[Memory.__store__] | fact_ids
    return {**chosen, **(await find_reach(tx, (), records, upwards=False)).rows}


async def _measure(tx: Tx, store: Store, ids: Collection[UUID]) -> list[Any]:
    """Each row's id, the whole that it is part of, and the size of its content, which is not read for this."""
    whole = store.part_of[0] if store.part_of else "NULL::uuid"
    size = " + ".join(["0", *(f"coalesce(octet_length({column.name}), 0)" for column in store.content)])
    query = f"SELECT id, {whole}, {size} FROM {store.name} WHERE id = ANY($1) ORDER BY 2 NULLS FIRST, 1"
    return await tx.driver.fetch(query, list(ids)) if ids else []

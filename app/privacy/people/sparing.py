"""Leaving out the entities and members that are not the subject, though a name matches.

Any such entity stays. A namesake, who has the very name, also explains it where they are known: in the facts about
them, and in the records of whoever knows them and not the subject. Another of the subject's identifiers still counts.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from uuid import UUID

from sqlalchemy import select

from app.core.database import Tx
from app.core.prepared import Prepared, any_of
from app.core.registry import Erasure, Store
from app.knowledge.graph.models import Alias, Entity
from app.privacy.people.profiles import load_profiles
from app.privacy.people.subject import Subject
from app.privacy.search.reach import Seeds, find_reach, owner_of
from app.privacy.search.scan import Scan

_ALIASES_OF = Prepared(select(Alias.id).where(Alias.entity_id == any_of("ids")))


async def spare(tx: Tx, subject: Subject, scan: Scan) -> Seeds:
    """Take those matches out of the scan, and return the rows that no longer have any."""
    spared: Seeds = defaultdict(set)
    people = subject.people

    def strike(store: Store, row_ids: Iterable[UUID], places: Collection[int]) -> None:
        matches = scan.matches[store]
        for row_id in matches.keys() & row_ids:
            if left := matches[row_id].difference(places):
                matches[row_id] = left
            else:
                del matches[row_id]
                spared[store].add(row_id)

    if people.unticked_ids:
        alias_ids = (row.id for row in await _ALIASES_OF.all(tx, ids=people.unticked_ids))
        strike(Alias.__store__, alias_ids, range(len(scan.matcher.identifiers)))
    if namesakes := await load_profiles(tx, people.namesake_ids):
        about_subject = await find_reach(tx, (), {Entity.__store__: people.entity_ids})
        know_subject = await subject.end_user_ids(tx) | subject.member_ids
        for profile in await load_profiles(tx, people.entity_ids):
            know_subject |= profile.knower_ids
        for namesake in namesakes:
            places = namesake.holds(scan.matcher)
            for store, rows in (await find_reach(tx, (), {Entity.__store__: [namesake.id]})).records.items():
                strike(store, rows.keys() - about_subject.rows.get(store, ()), places)
            for store, row_ids in scan.found(Erasure.DELETE, places).items():
                owned = f"SELECT ARRAY(SELECT id FROM {store.name} WHERE id = ANY($1) AND {owner_of(store)} = ANY($2))"
                strike(store, await tx.driver.fetchval(owned, row_ids, namesake.knower_ids - know_subject), places)
    return spared

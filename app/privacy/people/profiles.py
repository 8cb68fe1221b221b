"""Whom some identifiers stand for. A profile is an entity or a member's account: one place where someone is known."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import bindparam, exists, func, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import aliased

from app.core.database import Tx
from app.core.fairness.pacing import paced
from app.core.prepared import Prepared, any_of
from app.core.registry import Erasure, Store
from app.core.text.matching import Identifier, IdentifierKind, Matcher, parse_alias
from app.knowledge.graph.aliases import best_first, hash_alias
from app.knowledge.graph.models import Alias, AliasKind, AliasOrigin, AliasSource, Entity, EntityKind, Mention
from app.privacy.search.scan import Scan
from app.tenancy.models import Member

_ENTITIES_OF = Prepared(select(Alias.entity_id).where(Alias.id == any_of("ids")).distinct())
_ENTITIES = Prepared(
    select(Entity.id, Entity.kind, Entity.space_id, Entity.end_user_id).where(Entity.id == any_of("ids"))
)
_TEACHERS = (
    select(func.array_agg(func.coalesce(Mention.author_id, Mention.end_user_id).distinct()))
    .join_from(AliasSource, Mention, Mention.id == AliasSource.mention_id)
    .where(AliasSource.alias_id == Alias.id)
)
_ALIASES = Prepared(
    select(*(Alias.id, Alias.entity_id, Alias.client_id, Alias.kind, Alias.origin, Alias.text, Alias.text_hash))
    .add_columns(Alias.chosen_at, _TEACHERS.scalar_subquery().label("teacher_ids"))
    .where(Alias.entity_id == any_of("ids"))
    .order_by(Alias.id)
)
_MEMBERS = Prepared(select(Member.id, Member.name, Member.email).order_by(Member.id))
_name = aliased(Alias)
_BEARERS = Prepared(
    select(Alias.text_hash, Alias.entity_id)
    .add_columns(exists().where(_name.entity_id == Alias.entity_id, _name.kind == AliasKind.NAME).label("is_named"))
    .join(Entity, Entity.id == Alias.entity_id)
    .where(Alias.text_hash == func.any(bindparam("hashes", type_=ARRAY(Alias.text_hash.type))))
    .where(Entity.kind == EntityKind.PERSON)
)


class IdentifierOrigin(StrEnum):
    TYPED = "TYPED"
    ACCOUNT = "ACCOUNT"
    GIVEN = "GIVEN"
    LEARNED = "LEARNED"
    DERIVED = "DERIVED"


@dataclass(frozen=True)
class Name:
    """One of a profile's names, addresses or numbers."""

    identifier: Identifier
    origin: IdentifierOrigin
    teacher_ids: frozenset[UUID] = frozenset()
    """The end users and members from whom it was learned."""
    is_official: bool = True
    """Whether it is on the word of the organization itself: its accounts, its members' own entries, its backend."""
    is_short: bool = False
    """Whether it is a first name, a surname or a nickname."""

    @property
    def form(self) -> str:
        return self.identifier.forms[0]


@dataclass(frozen=True)
class Profile:
    store: Store
    id: UUID
    kind: str
    shown_name: str
    names: Sequence[Name]
    """Oldest first."""
    space_id: UUID | None
    owner_id: UUID | None

    @property
    def public_id(self) -> str:
        return self.store.format_id(self.id)

    @property
    def is_member(self) -> bool:
        return self.store is Member.__store__

    @property
    def knower_ids(self) -> set[UUID]:
        """The people in whose records its names mean this profile."""
        return {self.owner_id} if self.owner_id else {each for name in self.names for each in name.teacher_ids}

    @property
    def full_names(self) -> list[Name]:
        return [name for name in self.names if _is_full(name.identifier) and not name.is_short]

    def bears(self, sought: Matcher) -> list[Name]:
        """The names that are one of those sought. One that only holds it, as `Jane Smith's mother` does, is not."""
        return [name for name in self.names if self._identifies(name) and _is_among(name.identifier, sought)]

    def holds(self, sought: Matcher) -> set[int]:
        return {place for name in self.names for place in sought.find(name.identifier.typed)}

    def _identifies(self, name: Name) -> bool:
        return name.origin is not IdentifierOrigin.DERIVED and not (name.is_short and self.full_names)


def _is_full(identifier: Identifier) -> bool:
    return identifier.kind is IdentifierKind.NAME and not identifier.is_single_word


def _is_among(identifier: Identifier, sought: Matcher) -> bool:
    found: list[Any] = [sought.identifiers[place] for place in sought.find(identifier.typed)]
    alike = [each for each in found if each.kind is identifier.kind]
    return any(each.kind is not IdentifierKind.NAME or each.forms[0] == identifier.forms[0] for each in alike)


async def find_profile_ids(tx: Tx, sought: Matcher) -> set[UUID]:
    """Of every profile in the organization with a name that holds one of the identifiers."""
    scan = Scan(sought, [Alias.__store__, Member.__store__])
    await scan.catch_up(tx)
    return await matched_ids(tx, scan)


async def matched_ids(tx: Tx, scan: Scan, places: Collection[int] | None = None) -> set[UUID]:
    """The ids of the profiles among a scan's matches."""
    alias_ids = scan.found(Erasure.DELETE, places).get(Alias.__store__)
    entities = await _ENTITIES_OF.all(tx, ids=alias_ids) if alias_ids else []
    return {row.entity_id for row in entities} | scan.found(Erasure.FLAG, places).get(Member.__store__, set())


async def load_profiles(tx: Tx, ids: Collection[UUID]) -> list[Profile]:
    """Not the entities that mirror commitments, which are nobody."""
    if not ids:
        return []
    aliases: defaultdict[UUID, list[Any]] = defaultdict(list)
    for row in await _ALIASES.all(tx, ids=ids):
        aliases[row.entity_id].append(row)
    entities = [
        _of_entity(tx, row, aliases[row.id])
        async for row in paced(sorted(await _ENTITIES.all(tx, ids=ids)))
        if row.kind != EntityKind.COMMITMENT and row.id in aliases
    ]
    return [*(_of_member(row) for row in await _MEMBERS.all(tx) if row.id in ids), *entities]


def _of_member(row: Any) -> Profile:
    identifiers = (parse_alias(text) for text in (row.name, row.email) if text)
    names = [Name(each, IdentifierOrigin.ACCOUNT) for each in identifiers if each]
    return Profile(Member.__store__, row.id, EntityKind.PERSON, row.name, names, None, row.id)


def _of_entity(tx: Tx, row: Any, aliases: Sequence[Any]) -> Profile:
    names = []
    for alias in aliases:
        if identifier := parse_alias(alias.text):
            teacher_ids = alias.teacher_ids or ()
            is_members = alias.client_id == tx.caller.members_client_id and alias.origin == AliasOrigin.GIVEN
            is_official, is_short = is_members or None in teacher_ids, alias.kind == AliasKind.SHORT_NAME
            origin = IdentifierOrigin(alias.origin)
            names.append(Name(identifier, origin, frozenset(filter(None, teacher_ids)), is_official, is_short))
    return Profile(
        Entity.__store__, row.id, row.kind, best_first(aliases)[0].text, names, row.space_id, row.end_user_id
    )


async def find_bearers(tx: Tx, identifiers: Iterable[Identifier]) -> Mapping[str, set[UUID]]:
    """By form, the people who go by each identifier. An address that was never tied to a name is nobody's."""
    by_hash = {hash_alias(tx.caller.keys, each.typed): each for each in identifiers}
    bearers: defaultdict[str, set[UUID]] = defaultdict(set)
    if by_hash:
        for row in await _BEARERS.all(tx, hashes=list(by_hash)):
            if row.is_named or by_hash[row.text_hash].kind is IdentifierKind.NAME:
                bearers[by_hash[row.text_hash].forms[0]].add(row.entity_id)
        async for member in paced(await _MEMBERS.all(tx)):
            for name in _of_member(member).names:
                bearers[name.form].add(member.id)
    return bearers

"""The person whom an erasure is about."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self
from uuid import UUID

from pydantic import TypeAdapter
from sqlalchemy import bindparam, select

from app.core.caller import Caller
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid, not_found
from app.core.limits import Limits
from app.core.prepared import Prepared
from app.core.registry import Erasure, Store
from app.core.suppression import hash_erased_ref
from app.core.text.matching import Identifier, Matcher, parse_alias, parse_identifiers
from app.knowledge.graph.models import Entity
from app.privacy.people.members import find_request_logs
from app.privacy.search.reach import Reach, find_reach
from app.privacy.search.scan import Scan
from app.tenancy.models import Agent, ApiClient, EndUser, Member
from app.tenancy.scope import check_ref

_WITH_REF = Prepared(select(EndUser.id, EndUser.client_id).where(EndUser.ref_hash == bindparam("ref_hash")))


@dataclass(frozen=True)
class People:
    """The entities and members that a preview found, by what was decided about each."""

    entity_ids: Sequence[UUID] = ()
    member_ids: Sequence[UUID] = ()
    """These two are the subject."""
    unticked_ids: Sequence[UUID] = ()
    namesake_ids: Sequence[UUID] = ()
    """Those of the unticked who have the very name."""


@dataclass(frozen=True)
class Aliases:
    """What a preview learned of the subject's other names."""

    used: Sequence[str] = ()
    unconfirmed: Sequence[str] = ()
    """The forms of those that are used only because they reach nobody but whoever taught them."""
    left_out: int = 0
    seen: Sequence[str] = ()
    """Keyed hashes of all that it showed, to tell what has been learned since."""


@dataclass(frozen=True)
class Subject:
    ref: str | None
    client_ids: list[UUID]
    typed: list[str]
    """Names, addresses and phone numbers, as the officer wrote them."""
    agent_id: UUID | None = None
    """Set, alone, when it is an agent that is to go rather than a person."""
    is_member: bool = False
    """Whether `ref` is a member's id, which is their ref under the members' hidden client."""
    people: People = field(default_factory=People)
    aliases: Aliases = field(default_factory=Aliases)

    @classmethod
    def of_member(cls, member_id: UUID, typed: list[str] | None = None) -> Self:
        return cls(Member.format_id(member_id), [], typed or [], is_member=True)

    @property
    def member_id(self) -> UUID | None:
        return Member.parse_id(self.ref or "") if self.is_member else None

    @property
    def member_ids(self) -> set[UUID]:
        """The member who was given, and any whom the identifiers stand for."""
        return {*self.people.member_ids, *filter(None, [self.member_id])}

    @cached_property
    def identifiers(self) -> list[Identifier]:
        return [*parse_identifiers(self.typed), *filter(None, map(parse_alias, self.aliases.used))]

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.identifiers)

    def check(self, limits: Limits) -> None:
        if self.ref is None and not self.typed and not self.agent_id:
            raise invalid("Say who the subject is, with `endUserRef` or `memberId`, `identifiers`, or both.")
        if self.ref is not None:
            check_ref(self.ref)
        elif self.client_ids:
            raise invalid(
                "`apiClientIds` says whose `endUserRef` is meant. Names are sought in the whole organization."
            )
        limits.check("The number of `identifiers`", len(self.typed), "max_identifiers")
        for number, typed in enumerate(self.typed):
            limits.check_label(f"identifiers[{number}]", typed)
        limits.check("The number of `identifiers`", len(self.identifiers), "max_identifiers")

    async def settle(self, tx: Tx) -> Self:
        """Fix whose ref this is, so that another client's later use of it is not taken for the subject."""
        if self.agent_id and (await tx.get_row(Agent, self.agent_id)).id == tx.caller.default_agent_id:
            raise invalid("The default agent cannot be deleted. Erase its end users instead.")
        if self.member_id:
            await tx.get_row(Member, self.member_id)
            return replace(self, client_ids=[tx.caller.members_client_id])
        if len(await tx.existing(ApiClient, self.client_ids) - {tx.caller.members_client_id}) < len({*self.client_ids}):
            raise not_found(ApiClient.__store__.noun)
        return (
            self if self.client_ids else replace(self, client_ids=[row.client_id for row in await self._end_users(tx)])
        )

    def matches_in(self, scan: Scan, places: Collection[int] | None = None) -> Mapping[Store, Collection[UUID]]:
        """The records that name them, and their entities, whichever name those were found by."""
        entities = {Entity.__store__: set(self.people.entity_ids)} if self.people.entity_ids else {}
        return scan.found(Erasure.DELETE, places) | entities

    async def find_reach(self, tx: Tx, matches: Mapping[Store, Collection[UUID]]) -> Reach:
        agents = {Agent.__store__: [self.agent_id]} if self.agent_id else {}
        logs = await find_request_logs(tx, self.member_ids) if self.member_ids else {}
        return await find_reach(tx, await self.end_user_ids(tx) | self.member_ids, {**matches, **agents, **logs})

    async def end_user_ids(self, tx: Tx) -> set[UUID]:
        return {row.id for row in await self._end_users(tx)}

    async def _end_users(self, tx: Tx) -> list[Any]:
        found = [] if self.ref is None else await _WITH_REF.all(tx, ref_hash=tx.caller.hash_ref(self.ref))
        if self.client_ids:
            return [row for row in found if row.client_id in self.client_ids]
        found = [row for row in found if row.client_id != tx.caller.members_client_id]
        if len(found) > 1:
            raise _which_client(await tx.list_rows(ApiClient, [row.client_id for row in found]))
        return found

    def overlaps(self, other: Self) -> bool:
        """Whether `other` names this person in any way."""
        clients_agree = (
            not self.client_ids or not other.client_ids or not set(self.client_ids).isdisjoint(other.client_ids)
        )
        same_user = self.ref is not None and self.ref == other.ref and clients_agree
        return same_user or any(
            self.matcher.find(text) for text in (other.ref or "", *other.typed, *other.aliases.used)
        )

    def hashes(self, caller: Caller) -> dict[bytes, str]:
        """Each ref and identifier, by the keyed hash that stands for it on a receipt."""
        names = {caller.keys.hash("identifier", each.forms[0]): each.typed for each in self.identifiers}
        return names if self.ref is None else {hash_erased_ref(caller, self.ref): self.ref, **names}

    def dump(self) -> dict[str, Any]:
        dumped: dict[str, Any] = _AS_JSON.dump_python(self, mode="json")
        return dumped

    @staticmethod
    def load(dumped: dict[str, Any]) -> "Subject":
        return _AS_JSON.validate_python(dumped)


_AS_JSON = TypeAdapter(Subject)


def _which_client(rows: Sequence[ApiClient]) -> AppError:
    """With their names, since a member who may erase cannot list the clients."""
    names = dict(sorted((ApiClient.format_id(row.id), row.name) for row in rows))
    message = (
        f"Several clients use this ref, perhaps for different people. Choose `apiClientIds` from {', '.join(names)}."
    )
    return AppError(
        ErrorCode.INVALID_INPUT, message, apiClients=[{"id": key, "name": name} for key, name in names.items()]
    )

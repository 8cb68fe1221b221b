"""Turning the scope that a caller names into one client, agent and end user, who may be a member."""

import re
from dataclasses import dataclass
from typing import Any, cast
from uuid import UUID

from sqlalchemy import ColumnElement, Select, bindparam, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import InstrumentedAttribute

from app.core.caller import Caller
from app.core.database import Tx, narrowed
from app.core.errors import AppError, ErrorCode, invalid, not_found
from app.core.models import new_id
from app.core.prepared import Prepared
from app.tenancy.models import Agent, ApiClient, EndUser, Member, Membership, MemberTeam, MemorySharing, SpaceKind

_REF = re.compile(r"[!-~]{1,200}")

NO_MEMBER = EndUser.client_id != EndUser.org_id
"""Leaves out the end users that stand for members."""
END_USER_ID = select(EndUser.id).where(
    EndUser.ref_hash == bindparam("ref_hash"), EndUser.client_id == bindparam("client")
)

_IS_REMOVED = Prepared(select(Member.id).where(Member.id == bindparam("member"), Member.removed_at.is_not(None)))
_FIND_MEMBERSHIP = Prepared(
    select(Membership.id).where(Membership.team_id == bindparam("team"), Membership.member_id == bindparam("member"))
)
_FIND_AGENT = Prepared(select(Agent.client_id, Agent.memory_sharing).where(Agent.id == bindparam("id")))
_FIND_END_USER = Prepared(END_USER_ID)


@dataclass(frozen=True, slots=True)
class Scope:
    """As the caller wrote it."""

    ref: str | None = None
    agent_id: UUID | None = None
    client_id: UUID | None = None
    team_run_id: UUID | None = None
    """Set only by the server, for the steps of a team run."""
    only: SpaceKind | None = None
    """Narrows a member's scope to their personal space, the team `team_id`'s or the organization's."""
    team_id: UUID | None = None

    @property
    def is_of_members(self) -> bool:
        """Whether it names a space that members share."""
        return self.only in (SpaceKind.TEAM, SpaceKind.ORGANIZATION)


@dataclass(frozen=True, slots=True)
class Place:
    """A scope with nothing left open."""

    ref: str | None
    """None only for the facts of an agent that shares them."""
    ref_hash: bytes | None
    agent_id: UUID
    client_id: UUID
    shares_facts: bool
    team_run_id: UUID | None
    member_id: UUID | None = None
    """Set when the end user is a member. It is their end user's id too, and their public id is the ref."""
    only: SpaceKind | None = None
    team_id: UUID | None = None


def check_ref(ref: str, field: str = "endUserRef") -> str:
    if not _REF.fullmatch(ref):
        raise invalid(f"`{field}` must be 1 to 200 printable ASCII characters, with no spaces.")
    return ref


def resolve_ref(caller: Caller, ref: str | None) -> str | None:
    caller.require_end_user_access()
    if ref is None:
        return caller.pinned_ref
    if caller.pinned_ref not in (None, check_ref(ref)):
        raise AppError(
            ErrorCode.FORBIDDEN, "`endUserRef` differs from X-End-User or the token. Leave it out, or make them agree."
        )
    return ref


async def resolve_scope(tx: Tx, scope: Scope, *, writing: bool, for_facts: bool = False) -> Place:
    """Costs no statement in the usual case: a client's key and the default agent."""
    caller = tx.caller
    if member_id := await _member_meant(tx, scope):
        if writing and not caller.sees_all and await _IS_REMOVED.first(tx, member=member_id):
            # Their key was good when the request began, and it has waited at the fence while they were removed.
            raise AppError(ErrorCode.UNAUTHENTICATED, "This key's member has been removed.")
        return await _place_of_member(tx, scope, member_id, for_facts=for_facts)
    ref, client_id, shares_facts = resolve_ref(caller, scope.ref), scope.client_id or caller.client_id, False
    if scope.client_id not in (None, caller.client_id):
        await tx.get_row(ApiClient, scope.client_id)
    if scope.agent_id not in (None, caller.default_agent_id):
        agent = await _FIND_AGENT.first(tx, id=scope.agent_id)
        if agent is None or (agent.client_id and client_id not in (None, agent.client_id)):
            raise not_found(Agent.__store__.noun)
        client_id, shares_facts = client_id or agent.client_id, agent.memory_sharing == MemorySharing.SHARED
    if ref is None and not (shares_facts and for_facts):
        raise AppError(ErrorCode.END_USER_REQUIRED, "Say whose this is, with `endUserRef` or the X-End-User header.")
    ref_hash = None if ref is None else caller.hash_ref(ref)
    client_id = client_id or await _infer_client(tx, ref_hash, exactly=writing or shares_facts)
    return Place(ref, ref_hash, scope.agent_id or caller.default_agent_id, client_id, shares_facts, scope.team_run_id)


async def _member_meant(tx: Tx, scope: Scope) -> UUID | None:
    caller = tx.caller
    if scope.client_id == caller.members_client_id and scope.ref:  # the server's own, built from one of their rows
        if not caller.sees_all and scope.ref != (caller.self_id and Member.format_id(caller.self_id)):
            resolve_ref(caller, scope.ref)  # whatever it would be refused for under an unknown client
            raise not_found(ApiClient.__store__.noun)
        return Member.parse_id(scope.ref)
    if scope.only:
        member_id = caller.require_member()
        if scope.ref is not None or scope.client_id:
            raise invalid("A scope names an end user or one of a member's spaces, not both.")
        return member_id
    if caller.self_id is None or scope.ref is not None or scope.client_id:
        return None
    if caller.is_admin and scope.agent_id:  # an admin also reaches the facts that an agent shares among end users
        agent = await _FIND_AGENT.first(tx, id=scope.agent_id)
        if agent and (agent.client_id or agent.memory_sharing == MemorySharing.SHARED):
            return None
    return caller.self_id


async def _place_of_member(tx: Tx, scope: Scope, member_id: UUID, *, for_facts: bool) -> Place:
    caller, shares_facts = tx.caller, scope.is_of_members
    if shares_facts and not for_facts:
        raise invalid(
            "Only facts are shared with a team or the organization, and a member's conversations, runs and files are "
            "their own. Leave `teamId` and `organization` out."
        )
    if scope.agent_id not in (None, caller.default_agent_id):
        agent = await _FIND_AGENT.first(tx, id=scope.agent_id)
        if agent is None or agent.client_id:
            raise not_found(Agent.__store__.noun)
    ref, agent_id = Member.format_id(member_id), scope.agent_id or caller.default_agent_id
    place = Place(
        ref,
        caller.hash_ref(ref),
        agent_id,
        caller.members_client_id,
        shares_facts,
        scope.team_run_id,
        member_id,
        scope.only,
        scope.team_id,
    )
    if place.team_id:
        await require_membership(tx, place.team_id, member_id)
    return place


async def require_membership(tx: Tx, team_id: UUID, member_id: UUID | None) -> None:
    if not await _FIND_MEMBERSHIP.first(tx, team=team_id, member=member_id):
        await tx.get_row(MemberTeam, team_id)  # which only an admin finds
        raise AppError(ErrorCode.FORBIDDEN, "A team's memory is its members' alone. Join it with `memberTeamUpdate`.")


async def _infer_client(tx: Tx, ref_hash: bytes | None, *, exactly: bool) -> UUID:
    """For an admin who named no client: the one that has this ref, or else the only one."""
    with_ref = select(EndUser.client_id).where(EndUser.ref_hash == ref_hash, NO_MEMBER)
    found = (await tx.scalars(with_ref.limit(2))).all()
    if not found:  # an unknown ref's own memory is empty under any client
        clients = select(ApiClient.id).where(ApiClient.id != tx.caller.members_client_id)
        found = (await tx.scalars(clients.limit(2 if exactly else 1))).all()
    if len(found) != 1:
        raise invalid("This scope could be under several clients. Say which with `apiClientId`.")
    return found[0]


async def find_end_user_id(tx: Tx, place: Place) -> UUID | None:
    found = await _FIND_END_USER.first(tx, ref_hash=place.ref_hash, client=place.client_id)
    return cast(UUID, found.id) if found else None


async def ensure_end_user(tx: Tx, place: Place) -> UUID:
    while not (found := await find_end_user_id(tx, place)):
        values = {"client_id": place.client_id, "ref": place.ref, "ref_hash": place.ref_hash}
        await tx.execute(insert(EndUser).on_conflict_do_nothing(), {"id": place.member_id or new_id(), **values})
    return found


def of_client(model: Any, client_id: UUID | None) -> list[ColumnElement[bool]]:
    """Conditions that narrow a list to a client that a caller named. The members' hidden one cannot be named."""
    return [] if client_id is None else [model.client_id == client_id, model.client_id != model.org_id]


def select_end_users(caller: Caller, ref: str | None, client_id: UUID | None) -> Select[EndUser]:
    query = select(EndUser).where(NO_MEMBER)
    if (ref := resolve_ref(caller, ref)) is not None:
        query = query.where(EndUser.ref_hash == caller.hash_ref(ref))
    return narrowed(query, client_id=client_id)


def owned_within(caller: Caller, scope: Scope, end_user_id: InstrumentedAttribute[Any]) -> list[ColumnElement[bool]]:
    """Conditions that narrow a list to a scope's end user and client, where it names them, or to a member's own."""
    names_nobody = scope.ref is None and scope.client_id is None
    if scope.only or (names_nobody and caller.self_id and not caller.is_admin):
        if not names_nobody:
            raise invalid("`personal` cannot go with `endUserRef` or `apiClientId`.")
        return [end_user_id == caller.require_member()]
    end_users = select_end_users(caller, scope.ref, scope.client_id).with_only_columns(EndUser.id)
    return [] if names_nobody and caller.pinned_ref is None else [end_user_id.in_(end_users)]

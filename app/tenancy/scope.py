"""Turning the scope that a caller names into one client, agent and end user."""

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
from app.core.prepared import Prepared
from app.tenancy.models import Agent, ApiClient, EndUser, MemorySharing

_REF = re.compile(r"[!-~]{1,200}")

_FIND_AGENT = Prepared(select(Agent.client_id, Agent.memory_sharing).where(Agent.id == bindparam("id")))
_FIND_END_USER = Prepared(
    select(EndUser.id).where(EndUser.ref_hash == bindparam("ref_hash"), EndUser.client_id == bindparam("client_id"))
)


@dataclass(frozen=True, slots=True)
class Scope:
    """As the caller wrote it."""

    ref: str | None = None
    agent_id: UUID | None = None
    client_id: UUID | None = None
    team_run_id: UUID | None = None
    """Set only by the server, for the steps of a team run."""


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


async def _infer_client(tx: Tx, ref_hash: bytes | None, *, exactly: bool) -> UUID:
    """For an admin who named no client: the one that has this ref, or else the only one."""
    found = (await tx.scalars(select(EndUser.client_id).where(EndUser.ref_hash == ref_hash).limit(2))).all()
    if not found:  # an unknown ref's own memory is empty under any client
        found = (await tx.scalars(select(ApiClient.id).limit(2 if exactly else 1))).all()
    if len(found) != 1:
        raise invalid("This scope could be under several clients. Say which with `apiClientId`.")
    return found[0]


async def find_end_user_id(tx: Tx, place: Place) -> UUID | None:
    found = await _FIND_END_USER.first(tx, ref_hash=place.ref_hash, client_id=place.client_id)
    return cast(UUID, found.id) if found else None


async def ensure_end_user(tx: Tx, place: Place) -> UUID:
    while not (found := await find_end_user_id(tx, place)):
        values = {"client_id": place.client_id, "ref": place.ref, "ref_hash": place.ref_hash}
        await tx.execute(insert(EndUser).on_conflict_do_nothing(), values)
    return found


def select_end_users(caller: Caller, ref: str | None, client_id: UUID | None) -> Select[EndUser]:
    query = select(EndUser)
    if (ref := resolve_ref(caller, ref)) is not None:
        query = query.where(EndUser.ref_hash == caller.hash_ref(ref))
    return narrowed(query, client_id=client_id)


def owned_within(caller: Caller, scope: Scope, end_user_id: InstrumentedAttribute[Any]) -> list[ColumnElement[bool]]:
    """Conditions that narrow a list to a scope's end user and client, where it names them."""
    end_users = select_end_users(caller, scope.ref, scope.client_id)
    return [] if end_users.whereclause is None else [end_user_id.in_(end_users.with_only_columns(EndUser.id))]

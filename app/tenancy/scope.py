"""Turning the scope that a caller names into one client, agent and end user."""

import re
from dataclasses import dataclass
from typing import cast
from uuid import UUID

from sqlalchemy import Select, bindparam, select
from sqlalchemy.dialects.postgresql import insert

from app.core.caller import Caller
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid
from app.core.prepared import Prepared
from app.tenancy.models import Agent, ApiClient, EndUser

_REF = re.compile(r"[!-~]{1,200}")

_FIND_END_USER = Prepared(
    select(EndUser.id).where(EndUser.ref_hash == bindparam("ref_hash"), EndUser.client_id == bindparam("client_id"))
)


@dataclass(frozen=True, slots=True)
class Scope:
    """As the caller wrote it."""

    ref: str | None = None
    agent_id: UUID | None = None
    client_id: UUID | None = None


@dataclass(frozen=True, slots=True)
class Place:
    """A scope with nothing left open."""

    ref: str
    ref_hash: bytes
    agent_id: UUID
    client_id: UUID


def check_ref(ref: str, field: str = "endUserRef") -> str:
    if not _REF.fullmatch(ref):
        raise invalid(f"`{field}` must be 1 to 200 printable ASCII characters, with no spaces.")
    return ref


def resolve_ref(caller: Caller, ref: str | None) -> str | None:
    caller.require_end_user_access()
    if ref is None:
        return caller.pinned_ref
    if caller.pinned_ref not in (None, check_ref(ref)):
        raise AppError(ErrorCode.FORBIDDEN, "`endUserRef` differs from X-End-User. Leave it out, or make them agree.")
    return ref


async def resolve_scope(tx: Tx, scope: Scope, *, writing: bool) -> Place:
    """Costs no statement in the usual case: a client's key and the default agent."""
    caller = tx.caller
    ref = resolve_ref(caller, scope.ref)
    if scope.agent_id not in (None, caller.default_agent_id):
        await tx.get_row(Agent, scope.agent_id)
    if scope.client_id not in (None, caller.client_id):
        await tx.get_row(ApiClient, scope.client_id)
    if ref is None:
        raise AppError(ErrorCode.END_USER_REQUIRED, "Say whose this is, with `endUserRef` or the X-End-User header.")
    ref_hash = caller.hash_ref(ref)
    client_id = scope.client_id or caller.client_id or await _infer_client(tx, ref_hash, writing=writing)
    return Place(ref, ref_hash, scope.agent_id or caller.default_agent_id, client_id)


async def _infer_client(tx: Tx, ref_hash: bytes, *, writing: bool) -> UUID:
    """For an admin who named no client: the one that has this ref, or else the only one."""
    found = (await tx.scalars(select(EndUser.client_id).where(EndUser.ref_hash == ref_hash).limit(2))).all()
    if not found:  # reading an unknown ref is empty under any client
        found = (await tx.scalars(select(ApiClient.id).limit(2 if writing else 1))).all()
    if len(found) != 1:
        raise invalid("This ref could be a user of several clients. Say which with `apiClientId`.")
    return found[0]


async def ensure_end_user(tx: Tx, place: Place) -> UUID:
    while not (found := await _FIND_END_USER.first(tx, ref_hash=place.ref_hash, client_id=place.client_id)):
        values = {"client_id": place.client_id, "ref": place.ref, "ref_hash": place.ref_hash}
        await tx.execute(insert(EndUser).on_conflict_do_nothing(), values)
    return cast(UUID, found.id)


def select_end_users(caller: Caller, ref: str | None, client_id: UUID | None) -> Select[EndUser]:
    query = select(EndUser)
    if (ref := resolve_ref(caller, ref)) is not None:
        query = query.where(EndUser.ref_hash == caller.hash_ref(ref))
    return query if client_id is None else query.where(EndUser.client_id == client_id)

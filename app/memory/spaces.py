"""Finding a scope's space, and numbering the changes to it."""

from uuid import UUID

from sqlalchemy import BigInteger, bindparam, func, or_, select, update
from sqlalchemy.dialects.postgresql import insert

from app.core.database import Tx
from app.core.prepared import Prepared
from app.memory.embedding import schedule_embedding
from app.memory.models import Space
from app.tenancy.models import Membership, SpaceKind
from app.tenancy.scope import END_USER_ID, Place, Scope, ensure_end_user, require_membership, resolve_scope

_OF_AGENT = select(Space.__table__).where(Space.agent_id == bindparam("agent"), Space.client_id == bindparam("client"))
_OF_MEMBERS = select(Space.__table__).where(
    Space.agent_id.is_(None), Space.client_id == bindparam("client"), Space.team_run_id.is_(None)
)
_IS_PERSONAL, _IS_SHARED = Space.end_user_id == bindparam("member"), Space.end_user_id.is_(None)
_QUERIES = {
    SpaceKind.END_USER: _OF_AGENT.where(Space.end_user_id == END_USER_ID.scalar_subquery()),
    SpaceKind.SHARED_AGENT: _OF_AGENT.where(_IS_SHARED),
    SpaceKind.TEAM_RUN: select(Space.__table__).where(Space.team_run_id == bindparam("team_run")),
    SpaceKind.PERSONAL: _OF_MEMBERS.where(_IS_PERSONAL),
    SpaceKind.TEAM: _OF_MEMBERS.where(_IS_SHARED, Space.team_id == bindparam("team")),
    SpaceKind.ORGANIZATION: _OF_MEMBERS.where(_IS_SHARED, Space.team_id.is_(None)),
}
# The policy asks about membership too, but not for a job, which sees everything.
_TEAMS = select(Membership.team_id).where(Membership.member_id == bindparam("member"))
_SHARED_WITH_MEMBER = Prepared(
    _OF_MEMBERS.where(_IS_SHARED, or_(Space.team_id.is_(None), Space.team_id.in_(_TEAMS))).order_by(Space.id)
)
_FIND = {
    (kind, lock): Prepared(query.with_for_update(key_share=True) if lock else query)
    for kind, query in _QUERIES.items()
    for lock in (False, True)
}
_ADVANCE = Prepared(
    update(Space)
    .where(Space.id == bindparam("space"))
    .values(
        version=Space.version + bindparam("changed", type_=BigInteger),
        size=Space.size + bindparam("added", type_=BigInteger),
        backlog_after=func.coalesce(Space.backlog_after, Space.version),
    )
    .returning(Space.version)
)


def _own_kind(place: Place) -> SpaceKind:
    return SpaceKind.PERSONAL if place.member_id else SpaceKind.END_USER


def _kinds(place: Place) -> list[SpaceKind]:
    """Those that a scope names. New facts go to the last."""
    if place.only:
        return [place.only]
    has = {
        _own_kind(place): place.ref,
        SpaceKind.SHARED_AGENT: place.shares_facts,
        SpaceKind.TEAM_RUN: place.team_run_id,
    }
    return [kind for kind, present in has.items() if present]


async def _find(tx: Tx, place: Place, kind: SpaceKind, *, lock: bool) -> Space | None:
    space: Space | None = await _FIND[kind, lock].first(
        tx,
        agent=place.agent_id,
        ref_hash=place.ref_hash,
        client=place.client_id,
        team_run=place.team_run_id,
        member=place.member_id,
        team=place.team_id,
    )
    return space


async def list_spaces(tx: Tx, place: Place) -> list[Space]:
    """Those that a scope reads, in an order that every scope agrees on."""
    spaces = [space for kind in _kinds(place) if (space := await _find(tx, place, kind, lock=False))]
    if place.member_id and not place.only:
        spaces += await _SHARED_WITH_MEMBER.all(tx, client=place.client_id, member=place.member_id)
    return spaces


async def open_space(tx: Tx, place: Place, *, for_facts: bool = False) -> Space:
    """Lock a space for writing, creating it and its end user on first use. All but facts go to the end user's own."""
    kind = _kinds(place)[-1] if for_facts else _own_kind(place)
    while not (space := await _find(tx, place, kind, lock=True)):
        is_shared = kind in (SpaceKind.SHARED_AGENT, SpaceKind.TEAM, SpaceKind.ORGANIZATION)
        if kind is SpaceKind.TEAM and place.team_id and place.member_id:
            # They may have been taken out since the scope was resolved.
            await require_membership(tx, place.team_id, place.member_id)
        values = {
            "client_id": place.client_id,
            "end_user_id": None if is_shared else await ensure_end_user(tx, place),
            "agent_id": place.agent_id if kind in (SpaceKind.END_USER, SpaceKind.SHARED_AGENT) else None,
            "team_run_id": place.team_run_id if kind is SpaceKind.TEAM_RUN else None,
            "team_id": place.team_id if kind is SpaceKind.TEAM else None,
        }
        await tx.execute(insert(Space).on_conflict_do_nothing(), values)
    return space


async def list_space_ids(tx: Tx, scope: Scope) -> list[UUID]:
    return [space.id for space in await list_spaces(tx, await resolve_scope(tx, scope, writing=False, for_facts=True))]


async def open_scope(tx: Tx, scope: Scope) -> tuple[Space, UUID | None]:
    """Lock the space that the scope's facts go to, and say which end user is writing."""
    place = await resolve_scope(tx, scope, writing=True, for_facts=True)
    space = await open_space(tx, place, for_facts=True)
    return space, space.end_user_id or (await ensure_end_user(tx, place) if place.ref else None)


async def open_shared_space(tx: Tx, team_id: UUID | None) -> Space:
    """A team's, or the organization's, for the server itself."""
    caller, kind = tx.caller, SpaceKind.TEAM if team_id else SpaceKind.ORGANIZATION
    place = Place(None, None, caller.default_agent_id, caller.members_client_id, True, None, None, kind, team_id)
    return await open_space(tx, place, for_facts=True)


async def lock_spaces(tx: Tx, client_id: UUID, end_user_id: UUID | None) -> None:
    """Before a delete that will cascade to memories. Taking the locks in the writers' order avoids deadlocks."""
    reached = or_(Space.end_user_id == end_user_id, Space.end_user_id.is_(None))
    query = select(Space.id).where(Space.client_id == client_id, reached)
    await tx.execute(query.order_by(Space.id).with_for_update(key_share=True))


def owners_of(space: Space) -> dict[str, UUID | None]:
    """The columns that make a row part of the space."""
    return {"space_id": space.id, "client_id": space.client_id, "end_user_id": space.end_user_id}


async def take_versions(tx: Tx, space: Space, *, changed: int, added: int) -> range:
    """Numbers for the memories about to be written in a space that was just locked, and a job to embed them."""
    advanced = await _ADVANCE.first(tx, space=space.id, changed=changed, added=added)
    await schedule_embedding(tx, space, written=changed)
    return range(advanced.version - changed + 1, advanced.version + 1)

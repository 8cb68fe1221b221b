"""Finding a scope's space, and numbering the changes to it."""

from uuid import UUID

from sqlalchemy import BigInteger, bindparam, func, or_, select, update
from sqlalchemy.dialects.postgresql import insert

from app.core.database import Tx
from app.core.prepared import Prepared
from app.memory.embedding import schedule_embedding
from app.memory.models import Space
from app.tenancy.models import EndUser
from app.tenancy.scope import Place, ensure_end_user

_OF_AGENT = select(Space.__table__).where(Space.agent_id == bindparam("agent"), Space.client_id == bindparam("client"))
_END_USER = select(EndUser.id).where(
    EndUser.ref_hash == bindparam("ref_hash"), EndUser.client_id == bindparam("client")
)
_OWN = _OF_AGENT.where(Space.end_user_id == _END_USER.scalar_subquery())
_SHARED = _OF_AGENT.where(Space.end_user_id.is_(None))
_FIND = {
    (shared, lock): Prepared(query.with_for_update(key_share=True) if lock else query)
    for shared, query in ((False, _OWN), (True, _SHARED))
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
)


async def _find(tx: Tx, place: Place, *, shared: bool, lock: bool) -> Space | None:
    space: Space | None = await _FIND[shared, lock].first(
        tx, agent=place.agent_id, ref_hash=place.ref_hash, client=place.client_id
    )
    return space


async def list_spaces(tx: Tx, place: Place) -> list[Space]:
    """The spaces that a scope reads: its end user's own, and its agent's shared one."""
    kinds = [False] * (place.ref is not None) + [True] * place.shares_facts
    return [space for shared in kinds if (space := await _find(tx, place, shared=shared, lock=False))]


async def open_space(tx: Tx, place: Place, *, shared: bool = False) -> Space:
    """Lock a space for writing, creating it and its end user on first use."""
    while not (space := await _find(tx, place, shared=shared, lock=True)):
        end_user_id = None if shared else await ensure_end_user(tx, place)
        values = {"client_id": place.client_id, "end_user_id": end_user_id, "agent_id": place.agent_id}
        await tx.execute(insert(Space).on_conflict_do_nothing(), values)
    return space


async def lock_spaces(tx: Tx, client_id: UUID, end_user_id: UUID | None) -> None:
    """Before a delete that will cascade to memories. Taking the locks in the writers' order avoids deadlocks."""
    reached = or_(Space.end_user_id == end_user_id, Space.end_user_id.is_(None))
    query = select(Space.id).where(Space.client_id == client_id, reached)
    await tx.execute(query.order_by(Space.id).with_for_update(key_share=True))


async def take_versions(tx: Tx, space: Space, *, changed: int, added: int) -> range:
    """Numbers for the memories about to be written in a space that was just locked, and a job to embed them."""
    await _ADVANCE.all(tx, space=space.id, changed=changed, added=added)
    await schedule_embedding(tx, space, written=changed)
    return range(space.version + 1, space.version + changed + 1)

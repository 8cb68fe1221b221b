"""Finding a scope's space, and numbering the changes to it."""

from uuid import UUID

from sqlalchemy import BigInteger, bindparam, func, select, update
from sqlalchemy.dialects.postgresql import insert

from app.core.database import Tx
from app.core.prepared import Prepared
from app.memory.embedding import schedule_embedding
from app.memory.models import Space
from app.tenancy.models import EndUser
from app.tenancy.scope import Place, ensure_end_user

_AT_PLACE = (
    Space.agent_id == bindparam("agent"),
    Space.end_user_id
    == select(EndUser.id)
    .where(EndUser.ref_hash == bindparam("ref_hash"), EndUser.client_id == bindparam("client"))
    .scalar_subquery(),
)
_FIND = Prepared(select(Space.__table__).where(*_AT_PLACE))
_LOCK = Prepared(select(Space.__table__).where(*_AT_PLACE).with_for_update(key_share=True))
_ADVANCE = Prepared(
    update(Space)
    .where(Space.id == bindparam("space"))
    .values(
        version=Space.version + bindparam("changed", type_=BigInteger),
        size=Space.size + bindparam("added", type_=BigInteger),
        backlog_after=func.coalesce(Space.backlog_after, Space.version),
    )
)


async def find_space(tx: Tx, place: Place, *, lock: bool = False) -> Space | None:
    statement = _LOCK if lock else _FIND
    space: Space | None = await statement.first(
        tx, agent=place.agent_id, ref_hash=place.ref_hash, client=place.client_id
    )
    return space


async def open_space(tx: Tx, place: Place) -> Space:
    """Lock the space for writing, creating it and its end user on first use."""
    while not (space := await find_space(tx, place, lock=True)):
        end_user_id = await ensure_end_user(tx, place)
        values = {"client_id": place.client_id, "end_user_id": end_user_id, "agent_id": place.agent_id}
        await tx.execute(insert(Space).on_conflict_do_nothing(), values)
    return space


async def lock_spaces(tx: Tx, end_user_id: UUID) -> None:
    """Before a delete that will cascade to memories. Taking the locks in the writers' order avoids deadlocks."""
    await tx.execute(
        select(Space.id).where(Space.end_user_id == end_user_id).order_by(Space.id).with_for_update(key_share=True)
    )


async def take_versions(tx: Tx, space: Space, *, changed: int, added: int) -> range:
    """Numbers for the memories about to be written in a space that was just locked, and a job to embed them."""
    await _ADVANCE.all(tx, space=space.id, changed=changed, added=added)
    if space.backlog_after is None:
        await schedule_embedding(tx, space.id, waiting=changed)
    return range(space.version + 1, space.version + changed + 1)

"""Where facts came from. A fact that has sources goes with the last of them, and one that never had any stands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self
from uuid import UUID

from sqlalchemy import SelectBase, func, or_, select, update
from sqlalchemy.dialects.postgresql import distinct_on
from sqlalchemy.orm import aliased

from app.conversations.models import Message
from app.core.database import Tx, among, grouped
from app.core.prepared import Inserter
from app.memory.models import FactSource, Space
from app.memory.spaces import owners_of

_insert = Inserter(FactSource)


@dataclass(frozen=True)
class Source:
    said_at: datetime
    author_id: UUID | None
    message_id: UUID | None = None
    file_id: UUID | None = None
    page: int | None = None
    sync_event_id: UUID | None = None

    @property
    def place(self) -> tuple[object, ...]:
        return self.message_id, self.file_id, self.page, self.sync_event_id

    @classmethod
    def of_message(cls, message: Message) -> Self:
        return cls(message.occurred_at, message.end_user_id, message_id=message.id)


async def store_sources(tx: Tx, space: Space, sources: Iterable[tuple[UUID, Source]]) -> None:
    """Each with the id of its fact."""
    only_owner = {"author_id": None} if space.end_user_id else {}
    rows = ({"memory_id": memory_id, **vars(source), **only_owner} for memory_id, source in sources)
    await _insert(tx, rows, **owners_of(space))


async def release_facts(tx: Tx, said: SelectBase) -> None:
    """Let the facts that came from these messages outlive them. Each source still says who its author was."""
    await tx.execute(update(FactSource).where(FactSource.message_id.in_(said)).values(message_id=None))


async def sources_by_fact(tx: Tx, ids: Sequence[UUID], most: int) -> dict[UUID, list[FactSource]]:
    """The earliest messages and files of each, whether or not the caller may read them."""
    place = func.row_number().over(partition_by=FactSource.memory_id, order_by=(FactSource.said_at, FactSource.id))
    is_kept = or_(
        FactSource.message_id.is_not(None), FactSource.file_id.is_not(None), FactSource.sync_event_id.is_not(None)
    )
    numbered = select(FactSource, place.label("place")).where(among(FactSource.memory_id, ids), is_kept).subquery()
    source = aliased(FactSource, numbered)
    return await grouped(
        tx, select(source.memory_id, source).where(numbered.c.place <= most).order_by(numbered.c.place)
    )


async def first_message_by_fact(tx: Tx, ids: Sequence[UUID]) -> dict[UUID, Message]:
    """Of those that the caller may read."""
    query = select(FactSource.memory_id, Message).join(Message).where(among(FactSource.memory_id, ids))
    query = query.ext(distinct_on(FactSource.memory_id)).order_by(
        FactSource.memory_id, FactSource.said_at, FactSource.id
    )
    return dict((await tx.execute(query)).all())

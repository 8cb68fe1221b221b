"""An item's versions: each is a sync event, and passages that recall finds. Whoever writes here locks the space."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import ColumnElement, SelectBase, delete, select, update

from app.audit.meter import new_record
from app.audit.models import UsageKind
from app.audit.origin import Origin
from app.audit.usage import store_records
from app.connectors.models import Connection
from app.connectors.sync.items import Item
from app.connectors.sync.models import SyncEvent, SyncEventKind, SyncItem
from app.core.database import Tx, among
from app.core.fairness.pacing import paced
from app.core.models import new_id, now
from app.core.prepared import Inserter
from app.core.text.words import count_words
from app.memory import history, observers
from app.memory.models import FactSource, Memory, MemoryKind, Space, Supersession
from app.memory.spaces import owners_of
from app.memory.storing import store_memories

_insert_events = Inserter(SyncEvent)
_insert_supersessions = Inserter(Supersession)


@dataclass(frozen=True)
class Version:
    item: Item
    item_id: UUID
    event_id: UUID
    replaces: UUID | None
    """The event of the version before."""


async def record_versions(tx: Tx, connection: Connection, space: Space, versions: Sequence[Version]) -> None:
    author_id, at = None if space.end_user_id else connection.end_user_id, now()
    events = (
        {
            "id": each.event_id,
            "item_id": each.item_id,
            "kind": SyncEventKind.CHANGED if each.replaces else SyncEventKind.ADDED,
            "source_id": each.item.id,
            "title": each.item.title,
            "data": each.item.data,
            "arguments": each.item.arguments,
        }
        for each in versions
    )
    await _insert_events(
        tx, events, **owners_of(space), author_id=author_id, connection_id=connection.id, is_superseded=False
    )
    rows = [
        {
            "id": new_id(),
            "text": text,
            "sync_event_id": each.event_id,
            "occurred_at": each.item.occurred_at or at,
            "valid_from": at if each.replaces else None,
        }
        for each in versions
        for text in each.item.passages()
    ]
    passages = await store_memories(tx, space, rows, kind=MemoryKind.PASSAGE, author_id=author_id)
    first = {passage.sync_event_id: passage.id for passage in reversed(passages)}
    if successors := {each.replaces: first[each.event_id] for each in versions if each.replaces}:
        older = select(Memory.id, SyncEvent.id).join(SyncEvent).where(among(SyncEvent.id, successors))
        found = await tx.execute(older.where(Memory.space_id == space.id))
        links = ({"older_id": memory_id, "newer_id": successors[event_id]} for memory_id, event_id in found)
        await _insert_supersessions(tx, links, **owners_of(space), effective_at=at)
        await end_versions(tx, successors, is_superseded=True)
    for tell in observers.OF_PASSAGES:
        await tell(tx, space, passages)
    words = {"input_words": sum([count_words(each.text) async for each in paced(passages)]), "output_words": 0}
    await store_records(tx, [new_record(tx.caller, UsageKind.SYNC, Origin.of(connection)) | words])


async def end_versions(tx: Tx, event_ids: Collection[UUID], *, is_superseded: bool) -> None:
    """Each passage gets an end of its own, so that it stays history when its successor is erased or expires."""
    at, these = now(), among(SyncEvent.id, event_ids)
    await _lock_spaces(tx, these)
    await tx.execute(update(SyncEvent).where(these, SyncEvent.ended_at.is_(None)).values(ended_at=at))
    await tx.execute(update(SyncEvent).where(these).values(is_superseded=is_superseded))
    theirs = among(Memory.sync_event_id, event_ids)
    await tx.execute(update(Memory).where(theirs, Memory.stated_to.is_(None)).values(stated_to=at, stated_at=at))
    await history.settle(tx, await tx.scalars(select(Memory.id).where(theirs)))


async def delete_versions(tx: Tx, which: ColumnElement[bool]) -> None:
    """With their passages, and each fact that has no other source."""
    await _lock_spaces(tx, which)
    await tx.execute(delete(SyncEvent).where(which))


async def forget_connection(tx: Tx, connection_id: UUID) -> None:
    await delete_versions(tx, SyncEvent.connection_id == connection_id)
    await tx.execute(delete(FactSource).filter_by(connection_id=connection_id))


async def release_taught(tx: Tx, event_ids: SelectBase) -> None:
    """Let the facts that these events taught outlive them. Each source still says which connection it was."""
    taught = update(FactSource).where(FactSource.sync_event_id == SyncEvent.id, SyncEvent.id.in_(event_ids))
    await tx.execute(taught.values(sync_event_id=None, connection_id=SyncEvent.connection_id))


async def _lock_spaces(tx: Tx, which: ColumnElement[bool]) -> None:
    spaces = select(Space.id).where(Space.id.in_(select(SyncEvent.space_id).where(which)))
    await tx.execute(spaces.order_by(Space.id).with_for_update(key_share=True))


async def _keep_out(tx: Tx, memory: Memory) -> None:
    """A deleted passage's text is in its event too, and likely in the item's other versions, past and future."""
    if memory.sync_event_id:
        item_id = (await tx.get_row(SyncEvent, memory.sync_event_id)).item_id
        await delete_versions(tx, SyncEvent.item_id == item_id)
        await tx.execute(update(SyncItem).filter_by(id=item_id).values(is_deleted=True))


observers.OF_DELETED_MEMORY.append(_keep_out)

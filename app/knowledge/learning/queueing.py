"""Putting messages and files in line to be learned from, in the transaction that stores them."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from sqlalchemy import select

from app.conversations.models import Conversation, Message
from app.core.database import Tx
from app.core.fairness.pacing import paced
from app.core.models import new_id
from app.core.prepared import Inserter
from app.core.queue.jobs import JOBS
from app.files.models import File
from app.knowledge.learning.cutting import Piece, cut
from app.knowledge.learning.models import Exchange, ExchangePart, LearningStatus, Voice
from app.memory import observers
from app.memory.models import Memory, Space
from app.memory.spaces import list_spaces, open_space
from app.tenancy.models import Agent, MemorySharing
from app.tenancy.scope import Scope, resolve_scope

START_TURNS = "start_learning"
"""Reached by name, since that job learns what this module queues."""

_SOURCE_COLUMNS = {Conversation: "conversation_id", File: "file_id", None: "sync_event_id"}

_insert_exchanges = Inserter(Exchange)
_insert_parts = Inserter(ExchangePart)


def piece_of(message: Message) -> Piece:
    return Piece(Voice(message.role), message.text, message_id=message.id)


async def queue_messages(tx: Tx, space: Space, messages: Sequence[Message], *, is_bulk: bool = False) -> None:
    """For messages that were remembered in `space`, in the order said. Does nothing with no chat model.

    A bulk, such as an import, gives way to what is being said now.
    """
    if not tx.caller.has_chat_model:
        return
    threads: dict[UUID, list[Piece]] = {}
    for message in messages:
        threads.setdefault(message.conversation_id, []).append(piece_of(message))
    await queue_pieces(tx, space, Conversation, threads, is_bulk=is_bulk)


async def queue_passages(tx: Tx, space: Space, passages: Sequence[Memory]) -> None:
    if not tx.caller.has_chat_model:
        return
    files: dict[UUID, list[Piece]] = {}
    events: dict[UUID | None, dict[UUID, list[Piece]]] = {}
    for passage in passages:
        source_id = passage.file_id or passage.sync_event_id
        assert source_id
        sources = files if passage.file_id else events.setdefault(passage.author_id, {})
        sources.setdefault(source_id, []).append(Piece(Voice.FILE, passage.text, memory_id=passage.id))
    await queue_pieces(tx, space, File, files, is_bulk=True)
    for author_id, sources in events.items():
        await queue_pieces(tx, space, None, sources, is_bulk=True, author_id=author_id)


observers.OF_MESSAGES.append(queue_messages)
observers.OF_PASSAGES.append(queue_passages)


async def queue_pieces(
    tx: Tx,
    space: Space,
    kind: type[Conversation | File] | None,
    sources: Mapping[UUID, Sequence[Piece]],
    *,
    is_bulk: bool,
    author_id: UUID | None = None,
) -> None:
    """`sources` are the ids of conversations, of files or, with no `kind`, of sync events, each with its texts."""
    exchanges, parts = [], []
    for source_id, pieces in sources.items():
        # A member has one space for all agents.
        agent_id = space.agent_id or (kind and await tx.scalar(select(kind.agent_id).where(kind.id == source_id)))
        source = {_SOURCE_COLUMNS[kind]: source_id, "agent_id": agent_id or tx.caller.default_agent_id}
        async for own in paced(cut(pieces, tx.limits.settings.max_exchange_characters)):
            exchanges.append({"id": (exchange_id := new_id()), **source})
            parts += [part | {"exchange_id": exchange_id} for part in own]
    if not exchanges:
        return
    owners = {"client_id": space.client_id, "end_user_id": space.end_user_id or author_id}
    state = {
        "status": LearningStatus.QUEUED,
        "is_bulk": is_bulk,
        "is_requested": kind is None,  # a sync has fingerprints of its own, and an item may change back
        "attempts": 0,
        "facts_added": 0,
    }
    space_id = await _space_for_facts(tx, space)
    await _insert_exchanges(tx, exchanges, **owners, **state, space_id=space_id, source_space_id=space.id)
    await _insert_parts(tx, parts, **owners)
    await JOBS[START_TURNS].enqueue(tx, tx.caller.org_id)


async def _space_for_facts(tx: Tx, own: Space) -> UUID:
    if own.agent_id in (None, tx.caller.default_agent_id):
        return own.id
    if (await tx.get_row(Agent, own.agent_id)).memory_sharing != MemorySharing.SHARED:
        return own.id
    scope = Scope(agent_id=own.agent_id, client_id=own.client_id)
    place = await resolve_scope(tx, scope, writing=True, for_facts=True)
    # Not locked unless it is new, or all of the agent's users would observe one at a time.
    shared = [space for space in await list_spaces(tx, place) if space.end_user_id is None]
    return (shared[0] if shared else await open_space(tx, place, for_facts=True)).id

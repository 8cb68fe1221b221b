"""Messages as memories: observing them, and deleting them with what came from them."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import select

from app.audit.activity import note
from app.audit.models import ActivityKind
from app.audit.origin import Origin
from app.conversations import service as conversations
from app.conversations.models import Conversation, Message
from app.conversations.service import NewMessage
from app.core.bus import announce
from app.core.database import Tx
from app.core.queue.jobs import JOBS
from app.memory import observers
from app.memory.models import MemoryKind, Space
from app.memory.sources import release_facts
from app.memory.spaces import lock_spaces, open_space
from app.memory.storing import store_memories
from app.tenancy.scope import Scope, resolve_scope


async def observe(
    tx: Tx, scope: Scope, conversation_key: str | None, new: Sequence[NewMessage]
) -> tuple[Conversation, list[Message]]:
    """Store messages, and make each recallable as it was said."""
    conversations.check_messages(tx, new)
    place = await resolve_scope(tx, scope, writing=True)
    space = await open_space(tx, place)
    assert space.end_user_id
    conversation = await conversations.open_conversation(tx, place, space.end_user_id, conversation_key, room=len(new))
    messages = await conversations.append_messages(tx, conversation, new)
    await remember_messages(tx, space, messages)
    for tell in observers.OF_MESSAGES:
        await tell(tx, space, messages)
    return conversation, messages


async def remember_messages(tx: Tx, space: Space, messages: Sequence[Message]) -> None:
    await store_memories(tx, space, [memory_of(said) for said in messages], kind=MemoryKind.MESSAGE)


def memory_of(said: Message) -> dict[str, Any]:
    return {
        "text": said.text,
        "speaker": said.speaker,
        "occurred_at": said.occurred_at,
        "source_message_id": said.id,
        "conversation_id": said.conversation_id,
    }


async def delete_message(tx: Tx, message_id: UUID) -> None:
    """With its memory, and every fact that has no other source."""
    message = await tx.get_row(Message, message_id)
    await lock_spaces(tx, message.client_id, message.end_user_id)
    thread = await tx.get_row(Conversation, message.conversation_id)
    await note(tx, ActivityKind.MESSAGE_DELETED, Origin.of(message, agent_id=thread.agent_id))
    await remove_message(tx, message)
    if message.run_id:  # by name, as runs lie above this folder
        await JOBS["watch_run"].enqueue(tx, message.run_id)
    await announce(tx, message.end_user_id)


async def remove_message(tx: Tx, message: Message) -> None:
    """For a caller that has locked its spaces."""
    for tell in observers.OF_DELETED_MESSAGE:
        await tell(tx, message)
    await tx.delete_row(Message, message.id)
    await conversations.drop_raw_items(tx, [message.conversation_id])


async def delete_conversation(tx: Tx, conversation_id: UUID, *, forget_facts: bool) -> None:
    conversation = await tx.get_row(Conversation, conversation_id)
    await lock_spaces(tx, conversation.client_id, conversation.end_user_id)
    if not forget_facts:
        await release_facts(tx, select(Message.id).where(Message.conversation_id == conversation_id))
    await note(tx, ActivityKind.CONVERSATION_DELETED, Origin.of(conversation, conversation_id=conversation_id))
    await tx.delete_row(Conversation, conversation_id)
    await announce(tx, conversation.end_user_id)  # stops its runs, and their streams

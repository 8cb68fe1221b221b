"""Which earlier messages a model is shown again."""

from collections.abc import Sequence
from itertools import dropwhile
from typing import Any
from uuid import UUID

from sqlalchemy import or_, select

from app.agents.lifecycle import READABLE
from app.agents.models import Run, RunStatus
from app.conversations.models import Message, Role
from app.core.database import Tx
from app.core.prepared import Prepared, any_of
from app.memory.models import Memory
from app.settings import Settings

_REPLIES = Prepared(
    select(Message.id, Run.created_at, Run.read_ids)
    .join(Run)
    .where(Run.conversation_id == any_of("threads"), Message.role == Role.ASSISTANT)
)
_THREADS = Prepared(select(Message.conversation_id).where(Message.id == any_of("ids")).distinct())
_REWRITTEN = Prepared(
    select(Memory.id, Memory.rewritten_at).where(Memory.id == any_of("ids"), Memory.rewritten_at.is_not(None))
)


async def load_history(tx: Tx, settings: Settings, current: Message) -> list[Message]:
    """The thread's newest messages before `current` that fit the limits, oldest first."""
    query = (
        select(Message)
        .outerjoin(Run)
        .where(Message.conversation_id == current.conversation_id, Message.position < current.position)
        .where(Message.role != Role.TOOL, or_(Message.run_id.is_(None), Run.status == RunStatus.COMPLETED))
        .order_by(Message.position.desc())
        .limit(2 * settings.max_history_runs)
    )
    kept, room = [], settings.max_history_characters
    for message in await without_withheld(tx, (await tx.scalars(query)).all()):
        if (room := room - len(message.text)) < 0:
            break
        kept.append(message)
    # Some providers refuse a thread that opens with a reply.
    return list(dropwhile(lambda message: message.role == Role.ASSISTANT, reversed(kept)))


async def without_withheld(tx: Tx, messages: Sequence[Message]) -> list[Message]:
    """A reply may repeat what its model was shown. Once any of that is deleted, showing it would bring it back.

    That holds for the replies that were shown it in turn, in any thread.
    """
    replies: list[Any] = []
    seen: set[UUID] = set()
    threads = {message.conversation_id for message in messages if message.run_id}
    while threads:
        seen |= threads
        found = await _REPLIES.all(tx, threads=list(threads))
        quoted = await _THREADS.all(tx, ids=list({row_id for reply in found for row_id in reply.read_ids}))
        replies, threads = sorted(replies + found), {row.conversation_id for row in quoted} - seen
    read_ids = {row_id for reply in replies for row_id in reply.read_ids}
    gone = set(read_ids)
    for model in READABLE:
        gone -= await tx.existing(model, gone)
    rewritten = await _REWRITTEN.all(tx, ids=list(read_ids)) if read_ids else []
    for reply in replies:  # oldest first
        outdated = {memory.id for memory in rewritten if memory.rewritten_at > reply.created_at}
        if not (gone.isdisjoint(reply.read_ids) and outdated.isdisjoint(reply.read_ids)):
            gone.add(reply.id)
    return [message for message in messages if message.id not in gone]

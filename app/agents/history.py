"""Which of a thread's earlier messages a model is shown again."""

from collections.abc import Sequence
from itertools import dropwhile
from uuid import UUID

from sqlalchemy import or_, select

from app.agents.models import Run, RunStatus
from app.conversations.models import Message, Role
from app.core.database import Tx
from app.memory.models import Memory
from app.settings import Settings


async def load_history(tx: Tx, settings: Settings, current: Message) -> list[Message]:
    """The newest messages before `current` that fit the limits, oldest first."""
    query = (
        select(Message, Run)
        .outerjoin(Run)
        .where(Message.conversation_id == current.conversation_id, Message.position < current.position)
        .where(Message.role != Role.TOOL, or_(Message.run_id.is_(None), Run.status == RunStatus.COMPLETED))
        .order_by(Message.position.desc())
        .limit(2 * settings.max_history_runs)
    )
    rows = [(message, run) for message, run in await tx.execute(query)][::-1]
    withheld = await _withheld_replies(
        tx, [(message, run) for message, run in rows if run and message.role == Role.ASSISTANT]
    )
    kept, room = [], settings.max_history_characters
    for message, _ in reversed(rows):
        if message.id not in withheld:
            if (room := room - len(message.text)) < 0:
                break
            kept.append(message)
    # Some providers refuse a thread that opens with a reply.
    return list(dropwhile(lambda message: message.role == Role.ASSISTANT, reversed(kept)))


async def _withheld_replies(tx: Tx, replies: Sequence[tuple[Message, Run]]) -> set[UUID]:
    """A reply may repeat what its prompt held. Once any of that is deleted, replaying it would bring it back."""
    memory_ids = {row_id for _, run in replies for row_id in run.recalled_ids}
    message_ids = {row_id for _, run in replies for row_id in run.prompt_message_ids}
    gone = memory_ids - await tx.existing(Memory, memory_ids) | message_ids - await tx.existing(Message, message_ids)
    for reply, run in replies:
        if not gone.isdisjoint(run.recalled_ids + run.prompt_message_ids):
            gone.add(reply.id)
    return gone

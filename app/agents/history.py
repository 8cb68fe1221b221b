"""Which earlier messages a model is shown again."""

from collections.abc import Sequence
from itertools import dropwhile

from sqlalchemy import or_, select

from app.agents.lifecycle import READABLE
from app.agents.models import Run, RunStatus
from app.conversations.models import Message, Role
from app.core.database import Tx
from app.settings import Settings


async def load_history(tx: Tx, settings: Settings, current: Message) -> list[Message]:
    """The thread's newest messages before `current` that fit the limits, oldest first."""
    query = (
        select(Message, Run)
        .outerjoin(Run)
        .where(Message.conversation_id == current.conversation_id, Message.position < current.position)
        .where(Message.role != Role.TOOL, or_(Message.run_id.is_(None), Run.status == RunStatus.COMPLETED))
        .order_by(Message.position.desc())
        .limit(2 * settings.max_history_runs)
    )
    kept, room = [], settings.max_history_characters
    for message in reversed(
        await without_withheld(tx, [(message, run) for message, run in await tx.execute(query)][::-1])
    ):
        if (room := room - len(message.text)) < 0:
            break
        kept.append(message)
    # Some providers refuse a thread that opens with a reply.
    return list(dropwhile(lambda message: message.role == Role.ASSISTANT, reversed(kept)))


async def without_withheld(tx: Tx, said: Sequence[tuple[Message, Run | None]]) -> list[Message]:
    """A reply may repeat what its model was shown. Once any of that is deleted, showing it would bring it back."""
    replies = [(message, run) for message, run in said if run and message.role == Role.ASSISTANT]
    gone = {row_id for _, run in replies for row_id in run.read_ids} - {message.id for message, _ in said}
    for model in READABLE:
        gone -= await tx.existing(model, gone)
    for reply, run in replies:  # oldest first, since a reply that is withheld taints those that saw it
        if not gone.isdisjoint(run.read_ids):
            gone.add(reply.id)
    return [message for message, _ in said if message.id not in gone]

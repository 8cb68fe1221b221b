"""Taking back what one import added, and nothing that came before or after it."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import delete, select

from app.audit.activity import note
from app.audit.models import ActivityKind
from app.audit.origin import Origin
from app.conversations.models import Conversation, Message
from app.core.bus import announce
from app.core.context import Context
from app.core.database import Tx, among
from app.core.queue.jobs import job
from app.imports.models import Import, ImportMark, ImportStatus
from app.imports.service import end_import
from app.memory.messages import remove_message
from app.memory.models import Memory
from app.memory.spaces import lock_spaces

MARKS_PER_TRANSACTION = 50
TRANSACTIONS_PER_TURN = 20


async def undo_import(tx: Tx, import_id: UUID) -> Import:
    """Cancels it first, if it is under way."""
    row = await end_import(tx, import_id, ImportStatus.CANCELLED)
    if row.status not in (ImportStatus.UNDOING, ImportStatus.UNDONE):
        row.status = ImportStatus.UNDOING
        await take_back.enqueue(tx, row.id)
    return row


@job("undo_import", at_once=4)
async def take_back(ctx: Context, import_id: UUID) -> None:
    for _ in range(TRANSACTIONS_PER_TURN):
        async with ctx.write() as tx:
            row = await tx.scalar(select(Import).filter_by(id=import_id, status=ImportStatus.UNDOING))
            if row is None:
                return
            await lock_spaces(tx, row.client_id, row.end_user_id)
            some = select(ImportMark).filter_by(import_id=row.id).order_by(ImportMark.id).limit(MARKS_PER_TRANSACTION)
            if marks := (await tx.scalars(some)).all():
                await _delete_marked(tx, marks)
                continue
            row.status = ImportStatus.UNDONE
            await note(tx, ActivityKind.IMPORT_UNDONE, Origin.of(row))
            if row.end_user_id:
                await announce(tx, row.end_user_id)
            return
    async with ctx.write() as tx:
        await take_back.enqueue(tx, import_id)  # behind the others that wait


async def _delete_marked(tx: Tx, marks: Sequence[ImportMark]) -> None:
    conversation_ids = [mark.conversation_id for mark in marks if mark.conversation_id]
    message_ids = [message_id for mark in marks for message_id in mark.message_ids]
    await tx.execute(delete(ImportMark).where(among(ImportMark.id, (mark.id for mark in marks))))
    await tx.execute(delete(Memory).where(among(Memory.id, (mark.memory_id for mark in marks if mark.memory_id))))
    others = select(Message.conversation_id).where(
        among(Message.conversation_id, conversation_ids), ~among(Message.id, message_ids)
    )
    staying = set(await tx.scalars(others.distinct()))
    await _delete_from_threads(tx, [mark for mark in marks if mark.conversation_id in staying])
    # In one statement, where the cascade would take one for each message.
    await tx.execute(delete(Memory).where(among(Memory.source_message_id, message_ids)))
    await tx.execute(delete(Conversation).where(among(Conversation.id, set(conversation_ids) - staying)))


async def _delete_from_threads(tx: Tx, marks: Sequence[ImportMark]) -> None:
    """Those that stay, because they have messages from elsewhere too."""
    for mark in marks:
        for message in await tx.list_rows(Message, mark.message_ids):
            await remove_message(tx, message)

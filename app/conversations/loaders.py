from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import func, select, true
from sqlalchemy.orm import aliased

from app.conversations.models import Conversation, Message
from app.core.database import Tx, among
from app.core.paging import Page, Window


async def messages_by_conversation(tx: Tx, ids: Sequence[UUID], window: Window) -> dict[UUID, Page[Message]]:
    own = select(Message).where(Message.conversation_id == Conversation.id)
    message = aliased(Message, window.narrow(own, Message.position).lateral())
    query = select(message).select_from(Conversation).join(message, true()).where(among(Conversation.id, ids))
    found: dict[UUID, list[Message]] = {conversation_id: [] for conversation_id in ids}
    for row in await tx.scalars(query.order_by(message.position.desc() if window.from_end else message.position)):
        found[row.conversation_id].append(row)
    return {conversation_id: window.page(rows) for conversation_id, rows in found.items()}


async def message_counts_by_conversation(tx: Tx, ids: Sequence[UUID]) -> dict[UUID, int]:
    query = select(Message.conversation_id, func.count()).where(among(Message.conversation_id, ids))
    return {key: count for key, count in await tx.execute(query.group_by(Message.conversation_id))}  # noqa: C416

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import select

from app.agents.models import ToolCall
from app.conversations.models import Message, Role
from app.core.database import Tx, among


async def messages_by_run(tx: Tx, run_ids: Sequence[UUID], role: Role) -> dict[UUID, Message]:
    query = select(Message).where(among(Message.run_id, run_ids), Message.role == role)
    return {message.run_id: message for message in await tx.scalars(query) if message.run_id}


async def calls_by_run(tx: Tx, run_ids: Sequence[UUID]) -> dict[UUID, list[ToolCall]]:
    found: defaultdict[UUID, list[ToolCall]] = defaultdict(list)
    for call in await tx.scalars(select(ToolCall).where(among(ToolCall.run_id, run_ids)).order_by(ToolCall.position)):
        found[call.run_id].append(call)
    return found

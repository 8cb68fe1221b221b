from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import Select, select

from app.agents.models import Attachment, ToolCall
from app.conversations.models import Message, Role
from app.core.database import Tx, among
from app.files.models import File


async def messages_by_run(tx: Tx, run_ids: Sequence[UUID], role: Role) -> dict[UUID, Message]:
    query = select(Message).where(among(Message.run_id, run_ids), Message.role == role)
    return {message.run_id: message for message in await tx.scalars(query) if message.run_id}


async def calls_by_run(tx: Tx, run_ids: Sequence[UUID]) -> dict[UUID, list[ToolCall]]:
    found: defaultdict[UUID, list[ToolCall]] = defaultdict(list)
    for call in await tx.scalars(select(ToolCall).where(among(ToolCall.run_id, run_ids)).order_by(ToolCall.position)):
        found[call.run_id].append(call)
    return found


async def attached_files_by_run(tx: Tx, run_ids: Sequence[UUID]) -> dict[UUID, list[File]]:
    return await _files_by(tx, select(Attachment.run_id, File).join(File).where(among(Attachment.run_id, run_ids)))


async def written_files_by_run(tx: Tx, run_ids: Sequence[UUID]) -> dict[UUID, list[File]]:
    return await _files_by(tx, select(File.run_id, File).where(among(File.run_id, run_ids)))


async def _files_by(tx: Tx, query: Select[Any, File]) -> dict[UUID, list[File]]:
    found: defaultdict[UUID, list[File]] = defaultdict(list)
    for run_id, file in await tx.execute(query.order_by(File.id)):
        found[run_id].append(file)
    return found

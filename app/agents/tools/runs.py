import asyncio
from collections.abc import Sequence
from uuid import UUID

from pydantic import Field
from sqlalchemy import select

from app.agents.history import without_withheld
from app.agents.models import ApprovalLevel, Run, RunStatus
from app.agents.tools.base import Result, Tool
from app.agents.turn import Turn
from app.conversations.models import Message, Role
from app.core.database import Tx
from app.core.keys.ciphers import OrgKeys
from app.core.models import now
from app.memory.context_block import quote
from app.memory.ranking import Entry, Question, SpaceIndex, rank, terms_of

SEARCHED_MESSAGES = 1_000
SHOWN_MESSAGES = 10
MESSAGE_CHARACTERS = 2_000


class RunSearch(Tool):
    """Search, by words, what you and this user said to each other in earlier conversations."""

    tool_name = "run_search"
    default_level = ApprovalLevel.AUTOMATIC

    query: str = Field(description="Words that were probably used.", max_length=MESSAGE_CHARACTERS)

    async def look(self, turn: Turn) -> Result:
        query = (
            select(Message)
            .join(Run)
            .where(
                Run.end_user_id == turn.run.end_user_id,
                Run.agent_id == turn.run.agent_id,
                Run.status == RunStatus.COMPLETED,
                Message.role != Role.TOOL,
            )
        )
        async with turn.ctx.read() as tx:
            newest = await tx.scalars(query.order_by(Message.id.desc()).limit(SEARCHED_MESSAGES))
            messages = await without_withheld(tx, newest.all()[::-1])
        ids = await asyncio.to_thread(self._best, turn.ctx.caller.keys, messages)
        return Result("" if ids else "Nothing was found.", ids)

    def _best(self, keys: OrgKeys, messages: Sequence[Message]) -> list[UUID]:
        """A run's messages are not memories, so they have no index until this builds one."""
        index = SpaceIndex()
        index.put(
            Entry(
                position,
                said.conversation_id,
                said.occurred_at.timestamp(),
                terms_of(
                    said.text[:MESSAGE_CHARACTERS], speaker=said.role, occurred_at=said.occurred_at, hash=keys.hash_term
                ),
                None,
            )
            for position, said in enumerate(messages)
        )
        question = Question.parse(self.query, now=now(), hash=keys.hash_term)
        return [messages[each.position].id for each in rank(index, question, None, limit=SHOWN_MESSAGES)]

    async def show(self, tx: Tx, ids: Sequence[UUID]) -> str:
        messages = sorted(await without_withheld(tx, await tx.list_rows(Message, ids)), key=lambda said: said.id)
        return "".join(
            f"- [{said.occurred_at.date()}, {said.role.lower()}] {quote(said.text[:MESSAGE_CHARACTERS])}\n"
            for said in messages
        )

from collections.abc import Sequence
from uuid import UUID

from pydantic import Field

from app.agents.models import ApprovalLevel
from app.agents.tools.base import Result, Tool
from app.agents.turn import Turn
from app.core.database import Tx
from app.memory.changes import delete_in_scope
from app.memory.context_block import context_block
from app.memory.facts import NewFact, add_facts
from app.memory.models import Memory
from app.memory.recall import list_memories


class MemorySearch(Tool):
    """Search what you remember, by meaning and by words. Each result has a date and an id."""

    tool_name = "memory_search"
    default_level = ApprovalLevel.AUTOMATIC

    query: str = Field(description="A question, or a few words.")

    async def look(self, turn: Turn) -> Result:
        ids = await turn.recall(self.query)
        return Result("" if ids else "Nothing was found.", ids)

    async def show(self, tx: Tx, ids: Sequence[UUID]) -> str:
        return context_block(await list_memories(tx, ids))


class MemorySave(Tool):
    """Remember a fact for later conversations."""

    tool_name = "memory_save"
    default_level = ApprovalLevel.ASK

    text: str = Field(description="One short fact that makes sense by itself.")

    async def act(self, tx: Tx, turn: Turn) -> Result:
        [memory] = await add_facts(tx, turn.scope, [NewFact(self.text, source_message_id=turn.message.id)])
        return Result(f"Saved as {Memory.format_id(memory.id)}.")


class MemoryForget(Tool):
    """Delete one memory for good."""

    tool_name = "memory_forget"
    default_level = ApprovalLevel.ALWAYS_ASK

    id: str = Field(description="The memory's id, which starts with mem_.")

    async def act(self, tx: Tx, turn: Turn) -> Result:
        await delete_in_scope(tx, turn.scope, Memory.parse_id(self.id))
        return Result("Forgotten.")

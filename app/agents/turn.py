"""A run as its executor sees it."""

from dataclasses import dataclass
from uuid import UUID

from app.agents.models import Run
from app.conversations.models import Message
from app.core.context import Context
from app.memory.context_block import within_budget
from app.memory.recall import recall
from app.tenancy.models import Agent
from app.tenancy.scope import Scope

RECALLED_MEMORIES = 10
RECALLED_TOKENS = 4_000


@dataclass(frozen=True)
class Turn:
    ctx: Context
    """Its caller is pinned to the run's end user."""
    run: Run
    """As it was when the lease was taken."""
    message: Message
    agent: Agent

    @property
    def scope(self) -> Scope:
        return Scope(agent_id=self.run.agent_id, team_run_id=self.run.team_run_id)

    @property
    def owners(self) -> dict[str, UUID]:
        """The columns of a row that is part of this run."""
        return {"client_id": self.run.client_id, "end_user_id": self.run.end_user_id, "run_id": self.run.id}

    async def recall(self, query: str) -> list[UUID]:
        recalled = await recall(self.ctx, self.scope, query, limit=RECALLED_MEMORIES, run_id=self.run.id)
        return [hit.memory.id for hit in within_budget(recalled.hits, RECALLED_TOKENS)]

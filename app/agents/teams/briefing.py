"""What a step's agent is told of its team: the goal, who is in it, and the results so far."""

from typing import NamedTuple
from uuid import UUID

from sqlalchemy import select

from app.agents.history import without_withheld
from app.agents.models import Run
from app.agents.teams.models import TeamRun, TeamStep, TeamStepKind
from app.conversations.models import Message, Role
from app.core.database import Tx
from app.memory.context_block import quote
from app.tenancy.models import Agent

RESULT_CHARACTERS = 16_000


class Briefing(NamedTuple):
    text: str
    read_ids: list[UUID]


async def brief(tx: Tx, run: Run) -> Briefing:
    assert run.team_run_id
    team = await tx.get_row(TeamRun, run.team_run_id)
    names = {agent.id: quote(agent.name) for agent in await tx.list_rows(Agent, team.agent_ids)}
    done = await tx.execute(
        select(TeamStep, Message)
        .join(Message, Message.run_id == TeamStep.run_id)
        .where(TeamStep.team_run_id == team.id, TeamStep.kind == TeamStepKind.WORK, Message.role == Role.ASSISTANT)
        .order_by(TeamStep.position)
    )
    steps = {reply: step for step, reply in done}
    results = [(steps[reply], reply) for reply in await without_withheld(tx, list(steps))]
    lines = [
        f"Goal: {quote(team.goal)}",
        *(f"Agent {number}: {names[each]}" for number, each in enumerate(team.agent_ids, 1) if each in names),
        *(
            f"{names.get(step.agent_id)}, asked {quote(step.task)}, said {quote(reply.text[:RESULT_CHARACTERS])}"
            for step, reply in results
        ),
    ]
    intro = "You are one of a team. What you save to memory, and the files that you write, are shared within it."
    return Briefing("\n".join([intro, "<data>", *lines, "</data>"]), [reply.id for _, reply in results])

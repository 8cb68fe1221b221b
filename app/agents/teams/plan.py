"""Asking the lead agent for a plan, and reading its answer."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

PLAN_TASK = (
    "Plan how the team reaches the goal, in at most {most} steps, which run in order. Answer with JSON alone, as in "
    '[{{"agent": 1, "task": "what that agent is to do"}}]. Refer to each agent by its number.'
)
SUMMARY_TASK = "Sum up for the user what the team achieved toward the goal, from the results of the steps."
_WHOLE_GOAL = "Do your part toward the goal, building on the results so far."
_MOST_STARTS = 20


class Assignment(NamedTuple):
    agent_id: UUID
    task: str


def read_plan(reply: str, agent_ids: Sequence[UUID], *, most: int) -> list[Assignment]:
    """Prose or a code fence around the JSON does no harm. With no usable plan, each agent takes one turn."""
    starts = [at for at, character in enumerate(reply) if character == "["]
    for start in starts[:_MOST_STARTS]:
        with suppress(ValueError, RecursionError):
            steps = [_assignment(step, agent_ids) for step in json.JSONDecoder().raw_decode(reply, start)[0]]
            if steps:
                return steps[:most]
    return [Assignment(agent_id, _WHOLE_GOAL) for agent_id in agent_ids[:most]]


def _assignment(step: object, agent_ids: Sequence[UUID]) -> Assignment:
    match step:
        case {"agent": int(number) | str(number), "task": str(task)} if 1 <= int(number) <= len(agent_ids):
            if (task := task.replace("\0", "").encode(errors="replace").decode()).strip():
                return Assignment(agent_ids[int(number) - 1], task)
    raise ValueError("not a step")

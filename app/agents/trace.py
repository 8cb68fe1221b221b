"""A run's steps and tool calls so far, from which both its next prompt and its stream of events are built."""

from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import bindparam, select

from app.agents.models import RunStep, ToolCall
from app.core.database import Tx
from app.core.prepared import Prepared, columns_of

_STEPS = Prepared(select(*columns_of(RunStep)).where(RunStep.run_id == bindparam("run")).order_by(RunStep.number))
_CALLS = Prepared(select(*columns_of(ToolCall)).where(ToolCall.run_id == bindparam("run")).order_by(ToolCall.position))


@dataclass(frozen=True)
class Trace:
    steps: list[RunStep]
    calls: list[ToolCall]

    def calls_of(self, step: RunStep) -> list[ToolCall]:
        return [call for call in self.calls if call.step_id == step.id]


async def load_trace(tx: Tx, run_id: UUID) -> Trace:
    """The two statements see different moments, so read until the run has not moved on to another step between them."""
    steps = await _STEPS.all(tx, run=run_id)
    while True:
        calls, before = await _CALLS.all(tx, run=run_id), len(steps)
        steps = await _STEPS.all(tx, run=run_id)
        if len(steps) == before:
            return Trace(steps, calls)

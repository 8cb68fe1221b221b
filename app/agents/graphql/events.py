from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

import strawberry

from app.agents import models
from app.agents.events import Event, Kind, follow_run
from app.agents.graphql.types import Approval, Run, ToolCall
from app.agents.models import RunStatus
from app.core.graphql import Info, about, described


@strawberry.interface(description="Something that happened in a run.")
class RunEvent:
    cursor: str = described("Pass as `after` to go on from here.")


@strawberry.type(description="More of the model's text. The last step's deltas add up to the reply.")
class TextDelta(RunEvent):
    step: int = described("Counts the calls to the model from 1. A new step starts a new text.")
    text: str = described("What to append.")


@strawberry.type(description="The model asked to use a tool.")
class ToolCalled(RunEvent):
    tool_call: ToolCall = described("The call.")


@strawberry.type(description="The run paused until this is decided. The stream stays open.")
class ApprovalNeeded(RunEvent):
    approval: Approval = described("As it now is: in a replay it may have been decided.")


@strawberry.type(description="A tool call was carried out or refused.")
class ToolEnded(RunEvent):
    tool_call: ToolCall = described("The call.")


@strawberry.type(description="The run has a reply. This is the last event.")
class RunCompleted(RunEvent):
    run: Run = described("The run.")


@strawberry.type(description="The run failed. This is the last event.")
class RunFailed(RunEvent):
    run: Run = described("The run, with its `errorCode`.")


@strawberry.type(description="The run was cancelled. This is the last event.")
class RunCancelled(RunEvent):
    run: Run = described("The run.")


_ENDINGS: dict[str, type[RunCompleted | RunFailed | RunCancelled]] = {
    RunStatus.COMPLETED: RunCompleted,
    RunStatus.FAILED: RunFailed,
    RunStatus.CANCELLED: RunCancelled,
}
EVENT_TYPES = [TextDelta, ToolCalled, ApprovalNeeded, ToolEnded, *_ENDINGS.values()]


def _translate(event: Event) -> RunEvent:
    cursor = event.position.cursor
    if event.kind is Kind.TEXT:
        return TextDelta(cursor=cursor, step=event.step, text=event.text)
    if event.call is None:
        return _ENDINGS[event.run.status](cursor=cursor, run=Run.of(event.run))
    if event.kind is Kind.APPROVAL_NEEDED:
        return ApprovalNeeded(cursor=cursor, approval=Approval.of(event.call))
    return (ToolCalled if event.kind is Kind.TOOL_CALLED else ToolEnded)(
        cursor=cursor, tool_call=ToolCall.of(event.call)
    )


@strawberry.type
class RunSubscriptions:
    @strawberry.subscription(description="A run's events from its start, or from a cursor, until it ends.")
    async def run_events(
        self,
        info: Info,
        run_id: Annotated[
            strawberry.ID, about("The run. Start it with `wait: false` to see its text as it is written.")
        ],
        after: Annotated[str | None, about("The cursor of the last event that was received.")] = None,
    ) -> AsyncGenerator[RunEvent, None]:
        async with aclosing(follow_run(info.context, models.Run.parse_id(run_id), after)) as events:
            async for event in events:
                yield _translate(event)

"""Tool calls: deciding which need a person's leave, and carrying them out."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any

from pydantic import ValidationError
from sqlalchemy import select, update

from app.agents import lifecycle
from app.agents.models import ApprovalLevel, ApprovalStatus, Run, RunStep, StandingApproval, ToolCall
from app.agents.tools import TOOLS
from app.agents.tools.base import Result, Tool
from app.agents.turn import Turn
from app.audit.activity import note
from app.audit.models import ActivityKind
from app.audit.webhooks import publish
from app.core.bus import announce
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid
from app.core.models import now
from app.core.prepared import Inserter
from app.inference.gateway import RequestedCall, ToolSpec
from app.tenancy.models import Agent

MAX_CALLS_PER_STEP = 16

_insert_calls = Inserter(ToolCall)


def offered_tools(agent: Agent) -> list[ToolSpec]:
    return [_spec(tool) for tool in TOOLS.values() if tool.level(agent) is not ApprovalLevel.OFF]


@cache
def _spec(tool: type[Tool]) -> ToolSpec:
    schema = tool.model_json_schema()
    properties = {
        name: {key: value for key, value in field.items() if key != "title"}
        for name, field in schema["properties"].items()
    }
    parameters = {"type": "object", "properties": properties, "required": schema.get("required", [])}
    return ToolSpec(tool.tool_name, schema["description"], parameters)


async def record_calls(tx: Tx, turn: Turn, step: RunStep, requested: Sequence[RequestedCall], *, after: int) -> bool:
    """Store what the model asked for. Returns whether the run is now paused for approval."""
    if len(requested) > MAX_CALLS_PER_STEP:
        raise AppError(ErrorCode.LIMIT_EXCEEDED, f"The model asked for over {MAX_CALLS_PER_STEP} tool calls at once.")
    agent = await tx.get_row(Agent, turn.agent.id)  # a level may have been tightened while the model thought
    standing = await _standing(tx, turn)
    expires_at = now() + timedelta(hours=turn.ctx.settings.max_approval_hours)
    rows = []
    for position, call in enumerate(requested, after + 1):
        row = {"position": position, "call_id": call.id, "tool": call.name, "arguments": _decode(call.arguments)}
        with suppress(AppError):  # nobody is asked about a call that can only be refused
            if _must_ask(_parse(turn.run, agent, call.name, row["arguments"]), agent, standing):
                row |= {"approval": ApprovalStatus.PENDING, "expires_at": expires_at}
            row["permitted"] = True
        rows.append(row)
    calls = await _insert_calls(tx, rows, **turn.owners, step_id=step.id, permitted=False)
    if paused := any("approval" in row for row in rows):
        await lifecycle.pause(tx, turn.run, until=expires_at)
        await publish.approval_needed(tx, turn.run, calls)
    return paused


async def _standing(tx: Tx, turn: Turn) -> set[str]:
    covers = {"end_user_id": turn.run.end_user_id, "agent_id": turn.run.agent_id}
    return set(await tx.scalars(select(StandingApproval.tool).filter_by(**covers)))


def _must_ask(tool: Tool, agent: Agent, standing: set[str]) -> bool:
    level = tool.level(agent)
    return level is ApprovalLevel.ALWAYS_ASK or (level is ApprovalLevel.ASK and tool.tool_name not in standing)


def _decode(arguments: str) -> Any:
    """Malformed arguments are kept as the text that they were."""
    with suppress(ValueError, RecursionError):
        decoded = json.loads(arguments or "{}")
        if isinstance(decoded, dict) and not any(isinstance(value, dict | list) for value in decoded.values()):
            json.dumps(decoded, ensure_ascii=False, allow_nan=False).encode()  # refuses what could not be stored
            return {
                name: value.replace("\0", "") if isinstance(value, str) else value for name, value in decoded.items()
            }
    return arguments


def _parse(run: Run, agent: Agent, name: str, arguments: Any) -> Tool:
    tool = TOOLS.get(name)
    if tool is None or not run.uses_tools or tool.level(agent) is ApprovalLevel.OFF:
        raise invalid("There is no such tool.")
    try:
        return tool.model_validate(arguments)
    except ValidationError:
        raise invalid(f"The arguments must be a JSON object with just: {', '.join(tool.model_fields)}.") from None


async def carry_out(turn: Turn, call: ToolCall) -> None:
    """Run the stored arguments. A refusal is the call's result, so that the model can try something else."""
    ctx = turn.ctx
    try:
        if call.approval == ApprovalStatus.DENIED:
            raise AppError(ErrorCode.FORBIDDEN, "The user did not allow this. Do not try it again.")
        tool = _parse(turn.run, turn.agent, call.tool, call.arguments)
        if not call.permitted:  # it was off when it was asked for, so nobody has approved it
            raise invalid("There is no such tool.")
        if call.approval is None and tool.level(turn.agent) is not ApprovalLevel.AUTOMATIC:
            async with ctx.read() as tx:  # the run may have been paused for hours, on another call
                if _must_ask(tool, turn.agent, await _standing(tx, turn)):
                    raise AppError(ErrorCode.FORBIDDEN, "This has come to need approval. Call it again to ask.")
        looked = await tool.look(turn)
        async with ctx.write() as tx:
            result = looked or await tool.act(tx, turn)
            await _settle(tx, turn, call, result, succeeded=True)
            await note(tx, ActivityKind.TOOL_CALLED, lifecycle.origin_of(turn.run))
    except AppError as error:
        if error.code is ErrorCode.UNAVAILABLE:  # no answer to the call, so not one to give the model
            raise
        async with ctx.write() as tx:
            await _settle(tx, turn, call, Result(f"That failed. {error.message}"), succeeded=False)


async def _settle(tx: Tx, turn: Turn, call: ToolCall, result: Result, *, succeeded: bool) -> None:
    # Last, because a space is locked before a run. Without the lease, this undoes what the tool did.
    await lifecycle.hold(tx, turn.ctx.settings, turn.run)
    values = {"succeeded": succeeded, "note": result.note, "result_ids": list(result.ids)}
    await tx.execute(update(ToolCall).where(ToolCall.id == call.id).values(values))
    await announce(tx, turn.run.id)

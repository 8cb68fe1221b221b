"""Tool calls: deciding which need a person's leave, and carrying them out."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from sqlalchemy import select, update

from app.agents import lifecycle
from app.agents.models import ApprovalLevel, ApprovalStatus, RunStep, StandingApproval, ToolCall
from app.agents.tools.base import Result, Tool
from app.agents.tools.offers import Offer, list_offers
from app.agents.turn import Turn
from app.audit.activity import note
from app.audit.models import ActivityKind
from app.audit.webhooks import publish
from app.core.bus import announce
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid
from app.core.limits import Limits
from app.core.models import now
from app.core.prepared import Inserter
from app.core.text.json_text import mend_json
from app.inference.gateway import RequestedCall
from app.tenancy.models import Agent

MAX_CALLS_PER_STEP = 16
_UNDER_WAY = "The call was sent, and has not been answered."

_insert_calls = Inserter(ToolCall)


async def record_calls(tx: Tx, turn: Turn, step: RunStep, requested: Sequence[RequestedCall], *, after: int) -> bool:
    """Store what the model asked for. Returns whether the run is now paused for approval."""
    if len(requested) > MAX_CALLS_PER_STEP:
        raise AppError(ErrorCode.LIMIT_EXCEEDED, f"The model asked for over {MAX_CALLS_PER_STEP} tool calls at once.")
    agent = await tx.get_row(Agent, turn.agent.id)  # a level may have been tightened while the model thought
    offers, standing = await list_offers(tx, turn.run, agent), await _standing(tx, turn)
    expires_at = now() + timedelta(hours=turn.ctx.settings.max_approval_hours)
    rows = []
    for position, call in enumerate(requested, after + 1):
        arguments = _decode(tx.limits, call.arguments)
        row = {"position": position, "call_id": call.id, "tool": call.name, "arguments": arguments}
        with suppress(AppError, KeyError):  # nobody is asked about a call that can only be refused
            offers[call.name].parse(arguments)
            if _must_ask(offers[call.name], standing):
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


def _must_ask(offer: Offer, standing: set[str]) -> bool:
    level = offer.level
    return level is ApprovalLevel.ALWAYS_ASK or (level is ApprovalLevel.ASK and offer.spec.name not in standing)


def _decode(limits: Limits, arguments: str) -> Any:
    """Malformed arguments are kept as the text that they were."""
    with suppress(ValueError, RecursionError, AppError):
        if isinstance(decoded := json.loads(mend_json(arguments or "{}")), dict):
            limits.check_depth("arguments", decoded)
            json.dumps(decoded, ensure_ascii=False, allow_nan=False).encode()  # refuses what could not be stored
            return decoded
    return arguments


async def carry_out(turn: Turn, call: ToolCall) -> None:
    """Run the stored arguments. A refusal is the call's result, so that the model can try something else."""
    ctx = turn.ctx
    try:
        tool = await _admit(turn, call)
        if tool.reaches_out:
            async with ctx.write() as tx:
                await _store(tx, turn, call, note=_UNDER_WAY)
        looked = await tool.look(turn)
        async with ctx.write() as tx:
            result = looked or await tool.act(tx, turn)
            await _settle(tx, turn, call, result)
            await note(tx, ActivityKind.TOOL_CALLED, lifecycle.origin_of(turn.run))
    except AppError as error:
        if error.code is ErrorCode.UNAVAILABLE:  # no answer to the call, so not one to give the model
            raise
        async with ctx.write() as tx:
            await _settle(tx, turn, call, Result(f"That failed. {error.message}", succeeded=False))


async def _admit(turn: Turn, call: ToolCall) -> Tool:
    """Asked afresh, since the run may have been paused for hours, or have lost its server."""
    if call.approval == ApprovalStatus.DENIED:
        raise AppError(ErrorCode.FORBIDDEN, "The user did not allow this. Do not try it again.")
    if call.note == _UNDER_WAY:
        raise invalid("The server stopped during this call, so it may or may not have taken effect. Tell the user.")
    async with turn.ctx.read() as tx:
        offer = (await list_offers(tx, turn.run, turn.agent)).get(call.tool)
        tool = offer and offer.parse(call.arguments)
        if not (offer and tool and call.permitted):  # if it was off when it was asked for, nobody has approved it
            raise invalid("There is no such tool.")
        if call.approval is None and _must_ask(offer, await _standing(tx, turn)):
            raise AppError(ErrorCode.FORBIDDEN, "This has come to need approval. Call it again to ask.")
    return tool


async def _settle(tx: Tx, turn: Turn, call: ToolCall, result: Result) -> None:
    await _store(tx, turn, call, succeeded=result.succeeded, note=result.note, result_ids=list(result.ids))
    await announce(tx, turn.run.id)


async def _store(tx: Tx, turn: Turn, call: ToolCall, **values: Any) -> None:
    # Last, because a space is locked before a run. Without the lease, this undoes what the tool did.
    await lifecycle.hold(tx, turn.ctx.settings, turn.run)
    await tx.execute(update(ToolCall).where(ToolCall.id == call.id).values(values))

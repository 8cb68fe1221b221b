"""Starting, resuming and cancelling runs.

A run is executed by the process that started it, with no queue in between. A job watches over it, to take it up if
that process dies, and to end it when its approvals expire.
"""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from sqlalchemy import Select, bindparam, select

from app.agents import lifecycle
from app.agents.attachments import attach
from app.agents.loop import execute
from app.agents.models import Run, RunStatus
from app.audit.meter import Meter
from app.audit.models import UsageKind
from app.conversations import service as conversations
from app.conversations.models import Message, Role
from app.core.background import Background
from app.core.caller import Caller
from app.core.context import Context
from app.core.database import Tx, narrowed
from app.core.errors import AppError, ErrorCode
from app.core.fairness.rooms import Rooms
from app.core.models import now
from app.core.prepared import Inserter, Prepared
from app.core.queue.jobs import job
from app.inference.gateway import Capability, Gateway
from app.tenancy.models import Agent, EndUser
from app.tenancy.scope import Place, Scope, ensure_end_user, owned_within, resolve_scope

_MODEL = Prepared(select(Agent.model).where(Agent.id == bindparam("agent")))
_insert_runs = Inserter(Run)


async def create_run(
    ctx: Context,
    scope: Scope,
    message: str,
    *,
    conversation_key: str | None,
    thread_history: bool,
    wait: bool,
    file_ids: Sequence[UUID] = (),
) -> Run:
    ctx.limits.check_text("message", message)
    ctx.use(Rooms).runs.check(ctx.caller)
    async with ctx.write() as tx:
        place = await resolve_scope(tx, scope, writing=True)
        run = await start_run(
            ctx, tx, place, message, key=conversation_key, thread_history=thread_history, file_ids=file_ids
        )
    return await launch(ctx, run, place, message, wait=wait)


async def launch(ctx: Context, run: Run, place: Place, message: str, *, wait: bool) -> Run:
    """Count a run that was just started and committed, and set it going."""
    await ctx.use(Meter).charge(ctx.caller, UsageKind.RUN_CREATE, lifecycle.origin_of(run), [message])
    assert place.ref
    return await set_going(ctx, run, place.ref, wait=wait)


async def start_run(
    ctx: Context,
    tx: Tx,
    place: Place,
    message: str,
    *,
    key: str | None = None,
    thread_history: bool = False,
    uses_tools: bool = True,
    file_ids: Sequence[UUID] = (),
    job_run_id: UUID | None = None,
) -> Run:
    """Store a run and its message, with a lease for `set_going` to use after the commit."""
    await ctx.use(Gateway).check(tx, Capability.CHAT, model=(await _MODEL.first(tx, agent=place.agent_id)).model)
    end_user_id = await ensure_end_user(tx, place)
    thread = await conversations.open_conversation(tx, place, end_user_id, key, room=1, job_run_id=job_run_id)
    rows: list[Run] = await _insert_runs(
        tx,
        [lifecycle.new_leg(ctx.settings)],
        client_id=place.client_id,
        end_user_id=end_user_id,
        agent_id=place.agent_id,
        conversation_id=thread.id,
        team_run_id=place.team_run_id,
        job_run_id=job_run_id,
        thread_history=thread_history,
        uses_tools=uses_tools,
        read_ids=list(file_ids),
    )
    [run] = rows
    await attach(ctx, tx, run, file_ids)
    await conversations.append_messages(tx, thread, [conversations.NewMessage(message)], run_id=run.id)
    await watch_over(tx, run)
    return run


async def set_going(ctx: Context, run: Run, ref: str, *, wait: bool) -> Run:
    """Execute a run whose new lease has just been committed. It goes on if the caller hangs up."""
    on_behalf = Context(ctx.runtime, ctx.caller.as_end_user(run.client_id, ref))
    task = ctx.use(Background).start(execute(on_behalf, run, stream=not wait))
    task.add_done_callback(ctx.use(Rooms).runs.place_for(ctx.caller).leave)
    if not wait:
        return run
    await asyncio.wait([task])
    if stopped := await ctx.find(Run, run.id):
        return stopped
    run.status = RunStatus.CANCELLED  # its conversation was deleted or erased meanwhile
    return run


async def watch_over(tx: Tx, run: Run) -> None:
    await watch_run.enqueue(tx, run.id, delay=max((run.lease_ends_at or run.deadline_at) - now(), timedelta()))


@job("watch_run")
async def watch_run(ctx: Context, run_id: UUID) -> None:
    async with ctx.write() as tx:
        run = await tx.scalar(
            select(Run).where(Run.id == run_id, Run.ended_at.is_(None)).with_for_update(key_share=True)
        )
        if run is None:
            return
        if not await tx.scalar(select(Message.id).filter_by(run_id=run.id, role=Role.USER)):
            await lifecycle.end(tx, run.id, RunStatus.FAILED, lifecycle.message_is_gone())
            return
        is_due = (run.lease_ends_at or run.deadline_at) <= now()
        if is_due and run.status == RunStatus.AWAITING_APPROVAL:
            await lifecycle.end(tx, run.id, RunStatus.CANCELLED, "Nobody decided on its tool calls in time.")
            return
        if is_due and run.deadline_at <= now():
            await lifecycle.end(
                tx,
                run.id,
                RunStatus.FAILED,
                AppError(ErrorCode.UNAVAILABLE, "The server stopped during this run. Start another."),
            )
            return
        if is_due:
            run.assign(lifecycle.new_lease(ctx.settings))
        await watch_over(tx, run)
        ref = (await tx.get_row(EndUser, run.end_user_id)).ref
    if is_due:
        await set_going(ctx, run, ref, wait=False)


async def cancel_run(tx: Tx, run_id: UUID) -> Run:
    """A run that has ended stays as it is."""
    await tx.get_row(Run, run_id, lock=True)
    await lifecycle.end(tx, run_id, RunStatus.CANCELLED)
    return await tx.get_row(Run, run_id, lock=True)


def select_runs(caller: Caller, scope: Scope, conversation_id: UUID | None, status: RunStatus | None) -> Select[Run]:
    query = select(Run).where(*owned_within(caller, scope, Run.end_user_id))
    return narrowed(query, agent_id=scope.agent_id, conversation_id=conversation_id, status=status)

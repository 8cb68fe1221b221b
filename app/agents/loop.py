"""Executing a run: ask the model, carry out its tool calls, and ask again, until it replies or must wait.

All state is in the database, so any process can take the run up at any point. No transaction is open while the
model thinks.
"""

import asyncio
from contextlib import nullcontext, suppress
from functools import partial
from uuid import UUID

from sqlalchemy import bindparam, select, update

from app.agents import lifecycle
from app.agents.attachments import describe_attached_images
from app.agents.calls import carry_out, record_calls
from app.agents.learning import queue_run
from app.agents.lifecycle import LeaseLost
from app.agents.models import Run, RunStatus, RunStep
from app.agents.prompt import Prompt, build_prompt
from app.agents.streaming import streaming_into
from app.agents.tools.offers import list_offers
from app.agents.trace import Trace, load_trace
from app.agents.turn import Turn
from app.conversations import service as conversations
from app.conversations.models import Message, Role
from app.core.bus import Bus, announce
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode
from app.core.failures import explain
from app.core.logs import log_under
from app.core.models import now
from app.core.prepared import Inserter, Prepared, columns_of
from app.core.text.words import count_tokens
from app.inference.gateway import Gateway, Reply
from app.memory.messages import remember_messages
from app.memory.spaces import open_space
from app.tenancy.models import Agent
from app.tenancy.scope import resolve_scope

_CUT_OFF = "The reply was cut off, by FORGETWELL_MAX_REPLY_TOKENS or by the provider."
_MESSAGE = Prepared(select(*columns_of(Message)).where(Message.run_id == bindparam("run"), Message.role == Role.USER))
_AGENT = Prepared(select(*columns_of(Agent)).where(Agent.id == bindparam("agent")))
_NOTE_READ = Prepared(
    update(Run)
    .where(Run.id == bindparam("run"))
    .values(recalled_ids=bindparam("recalled_ids"), read_ids=bindparam("read_ids"))
)
_CLOSE_STEP = Prepared(
    update(RunStep)
    .where(RunStep.id == bindparam("step"))
    .values({name: bindparam(name) for name in ("text", "echo", "tokens")})
    .returning(RunStep.id)
)
_insert_steps = Inserter(RunStep)


async def execute(ctx: Context, run: Run, *, stream: bool) -> None:
    """`run` carries a lease that was just taken, and `ctx` is pinned to its end user."""
    log_under(run_id=run.id)
    ctx.before_sending = partial(lifecycle.require_lease, run)
    with suppress(LeaseLost), ctx.use(Bus).listening(run.end_user_id) as changed:
        try:
            await _supervise(ctx, run, changed, asyncio.create_task(_converse(ctx, run, stream)))
        except LeaseLost:
            raise
        except Exception as error:
            async with ctx.write() as tx:
                await lifecycle.hold(tx, ctx.settings, run)
                await lifecycle.end(tx, run.id, RunStatus.FAILED, explain(error))


async def _supervise(ctx: Context, run: Run, changed: asyncio.Event, work: asyncio.Task[None]) -> None:
    """Keeps the lease while the work goes on, and drops a model call at once when the run is cancelled or erased."""
    work.add_done_callback(lambda _: changed.set())
    try:
        while True:
            seconds_left = (run.deadline_at - now()).total_seconds()
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), min(seconds_left, ctx.settings.run_lease_seconds / 3))
            changed.clear()
            if work.done():
                return work.result()
            if now() >= run.deadline_at:
                raise AppError(ErrorCode.PROVIDER_FAILED, "The run did not end within FORGETWELL_MAX_RUN_SECONDS.")
            async with ctx.write() as tx:
                await lifecycle.hold(tx, ctx.settings, run)
    finally:
        work.cancel()
        await asyncio.wait([work])
        work.cancelled() or work.exception()  # whatever it raised on its way out is of no interest


async def _converse(ctx: Context, run: Run, stream: bool) -> None:
    await describe_attached_images(ctx, run)
    recalled_ids = run.recalled_ids
    while True:
        async with ctx.read() as tx:
            message, agent = await _MESSAGE.first(tx, run=run.id), await _AGENT.first(tx, agent=run.agent_id)
            trace = Trace([], []) if recalled_ids is None else await load_trace(tx, run.id)
        if message is None or agent is None:
            raise lifecycle.message_is_gone()
        turn = Turn(ctx, run, message, agent)
        if waiting := next((call for call in trace.calls if call.succeeded is None), None):
            await carry_out(turn, waiting)
            continue
        if recalled_ids is None:
            recalled_ids = await turn.recall(message.text)
        if await _take_step(turn, recalled_ids, trace, stream):
            return


async def _take_step(turn: Turn, recalled_ids: list[UUID], trace: Trace, stream: bool) -> bool:
    """One call to the model. Returns whether the run has ended or paused."""
    ctx, run, settings = turn.ctx, turn.run, turn.ctx.settings
    finished = {call.step_id for call in trace.calls}  # a step that a crash cut short does not count
    ctx.limits.check("The number of steps that the run needs", len(finished) + 1, "max_run_steps")
    async with ctx.write() as tx:
        # Read and recorded inside the fence: an erasure either came first, or will find this run and cancel it.
        held = await lifecycle.hold(tx, settings, run)
        prompt = await build_prompt(tx, turn, recalled_ids, trace)
        offers = await list_offers(tx, run, turn.agent)
        expected_tokens = _estimate_tokens(prompt)
        ctx.limits.check(
            "The run's tokens", sum(step.tokens for step in trace.steps) + expected_tokens, "max_run_tokens"
        )
        await _NOTE_READ.all(
            tx, run=run.id, recalled_ids=recalled_ids, read_ids=list(prompt.read_ids.union(held.read_ids))
        )
        first = {"number": len(trace.steps) + 1, "message_id": turn.message.id, "text": "", "tokens": expected_tokens}
        [step] = await _insert_steps(tx, [first], **turn.owners)

    async with streaming_into(turn, step) if stream else nullcontext() as on_text:
        reply = await ctx.use(Gateway).chat(
            ctx,
            prompt.messages,
            record_ids=prompt.read_ids.union(held.read_ids),
            model=turn.agent.model,
            tools=[offer.spec for offer in offers.values()],
            max_output_tokens=settings.max_reply_tokens,
            on_text=on_text,
            origin=lifecycle.origin_of(run),
        )

    tokens = (reply.usage.input_tokens or expected_tokens) + (reply.usage.output_tokens or count_tokens(reply.text))
    async with ctx.write() as tx:
        if not reply.tool_calls:
            await _store_reply(tx, turn, trace, reply)
        await lifecycle.hold(tx, settings, run)
        text, echo = (reply.text, reply.echo) if reply.tool_calls else (None, None)
        if not await _CLOSE_STEP.first(tx, step=step.id, text=text, echo=echo, tokens=tokens):
            raise lifecycle.message_is_gone()
        if not reply.tool_calls:
            await lifecycle.end(tx, run.id, RunStatus.COMPLETED, _CUT_OFF if reply.is_cut_off else None)
            return True
        await announce(tx, run.id)
        return await record_calls(tx, turn, step, reply.tool_calls, after=len(trace.calls))


async def _store_reply(tx: Tx, turn: Turn, trace: Trace, reply: Reply) -> None:
    """Locks are taken in every writer's order: space, conversation, run."""
    # A team's work stays within the team run, and a job's prompt is nothing that the user has just said.
    learns = turn.agent.learns_from_runs and not (turn.run.team_run_id or turn.run.job_run_id)
    space = await open_space(tx, await resolve_scope(tx, turn.scope, writing=True)) if learns else None
    thread = await conversations.make_room(tx, turn.run.conversation_id, room=1)
    said = [conversations.NewMessage(reply.text, Role.ASSISTANT)]
    [stored] = await conversations.append_messages(tx, thread, said, run_id=turn.run.id)
    if space:
        # Not the reply, which may repeat a memory, and as a memory itself would outlive that one's deletion.
        await remember_messages(tx, space, [turn.message])
        await queue_run(tx, space, turn, trace, stored)


def _estimate_tokens(prompt: Prompt) -> int:
    return sum(count_tokens(content) for message in prompt.messages if isinstance(content := message["content"], str))

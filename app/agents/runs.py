"""A run: recall, ask the chat model, and store the exchange. No transaction is open while the model thinks."""

import asyncio
from collections.abc import Collection
from datetime import timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import Uuid, any_, bindparam, select, update
from sqlalchemy.dialects.postgresql import ARRAY

from app.agents.history import load_history
from app.agents.models import UNFINISHED, Run, RunStatus
from app.agents.prompt import build_prompt
from app.conversations import service as conversations
from app.conversations.models import Conversation, Message, Role
from app.conversations.service import NewMessage
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode
from app.core.failures import explain
from app.core.jobs import job
from app.core.models import now
from app.core.prepared import Prepared
from app.inference.gateway import Capability, Gateway
from app.memory.context_block import within_budget
from app.memory.models import Memory
from app.memory.recall import recall
from app.tenancy.models import EndUser
from app.tenancy.scope import Scope, ensure_end_user, resolve_scope

RECALLED_MEMORIES = 10
RECALLED_TOKENS = 4_000


async def create_run(
    ctx: Context, scope: Scope, message: str, *, conversation_key: str | None, thread_history: bool, wait: bool
) -> Run:
    ctx.limits.check_text("message", message)
    async with ctx.read() as tx:
        place = await resolve_scope(tx, scope, writing=True)
    await ctx.use(Gateway).check(ctx, Capability.CHAT)
    async with ctx.write() as tx:
        end_user_id = await ensure_end_user(tx, place)
        thread = await conversations.open_conversation(tx, place, end_user_id, conversation_key, room=1)
        run = Run(
            client_id=place.client_id,
            end_user_id=end_user_id,
            conversation_id=thread.id,
            status=RunStatus.QUEUED,
            thread_history=thread_history,
            error_code=None,
            error_message=None,
            ended_at=None,
        )
        await tx.insert(run)
        await conversations.append_messages(tx, thread, [NewMessage(message)], run_id=run.id)
        await abandon_run.enqueue(tx, run.id, delay=timedelta(seconds=ctx.settings.max_run_seconds + 5))
        if not wait:
            await execute_run.enqueue(tx, run.id)
    if not wait:
        return run
    await execute_run.run(ctx, run.id)
    if ended := await ctx.find(Run, run.id):
        return ended
    run.status = RunStatus.CANCELLED  # its conversation was deleted or erased meanwhile
    return run


@job("execute_run")
async def execute_run(ctx: Context, run_id: UUID) -> None:
    try:
        async with asyncio.timeout(ctx.settings.max_run_seconds):
            await _converse(ctx, run_id)
    except TimeoutError:
        await _fail(
            ctx,
            run_id,
            AppError(ErrorCode.PROVIDER_FAILED, "The model did not answer within FORGETWELL_MAX_RUN_SECONDS."),
        )
    except Exception as error:
        await _fail(ctx, run_id, explain(error))


@job("abandon_run")
async def abandon_run(ctx: Context, run_id: UUID) -> None:
    await _fail(ctx, run_id, AppError(ErrorCode.UNAVAILABLE, "The server stopped during this run. Start another."))


async def _converse(ctx: Context, run_id: UUID) -> None:
    async with ctx.read() as tx:
        query = (
            select(Message, Conversation, EndUser.ref)
            .join_from(Message, Conversation)
            .join(EndUser)
            .where(Message.run_id == run_id, Message.role == Role.USER)
        )
        if not (found := (await tx.execute(query)).first()):
            raise AppError(ErrorCode.NOT_FOUND, "The run's message was deleted before it was answered.")
        message, thread, ref = found
    recalled = await recall(ctx, Scope(ref, thread.agent_id, thread.client_id), message.text, limit=RECALLED_MEMORIES)

    async with ctx.write() as tx:
        if not (run := await _advance(tx, run_id, RunStatus.RUNNING)):
            return
        # Checked and recorded inside the fence: an erasure either came first, or will find this run and cancel it.
        present = await tx.existing(Memory, [hit.memory.id for hit in recalled.hits])
        hits = within_budget([hit for hit in recalled.hits if hit.memory.id in present], RECALLED_TOKENS)
        messages = [*(await load_history(tx, ctx.settings, message) if run.thread_history else ()), message]
        run.recalled_ids = [hit.memory.id for hit in hits]
        run.prompt_message_ids = [each.id for each in messages]

    reply = await ctx.use(Gateway).chat(ctx, build_prompt(hits, messages))
    async with ctx.write() as tx:
        thread = await conversations.make_room(tx, thread.id, room=1)
        if await _advance(tx, run_id, RunStatus.COMPLETED, ended_at=now()):
            await conversations.append_messages(tx, thread, [NewMessage(reply.text, Role.ASSISTANT)], run_id=run_id)


async def _advance(tx: Tx, run_id: UUID, status: RunStatus, **values: Any) -> Run | None:
    """None if the run has ended or is gone, in which case nothing more may be done for it."""
    unfinished = update(Run).where(Run.id == run_id, Run.status.in_(UNFINISHED))
    return await tx.scalar(unfinished.values(status=status, **values).returning(Run))


async def _fail(ctx: Context, run_id: UUID, error: AppError) -> None:
    async with ctx.write() as tx:
        await _advance(tx, run_id, RunStatus.FAILED, error_code=error.code, error_message=error.message, ended_at=now())


_READ_ANY = (
    Run.end_user_id == any_(bindparam("end_users", type_=ARRAY(Uuid))),
    Run.recalled_ids.overlap(bindparam("memories", type_=ARRAY(Uuid))),
)
_READERS = Prepared(select(Run.id, Run.status).where(*_READ_ANY))


async def cancel_runs_that_read(tx: Tx, memory_ids: Collection[UUID], end_user_ids: Collection[UUID]) -> int:
    """Cancel the unfinished runs that were shown these memories, and return how many had already replied."""
    readers = await _READERS.all(tx, memories=list(memory_ids), end_users=list(end_user_ids))
    for run in readers:
        if run.status in UNFINISHED:
            await _advance(tx, run.id, RunStatus.CANCELLED, ended_at=now())
    return sum(run.status == RunStatus.COMPLETED for run in readers)

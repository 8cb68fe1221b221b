"""Seeing how learning goes, and asking for more of it."""

from collections.abc import Sequence
from enum import StrEnum
from uuid import UUID

from sqlalchemy import ColumnElement, Select, exists, func, or_, select, update

from app.conversations.models import Message, Role
from app.core.caller import Caller
from app.core.context import Context
from app.core.database import Tx, narrowed
from app.core.queue.jobs import job
from app.inference.gateway import Capability, Gateway
from app.knowledge.learning.models import UNDER_WAY, Exchange, ExchangePart, LearningStatus
from app.knowledge.learning.queueing import queue_messages, queue_passages
from app.knowledge.learning.turns import start_learning
from app.memory.models import Memory, MemoryKind, Space
from app.tenancy.scope import Scope, owned_within

BATCH = 500


class Backlog(StrEnum):
    FAILED = "FAILED"
    UNLEARNED = "UNLEARNED"
    KEPT = "KEPT"


def _within(caller: Caller, scope: Scope) -> list[ColumnElement[bool]]:
    if scope.is_of_members:
        return [Exchange.space_id.in_(_select_spaces(caller, scope))]
    conditions = owned_within(caller, scope, Exchange.end_user_id)
    return conditions if scope.agent_id is None else [*conditions, Exchange.agent_id == scope.agent_id]


def _select_spaces(caller: Caller, scope: Scope) -> Select[UUID]:
    owned = owned_within(caller, scope, Space.end_user_id)  # which also checks the scope
    if scope.is_of_members:
        return select(Space.id).filter_by(client_id=caller.members_client_id, end_user_id=None, team_id=scope.team_id)
    return narrowed(select(Space).where(*owned), agent_id=scope.agent_id).with_only_columns(Space.id)


def select_exchanges(caller: Caller, scope: Scope, **equal: object) -> Select[Exchange]:
    return narrowed(select(Exchange).where(*_within(caller, scope)), **equal)


async def count_exchanges(tx: Tx, scope: Scope) -> dict[LearningStatus, int]:
    query = select(Exchange.status, func.count()).where(*_within(tx.caller, scope)).group_by(Exchange.status)
    found = dict((await tx.execute(query)).all())
    return {status: found.get(status, 0) for status in LearningStatus}


async def learn_again(ctx: Context, exchange_id: UUID) -> Exchange:
    async with ctx.write() as tx:
        await tx.get_row(Exchange, exchange_id)
        await ctx.use(Gateway).check(tx, Capability.CHAT)
        await _queue_again(tx, [Exchange.id == exchange_id], is_bulk=False, is_requested=True)
        return await tx.get_row(Exchange, exchange_id, lock=True)


async def queue_backlog(ctx: Context, scope: Scope, backlog: Backlog) -> int:
    """Returns how many exchanges were queued again, or how many messages and passages will be."""
    if scope.is_of_members:
        ctx.caller.require_admin()
    within = _within(ctx.caller, scope)
    async with ctx.write() as tx:
        await ctx.use(Gateway).check(tx, Capability.CHAT)
        match backlog:
            case Backlog.FAILED:
                return await _queue_again(tx, [*within, Exchange.status == LearningStatus.FAILED], is_bulk=True)
            case Backlog.KEPT:
                not_twice = Exchange.status != LearningStatus.DUPLICATE
                return await _queue_again(tx, [*within, not_twice], is_bulk=True, is_requested=True)
            case Backlog.UNLEARNED:
                return await _queue_unlearned(tx, scope)


async def _queue_again(tx: Tx, conditions: Sequence[ColumnElement[bool]], **flags: bool) -> int:
    fresh = {
        "status": LearningStatus.QUEUED,
        "attempts": 0,
        "error_code": None,
        "error_message": None,
        "ended_at": None,
    }
    statement = update(Exchange).where(*conditions, Exchange.status.not_in(UNDER_WAY)).values(**fresh, **flags)
    changed = statement.returning(Exchange.id).cte()
    count = await tx.scalar(select(func.count()).select_from(changed)) or 0
    await start_learning.enqueue(tx, tx.caller.org_id)
    return count


def _unlearned() -> list[ColumnElement[bool]]:
    """Memories of messages and passages that are in no exchange, and were in none that was learned from."""
    taken = or_(ExchangePart.exchange_id.is_not(None), ExchangePart.fingerprint.is_not(None))
    return [
        Memory.kind != MemoryKind.FACT,
        # A file's passage that a leaver handed over is nobody's words.
        or_(Memory.end_user_id.is_not(None), Memory.sync_event_id.is_not(None)),
        Memory.valid_to.is_(None),
        ~exists().where(ExchangePart.message_id == Memory.source_message_id, taken),
        ~exists().where(ExchangePart.memory_id == Memory.id, taken),
    ]


async def _queue_unlearned(tx: Tx, scope: Scope) -> int:
    from_replies = exists().where(Message.id == Memory.source_message_id, Message.role == Role.ASSISTANT)
    query = select(Memory.space_id, func.count()).where(
        Memory.space_id.in_(_select_spaces(tx.caller, scope)), *_unlearned(), ~from_replies
    )
    counts = dict((await tx.execute(query.group_by(Memory.space_id))).all())
    if counts:
        await cut_stored.enqueue(tx, *counts)
    return sum(counts.values())


@job("cut_stored", at_once=2)
async def cut_stored(ctx: Context, space_id: UUID) -> None:
    """Makes exchanges of what a space holds. Its lock keeps two of these jobs from both doing so."""
    after = 0
    while True:
        async with ctx.write() as tx:
            space = await tx.scalar(select(Space).where(Space.id == space_id).with_for_update(key_share=True))
            query = select(Memory).where(Memory.space_id == space_id, Memory.position > after, *_unlearned())
            memories = (await tx.scalars(query.order_by(Memory.position).limit(BATCH))).all()
            if not (space and memories):
                return
            messages = await tx.list_rows(
                Message, [each.source_message_id for each in memories if each.source_message_id]
            )
            await queue_messages(tx, space, sorted(messages, key=lambda said: said.id), is_bulk=True)
            await queue_passages(tx, space, [memory for memory in memories if memory.file_id or memory.sync_event_id])
        after = memories[-1].position

"""Learning from one exchange. No transaction is open while a model thinks, and all that it taught is stored in one."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from sqlalchemy import select

from app.core.context import Context
from app.core.database import Tx, among
from app.core.errors import AppError, ErrorCode
from app.core.failures import explain
from app.core.models import now
from app.core.queue.jobs import job
from app.inference.calls import ProviderError
from app.knowledge.learning.asking import Unreadable
from app.knowledge.learning.extraction import extract
from app.knowledge.learning.fingerprints import fingerprints_of, mark_known, store_fingerprints
from app.knowledge.learning.grounding import Grounds
from app.knowledge.learning.models import Exchange, LearningStatus
from app.knowledge.learning.reconciling import Verdicts, reconcile
from app.knowledge.learning.secrets import SecretFilter
from app.knowledge.learning.sending import Overtaken, Shown
from app.knowledge.learning.similar import find_similar
from app.knowledge.learning.storing import Lesson
from app.knowledge.learning.transcript import Line, read_transcript
from app.knowledge.learning.turns import LEARN_EXCHANGE, start_turns
from app.memory.models import Space

FIRST_WAIT = timedelta(seconds=15)
LONGEST_WAIT = timedelta(minutes=10)


@job(LEARN_EXCHANGE, at_once=128, share=64)  # `start_turns` keeps an organization to its setting
async def learn_exchange(ctx: Context, exchange_id: UUID) -> None:
    while exchange := await _find_running(ctx, exchange_id):
        try:
            with suppress(Overtaken):
                await _attempt(ctx, exchange)
        except Exception as error:
            if await _fail(ctx, exchange, error):
                return
    await start_turns(ctx)


async def _find_running(ctx: Context, exchange_id: UUID) -> Exchange | None:
    async with ctx.read() as tx:
        return await tx.scalar(select(Exchange).filter_by(id=exchange_id, status=LearningStatus.RUNNING))


async def _attempt(ctx: Context, exchange: Exchange) -> None:
    async with ctx.read() as tx:
        lines = await read_transcript(tx, exchange)
        fingerprints = fingerprints_of(ctx.caller.keys, exchange, lines)
        if not exchange.is_requested:
            lines = await mark_known(tx, exchange, lines, fingerprints)
    shown = Shown(exchange, lines)
    if not any(line.teaches for line in lines):
        async with ctx.write() as tx:
            held, _ = await _hold(tx, shown)
            _end(held, LearningStatus.DUPLICATE if fingerprints else LearningStatus.CANCELLED)
            await store_fingerprints(tx, fingerprints)
        return

    secrets, lines = await asyncio.to_thread(_hide_secrets, lines)
    claims, model, problem = await extract(ctx, shown, lines, secrets)
    facts = await asyncio.to_thread(Grounds(lines, secrets).facts, claims)
    verdicts: Verdicts = [{} for _ in facts]
    if facts:
        try:
            verdicts = await reconcile(ctx, facts, await find_similar(ctx, exchange, facts, shown), shown)
        except AppError as error:
            if _may_pass(error) and not isinstance(error, Unreadable) and _has_attempts(ctx, exchange):
                raise
            problem = AppError(error.code, f"Its facts were stored without being compared. {error.message}")

    async with ctx.write() as tx:
        held, space = await _hold(tx, shown)
        lesson = Lesson(tx, space, exchange, secrets)
        await lesson.store(facts, verdicts)
        held.facts_added, held.model = held.facts_added + lesson.added, model
        _end(held, LearningStatus.LEARNED, problem)
        await store_fingerprints(tx, fingerprints)


def _hide_secrets(lines: Sequence[Line]) -> tuple[SecretFilter, list[Line]]:
    secrets = SecretFilter([line.surroundings for line in lines])
    return secrets, [line.as_shown(secrets) for line in lines]


async def _hold(tx: Tx, shown: Shown) -> tuple[Exchange, Space]:
    """Whoever deletes a message, a file or a memory locks the space too, so what is checked here stays."""
    exchange = shown.exchange
    both = select(Space).where(among(Space.id, (exchange.source_space_id, exchange.space_id))).order_by(Space.id)
    spaces = {space.id: space for space in await tx.scalars(both.with_for_update(key_share=True))}
    space = spaces.get(exchange.space_id)
    held = await _lock(tx, shown.exchange)
    if not (space and held):
        raise Overtaken
    await shown.require(tx)
    return held, space


async def _lock(tx: Tx, exchange: Exchange) -> Exchange | None:
    """None if it is gone, or if a second run of this job has got ahead."""
    query = select(Exchange).filter_by(id=exchange.id, status=LearningStatus.RUNNING, attempts=exchange.attempts)
    held: Exchange | None = await tx.scalar(query.with_for_update(key_share=True))
    return held


def _end(exchange: Exchange, status: LearningStatus, problem: AppError | None = None) -> None:
    exchange.status, exchange.ended_at = status, now()
    _count_attempt(exchange, problem)


def _count_attempt(exchange: Exchange, problem: AppError | None) -> None:
    exchange.attempts += 1
    exchange.error_code, exchange.error_message = (problem.code, problem.message) if problem else (None, None)


async def _fail(ctx: Context, exchange: Exchange, cause: Exception) -> bool:
    """Returns whether a later job will try again. The exchange keeps its turn until then, so the order holds."""
    error = explain(cause)
    async with ctx.write() as tx:
        if (held := await _lock(tx, exchange)) is None:
            return False
        if not (_may_pass(error) and _has_attempts(ctx, exchange)):
            _end(held, LearningStatus.FAILED, error)
            return False
        _count_attempt(held, error)
        if isinstance(error, Unreadable):  # waiting would not help
            return False
        wait = min(FIRST_WAIT * 4 ** min(exchange.attempts, 5), LONGEST_WAIT)
        await learn_exchange.enqueue(tx, exchange.id, delay=wait)
        return True


def _may_pass(error: AppError) -> bool:
    if isinstance(error, ProviderError):
        return error.transient
    return error.code in (ErrorCode.UNAVAILABLE, ErrorCode.NOT_FOUND)


def _has_attempts(ctx: Context, exchange: Exchange) -> bool:
    return exchange.attempts + 1 < ctx.settings.max_learning_attempts

"""Whose turn it is to be learned.

A space learns one exchange at a time, in order, so that each is compared with all that came before it. An organization
has only a few under way, and only those are in the job queue, so its backlog never stands in front of another's.
"""

from uuid import UUID

from sqlalchemy import select, update

from app.core.context import Context
from app.core.database import Tx, among
from app.core.models import now
from app.core.queue.chores import chore
from app.core.queue.jobs import JOBS, job
from app.knowledge.learning.models import UNDER_WAY, Exchange, LearningStatus
from app.knowledge.learning.queueing import START_TURNS

LEARN_EXCHANGE = "learn_exchange"

_LOCK_KIND = 0x46574C01


@job(START_TURNS, at_once=8)
async def start_learning(ctx: Context, _org_id: UUID) -> None:
    await start_turns(ctx)


@chore("resume_learning", lambda _: [select(Exchange.org_id).where(Exchange.status == LearningStatus.QUEUED)])
async def resume_learning(ctx: Context) -> None:
    """An exchange is passed over while another transaction has it locked, and that one may then roll back."""
    await start_turns(ctx)


async def cancel_learning(tx: Tx, end_user_id: UUID) -> None:
    """An exchange that is running sends and stores nothing more, and its job passes the turn on."""
    theirs = update(Exchange).where(Exchange.end_user_id == end_user_id, Exchange.status.in_(UNDER_WAY))
    await tx.execute(theirs.values(status=LearningStatus.CANCELLED, ended_at=now()))


async def start_turns(ctx: Context) -> None:
    async with ctx.write() as tx:
        await tx.driver.execute("SELECT pg_advisory_xact_lock($1, $2)", _LOCK_KIND, ctx.caller.org_id.int & 0x7FFFFFFF)
        busy = list(await tx.scalars(select(Exchange.space_id).where(Exchange.status == LearningStatus.RUNNING)))
        while len(busy) < ctx.settings.learning_at_once:
            first = (
                select(Exchange.id)
                .where(Exchange.status == LearningStatus.QUEUED, ~among(Exchange.space_id, busy))
                .order_by(Exchange.is_bulk, Exchange.id)
                .limit(1)
                .with_for_update(key_share=True, skip_locked=True)
            )
            start = update(Exchange).where(Exchange.id == first.scalar_subquery()).values(status=LearningStatus.RUNNING)
            started = (await tx.execute(start.returning(Exchange.id, Exchange.space_id))).first()
            if started is None:
                return
            busy.append(started.space_id)
            await JOBS[LEARN_EXCHANGE].enqueue(tx, started.id)

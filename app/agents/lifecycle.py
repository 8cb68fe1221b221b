"""A run's changes of state.

Whoever executes a run holds its lease, and checks that in each transaction that writes for it. Pausing, ending or
taking over the run voids the lease, so a late write from its old executor fails.
"""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import Uuid, bindparam, delete, null, select, update
from sqlalchemy.dialects.postgresql import ARRAY

from app.agents.models import UNFINISHED, ApprovalStatus, Run, RunStatus, RunStep, ToolCall
from app.audit.activity import note
from app.audit.models import ActivityKind
from app.audit.origin import Origin
from app.audit.webhooks import publish
from app.conversations.models import Message
from app.core.bus import announce
from app.core.database import Tx, among
from app.core.errors import AppError, ErrorCode
from app.core.models import TenantRow, new_id, now
from app.core.prepared import Prepared, any_of, columns_of
from app.core.queue.jobs import JOBS
from app.core.registry import Store
from app.files.models import File
from app.memory.models import Memory
from app.settings import Settings

READABLE: list[type[TenantRow]] = [Memory, Message, File]
"""The stores that `Run.read_ids` can point into."""

ADVANCE_TEAM_RUN = "advance_team_run"
"""Reached by name, since that job starts runs."""

_THIS_RUN = update(Run).where(Run.id == bindparam("run"))
_RENEW = Prepared(
    _THIS_RUN.where(Run.lease_id == bindparam("lease"))
    .values(status=RunStatus.RUNNING, lease_ends_at=bindparam("until"))
    .returning(*columns_of(Run))
)
_HELD = Prepared(select(Run.id).where(Run.id == bindparam("run"), Run.lease_id == bindparam("lease")))
_END = Prepared(
    _THIS_RUN.where(Run.ended_at.is_(None))
    .values({name: bindparam(name) for name in ("status", "error_code", "error_message", "ended_at")})
    .values(lease_id=null(), lease_ends_at=null())
    .returning(*columns_of(Run))
)
_EXPIRE_APPROVALS = Prepared(
    update(ToolCall)
    .where(ToolCall.run_id == bindparam("run"), ToolCall.approval == ApprovalStatus.PENDING)
    .values(approval=ApprovalStatus.EXPIRED)
)
_READ_ANY = select(Run.id, Run.status, Run.end_user_id).where(Run.read_ids.overlap(bindparam("ids", type_=ARRAY(Uuid))))
_ALL_READERS = Prepared(_READ_ANY)
_READERS = Prepared(_READ_ANY.where(Run.end_user_id == any_of("end_users")))


class LeaseLost(Exception):
    """The run was cancelled, erased or taken over, and its executor must stop without a word."""


def origin_of(run: Run) -> Origin:
    return Origin.of(run, run_id=run.id)


def message_is_gone() -> AppError:
    return AppError(ErrorCode.NOT_FOUND, "The run's message was deleted before it was answered.")


def new_lease(settings: Settings) -> dict[str, Any]:
    return {"lease_id": new_id(), "lease_ends_at": now() + timedelta(seconds=settings.run_lease_seconds)}


def new_leg(settings: Settings) -> dict[str, Any]:
    """The columns of a run that starts, or goes on after a pause."""
    deadline_at = now() + timedelta(seconds=settings.max_run_seconds)
    return {"status": RunStatus.QUEUED, "deadline_at": deadline_at, **new_lease(settings)}


async def hold(tx: Tx, settings: Settings, run: Run) -> Run:
    """Lock the run and extend its lease. Returns it as it now is."""
    held: Run | None = await _RENEW.first(
        tx, run=run.id, lease=run.lease_id, until=new_lease(settings)["lease_ends_at"]
    )
    if held is None:
        raise LeaseLost
    return held


async def require_lease(run: Run, tx: Tx) -> None:
    if not await _HELD.first(tx, run=run.id, lease=run.lease_id):
        raise LeaseLost


async def pause(tx: Tx, run: Run, *, until: datetime) -> None:
    values = {"status": RunStatus.AWAITING_APPROVAL, "deadline_at": until, "lease_id": None, "lease_ends_at": None}
    await tx.execute(update(Run).where(Run.id == run.id).values(values))
    await announce(tx, *filter(None, (run.id, run.team_run_id)))


async def end(tx: Tx, run_id: UUID, status: RunStatus, reason: AppError | str | None = None) -> None:
    """Does nothing to a run that has ended already."""
    code, message = (reason.code, reason.message) if isinstance(reason, AppError) else (None, reason)
    if run := await _END.first(tx, run=run_id, status=status, error_code=code, error_message=message, ended_at=now()):
        await note(tx, ActivityKind(f"RUN_{status}"), origin_of(run))
        await publish.run_ended(tx, run)
        if run.team_run_id:
            await JOBS[ADVANCE_TEAM_RUN].enqueue(tx, run.team_run_id)
        if status is RunStatus.COMPLETED:
            await announce(tx, run.id)
        else:
            await _EXPIRE_APPROVALS.all(tx, run=run.id)
            await announce(tx, run.id, run.end_user_id)  # the second wakes its executor


async def cancel_runs_that_read(
    tx: Tx, erased: Mapping[Store, Collection[UUID]], end_user_ids: Collection[UUID] | None
) -> list[UUID]:
    """Of the runs that were shown erased rows: cancel the unfinished, clear the steps of all, and return their ids.

    Only those end users' runs are looked at, or everyone's for None.
    """
    ids = [row_id for model in READABLE for row_id in erased.get(model.__store__, ())]
    readers = await (_ALL_READERS if end_user_ids is None else _READERS).all(
        tx, ids=ids, end_users=list(end_user_ids or ())
    )
    for run in readers:
        if run.status in UNFINISHED:
            await end(tx, run.id, RunStatus.CANCELLED, "Something that it had read was erased.")
    if run_ids := sorted(run.id for run in readers):
        await tx.execute(delete(RunStep).where(among(RunStep.run_id, run_ids)))
    return run_ids

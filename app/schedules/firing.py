"""Starting a job's runs, when it is due or on request.

An active job has one alarm in the queue. Firing starts the run and sets the next alarm in one transaction, under the
job's lock, so an alarm that is handed out twice, or was overtaken by a change, finds no job. The next time is counted
from now, which is why downtime leaves one run to catch up on.
"""

from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import ColumnElement, select, update

from app.agents.models import Run
from app.agents.runs import launch, start_run
from app.core.audit_trail import AuditAction, record
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import AppError, invalid
from app.core.models import new_id, now
from app.core.queue.jobs import job as queued
from app.schedules.models import JobRun, PauseReason, ScheduledJob
from app.schedules.timetable import Timetable
from app.tenancy.models import ApiKey, EndUser, Member
from app.tenancy.scope import Place, Scope, resolve_scope

_LONGEST_WAIT = timedelta(days=1)
"""So that the alarms of jobs that were changed or deleted do not linger in the queue."""


async def set_alarm(tx: Tx, job: ScheduledJob) -> None:
    job.next_run_at = next(Timetable(job.cron, job.time_zone).times_after(now()))
    job.alarm_id, job.pause_reason = new_id(), None
    await _wait_for_alarm(tx, job)


async def _wait_for_alarm(tx: Tx, job: ScheduledJob) -> None:
    assert job.alarm_id and job.next_run_at
    await fire_job.enqueue(tx, job.alarm_id, delay=min(job.next_run_at - now(), _LONGEST_WAIT))


async def pause_jobs(tx: Tx, chosen: ColumnElement[bool], reason: PauseReason) -> None:
    """A run that is under way goes on."""
    pausing = update(ScheduledJob).where(chosen, ScheduledJob.pause_reason.is_distinct_from(reason))
    paused = await tx.scalars(
        pausing.values(pause_reason=reason, next_run_at=None, alarm_id=None).returning(ScheduledJob.id)
    )
    if job_ids := paused.all():
        await record(tx, AuditAction.SCHEDULED_JOB_PAUSED, *map(ScheduledJob.format_id, job_ids))


@queued("fire_job")
async def fire_job(ctx: Context, alarm_id: UUID) -> None:
    async with ctx.write() as tx:
        job = await tx.scalar(select(ScheduledJob).filter_by(alarm_id=alarm_id).with_for_update(key_share=True))
        if job is None or (due_at := job.next_run_at) is None:
            return
        if due_at > now():
            await _wait_for_alarm(tx, job)
            return
        if not await _has_owner(tx, job):
            await pause_jobs(tx, ScheduledJob.id == job.id, PauseReason.OWNER_LOST_ACCESS)
            return
        await set_alarm(tx, job)
        if busy := await find_unfinished(tx, job.id):
            counted = {JobRun.skipped_times: JobRun.skipped_times + 1}
            await tx.execute(update(JobRun).where(JobRun.id == busy.job_run_id).values(counted))
            return
        place = await place_of(tx, job)
        _, run = await _start(ctx, tx, job, place, due_at)
    if run:
        assert place.ref
        as_owner = Context(ctx.runtime, ctx.caller.as_end_user(place.client_id, place.ref))
        await launch(as_owner, run, place, job.prompt, wait=False)


async def run_now(ctx: Context, job_id: UUID, *, wait: bool) -> JobRun:
    """Paused or not, and with no change to the schedule."""
    async with ctx.write() as tx:
        job = await tx.get_row(ScheduledJob, job_id, lock=True)
        if job.pause_reason == PauseReason.NAMES_ERASED_PERSON:
            raise invalid(
                "This job was paused for naming someone who was erased. Check its prompt, and resume it first."
            )
        if busy := await find_unfinished(tx, job.id):
            raise invalid(f"This job's run {Run.format_id(busy.id)} is unfinished. Wait for it, or cancel it.")
        place = await place_of(tx, job)
        job_run, run = await _start(ctx, tx, job, place, None)
    if run:
        await launch(ctx, run, place, job.prompt, wait=wait)
    return job_run


async def _start(
    ctx: Context, tx: Tx, job: ScheduledJob, place: Place, due_at: datetime | None
) -> tuple[JobRun, Run | None]:
    owners = {"client_id": job.client_id, "end_user_id": job.end_user_id, "job_id": job.id}
    job_run = await tx.insert(JobRun(**owners, due_at=due_at, error_code=None, error_message=None))
    try:
        return job_run, await start_run(ctx, tx, place, job.prompt, job_run_id=job_run.id)
    except AppError as refusal:  # by the gateway, before anything is stored
        job_run.error_code, job_run.error_message = refusal.code, refusal.message
        return job_run, None


async def place_of(tx: Tx, job: ScheduledJob) -> Place:
    ref = (await tx.get_row(EndUser, job.end_user_id)).ref
    return await resolve_scope(tx, Scope(ref, job.agent_id, job.client_id), writing=True)


async def find_unfinished(tx: Tx, job_id: UUID) -> Run | None:
    """Only a job's latest run can be."""
    latest = select(JobRun.id).filter_by(job_id=job_id).order_by(JobRun.id.desc()).limit(1).scalar_subquery()
    return await tx.scalar(select(Run).where(Run.job_run_id == latest, Run.ended_at.is_(None)))


async def _has_owner(tx: Tx, job: ScheduledJob) -> bool:
    """Whether its client, or the admin who keeps it, could still start such a run. A leaver's are paused as they go."""
    if job.client_id == tx.caller.members_client_id:
        return True
    has_key = select(ApiKey.id).filter_by(client_id=job.client_id, revoked_at=None).exists()
    is_kept = select(Member.id).where(Member.id == job.keeper_id, Member.is_admin).exists()
    return bool(await tx.scalar(select(has_key | is_kept)))

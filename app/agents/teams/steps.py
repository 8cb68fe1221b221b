"""Moving a team run on. A job does it whenever a step's run ends, so it needs no process to stay alive."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from sqlalchemy import func, select

from app.agents.lifecycle import ADVANCE_TEAM_RUN, origin_of
from app.agents.models import Run, RunStatus
from app.agents.runs import set_going, start_run
from app.agents.teams.models import TeamRun, TeamStep, TeamStepKind
from app.agents.teams.plan import SUMMARY_TASK, Assignment, read_plan
from app.audit.meter import Meter
from app.audit.models import UsageKind
from app.conversations.models import Message, Role
from app.core.bus import announce
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode
from app.core.models import now
from app.core.queue.jobs import job
from app.files.models import File
from app.tenancy.models import Agent, EndUser
from app.tenancy.scope import Scope, resolve_scope

WATCH_EVERY = timedelta(seconds=30)


def add_step(tx: Tx, team: TeamRun, position: int, kind: TeamStepKind, assignment: Assignment) -> None:
    owners = {"client_id": team.client_id, "end_user_id": team.end_user_id, "team_run_id": team.id}
    tx.add(TeamStep(**owners, position=position, kind=kind, **assignment._asdict()))
    team.step_count += 1


def add_plan(tx: Tx, team: TeamRun, plan: Sequence[Assignment]) -> None:
    for position, assignment in enumerate(plan, 1):
        add_step(tx, team, position, TeamStepKind.WORK, assignment)
    add_step(tx, team, len(plan) + 1, TeamStepKind.SUMMARY, Assignment(team.lead_id, SUMMARY_TASK))


async def end_team_run(tx: Tx, team: TeamRun, status: str, code: str | None = None, message: str | None = None) -> None:
    team.assign({"status": status, "error_code": code, "error_message": message, "ended_at": now()})
    await announce(tx, team.id)


@job(ADVANCE_TEAM_RUN)
async def advance_team_run(ctx: Context, team_run_id: UUID) -> None:
    try:
        async with ctx.write() as tx:
            team = await _lock_unfinished(tx, team_run_id)
            if not (team and (step := await _next_step(ctx, tx, team))):
                return
            ref = (await tx.get_row(EndUser, team.end_user_id)).ref
            place = await resolve_scope(tx, Scope(ref, step.agent_id, team.client_id, team.id), writing=True)
            file_ids = sorted(await tx.existing(File, team.file_ids))
            run = await start_run(
                ctx, tx, place, step.task, file_ids=file_ids, uses_tools=step.kind != TeamStepKind.PLAN
            )
            step.run_id = run.id
    except AppError as error:  # the step was refused, as by the policy
        if error.code is ErrorCode.UNAVAILABLE:
            raise
        async with ctx.write() as tx:
            if team := await _lock_unfinished(tx, team_run_id):
                await end_team_run(tx, team, RunStatus.FAILED, error.code, error.message)
        return
    await ctx.use(Meter).charge(ctx.caller, UsageKind.RUN_CREATE, origin_of(run), [step.task])
    await set_going(ctx, run, ref, wait=False)


@job("watch_team_run")
async def watch_team_run(ctx: Context, team_run_id: UUID) -> None:
    """A step's run may be deleted rather than end, which enqueues nothing."""
    async with ctx.write() as tx:
        if await _lock_unfinished(tx, team_run_id):
            await advance_team_run.enqueue(tx, team_run_id)
            await watch_team_run.enqueue(tx, team_run_id, delay=WATCH_EVERY)


async def _lock_unfinished(tx: Tx, team_run_id: UUID) -> TeamRun | None:
    return await tx.scalar(select(TeamRun).filter_by(id=team_run_id, ended_at=None).with_for_update(key_share=True))


async def _next_step(ctx: Context, tx: Tx, team: TeamRun) -> TeamStep | None:
    """None while a step is under way, and when the team run has just been ended."""
    steps = select(TeamStep).filter_by(team_run_id=team.id)
    started = (await tx.execute(steps.add_columns(Run).join(Run).order_by(TeamStep.position.desc()).limit(1))).first()
    waiting = steps.where(TeamStep.run_id.is_(None)).order_by(TeamStep.position).limit(1)
    if started and not started[1].ended_at:
        return None
    if await tx.scalar(steps.with_only_columns(func.count(TeamStep.id))) != team.step_count:
        raise _lost_a_step()
    if started:
        last, run = started
        if run.status != RunStatus.COMPLETED or last.kind == TeamStepKind.SUMMARY:
            await end_team_run(tx, team, run.status, run.error_code, run.error_message)
            return None
        if last.kind == TeamStepKind.PLAN and not await tx.scalar(waiting):
            reply = await tx.scalar(select(Message.text).filter_by(run_id=run.id, role=Role.ASSISTANT))
            plan = read_plan(reply or "", team.agent_ids, most=ctx.settings.max_team_steps)
            if len(await tx.existing(Agent, team.agent_ids)) < len(team.agent_ids):
                raise _lost_a_step()
            add_plan(tx, team, plan)
    return await tx.scalar(waiting)


def _lost_a_step() -> AppError:
    return AppError(ErrorCode.NOT_FOUND, "One of the team's agents or steps was deleted before it had finished.")

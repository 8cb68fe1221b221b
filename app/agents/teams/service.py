"""Starting, stopping and deleting team runs."""

from collections.abc import Sequence
from dataclasses import replace
from uuid import UUID

from sqlalchemy import Select, select

from app.agents import lifecycle
from app.agents.models import UNFINISHED, Run, RunStatus
from app.agents.teams.models import TeamRun, TeamStepKind
from app.agents.teams.plan import PLAN_TASK, Assignment
from app.agents.teams.steps import WATCH_EVERY, add_plan, add_step, advance_team_run, end_team_run, watch_team_run
from app.core.bus import Bus, announce
from app.core.caller import Caller
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import invalid, not_found
from app.core.fairness.rooms import Rooms
from app.files.service import get_own_files
from app.inference.gateway import Capability, Gateway
from app.memory.spaces import lock_spaces
from app.tenancy.models import Agent
from app.tenancy.scope import Scope, ensure_end_user, owned_within, resolve_scope


async def create_team_run(
    ctx: Context,
    scope: Scope,
    goal: str,
    *,
    agent_ids: Sequence[UUID],
    plan: Sequence[Assignment] | None,
    file_ids: Sequence[UUID],
    wait: bool,
) -> TeamRun:
    """The scope's agent leads. With no `plan`, it makes one."""
    _check(ctx, goal, agent_ids, plan, file_ids)
    ctx.use(Rooms).runs.check(ctx.caller)
    async with ctx.write() as tx:
        place = await resolve_scope(tx, scope, writing=True)
        members = list(dict.fromkeys(agent_ids))
        for agent_id in {place.agent_id, *members}:
            await resolve_scope(
                tx, replace(scope, ref=place.ref, agent_id=agent_id, client_id=place.client_id), writing=True
            )
            await ctx.use(Gateway).check(tx, Capability.CHAT, model=(await tx.get_row(Agent, agent_id)).model)
        end_user_id = await ensure_end_user(tx, place)
        if any(file.end_user_id != end_user_id for file in await get_own_files(tx, file_ids)):
            raise not_found("file of this end user")
        team = TeamRun(
            client_id=place.client_id,
            end_user_id=end_user_id,
            lead_id=place.agent_id,
            agent_ids=members,
            file_ids=list(file_ids),
            goal=goal,
            status=RunStatus.RUNNING,
            step_count=0,
            error_code=None,
            error_message=None,
            ended_at=None,
        )
        await tx.insert(team)
        if plan:
            add_plan(tx, team, plan)
        else:
            add_step(
                tx,
                team,
                0,
                TeamStepKind.PLAN,
                Assignment(team.lead_id, PLAN_TASK.format(most=ctx.settings.max_team_steps)),
            )
        await advance_team_run.enqueue(tx, team.id)
        await watch_team_run.enqueue(tx, team.id, delay=WATCH_EVERY)
    return await _until_stopped(ctx, team) if wait else team


def _check(
    ctx: Context, goal: str, agent_ids: Sequence[UUID], plan: Sequence[Assignment] | None, file_ids: Sequence[UUID]
) -> None:
    ctx.limits.check_text("goal", goal)
    ctx.limits.check("The number of `agentIds`", len(agent_ids), "max_team_steps")
    ctx.limits.check("The number of steps in `plan`", len(plan or ()), "max_team_steps")
    ctx.limits.check("The number of `fileIds`", len(file_ids), "max_run_files")
    if not agent_ids or plan == []:
        raise invalid("`agentIds` needs an agent, and `plan` needs a step unless it is left out.")
    for number, step in enumerate(plan or ()):
        ctx.limits.check_text(f"plan[{number}].task", step.task)
        if step.agent_id not in agent_ids:
            raise invalid(f"`plan[{number}].agentId` is not among `agentIds`.")


async def _until_stopped(ctx: Context, team: TeamRun) -> TeamRun:
    with ctx.use(Bus).listening(team.id, team.end_user_id) as changed:
        while True:
            changed.clear()
            async with ctx.read() as tx:
                if not (found := await tx.list_rows(TeamRun, [team.id])):  # deleted or erased meanwhile
                    team.status = RunStatus.CANCELLED
                    return team
                paused = select(Run.id).filter_by(team_run_id=team.id, status=RunStatus.AWAITING_APPROVAL)
                if found[0].ended_at or await tx.scalar(paused):
                    return found[0]
            await changed.wait()


async def cancel_team_run(tx: Tx, team_run_id: UUID) -> TeamRun:
    team = await tx.get_row(TeamRun, team_run_id, lock=True)
    for run_id in await tx.scalars(select(Run.id).where(Run.team_run_id == team.id, Run.status.in_(UNFINISHED))):
        await lifecycle.end(tx, run_id, RunStatus.CANCELLED)
    if not team.ended_at:
        await end_team_run(tx, team, RunStatus.CANCELLED)
    return team


async def delete_team_run(tx: Tx, team_run_id: UUID) -> None:
    """With its threads and its memory. Files stay, as they do when any conversation is deleted."""
    team = await tx.get_row(TeamRun, team_run_id)
    await lock_spaces(tx, team.client_id, team.end_user_id)
    await tx.delete_row(TeamRun, team.id)
    await announce(tx, team.end_user_id)


def select_team_runs(caller: Caller, scope: Scope) -> Select[TeamRun]:
    return select(TeamRun).where(*owned_within(caller, scope, TeamRun.end_user_id))

"""Housekeeping. Every ten minutes one process asks which organizations need each chore, and queues it for those."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

import asyncpg
from pgqueuer import Queries
from sqlalchemy import Select

from app.core.context import Context, Runtime
from app.core.logs import log
from app.core.prepared import Prepared
from app.core.queue.jobs import Job, encode_payload, job

INTERVAL = timedelta(minutes=10)
LOOK_EVERY_SECONDS = 30
SPACING = timedelta(milliseconds=20)
"""Between two organizations' chores, so that a night's sweeps do not all start together."""

Handler = Callable[[Context], Awaitable[None]]
Needy = Callable[[Runtime], Iterable[Select[UUID]]]
Setup = Callable[[Runtime], str]

_TAKE_ROUND = """
    INSERT INTO pgqueuer_schedules AS round (expression, entrypoint, next_run) VALUES ('', 'chores', now() + $1)
    ON CONFLICT (expression, entrypoint) DO UPDATE SET next_run = excluded.next_run WHERE round.next_run <= now()
    RETURNING true
"""
# Each process keeps a row fresh for its settings. True when they are new, and again when others have gone, since
# during a rolling change a process that still had those may have taken the jobs.
_NOTE_SETUP = f"""
    WITH ours AS (
        INSERT INTO pgqueuer_schedules (expression, entrypoint) VALUES (md5($2), $1)
        ON CONFLICT (expression, entrypoint) DO UPDATE SET updated = now()
    ), gone AS (
        DELETE FROM pgqueuer_schedules
        WHERE entrypoint = $1 AND expression <> md5($2) AND updated < now() - interval '{3 * LOOK_EVERY_SECONDS} s'
        RETURNING true
    )
    SELECT EXISTS (SELECT FROM gone) OR NOT EXISTS (
        SELECT FROM pgqueuer_schedules WHERE entrypoint = $1 AND expression = md5($2)
    )
"""


@dataclass(frozen=True)
class Chore:
    job: Job
    needy: Needy
    setup: Setup | None


CHORES: list[Chore] = []


def chore(name: str, needy: Needy, *, setup: Setup | None = None) -> Callable[[Handler], Job]:
    """A job whose row is the organization. `needy` selects `org_id`s, as the owner, and may select too many.

    `setup` describes the settings that it depends on. A change of them queues it for everyone.
    """

    def register(handler: Handler) -> Job:
        CHORES.append(Chore(job(name, at_once=8)(lambda ctx, _: handler(ctx)), needy, setup))
        return CHORES[-1].job

    return register


async def keep_scheduling(runtime: Runtime) -> None:
    while True:
        try:
            await schedule_chores(runtime)
        except Exception:
            log.exception("Could not schedule the chores")
        await asyncio.sleep(LOOK_EVERY_SECONDS)


async def schedule_chores(runtime: Runtime) -> None:
    async with runtime.db.as_owner() as driver, driver.transaction():
        if is_round := await driver.fetchval(_TAKE_ROUND, INTERVAL):
            await driver.execute("DELETE FROM pgqueuer_log WHERE created < now() - interval '1 hour'")
        for each in CHORES:
            if each.setup and await driver.fetchval(_NOTE_SETUP, each.job.name, each.setup(runtime)):
                await _enqueue(driver, each.job, await driver.fetchval("SELECT ARRAY(SELECT id FROM organizations)"))
            elif is_round:
                found = [await Prepared(query.distinct()).all(driver) for query in each.needy(runtime)]
                await _enqueue(driver, each.job, sorted({org_id for rows in found for (org_id,) in rows}))


async def _enqueue(driver: asyncpg.Connection, chore: Job, org_ids: list[UUID]) -> None:
    if count := len(org_ids):
        await Queries.from_asyncpg_connection(driver).enqueue(
            [chore.name] * count,
            [encode_payload(org_id, org_id) for org_id in org_ids],
            [0] * count,
            [place * min(SPACING, INTERVAL / count) for place in range(count)],
            dedupe_key=[f"{chore.name} {org_id}" for org_id in org_ids],
            on_conflict="skip",
        )

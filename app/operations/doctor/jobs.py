"""The check of the job queue."""

import asyncpg

from app.operations.backlogs import read_queues
from app.operations.doctor.database import require_schema
from app.operations.doctor.findings import Caution, Problem

STUCK_SECONDS = 900

_OTHER_SESSIONS = """
    SELECT EXISTS (
        SELECT FROM pg_stat_activity WHERE datname = current_database() AND usename = session_user
            AND backend_type = 'client backend' AND pid <> pg_backend_pid()
    )
"""


async def check_jobs(driver: asyncpg.Connection) -> str:
    await require_schema(driver)
    queues, long = await read_queues(driver), f"for over {STUCK_SECONDS // 60} minutes"
    if overdue := [name for name, queue in queues.items() if queue.overdue_seconds > STUCK_SECONDS]:
        detail = f"Jobs have waited {long}: {', '.join(overdue)}."
        if not await driver.fetchval(_OTHER_SESSIONS):
            raise Caution(detail, "No server is running. Start one.")
        raise Problem(detail, "Start `forgetwell worker`, or more of them. If one is running, read its log.")
    if failing := [name for name, queue in queues.items() if queue.failing_seconds > STUCK_SECONDS]:
        raise Caution(  # often one organization's provider, which is not the operator's to mend
            f"Jobs have been failing {long}: {', '.join(failing)}.",
            "The log's lines with that `job` name the organization and the error.",
        )
    return f"None is stuck. Due now: {sum(queue.waiting + queue.running for queue in queues.values()):,}."

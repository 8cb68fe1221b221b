"""Running the checks in order. None stops the others, except that most need the database."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

from app.core.postgres.cluster import existing_database_url
from app.core.postgres.connections import closing, connect
from app.operations.doctor import database, jobs, keys, machine
from app.operations.doctor.findings import Finding, finding_of, run_check
from app.settings import Settings

# A migration or a scrub may hold a table, and then a check should fail rather than queue behind it.
_SESSION = "SET default_transaction_read_only = on; SET lock_timeout = '5s'"


async def examine(settings: Settings) -> AsyncIterator[Finding]:
    yield await run_check("settings", machine.check_settings(settings))
    yield await run_check("disk", machine.check_disk(settings))
    yield await run_check("embedder", machine.check_embedder(settings))
    async with AsyncExitStack() as stack:
        try:
            url = await stack.enter_async_context(existing_database_url(settings))
            driver = await stack.enter_async_context(closing(await connect(url)))
            await driver.execute(_SESSION)
        except Exception as error:
            yield finding_of("database", error)
            return
        yield await run_check("database", database.check_postgres(settings, url, driver))
        yield await run_check("clock", database.check_clock(driver))
        yield await run_check("pgvector", database.check_pgvector(driver))
        yield await run_check("schema", database.check_schema(driver))
        yield await run_check("role", database.check_role(driver))
        yield await run_check("policies", database.check_policies(driver))
        yield await run_check("master key", keys.check_master_key(settings, driver))
        yield await run_check("ledger", keys.check_ledger(settings, driver))
        yield await run_check("admins", keys.check_admins(driver))
        yield await run_check("jobs", jobs.check_jobs(driver))

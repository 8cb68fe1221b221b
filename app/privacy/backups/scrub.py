"""Removing deleted rows' bytes from the database's files.

They outlive DELETE and VACUUM in three places: the tables, the planner's samples in `pg_statistic`, and the
write-ahead log. A scrub rewrites the first two and retires the third. It is recorded against the receipts that were
there when it began, and only for the steps that it could take.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import asyncpg

from app.core.errors import OperatorError
from app.core.logs import log
from app.core.models import now
from app.core.postgres.catalog import list_tables, long_session
from app.core.queue.jobs import last_nightfall
from app.settings import PREFIX, Settings

ATTEMPTS = 5
LOOK_EVERY_SECONDS = 600

_LOCK = 0x46570010
_UNSCRUBBED = """
    SELECT ARRAY(SELECT id FROM erasure_receipts WHERE scrubbed_at IS NULL),
        ARRAY(SELECT id FROM deleted_organizations WHERE scrubbed_at IS NULL)
"""
_IS_DUE = """
    SELECT EXISTS (SELECT FROM erasure_receipts WHERE tables_scrubbed_at IS NULL AND created_at < $1)
        OR EXISTS (SELECT FROM deleted_organizations WHERE scrubbed_at IS NULL AND deleted_at < $1)
"""
# This session's own snapshot stands for every older writer, whichever database that is in.
_OLDER_READERS = """
    SELECT EXISTS (
        SELECT FROM (
            SELECT backend_xmin FROM pg_stat_activity WHERE datname IS NULL OR datname = current_database()
            UNION ALL SELECT unnest(ARRAY[xmin, catalog_xmin]) FROM pg_replication_slots
        ) AS readers WHERE age(backend_xmin) > age($1::xid8::xid)
    )
"""
# ANALYZE keeps the old samples of a table that it finds empty. Giving a column its own type again discards them.
_FORGET_SAMPLES = """
    SELECT 'ALTER TABLE ' || $1::text || string_agg(
        format(' ALTER %I TYPE %s', attname, format_type(atttypid, atttypmod)), ','
    )
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = $1::text::regclass AND reltuples <= 0 AND (typname = 'bytea' OR typcategory = 'A')
        AND NOT EXISTS (
            SELECT FROM pg_depend WHERE refobjid = attrelid AND refobjsubid = attnum
                AND classid = ANY('{pg_policy, pg_trigger, pg_rewrite}'::regclass[])
        )
"""
_WAL_RIGHTS = "has_function_privilege('pg_switch_wal()', 'EXECUTE') AND pg_has_role('pg_checkpoint', 'USAGE')"
_WAL_NEEDS = {
    _WAL_RIGHTS: "The owner needs `GRANT pg_checkpoint` and `GRANT EXECUTE ON FUNCTION pg_switch_wal()`.",
    "current_setting('wal_recycle') = 'off'": "`wal_recycle` must be off: a recycled file keeps its old bytes.",
    "current_setting('wal_keep_size') = '0'": "`wal_keep_size` must be 0.",
    "current_setting('archive_mode') = 'off'": "The log is archived, and the archive is a backup like any other.",
    "NOT EXISTS (SELECT FROM pg_replication_slots)": "A replication slot may hold old log files back.",
}


@dataclass(frozen=True)
class Scrubbed:
    tables: int
    receipts: int
    wal_obstacles: list[str]
    """Why the write-ahead log may still hold deleted rows. Empty if it does not."""


async def scrub(settings: Settings, url: str) -> Scrubbed:
    async with long_session(url, "scrub") as driver:
        if not await driver.fetchval("SELECT pg_try_advisory_lock($1)", _LOCK):
            raise OperatorError("Another scrub is running. Let it finish.")
        return await _scrub(driver, settings.scrub_lock_seconds)


async def scrub_if_due(settings: Settings, url: str) -> None:
    """Once a night, and only after an erasure. Of several processes, one does it."""
    async with long_session(url, "scrub") as driver:
        has_turn = await driver.fetchval("SELECT pg_try_advisory_lock($1)", _LOCK)
        if has_turn and await driver.fetchval(_IS_DUE, last_nightfall(settings)):
            log.info("Scrubbed the database", **vars(await _scrub(driver, settings.scrub_lock_seconds)))


async def keep_scrubbing(settings: Settings, url: str) -> None:
    while True:
        await asyncio.sleep(LOOK_EVERY_SECONDS)
        try:
            await scrub_if_due(settings, url)
        except OperatorError as error:
            log.warning("The nightly scrub did not finish, and will be tried again", reason=str(error))
        except Exception:
            log.exception("The nightly scrub failed, and will be tried again")


async def _scrub(driver: asyncpg.Connection, lock_seconds: float) -> Scrubbed:
    await driver.execute(f"SET lock_timeout = {max(1, round(lock_seconds * 1000))}")
    [(receipt_ids, org_ids)] = await driver.fetch(_UNSCRUBBED)
    tables = await list_tables(driver)
    for group in (tables, ["pg_statistic"]):
        await _outwait_readers(driver, ATTEMPTS * lock_seconds)
        for table in group:
            await _when_free(table, partial(_rewrite, driver, table), lock_seconds)
    obstacles = [remedy for need, remedy in _WAL_NEEDS.items() if not await driver.fetchval(f"SELECT {need}")]
    if await driver.fetchval(f"SELECT {_WAL_RIGHTS}"):
        await driver.execute("SELECT pg_switch_wal()")
        await driver.execute("CHECKPOINT")
    await driver.execute(
        "UPDATE erasure_receipts SET tables_scrubbed_at = coalesce(tables_scrubbed_at, $2), scrubbed_at = $3 "
        "WHERE id = ANY($1)",
        *(receipt_ids, (done_at := now()), None if obstacles else done_at),
    )
    await driver.execute("UPDATE deleted_organizations SET scrubbed_at = $2 WHERE id = ANY($1)", org_ids, done_at)
    return Scrubbed(len(tables), len(receipt_ids), obstacles)


async def _outwait_readers(driver: asyncpg.Connection, seconds: float) -> None:
    """VACUUM FULL silently copies the deleted rows that an older snapshot could still see."""
    mark = await driver.fetchval("SELECT pg_current_xact_id()")
    for _ in range(100):
        if not await driver.fetchval(_OLDER_READERS, mark):
            return
        await asyncio.sleep(seconds / 100)
    raise OperatorError(
        "An older transaction, such as a backup or a replica's, can still see deleted rows, so Postgres must keep "
        "them. No scrub was recorded. Run it again when that has ended."
    )


async def _when_free(table: str, work: Callable[[], Awaitable[None]], lock_seconds: float) -> None:
    """Every tenant's requests queue behind a lock that is waited for, so each wait is short and a pause follows."""
    for _ in range(ATTEMPTS):
        try:
            return await work()
        except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
            await asyncio.sleep(lock_seconds)
    raise OperatorError(
        f"The table {table} stayed in use, so no scrub was recorded. "
        f"Run it again at a quieter time, or raise {PREFIX}SCRUB_LOCK_SECONDS."
    )


async def _rewrite(driver: asyncpg.Connection, table: str) -> None:
    find_file = partial(driver.fetchval, "SELECT pg_relation_filenode($1::text::regclass)", table)
    old_file = await find_file()
    await driver.execute(f"VACUUM (FULL, ANALYZE) {table}")
    if await find_file() == old_file:  # Postgres only warns, and skips a table that is not ours
        raise OperatorError(f"Postgres would not rewrite {table}. A scrub must be run as the database's owner.")
    if table != "pg_statistic" and (forget := await driver.fetchval(_FORGET_SAMPLES, table)):
        await driver.execute(forget)

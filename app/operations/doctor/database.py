"""Checks of Postgres, the schema and row-level security."""

import time
from uuid import uuid4

import asyncpg

from app.core.migrate import head_revision
from app.core.policies import APP_ROLE, unbound_role
from app.core.postgres.connections import check_pooler
from app.core.registry import STORES
from app.operations.doctor.findings import Caution, Problem, Skip
from app.settings import Settings

OLDEST_POSTGRES = 15
OLDEST_PGVECTOR = (0, 7)
CLOCK_WARNING_SECONDS = 2
CLOCK_FAILURE_SECONDS = 30

_GUARDED = """
    SELECT ARRAY(
        SELECT relname::text FROM pg_class
        WHERE oid = ANY($1::text[]::regclass[]) AND relrowsecurity AND relforcerowsecurity
            AND EXISTS (SELECT FROM pg_policy WHERE polrelid = pg_class.oid AND polname = 'tenant')
    )
"""


async def check_postgres(settings: Settings, url: str, driver: asyncpg.Connection) -> str:
    version = driver.get_server_version().major
    if version < OLDEST_POSTGRES:
        raise Problem(f"Postgres {version} is too old.", f"Upgrade it to {OLDEST_POSTGRES} or later.")
    if await driver.fetchval("SELECT pg_is_in_recovery()"):
        raise Problem("This Postgres is a read-only replica.", "Set FORGETWELL_DATABASE_URL to the primary.")
    if settings.database_pooler_url:
        await check_pooler(url, settings.database_pooler_url.get_secret_value())
    for name in ("fsync", "synchronous_commit"):
        if await driver.fetchval("SELECT current_setting($1)", name) == "off":
            raise Caution(f"`{name}` is off, so a crash can lose acknowledged writes.", "Turn it on in Postgres.")
    return f"Postgres {version} answers."


async def check_pgvector(driver: asyncpg.Connection) -> str:
    found = await driver.fetchrow("SELECT * FROM pg_available_extensions WHERE name = 'vector'")
    if found is None:
        raise Problem("pgvector is not installed on the database's machine.", "Install pgvector 0.7 or later there.")
    if not found["installed_version"] and await driver.fetchval("SHOW is_superuser") != "on":
        raise Problem("This database lacks the extension.", "As a superuser, run `CREATE EXTENSION vector` in it.")
    version = found["installed_version"] or found["default_version"]
    if tuple(map(int, version.split(".")[:2])) < OLDEST_PGVECTOR:
        raise Problem(
            f"pgvector {version} is too old.", "Install 0.7 or later, and run `ALTER EXTENSION vector UPDATE`."
        )
    return f"pgvector {version} is there."


async def read_revision(driver: asyncpg.Connection) -> str | None:
    has_table = await driver.fetchval("SELECT to_regclass('alembic_version')")
    return await driver.fetchval("SELECT version_num FROM alembic_version") if has_table else None


async def require_schema(driver: asyncpg.Connection) -> None:
    if await read_revision(driver) != head_revision():
        raise Skip("It needs this release's schema.")


async def check_schema(driver: asyncpg.Connection) -> str:
    revision, head = await read_revision(driver), head_revision()
    if revision is None:
        raise Caution("The database holds no Forgetwell yet.", "Start the server, or check FORGETWELL_DATABASE_URL.")
    detail = f"The database has format {revision}, and this release {head}."
    if revision > head:
        raise Problem(detail, "Upgrade Forgetwell here, or restore a backup from before the database was upgraded.")
    if revision < head:
        raise Caution(detail, "Make a backup, then start the server, which migrates it.")
    return f"It has format {head}."


async def check_role(driver: asyncpg.Connection) -> str:
    role = await driver.fetchrow(
        "SELECT quote_ident(rolname) AS name, rolsuper OR rolbypassrls AS bypasses, "
        f"pg_has_role(oid, 'MEMBER') AS is_ours FROM pg_roles WHERE rolname = {APP_ROLE}"
    )
    if role is None:
        if not await driver.fetchval("SELECT rolsuper OR rolcreaterole FROM pg_roles WHERE rolname = session_user"):
            raise Problem("The owner cannot create the role that requests run as.", "Give the owner CREATEROLE.")
        raise Caution("The role that requests run as does not exist yet.", "Start the server, which creates it.")
    if role["bypasses"]:
        raise unbound_role(role["name"])
    if not role["is_ours"]:
        raise Problem(f"The owner may not become {role['name']}.", "As a superuser, grant the owner that role.")
    return f"Requests run as {role['name']}, which row-level security binds."


async def check_policies(driver: asyncpg.Connection) -> str:
    """Reads the catalog, and then tries each table as an organization that does not exist."""
    await require_schema(driver)
    if bare := sorted(STORES.keys() - set(await driver.fetchval(_GUARDED, list(STORES)))):
        raise Problem(f"Row-level security is missing on {', '.join(bare)}.", "Restart the server, which puts it back.")
    async with driver.transaction():
        await driver.execute(
            f"SELECT set_config('role', {APP_ROLE}, true), set_config('app.org', '{uuid4()}', true), "
            "set_config('app.admin', 'all', true), set_config('app.ref', '', true)"
        )
        open_to_all = [name for name in STORES if await driver.fetchval(f"SELECT true FROM {name} LIMIT 1")]
    if open_to_all:
        raise Problem(
            f"A stranger can read the rows of {', '.join(open_to_all)}.",
            "Mend the role if that failed. Otherwise drop those tables' policies, and restart the server.",
        )
    return f"All {len(STORES)} tables hide their rows from a stranger."


async def check_clock(driver: asyncpg.Connection) -> str:
    before = time.time()
    theirs = (await driver.fetchval("SELECT clock_timestamp()")).timestamp()
    apart = max(before - theirs, theirs - time.time(), 0)
    detail = f"This machine's and the database's are {apart:,.1f} seconds apart."
    if apart > CLOCK_WARNING_SECONDS:
        kind = Problem if apart > CLOCK_FAILURE_SECONDS else Caution
        raise kind(detail, "Set both by NTP. Expiry, leases and the ledger's replay all compare times.")
    return detail

"""What the commands that work on the whole database have in common."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import UUID

import asyncpg

from app.core.errors import OperatorError
from app.core.postgres.connections import connect
from app.core.registry import SERVER_TABLES


async def list_tables(driver: asyncpg.Connection) -> list[str]:
    """Ours, as the database has them: it may be of another release, and may hold an operator's tables too."""
    rows = await driver.fetch(
        """
        SELECT relname FROM pg_class
        WHERE relkind = 'r' AND relnamespace = to_regnamespace(quote_ident(current_schema())) AND (
            relname = ANY($1)
            OR EXISTS (SELECT FROM pg_policy WHERE polrelid = pg_class.oid AND polname = 'tenant')
        )
        ORDER BY relname
        """,
        list(SERVER_TABLES),
    )
    return [row[0] for row in rows]


async def list_foreign_keys(driver: asyncpg.Connection, tables: list[str]) -> list[asyncpg.Record]:
    """Each one's table, name and definition."""
    return await driver.fetch(
        """
        SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint
        WHERE conrelid = ANY($1::text[]::regclass[]) AND contype = 'f' ORDER BY 1, 2
        """,
        tables,
    )


async def find_signing_key(driver: asyncpg.Connection) -> bytes | None:
    """The newest, wrapped. None in a database that holds no Forgetwell."""
    if not await driver.fetchval("SELECT to_regclass('signing_keys')"):
        return None
    wrapped: bytes | None = await driver.fetchval("SELECT wrapped FROM signing_keys ORDER BY number DESC LIMIT 1")
    return wrapped


async def find_installation(driver: asyncpg.Connection) -> tuple[UUID, bytes] | None:
    """Its id, and the ledger's wrapped key. None in a database of format 0005, whose keys were never rotated."""
    if not await driver.fetchval("SELECT to_regclass('installation')"):
        return None
    row = await driver.fetchrow("SELECT id, wrapped_ledger_key FROM installation")
    return (row[0], row[1]) if row else None


@asynccontextmanager
async def long_session(url: str, action: str) -> AsyncIterator[asyncpg.Connection]:
    """The owner's connection to an installation, free of the time limits that a managed database may set."""
    driver = await connect(url)
    try:
        await driver.execute("SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0")
        if not await find_signing_key(driver):
            raise OperatorError(f"This database holds no Forgetwell to {action}. Check FORGETWELL_DATABASE_URL.")
        yield driver
    except (asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise OperatorError(f"Could not {action} the database: {error}") from None
    finally:
        driver.terminate()

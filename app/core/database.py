"""Connections and tenant transactions.

A `Tx` is the only way to a tenant's rows. Opening one sets the caller for row-level security, puts the
organization's key where sealed columns find it and, for a writer, passes the erasure fence.
"""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from uuid import UUID

import asyncpg
from pgvector.asyncpg import register_vector
from sqlalchemy import ColumnElement, SQLColumnExpression, Uuid, any_, delete, literal, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession, create_async_engine

from app.core import fence
from app.core.caller import Caller
from app.core.errors import AppError, ErrorCode, not_found
from app.core.limits import Limits
from app.core.models import TenantRow
from app.core.policies import tenant_settings
from app.core.sealing import current_keys
from app.settings import Settings

R = TypeVar("R", bound=TenantRow)

WAIT_SECONDS = 30

_OUTAGES = (
    OSError,
    PoolTimeout,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.LockNotAvailableError,
    asyncpg.TransactionRollbackError,
)


def is_outage(error: BaseException | None) -> bool:
    """Whether the database was away or busy, so that the same request may work later."""
    return error is not None and (isinstance(error, _OUTAGES) or is_outage(error.__cause__))


def among(
    column: SQLColumnExpression[UUID | None] | SQLColumnExpression[UUID], ids: Iterable[UUID]
) -> ColumnElement[bool]:
    """`IN` as one array parameter: the same statement for any number of ids."""
    return column == any_(literal(list(ids), ARRAY(Uuid)))


class Tx(AsyncSession):
    """A transaction as one caller. Services never commit: whoever opened it does, by leaving the block."""

    def __init__(self, connection: AsyncConnection, driver: asyncpg.Connection, caller: Caller, limits: Limits) -> None:
        super().__init__(connection, expire_on_commit=False)
        self.driver = driver
        self.caller = caller
        self.limits = limits
        self.end_users_read: set[UUID] = set()

    async def list_rows(self, model: type[R], ids: Sequence[UUID]) -> Sequence[R]:
        return (await self.scalars(select(model).where(among(model.id, ids)))).all()

    async def existing(self, model: type[R], ids: Collection[UUID]) -> set[UUID]:
        return set(await self.scalars(select(model.id).where(among(model.id, ids)))) if ids else set()

    async def get_row(self, model: type[R], row_id: UUID, *, lock: bool = False) -> R:
        query = select(model).where(model.id == row_id)
        if lock:
            query = query.with_for_update(key_share=True).execution_options(populate_existing=True)
        row = await self.scalar(query)
        if row is None:
            raise not_found(model.__store__.noun)
        return row

    async def delete_row(self, model: type[R], row_id: UUID) -> None:
        if await self.scalar(delete(model).where(model.id == row_id).returning(model.id)) is None:
            raise not_found(model.__store__.noun)

    async def insert(self, row: R) -> R:
        self.add(row)
        await self.flush()
        return row


class Database:
    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        self.limits = Limits(settings)
        # We send BEGIN ourselves, in the same round trip as the tenant's settings.
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
            pool_reset_on_return=None,
            pool_size=settings.database_connections,
            max_overflow=0,
            pool_timeout=WAIT_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    async def _connect(self) -> asyncpg.Connection:
        driver = await asyncpg.connect(self.url, statement_cache_size=500)
        schema = await driver.fetchval(
            "SELECT nspname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = 'vector'"
        )
        await register_vector(driver, schema=schema)
        return driver

    @asynccontextmanager
    async def _checkout(self) -> AsyncIterator[tuple[AsyncConnection, asyncpg.Connection]]:
        connection = await self.engine.connect()
        driver = _driver_of(connection)
        while driver.is_closed():  # Postgres restarted while this one lay in the pool
            await connection.invalidate()
            await connection.get_raw_connection()
            driver = _driver_of(connection)
        try:
            yield connection, driver
        except asyncio.CancelledError:
            driver.terminate()  # a statement may still be under way, so its state is unknown
            raise
        finally:
            if not driver.is_closed() and driver.is_in_transaction():
                driver.terminate()
            await connection.close()

    @asynccontextmanager
    async def as_owner(self) -> AsyncIterator[asyncpg.Connection]:
        """Outside any tenant and any transaction: for checking a key, and for the server's own tables."""
        async with self._checkout() as (_, driver):
            yield driver

    @asynccontextmanager
    async def begin(self, caller: Caller, *, lock: str | None) -> AsyncIterator[Tx]:
        """A transaction that holds the given lock of the fence. With none it is read-only."""
        settings = tenant_settings(caller)
        opening = f"BEGIN; SELECT {settings} WHERE {lock}" if lock else f"BEGIN READ ONLY; SELECT {settings}"
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            async with self._checkout() as (connection, driver):
                if await driver.execute(opening) == "SELECT 1":
                    async with _committing(Tx(connection, driver, caller, self.limits)) as tx:
                        yield tx
                    return
                await driver.execute("ROLLBACK")
            await asyncio.sleep(fence.WRITER_POLL_SECONDS * random.uniform(0.5, 1.5))
        raise AppError(ErrorCode.UNAVAILABLE, "An erasure is holding this organization's writes. Try again shortly.")

    async def close(self) -> None:
        await self.engine.dispose()


def _driver_of(connection: AsyncConnection) -> asyncpg.Connection:
    assert connection.sync_connection
    driver: Any = connection.sync_connection.connection.driver_connection
    assert isinstance(driver, asyncpg.Connection)
    return driver


@asynccontextmanager
async def _committing(tx: Tx) -> AsyncIterator[Tx]:
    token = current_keys.set(tx.caller.keys)
    try:
        yield tx
        if tx.in_transaction():
            await tx.flush()
        # Postgres answers COMMIT with ROLLBACK, and no error, when a failed statement was swallowed.
        if await tx.driver.execute("COMMIT") != "COMMIT":
            raise RuntimeError("The transaction had already failed.")
    except Exception:
        if not tx.driver.is_closed():
            await tx.driver.execute("ROLLBACK")
        raise
    finally:
        current_keys.reset(token)
        if tx.in_transaction():
            await tx.close()

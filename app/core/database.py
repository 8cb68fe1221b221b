"""Connections and tenant transactions.

A `Tx` is the only way to a tenant's rows. Opening one sets the caller for row-level security, puts the
organization's key where sealed columns find it and, for a writer, passes the erasure fence.
"""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Hashable, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, TypeVar
from uuid import UUID

import asyncpg
from sqlalchemy import ColumnElement, Select, SQLColumnExpression, Uuid, any_, bindparam, delete, literal, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncSession

from app.core import fence
from app.core.caller import Caller
from app.core.errors import AppError, ErrorCode, not_found, void_token
from app.core.limits import Limits
from app.core.models import TenantRow
from app.core.policies import tenant_settings
from app.core.pool import WAIT_SECONDS, Link, Pool
from app.core.sealing import current_keys
from app.settings import Settings

T = TypeVar("T")
R = TypeVar("R", bound=TenantRow)

_END_USER_EXISTS = "SELECT true FROM end_users WHERE id = $1"
_OUTAGES = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.InternalClientError,  # what asyncpg raises when Postgres dies in mid-statement
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.PostgresIOError,
    asyncpg.LockNotAvailableError,
    asyncpg.TransactionRollbackError,
)


def caused_by(error: BaseException | None, *kinds: type[BaseException]) -> bool:
    """SQLAlchemy wraps the driver's errors."""
    return error is not None and (isinstance(error, kinds) or caused_by(error.__cause__, *kinds))


def is_outage(error: BaseException | None) -> bool:
    """Whether the database was away or busy, so that the same request may work later."""
    # A connection that was lost between two statements. asyncpg raises the same class when it is misused.
    was_lost = isinstance(error, asyncpg.InterfaceError) and "connection is closed" in str(error)
    return error is not None and (was_lost or isinstance(error, _OUTAGES) or is_outage(error.__cause__))


def among(
    column: SQLColumnExpression[UUID | None] | SQLColumnExpression[UUID], ids: Iterable[UUID]
) -> ColumnElement[bool]:
    """`IN` as one array parameter: the same statement for any number of ids."""
    return column == any_(literal(list(ids), ARRAY(Uuid)))


def narrowed(query: Select[R], **equal: object) -> Select[R]:
    """A list's optional filters: each column must have its value, unless that is None."""
    return query.filter_by(**{name: value for name, value in equal.items() if value is not None})


@cache
def _select_by_ids(model: type[R]) -> Select[R]:
    """Every nested field asks this, and building the statement takes longer than running it."""
    return select(model).where(model.id == any_(bindparam("ids", type_=ARRAY(Uuid))))


class Tx(AsyncSession):
    """A transaction as one caller. Services never commit: whoever opened it does, by leaving the block."""

    def __init__(self, link: Link, caller: Caller, limits: Limits) -> None:
        super().__init__(link.connection, expire_on_commit=False, close_resets_only=False)
        self.driver = link.driver
        self.caller = caller
        self.limits = limits
        self.end_users_read: set[UUID] = set()
        self.after_commit: list[Callable[[Any], Awaitable[None] | None]] = []
        """Each is called with the `Context`, before its caller goes on."""

    async def list_rows(self, model: type[R], ids: Sequence[UUID]) -> Sequence[R]:
        return (await self.scalars(_select_by_ids(model), {"ids": list(ids)})).all()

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
        if row.__store__.acts:
            row.assign({"keeper_id": self.caller.member_id})
        self.add(row)
        await self.flush()
        return row

    async def _commit(self) -> None:
        if self.in_transaction():
            await self.flush()
        # Postgres answers COMMIT with ROLLBACK, and no error, when a failed statement was swallowed.
        if await self.driver.execute("COMMIT") != "COMMIT":
            raise RuntimeError("The transaction had already failed.")

    async def _end(self) -> None:
        """The connection is about to be someone else's, so any later use of this object must fail."""
        del self.driver
        if self.in_transaction():
            await self.close()
        else:
            self.sync_session.close()


async def grouped(tx: Tx, query: Select[Any, T]) -> dict[UUID, list[T]]:
    """The second column, in lists by the first."""
    found: defaultdict[UUID, list[T]] = defaultdict(list)
    for key, row in await tx.execute(query):
        found[key].append(row)
    return found


class Database:
    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        """For a session of one's own. A connection of the pool may be another session in each transaction."""
        self.limits = Limits(settings)
        self._pool = Pool(url, settings.database_connections, settings.database_pooler_url)
        self.engine = self._pool.engine
        self.close = self._pool.close
        self.count_loans = self._pool.count_loans

    @asynccontextmanager
    async def as_owner(self) -> AsyncIterator[asyncpg.Connection]:
        """Outside any tenant and any transaction, for the server's own tables."""
        with self._pool.lent(await self._pool.take(None), None) as link:
            yield link.driver

    @asynccontextmanager
    async def checking_keys(self, org_id: UUID) -> AsyncIterator[asyncpg.Connection]:
        """In a line apart from the organization's transactions, so that it learns at once that those are behind."""
        line = ("keys", org_id)
        self.refuse_if_behind(line)
        # A burst is all in the line before the line is behind, and nothing has been done for it yet.
        with self._pool.lent(await self._pool.take(line, 2 * self.limits.settings.overload_seconds), line) as link:
            yield link.driver

    def refuse_if_behind(self, line: Hashable) -> None:
        self._pool.turns.refuse_if_behind(line, self.limits.settings.overload_seconds)

    @asynccontextmanager
    async def begin(self, caller: Caller, *, lock: str | None) -> AsyncIterator[Tx]:
        """A transaction that holds the given lock of the fence. With none it is read-only."""
        settings = tenant_settings(caller)
        opening = f"BEGIN; SELECT {settings} WHERE {lock}" if lock else f"BEGIN READ ONLY; SELECT {settings}"
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            with self._pool.lent(await self._pool.take(caller.org_id), caller.org_id) as link:
                if await link.driver.execute(opening) == "SELECT 1":
                    # Asked inside the fence, so that a request that an erasure overtook cannot bring its user back.
                    if caller.token and not await link.driver.fetchval(_END_USER_EXISTS, caller.token.end_user_id):
                        raise void_token()
                    tx, token = Tx(link, caller, self.limits), current_keys.set(caller.keys)
                    try:
                        yield tx
                        if lock:
                            await tx._commit()
                    finally:
                        current_keys.reset(token)
                        await tx._end()
                    return
            await asyncio.sleep(fence.WRITER_POLL_SECONDS * random.uniform(0.5, 1.5))
        raise AppError(ErrorCode.UNAVAILABLE, "An erasure is holding this organization's writes. Try again shortly.")

"""The pool of database connections.

SQLAlchemy's own crosses into a greenlet and back at both ends of every loan, which costs as much as a statement.
"""

import asyncio
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import Any, NamedTuple

import asyncpg
from pgvector.asyncpg import register_vector
from pydantic import SecretStr
from sqlalchemy import NullPool
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from app.core.background import Tasks
from app.core.fairness.turns import Turns
from app.core.postgres.connections import carries_prepared_statements, connect_watched

WAIT_SECONDS = 30


class Link(NamedTuple):
    """One connection, as SQLAlchemy and as asyncpg see it."""

    number: int
    connection: AsyncConnection
    driver: asyncpg.Connection


async def _connect(url: str, pooler_url: str | None) -> asyncpg.Connection:
    # Asked of each connection, since the pooler may have been replaced. With no cache, asyncpg names no statement.
    cached = 0 if pooler_url and not await carries_prepared_statements(pooler_url) else 500
    driver = await connect_watched(pooler_url or url, statement_cache_size=cached, max_cached_statement_lifetime=0)
    schema = await driver.fetchval("SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'")
    await register_vector(driver, schema=schema)
    return driver


class Pool:
    def __init__(self, url: str, size: int, pooler_url: SecretStr | None) -> None:
        # SQLAlchemy sends no BEGIN or COMMIT, so that ours can share a round trip with the tenant's settings.
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=partial(_connect, url, pooler_url.get_secret_value() if pooler_url else None),
            isolation_level="AUTOCOMMIT",
            poolclass=NullPool,
            hide_parameters=True,
        )
        self.turns = Turns(size, share=size - size // 4)
        self._idle: list[Link] = []
        """A heap. The oldest is lent first, since it has the most statements prepared."""
        self._numbers = count()
        self._returning = Tasks()

    def count_loans(self) -> tuple[int, int]:
        """How many connections are out, and how many takers wait for one."""
        return self.turns.in_use, self.turns.waiting

    async def take(self, owner: Hashable) -> Link:
        await self.turns.take(owner, WAIT_SECONDS)
        try:
            while self._idle:
                if not (link := heappop(self._idle)).driver.is_closed():
                    return link
                await _discard(link)  # Postgres has restarted since
            connection = await self.engine.connect()
            driver: Any = (await connection.get_raw_connection()).driver_connection
            return Link(next(self._numbers), connection, driver)
        except BaseException:
            self.turns.give_back(owner)
            raise

    @contextmanager
    def lent(self, link: Link, owner: Hashable) -> Iterator[Link]:
        suspect = False
        try:
            yield link
        except asyncio.CancelledError:
            suspect = True  # a statement may still be under way
            raise
        finally:
            self._give_back(link, owner, suspect=suspect)

    def _give_back(self, link: Link, owner: Hashable, *, suspect: bool) -> None:
        """An open transaction is rolled back in the background, so that a reader need not wait for that."""
        if suspect or link.driver.is_closed() or link.driver.is_in_transaction():
            self._returning.start(self._reset(link, owner, suspect))
        else:
            heappush(self._idle, link)
            self.turns.give_back(owner)

    async def _reset(self, link: Link, owner: Hashable, suspect: bool) -> None:
        try:
            if suspect:
                await _discard(link)
            else:
                await link.driver.execute("ROLLBACK")
                heappush(self._idle, link)
        except Exception:
            await _discard(link)
        finally:
            self.turns.give_back(owner)

    async def close(self) -> None:
        await asyncio.gather(*self._returning, return_exceptions=True)
        while self._idle:
            await _discard(self._idle.pop())


async def _discard(link: Link) -> None:
    await link.connection.invalidate()
    await link.connection.close()

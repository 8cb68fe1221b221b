"""The two ways to Postgres.

`DATABASE_URL` gives sessions, for all that listens, holds a lock between transactions or changes a session's settings.
`DATABASE_POOLER_URL`, if there is one, carries only the pool's transactions, which need nothing of their session.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from uuid import uuid4

import asyncpg

from app.core.errors import OperatorError
from app.core.logs import log

HEARTBEAT_SECONDS = 10
NOTICE_SECONDS = 5
KEEPALIVE_SECONDS = 10
SILENCE_MILLISECONDS = 30_000

_WHERE_AM_I = "SELECT session_user, current_database(), current_schema(), pg_postmaster_start_time()"
_BACKEND = "SELECT pg_backend_pid()"


async def connect(url: str, **options: Any) -> asyncpg.Connection:
    """A session of the owner's."""
    driver = await _open(url, "DATABASE_URL", **options)
    try:
        # A pooler makes up the number that it greets a client with.
        if await driver.fetchval(_BACKEND) != driver.get_server_pid() and not await _hears_notices(driver, url):
            raise OperatorError(
                "FORGETWELL_DATABASE_URL leads to a pooler that shares sessions, so a server would not hear of "
                "revoked keys, erasures or new jobs. Set it to Postgres itself, or to a pool in session mode, and "
                "give this URL as FORGETWELL_DATABASE_POOLER_URL."
            )
    except BaseException:
        driver.terminate()
        raise
    return driver


async def connect_watched(url: str, **options: Any) -> asyncpg.Connection:
    """For the pool and the queue, which have no heartbeat. The kernel ends it if Postgres vanishes, as in a failover.

    By default that takes a quarter of an hour after something was sent, and for ever while an answer is awaited.
    """
    driver: asyncpg.Connection = await asyncpg.connect(url, **options)
    line = driver._transport.get_extra_info("socket")  # type: ignore[attr-defined]  # asyncpg has no such options
    if line.family != socket.AF_UNIX and hasattr(socket, "TCP_USER_TIMEOUT"):
        line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, KEEPALIVE_SECONDS)
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, KEEPALIVE_SECONDS)
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, SILENCE_MILLISECONDS)
    return driver


async def _open(url: str, setting: str, **options: Any) -> asyncpg.Connection:
    """Names no prepared statement, and so works through any pooler."""
    try:
        driver: asyncpg.Connection = await asyncpg.connect(url, timeout=10, statement_cache_size=0, **options)
    except (OSError, ValueError, asyncpg.PostgresError) as error:
        raise OperatorError(f"Could not connect to Postgres ({error}). Check FORGETWELL_{setting}.") from None
    return driver


@asynccontextmanager
async def closing(driver: asyncpg.Connection) -> AsyncIterator[asyncpg.Connection]:
    try:
        yield driver
    finally:
        driver.terminate()


async def _hears_notices(driver: asyncpg.Connection, url: str) -> bool:
    channel, heard = f"forgetwell_{uuid4().hex}", asyncio.Event()
    async with closing(await _open(url, "DATABASE_URL")) as other:
        if await driver.fetchval(_BACKEND) == await other.fetchval(_BACKEND):
            return False
        await driver.add_listener(channel, lambda *_: heard.set())
        await other.execute(f"NOTIFY {channel}")
    with suppress(TimeoutError):
        await asyncio.wait_for(heard.wait(), NOTICE_SECONDS)
    return heard.is_set()


async def check_pooler(url: str, pooler_url: str) -> None:
    """Notices and locks are one database's, so it must be the very same at the end of both URLs."""
    async with closing(await connect(url)) as direct, closing(await _open(pooler_url, "DATABASE_POOLER_URL")) as pooled:
        try:
            async with pooled.transaction():
                found = await pooled.fetch(_WHERE_AM_I)
        except (asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise OperatorError(
                f"FORGETWELL_DATABASE_POOLER_URL cannot run a transaction ({error.__context__ or error}). "
                "It must lead to a pool in transaction mode."
            ) from None
        if found != await direct.fetch(_WHERE_AM_I):
            raise OperatorError(
                "FORGETWELL_DATABASE_POOLER_URL and FORGETWELL_DATABASE_URL must lead to the same database, "
                "on the same Postgres, as the same user."
            )


async def carries_prepared_statements(pooler_url: str) -> bool:
    """Whether a named statement follows its client from session to session. A pooler that sees to that renames it."""
    name = f"forgetwell_{uuid4().hex}"
    async with closing(await asyncpg.connect(pooler_url, statement_cache_size=0)) as driver, driver.transaction():
        probe = await driver.prepare("SELECT EXISTS (SELECT FROM pg_prepared_statements WHERE name = $1)", name=name)
        if kept_its_name := await probe.fetchval(name):
            await driver.execute(f"DEALLOCATE {name}")
    return not kept_its_name


async def stay_connected(
    url: str,
    use: Callable[[asyncpg.Connection], Awaitable[None]],
    *,
    first: asyncpg.Connection | None = None,
    **options: Any,
) -> None:
    """Calls `use` with a session, and with a new one each time that it returns."""
    while True:
        try:
            async with closing(first or await connect(url, **options)) as driver:
                first = None
                await use(driver)
        except Exception:
            log.exception("A session with Postgres failed, and will be opened again")
        await asyncio.sleep(1)


async def until_lost(driver: asyncpg.Connection) -> None:
    """A failover or a firewall can end a connection without a word, so a quiet one is asked for a sign of life."""
    lost = asyncio.Event()
    driver.add_termination_listener(lambda _: lost.set())
    while not driver.is_closed():
        try:
            await asyncio.wait_for(lost.wait(), HEARTBEAT_SECONDS)
        except TimeoutError:
            await driver.execute("SELECT 1", timeout=HEARTBEAT_SECONDS)

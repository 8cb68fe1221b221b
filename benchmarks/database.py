"""Direct SQL, for set-up that no API could do in reasonable time."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit
from uuid import uuid4

import asyncpg


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[asyncpg.Connection]:
    connection = await asyncpg.connect(url, server_settings={"maintenance_work_mem": "1GB"})
    try:
        yield connection
    finally:
        await connection.close()


async def execute(url: str, *statements: str) -> None:
    async with connect(url) as connection:
        for statement in statements:
            await connection.execute(statement)


async def settle(url: str) -> None:
    """Does now what Postgres would otherwise do in the background, during a measurement."""
    await execute(url, "VACUUM ANALYZE", "CHECKPOINT")


@asynccontextmanager
async def scratch_database(url: str) -> AsyncIterator[str]:
    name = f"bench_{uuid4().hex}"
    await execute(url, f"CREATE DATABASE {name}")
    try:
        yield urlsplit(url)._replace(path=f"/{name}").geturl()
    finally:
        await execute(url, f"DROP DATABASE {name} WITH (FORCE)")

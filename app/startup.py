"""`serve` and `worker` until they are at work. This module imports little, so Postgres starts while the rest loads."""

import asyncio
import gc
from collections.abc import AsyncIterator, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from importlib import import_module
from typing import Any

from app.core.collector import stop_collecting_modules
from app.core.postgres.cluster import database_url, existing_database_url
from app.core.signals import exit_now, on_stop_signal
from app.listener import listen
from app.settings import Settings


async def run(command: Coroutine[Any, Any, None]) -> None:
    starting = asyncio.create_task(command)
    on_stop_signal(lambda _: starting.cancel())  # until the HTTP server takes over
    try:
        await starting
    except asyncio.CancelledError:
        # Postgres has been stopped by now. A normal exit would still wait for the threads of a download.
        exit_now()


async def serve(settings: Settings, *, without_ledger: bool) -> None:
    # First of all, so that a wrong address fails before anything is downloaded or created.
    with listen(settings, settings.port) as listener:
        async with _importing_meanwhile(database_url(settings)) as url:
            from app import serving

            await serving.serve(settings, url, listener, without_ledger=without_ledger)


async def work(settings: Settings, *, without_ledger: bool) -> None:
    port = settings.worker_port
    with listen(settings, port, carries_secrets=False) if port else nullcontext() as listener:
        async with _importing_meanwhile(existing_database_url(settings)) as url:
            from app import serving

            await serving.work(settings, url, listener, without_ledger=without_ledger)


@asynccontextmanager
async def _importing_meanwhile(database: AbstractAsyncContextManager[str]) -> AsyncIterator[str]:
    importing = asyncio.create_task(asyncio.to_thread(_import_for_good, "app.serving"))
    async with database as url:
        await importing
        yield url


def _import_for_good(module: str) -> None:
    gc.disable()
    import_module(module)
    stop_collecting_modules()

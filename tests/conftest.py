import gc
import io
import logging
import os
from contextlib import AsyncExitStack
from tempfile import TemporaryDirectory

import pytest
import uvloop
from hypothesis import settings

from app.core.logs import configure_logging
from app.core.postgres.cluster import database_url
from app.core.queue.chores import schedule_chores
from app.settings import PREFIX, Settings
from tests.support.backups import Site
from tests.support.browser import open_browser
from tests.support.provider import run_provider
from tests.support.remote import run_remote
from tests.support.server import as_superuser, migrated_database, run_server

# A developer's own settings must not point the tests at their data.
for name in [name for name in os.environ if name.startswith(PREFIX) and name != f"{PREFIX}CACHE_DIR"]:
    del os.environ[name]
_LEDGER_COPIES = TemporaryDirectory()  # and the tests leave nothing in their home
os.environ[f"{PREFIX}LEDGER_COPY_DIR"] = _LEDGER_COPIES.name

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
configure_logging("debug")


def pytest_asyncio_loop_factories():
    """The loop that a server runs on."""
    return {"uvloop": uvloop.new_event_loop}


def pytest_collection_modifyitems(items):
    """The long files first, so that the workers finish together: those that start processes or drive a browser."""
    with_processes = {path for path in {item.path for item in items} if "support.process" in path.read_text()}
    with_browser = {item.path for item in items if "browser" in item.fixturenames}
    items.sort(key=lambda item: (item.path not in with_processes, item.path not in with_browser))


def pytest_collection_finish():
    """As a server does once it has its modules. Or every full collection would walk them all."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
async def postgres(tmp_path_factory):
    """The superuser's URL of an embedded Postgres."""
    async with database_url(Settings(data_dir=tmp_path_factory.mktemp("postgres"))) as url:
        # Nothing here outlives the run. Tests of durability start a Postgres of their own.
        undurable = [f"ALTER SYSTEM SET {name} = off" for name in ("fsync", "full_page_writes")]
        await as_superuser(url, *undurable, "SELECT pg_reload_conf()")
        yield url


@pytest.fixture(scope="session")
async def browser():
    async with open_browser() as running:
        yield running


@pytest.fixture(scope="session")
async def provider_server():
    async with run_provider() as running:
        yield running


@pytest.fixture
def provider(provider_server):
    """The fake model provider, with nothing scripted or recorded."""
    provider_server.reset()
    yield provider_server
    provider_server.reset()


@pytest.fixture(scope="session")
async def remote_server():
    async with run_remote() as running:
        yield running


@pytest.fixture
def remote(remote_server):
    """An MCP server that `server` may reach, with no tools or resources yet."""
    remote_server.reset()
    yield remote_server
    remote_server.reset()


@pytest.fixture(scope="session")
async def server(postgres, provider_server, remote_server):
    """One server, whose OpenRouter is the fake. Tests keep apart by each having their own organizations."""
    allowed = {"outbound_allow": [provider_server.address, remote_server.host]}
    async with migrated_database(postgres) as url, run_server(url, **provider_server.settings | allowed) as running:
        # Or a round of chores would fall, ten minutes in, into whichever test was running.
        await schedule_chores(running.runtime)
        await running.sql("UPDATE pgqueuer_schedules SET next_run = 'infinity' WHERE entrypoint = 'chores'")
        yield running


@pytest.fixture
async def start_server(postgres, provider_server):
    """Starts a server with other settings, on a new database unless `database_url` is given.

    Never give that of `server`: a start queues the chores of every organization that the earlier tests left there.
    """
    async with AsyncExitStack() as stack:

        async def start(database_url=None, **options):
            database_url = database_url or await stack.enter_async_context(migrated_database(postgres))
            return await stack.enter_async_context(run_server(database_url, **provider_server.settings | options))

        yield start


@pytest.fixture
async def two_servers(start_server):
    """On one new database."""
    first = await start_server()
    return first, await start_server(first.runtime.db.url)


@pytest.fixture
async def acme(server):
    return await server.new_org("Acme")


@pytest.fixture
async def globex(server):
    return await server.new_org("Globex")


@pytest.fixture
async def client(acme, provider):
    """Acme's, once it has a chat model."""
    await provider.bind(acme)
    return acme.client


@pytest.fixture
async def site(postgres, tmp_path):
    async with migrated_database(postgres) as url:
        yield Site.at(url, tmp_path)


@pytest.fixture
def logs():
    """What the server logs during the test, as an operator would see it."""
    [ours] = [handler for handler in logging.getLogger().handlers if type(handler) is logging.StreamHandler]
    usual = ours.setStream(captured := io.StringIO())
    yield captured
    ours.setStream(usual)

"""One server behind PgBouncer, and the ways to set that up wrongly."""

import asyncio
from contextlib import AsyncExitStack, suppress

import asyncpg
import pytest

from app.core.bus import Bus
from app.core.errors import OperatorError
from app.core.postgres import connections
from app.core.postgres.archive import write_backup
from app.core.postgres.connections import closing
from app.privacy.backups.scrub import scrub
from app.runtime import open_runtime
from tests.support.client import eventually, failure
from tests.support.erasure import erase
from tests.support.pooler import run_pooler, tracks_prepared_statements
from tests.support.process import free_port
from tests.support.server import create_database, run_server, settings_for


@pytest.fixture
async def url(postgres):
    return await create_database(postgres)


@pytest.fixture
async def pooler(url, tmp_path):
    async with run_pooler(url, tmp_path) as running:
        yield running


async def test_wrong_settings_are_refused_before_the_database_is_changed(url, pooler, postgres, tmp_path, monkeypatch):
    async def refusal(database_url, **options):
        with pytest.raises(OperatorError) as refused:
            async with open_runtime(settings_for(database_url, **options), database_url):
                pass
        return str(refused.value)

    monkeypatch.setattr(connections, "NOTICE_SECONDS", 0.2)
    assert "needs FORGETWELL_MASTER_KEY" in await refusal(url, master_key=None)
    assert "give this URL as FORGETWELL_DATABASE_POOLER_URL" in await refusal(pooler.url())
    assert "transaction mode" in await refusal(url, database_pooler_url=pooler.url("statement"))
    assert "the same database" in await refusal(url, database_pooler_url=postgres)
    nowhere = f"postgresql://ada:hunter2@127.0.0.1:{free_port()}/memory"
    message = await refusal(url, database_pooler_url=nowhere)
    assert "FORGETWELL_DATABASE_POOLER_URL" in message and "hunter2" not in message

    # With two sessions in the pool, two clients are not given the same one, and only a notice tells.
    async with (
        closing(await asyncpg.connect(pooler.url())) as busy,
        closing(await asyncpg.connect(pooler.url())) as other,
    ):
        await busy.execute("BEGIN")
        await other.execute("SELECT 1")
        await busy.execute("COMMIT")
    for command in (write_backup(pooler.url(), tmp_path / "backup"), scrub(settings_for(url), pooler.url())):
        with pytest.raises(OperatorError, match="shares sessions"):
            await command
    async with closing(await asyncpg.connect(url)) as owner:
        assert await owner.fetch("SELECT FROM pg_tables WHERE schemaname = 'public'") == []


async def test_postgres_may_be_reachable_only_through_the_pooler(url, tmp_path):
    async with (
        run_pooler(url, tmp_path, default_pool_size=8) as pooler,
        run_server(pooler.url("session"), database_pooler_url=pooler.url(), ledger_url=str(tmp_path)) as server,
    ):
        org, refs = await server.new_org(), [f"user-{number}" for number in range(12)]
        await asyncio.gather(*(org.client.add(ref, f"Met Pell Varrow as {ref}.", "Keeps bees.") for ref in refs))
        await server.idle()
        receipt = await erase(org.admin, identifiers=["Pell Varrow"])
        await write_backup(server.runtime.db.url, tmp_path / "backup")

        assert receipt["deletedTotal"] == len(refs)
        assert await asyncio.gather(*(org.client.recalled(ref, "insects") for ref in refs)) == [["Keeps bees."]] * 12
        [[is_prepared]] = await server.sql("SELECT count(*) > 0 FROM pg_prepared_statements")
        assert is_prepared == tracks_prepared_statements()
        for _ in range(8):  # each of the pooler's sessions
            [left] = await server.sql(
                "SELECT current_user = session_user, coalesce(current_setting('app.org', true), ''), "
                "ARRAY(SELECT pg_listening_channels()), current_setting('lock_timeout')"
            )
            assert tuple(left) == (True, "", [], "0")


async def test_requests_fail_cleanly_while_the_pooler_is_away_and_work_when_it_is_back(site, tmp_path):
    url, port = site.url, free_port()
    async with AsyncExitStack() as pooling:
        pooler = await pooling.enter_async_context(run_pooler(url, tmp_path, port))
        async with run_server(url, database_pooler_url=pooler.url(), run_jobs=False) as server:
            org = await server.new_org()
            await org.client.add("ada", "Keeps bees.")
            await pooling.aclose()
            assert (await failure(org.client.texts("ada"))).code == "UNAVAILABLE"

            # It comes back as one that keeps no prepared statements, if it kept them before.
            options = {"max_prepared_statements": 0} if tracks_prepared_statements() else {}
            await pooling.enter_async_context(run_pooler(url, tmp_path, port, **options))
            for _ in range(3):
                assert await asyncio.gather(*(org.client.texts("ada") for _ in range(4))) == [["Keeps bees."]] * 4


async def test_a_bus_that_is_cut_off_without_a_word_notices_and_the_server_is_not_ready(site, tmp_path, monkeypatch):
    """The sessions pass through a relay that can swallow what it is sent, as a firewall does."""
    monkeypatch.setattr(connections, "HEARTBEAT_SECONDS", 0.5)
    monkeypatch.setattr("app.api.probes._PATIENCE_SECONDS", 0.2)
    passing = asyncio.Event()
    passing.set()

    async def pump(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65_536):
                await passing.wait()
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        onward_reader, onward_writer = await asyncio.open_connection("127.0.0.1", pooler.port)
        await asyncio.gather(pump(reader, onward_writer), pump(onward_reader, writer))

    async def is_answered(status):
        return (await server.http.get("/readyz")).status_code == status

    async with run_pooler(site.url, tmp_path) as pooler, await asyncio.start_server(relay, "127.0.0.1", 0) as firewall:
        through = pooler.url("session").replace(f":{pooler.port}", f":{firewall.sockets[0].getsockname()[1]}")
        options = {"database_pooler_url": pooler.url(), "ledger_url": str(tmp_path), "run_jobs": False}
        async with run_server(through, **options) as server:
            await eventually(lambda: is_answered(200))
            with server.runtime.use(Bus).listening((await server.new_org()).id) as woken:
                passing.clear()
                await eventually(lambda: is_answered(503))
                passing.set()
                await eventually(lambda: is_answered(200))
                assert woken.is_set()

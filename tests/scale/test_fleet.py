"""Two servers and a worker, each its own process, on one external database behind PgBouncer in transaction mode."""

import asyncio
import re
import signal
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import asyncpg
import httpx
import pytest

from app.core.errors import OperatorError
from app.core.migrate import _MIGRATION_LOCK
from app.core.postgres.connections import closing
from app.memory.index_cache import IndexCache
from app.serving import work
from tests.support.client import eventually, failure
from tests.support.erasure import erase
from tests.support.metrics import scrape
from tests.support.pooler import run_pooler
from tests.support.process import Served, forgetwell, free_port, start_process
from tests.support.provider import CHAT, EMBEDDINGS, set_policy
from tests.support.server import MASTER_KEY, Server, create_database, run_server, settings_for
from tests.support.sessions import sign_in
from tests.support.streams import EVENTS, mid_reply, on_both_transports

# A sequence keeps its count through a rollback.
COUNT_CREATIONS = """
    CREATE SEQUENCE creations;
    CREATE FUNCTION count_creation() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
        AS $$ BEGIN PERFORM nextval('creations'); END $$;
    CREATE EVENT TRIGGER counting ON ddl_command_start WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION count_creation();
    GRANT SELECT ON creations TO PUBLIC
"""


@dataclass
class Fleet:
    one: Served
    two: Served
    worker: Served
    inside: Server
    """A third server, in the tests' process, whose memory can be looked into."""
    settings: dict
    metrics_port: int


def at(server, who):
    """The same client, or the same organization's clients, calling another server."""
    if hasattr(who, "admin"):
        return replace(who, admin=at(server, who.admin), client=at(server, who.client))
    return replace(who, http=server.http)


@pytest.fixture(scope="module")
async def fleet(postgres, provider_server, tmp_path_factory):
    url, folder = await create_database(postgres), tmp_path_factory.mktemp("fleet")
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        shared = {
            "database_url": url,
            "database_pooler_url": (await enter(run_pooler(url, folder))).url(),
            "master_key": MASTER_KEY,
            "ledger_url": str(folder / "ledger.jsonl"),
            "max_sign_in_failures": 2,
        }
        settings = shared | {
            "openrouter_url": provider_server.openrouter_url,
            "outbound_allow": provider_server.address,
            "public_url": "https://memory.example/",
        }
        commands = [("serve", "--no-jobs"), ("serve", "--no-jobs"), ("worker",)]
        processes, metrics_port = [], free_port()
        async with closing(await asyncpg.connect(postgres, database=url.split("/")[3].split("?")[0])) as superuser:
            await superuser.execute(f"{COUNT_CREATIONS}; SELECT pg_advisory_lock({_MIGRATION_LOCK})")
            for number, (command, *options) in enumerate(commands):
                options += ["--port", port := free_port()]
                own = {"metrics_port": metrics_port} if command == "worker" else {}
                process = await enter(start_process(folder / str(number), *options, command=command, **settings | own))
                process.http = await enter(
                    httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
                )
                processes.append(process)

            async def all_wait_to_migrate():
                assert all(each.process.returncode is None for each in processes), [each.output for each in processes]
                waiting = "SELECT count(*) FROM pg_locks WHERE objid = $1 AND NOT granted"
                return await superuser.fetchval(waiting, _MIGRATION_LOCK) == len(processes)

            await eventually(all_wait_to_migrate, 300)
        for process in processes:
            await process.printed("Forgetwell is (serving|running)")
        inside = await enter(run_server(**shared | provider_server.settings, run_jobs=False))
        yield Fleet(*processes, inside, settings, metrics_port)
        assert await asyncio.gather(*(each.stop() for each in processes)) == [0, 0, 0]
        assert not re.search('Traceback|"level": "error"', "".join(each.output for each in processes))


@pytest.fixture
async def acme(fleet):
    return at(fleet.one, await fleet.inside.new_org("Acme"))


async def test_three_that_start_together_migrate_once_and_show_one_set_of_keys(fleet):
    [[creations, tables, is_superuser]] = await fleet.inside.sql(
        "SELECT last_value, (SELECT count(*) FROM pg_tables WHERE schemaname = 'public'), "
        "current_setting('is_superuser') FROM creations"
    )
    [key] = filter(None, (each.admin_key for each in (fleet.one, fleet.two, fleet.worker)))

    assert (creations, is_superuser) == (tables, "off")
    assert "https://memory.example/#/invitation/" in fleet.one.output + fleet.two.output
    for server in (fleet.one, fleet.two):
        viewer = await server.client(key).call("{ viewer { organization { name } } }")
        assert viewer["organization"]["name"] == "My organization"


async def test_a_worker_answers_probes_and_scrapes_but_no_api(fleet):
    statuses = [(await fleet.worker.http.get(path)).status_code for path in ("/healthz", "/readyz", "/graphql", "/")]
    assert statuses == [200, 200, 404, 404]
    assert (await scrape(fleet.metrics_port))("database_up") == 1


async def test_jobs_wait_for_the_worker_while_a_small_write_is_embedded_at_once(fleet, acme):
    fleet.worker.process.send_signal(signal.SIGSTOP)
    try:
        await acme.client.add("bulk", *(f"Fact number {number}." for number in range(100)))
        await acme.client.add("ada", "Plays the cello on Sundays.", "Lives in Lisbon.")
        await at(fleet.two, acme.client).embedded("ada")
        assert (await acme.client.recall("bulk", "anything"))["pending"] == 100
    finally:
        fleet.worker.process.send_signal(signal.SIGCONT)
    await acme.client.embedded("bulk")


async def test_tenants_stay_apart_on_sessions_that_they_share(fleet, acme):
    globex = await fleet.inside.new_org("Globex")
    clients = [acme.client, (await acme.new_client())[0], globex.client]

    async def write_and_read(number, client, ref):
        here, there = (at(server, client.pinned(ref)) for server in (fleet.one, fleet.two))
        written = []
        for turn in range(3):
            [memory] = await here.add(ref, f"Secret {number} of {ref}, part {turn}.")
            written.append(memory["text"])
            assert sorted(await there.recalled(ref, "secret")) == written
            stranger = replace(there, key=clients[number - 1].key)
            read = stranger.call("query($id: ID!) { node(id: $id) { id } }", id=memory["id"])
            assert (await failure(read)).code == "NOT_FOUND"
            here, there = there, here

    await asyncio.gather(*(write_and_read(*each, ref) for each in enumerate(clients) for ref in ("ada", "bo")))


@on_both_transports
async def test_a_run_on_one_server_streams_from_the_other(fleet, acme, provider, subscribe):
    await provider.bind(acme)
    hold = provider.reply_slowly("Half", " a reply.")
    run = await acme.client.run("ada", "Tell me.", wait=False)
    async with subscribe(at(fleet.two, acme.client), EVENTS, run=run["id"]) as stream:
        assert (await stream.next())["text"] == "Half"
        hold.release()
        assert (await stream.until("RunCompleted"))[-1]["run"]["reply"] == "Half a reply."


@on_both_transports
async def test_a_key_revoked_on_one_server_stops_at_once_on_the_other(fleet, acme, provider, subscribe):
    await provider.bind(acme)
    client, client_id = await acme.new_client()
    keys = await acme.admin.call("query($id: ID) { apiKeys(apiClientId: $id) { nodes { id } } }", id=client_id)
    async with mid_reply(subscribe, at(fleet.two, client), provider) as (_, stream, _):
        await acme.admin.mutate("apiKeyRevoke", "__typename", id=keys["nodes"][0]["id"])

        assert (await failure(at(fleet.two, client).texts("ada"))).code == "UNAUTHENTICATED"
        assert (await failure(stream.next())).code == "UNAUTHENTICATED"


async def test_a_policy_set_on_one_server_binds_the_other_and_the_worker(fleet, acme, provider):
    other = at(fleet.two, acme.client)
    await provider.bind(acme)
    await provider.bind(acme, "EMBEDDINGS")

    async def terms_sent():
        provider.requests.clear()
        await other.run("ada", "Hello")
        await other.add("bulk", *(f"Fact number {number}." for number in range(100)))  # the worker's to embed
        await other.embedded("bulk")
        bulk = [each for each in provider.received(EMBEDDINGS) if "Fact number" in str(each.body)]
        assert bulk and provider.received(CHAT)
        return {each.body.get("provider", {}).get("zdr") for each in bulk + provider.received(CHAT)}

    assert await terms_sent() == {None}
    await set_policy(acme)
    assert await terms_sent() == {True}


async def test_an_erasure_on_one_server_reaches_the_others_runs_and_caches(fleet, acme, provider):
    await provider.bind(acme)
    await acme.client.add("ada", "Pell Varrow is coming to dinner.")
    await acme.client.add("bo", "Owes Pell Varrow a book.", "Keeps bees.")
    readers = [at(server, acme.client) for server in (fleet.two, fleet.inside)]
    for reader in readers:
        assert len(await reader.recalled("bo", "Pell Varrow and bees")) == 2
    hold = provider.reply_slowly("Half", " a reply.")
    run = await readers[0].run("ada", "Who is coming to dinner?", wait=False)
    await hold.reached()

    async def is_cached():
        return any(each.org_id == acme.id for each in fleet.inside.runtime.use(IndexCache)._indexes.values())

    async def is_dropped():
        return not await is_cached()

    assert await is_cached()
    receipt = await erase(acme.admin, identifiers=["Pell Varrow"])

    await eventually(is_dropped, 10)
    assert (await readers[0].ended(run))["status"] == "CANCELLED"
    for reader in readers:
        assert await reader.recalled("bo", "Pell Varrow and bees") == ["Keeps bees."]
    assert receipt["id"].partition("_")[2] in Path(fleet.settings["ledger_url"]).read_text().replace("-", "")


async def test_failed_sign_ins_are_counted_over_all_servers(fleet, acme):
    servers = (fleet.one, fleet.two, fleet.inside)
    errors = await asyncio.gather(*(failure(sign_in(each, acme, "ana@acme.example", "a guess")) for each in servers))
    assert sorted(error.code for error in errors) == ["RATE_LIMITED", "UNAUTHENTICATED", "UNAUTHENTICATED"]


async def test_a_process_with_a_ledger_of_its_own_is_refused(fleet, tmp_path):
    url = fleet.settings["database_url"]
    own = settings_for(url, ledger_url="", data_dir=tmp_path)

    with pytest.raises(OperatorError, match="its ledger is not this one's"):
        await asyncio.wait_for(work(own, url, None, without_ledger=False), 60)

    assert not list(tmp_path.glob("ledger*"))


async def test_a_worker_makes_no_database_in_the_wrong_folder(tmp_path):
    refused = await forgetwell("worker", data_dir=tmp_path)

    assert refused.code == 1 and "There is no Forgetwell in" in refused.stderr

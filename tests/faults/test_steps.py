"""An erasure, an import and a restore, broken at each of their steps: by a lost connection, and by `kill -9`."""

import asyncio
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import asyncpg
import pytest

from app.core.registry import STORES
from tests.faults.forks import fork_process
from tests.faults.installation import Installation
from tests.faults.relay import run_relay
from tests.faults.traffic import NO_ANSWER, THOROUGH, Tenant, finish_jobs, hurry, new_word, outcome
from tests.support.backups import Site, on
from tests.support.exports import batch, chatgpt, start_import
from tests.support.server import MASTER_KEY, create_database

_ROWS = " UNION ALL ".join(f"SELECT {name}::text FROM {name}" for name in STORES)
FINGERPRINT = f"SELECT 'memories'::regclass::oid, md5(string_agg(row, '' ORDER BY row)) FROM ({_ROWS}) AS rows (row)"


@pytest.fixture
async def relay(postgres):
    async with run_relay(await create_database(postgres)) as running:
        yield running


@pytest.fixture
async def site(relay, provider, tmp_path):
    settings = {"database_url": relay.url, "ledger_url": tmp_path}
    async with Installation.running(provider, tmp_path, url=relay.direct_url, **settings) as running:
        yield running


class Cuts:
    """The connection is lost at every step."""

    code = "UNAVAILABLE"

    def __init__(self, site, relay):
        self.site, self.relay = site, relay

    @asynccontextmanager
    async def at_each_step(self, tenant, _writing):
        with self.relay.breaking(tenant.org.id) as self.ambush:
            self.ambush.is_armed = False
            yield

    async def attempt(self, tenant, call):
        """Returns whether the call, or a job that followed from it, met a fault."""
        before, self.ambush.is_armed = len(self.ambush.struck), True
        assert await outcome(call) in (None, self.code)
        await self._outlast(tenant)
        self.ambush.is_armed = False
        await self.site.check(tenant)
        return len(self.ambush.struck) > before

    async def _outlast(self, tenant):
        await finish_jobs(self.site.server, [tenant])


class Kills(Cuts):
    """Under load, the server is killed on either side of each commit of what `writing` matches."""

    code = NO_ANSWER

    @asynccontextmanager
    async def at_each_step(self, tenant, writing):
        def name(step):
            return (THOROUGH or (step.commits and step.follows(writing))) and step.name

        self._restarts = []
        async with self.site.under_load(NO_ANSWER, "UNAVAILABLE"):
            with self.relay.breaking(tenant.org.id, strike=self._kill, name=name) as self.ambush:
                self.ambush.is_armed = False
                yield

    def _kill(self, _step):
        self.site.served.process.kill()
        self.ambush.is_armed = False
        self._restarts.append(asyncio.create_task(self._restart()))

    async def _restart(self):
        await self.site.kill()
        await self.site.serve()
        await hurry(self.site.server, orphans=True)

    async def _outlast(self, tenant):
        await super()._outlast(tenant)
        self.ambush.is_armed = False
        await asyncio.gather(*self._restarts)


@pytest.mark.parametrize(("fault", "fewest_steps"), [(Cuts, 30), (Kills, 4)])
async def test_an_erasure_is_whole_or_absent(site, relay, fault, fewest_steps):
    tenant, faults, person = await site.new_tenant(), fault(site, relay), None
    async with faults.at_each_step(tenant, "INTO erasure_receipts|UPDATE ledger_entries"):
        while True:
            if not await site.server.sql("SELECT FROM erasure_previews WHERE org_id = $1", tenant.org.id):
                await (person := await tenant.meet()).preview()
                await finish_jobs(site.server, [tenant])
            if not await faults.attempt(tenant, person.erase()):
                break

    assert person.is_erased and len(faults.ambush.struck) >= fewest_steps


@pytest.mark.parametrize(("fault", "fewest_steps"), [(Cuts, 30), (Kills, 2)])
async def test_an_import_is_stored_once_and_whole_or_not_at_all(site, relay, fault, fewest_steps):
    async def import_two_batches(first, last):
        await start_import(tenant.org.client, new_word(), [*batch(first), chatgpt(last, f"In {last}.")])
        tenant.kept += [f"In {first}.", f"In {last}."]

    tenant, faults, was_struck = await site.new_tenant(), fault(site, relay), True
    async with faults.at_each_step(tenant, "INTO import_marks"):
        while was_struck:
            was_struck = await faults.attempt(tenant, import_two_batches(new_word(), new_word()))

    rows = await site.server.dump(tenant.org)
    completed = [row for row in rows["imports"] if row["status"] == "COMPLETED"]
    assert {(row["imported"], row["unchanged"]) for row in completed} == {(2, 0)}
    assert len(rows["messages"]) == 2 * len(completed)
    assert len(faults.ambush.struck) >= fewest_steps


@pytest.mark.parametrize("kills", [False, True])
async def test_a_restore_changes_nothing_or_is_finished_by_the_next_start(postgres, relay, tmp_path, kills):
    def name(step):
        """Most of its statements are a migration's, and one of each verb stands for the rest."""
        is_replacing = step.follows("^DROP TABLE")
        if step.commits:
            return (THOROUGH or is_replacing or (kills and step.follows("INTO ledger_entries"))) and step.name
        return (THOROUGH or not kills) and (step.statement.split()[0], is_replacing)

    def strike(_step):
        if kills:
            restoring.process.kill()

    site = Site(relay.direct_url, tmp_path / "ledger.jsonl", tmp_path / "backup")
    async with site.serving() as server:
        tenant = Tenant(await server.new_org())
        await tenant.add("Rows on Fridays")
        person = await tenant.meet()
        await site.back_up()
        await person.erase()
    settings = {"database_url": relay.url, "master_key": MASTER_KEY, "ledger_url": site.ledger}
    superuser = await asyncpg.connect(postgres, database=urlsplit(site.url).path[1:])

    with relay.breaking(strike=strike, name=name) as ambush:
        code = None
        while code != 0:
            before = await superuser.fetchrow(FINGERPRINT)
            async with fork_process(tmp_path, site.file, command="restore", **settings) as restoring:
                code, output = await restoring.ended(), restoring.output
            after = await superuser.fetchrow(FINGERPRINT)

            assert "Traceback" not in output
            if after["oid"] == before["oid"]:
                assert after == before and code != 0
            else:
                assert "nothing was changed" not in output
                async with site.serving() as server:
                    tenant.org = on(server, tenant.org)
                    await finish_jobs(server, [tenant])
                    await tenant.check(server, site.ledger.read_text())
    await superuser.close()
    assert len(ambush.struck) >= 4

"""The processes of an installation with the embedded database, killed and stopped under load."""

import asyncio
import shutil
import signal
from contextlib import asynccontextmanager

import asyncpg
import pytest
from filelock import AsyncFileLock

from tests.faults.installation import Installation
from tests.faults.traffic import NO_ANSWER, new_word, outcome
from tests.support.client import eventually
from tests.support.process import has_ended


@pytest.fixture(scope="module")
async def site(provider_server, tmp_path_factory):
    async with Installation.running(provider_server, tmp_path_factory.mktemp("crashes")) as running:
        yield running


async def ended(process):
    async def is_over():
        return has_ended(process)

    await eventually(is_over)


@asynccontextmanager
async def postgres_stopped(site):
    """Cleanly, and for as long as the block lasts: the server needs this lock to start it again."""
    async with AsyncFileLock(site.data_dir / "start.lock"):
        (postgres := site.postmaster).send_signal(signal.SIGINT)
        await ended(postgres)
        yield


async def test_the_server_is_killed_then_the_worker_and_then_both_with_postgres(site, provider):
    async with site.under_load(NO_ANSWER, "UNAVAILABLE") as traffic:
        postgres, hold = site.postmaster, provider.hold()
        await hold.reached()  # so a run is under way
        await site.kill()
        hold.release()
        worker, _ = await asyncio.gather(site.start_worker(), site.serve(run_jobs=False))
        assert site.postmaster == postgres

        hold = provider.hold("facts")
        await hold.reached()  # so a job is under way
        await worker.stop(signal.SIGKILL)
        hold.release()
        failures = traffic.failures[NO_ANSWER]
        await traffic.succeeds()
        assert traffic.failures[NO_ANSWER] == failures
        worker = await site.start_worker()

    async with site.under_load(NO_ANSWER, "UNAVAILABLE"):
        site.postmaster.kill()
        await asyncio.gather(site.kill(), worker.stop(signal.SIGKILL))
        await site.serve()


async def test_postgres_is_killed_and_then_one_of_its_sessions(site):
    async with site.under_load("UNAVAILABLE") as traffic:
        site.postmaster.kill()
        await traffic.fails()
        await traffic.succeeds()

        sessions = [child for child in site.postmaster.children() if "[local]" in " ".join(child.cmdline())]
        sessions[0].kill()  # as when memory runs out. Postgres ends all the others, and recovers
        await traffic.fails()


async def test_postgres_restarts_and_later_comes_back_older_as_a_lagging_replica_would(site, tmp_path):
    files, tenant = site.data_dir / "postgres", await site.new_tenant()
    person = await tenant.meet()
    async with site.under_load("UNAVAILABLE") as traffic, postgres_stopped(site):
        await traffic.fails()
        assert (await site.server.http.get("/readyz")).status_code == 503

    async with postgres_stopped(site):
        shutil.copytree(files, tmp_path / "older")
    await eventually(site.is_ready)
    await person.erase()
    async with postgres_stopped(site):
        shutil.rmtree(files)
        shutil.move(tmp_path / "older", files)

    await site.served.printed("older than the ledger", seconds=60)
    await site.check(tenant)


async def test_sigterm_drains_and_an_older_copy_of_the_whole_folder_revives_nobody(site, provider, tmp_path):
    async def is_refused():
        return await outcome(site.server.http.get("/healthz")) == NO_ANSWER

    tenant = await site.new_tenant()
    person = await tenant.meet()
    holder = await asyncpg.connect(site.url)
    await holder.execute("BEGIN")
    await holder.execute("SELECT FROM spaces WHERE org_id = $1 FOR UPDATE", tenant.org.id)
    async with site.under_load(NO_ANSWER):
        hold = provider.hold()
        calls = asyncio.gather(tenant.add(new_word()), tenant.org.client.run("cy", "Still there?"))
        blocked = "SELECT FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        await eventually(lambda: holder.fetch(blocked))
        await eventually(lambda: site.server.sql("SELECT FROM runs WHERE org_id = $1", tenant.org.id))
        postgres = site.postmaster

        stopping = asyncio.create_task(site.served.stop(signal.SIGTERM))
        await eventually(is_refused)
        await holder.close()
        hold.release()

        assert (await calls)[1]["status"] == "COMPLETED"
        assert await stopping == 0 and has_ended(postgres)
        await asyncio.to_thread(shutil.copytree, site.data_dir, tmp_path / "older")
        await site.serve()

    await person.erase()
    await site.served.stop()
    shutil.rmtree(site.data_dir)
    shutil.move(tmp_path / "older", site.data_dir)
    await site.serve()
    await site.check(tenant)

"""Each disk that a server uses fills up under load, and the ledger's goes away or hangs."""

import fcntl
import os
from contextlib import suppress
from functools import partial

import asyncpg
import pytest

from tests.faults.disks import mount_disks
from tests.faults.installation import Installation
from tests.support.exports import chatgpt, encoded, start_import
from tests.support.files import upload
from tests.support.process import forgetwell, start_process

MEGABYTES = {"data": 200, "ledger": 1, "backups": 16, "temporary": 1}
PAGE_BYTES = 4096


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("disks")


@pytest.fixture(scope="module")
async def disks(root):
    async with mount_disks({root / name: size for name, size in MEGABYTES.items()}) as mounted:
        yield mounted


@pytest.fixture(scope="module")
def ledger(root, disks):
    return disks.reach(root / "ledger" / "ledger.jsonl")


@pytest.fixture(scope="module")
async def site(provider_server, root, disks, ledger):
    start = partial(start_process, through=disks.through, env={"TMPDIR": str(root / "temporary")})
    settings = {"ledger_url": root / "ledger", "ledger_timeout_seconds": 1}
    async with Installation.running(provider_server, root / "data", start=start, **settings) as running:
        running.read_ledger = ledger.read_text
        yield running


async def test_the_databases_disk_fills_until_postgres_cannot_start(site, disks, root):
    async with site.under_load("UNAVAILABLE") as traffic:
        with disks.full(root / "data"):
            await traffic.fails()
            with suppress(asyncpg.PostgresError, OSError):  # the next record needs a new file of the log
                await site.server.sql("SELECT pg_switch_wal()")
            await site.served.printed("Postgres did not start", seconds=90)
            assert (await site.server.http.get("/readyz")).status_code == 503


async def test_the_ledger_fills_up_goes_away_and_hangs(site, disks, root, ledger):
    tenant = await site.new_tenant()
    async with site.under_load("UNAVAILABLE") as traffic:
        with disks.full(root / "ledger"):
            assert not all([await tenant.erase_someone() for _ in range(4)])  # its last page has room for some

        ledger.rename(away := ledger.with_name("away"))  # as when its disk is not mounted
        assert not await tenant.erase_someone()
        away.rename(ledger)

        with ledger.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            assert not await tenant.erase_someone()
            await traffic.succeeds("add", "recall")
    await site.check(tenant)


async def test_a_full_temporary_folder_stops_nothing(site, disks, root):
    tenant = await site.new_tenant()
    with disks.full(root / "temporary", but_for=PAGE_BYTES):  # Python would pass over one with no room at all
        async with site.under_load():
            file = await upload(tenant.org.client, "ada", "large.bin", os.urandom(3 * 2**20))
            await start_import(tenant.org.client, "ada", encoded([chatgpt("Large", "Hello")]) + b" " * 3 * 2**20)
            assert len((await site.server.http.get(file["downloadUrl"])).content) == file["size"]
    await site.check(tenant)


async def test_a_backup_that_finds_no_room_leaves_the_older_one(site, disks, root):
    folder = root / "backups"
    back_up = partial(forgetwell, "backup", folder / "backup", through=disks.through, data_dir=site.data_dir)
    async with site.under_load("UNAVAILABLE"):
        assert (await back_up()).code == 0
        older = disks.reach(folder / "backup").read_bytes()
        with disks.full(folder, but_for=len(older) // 2):
            failed = await back_up()

    assert (failed.code, failed.stderr) == (
        1,
        f"forgetwell: Could not write {folder}/backup (No space left on device).\n",
    )
    assert {path.name: path.read_bytes() for path in disks.reach(folder).iterdir()} == {"backup": older}

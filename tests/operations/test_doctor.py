import shutil
from contextlib import asynccontextmanager
from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import asyncpg
import pytest
import time_machine

from app.core.errors import OperatorError
from app.core.migrate import head_revision, migrate
from app.core.models import now
from app.operations.doctor import machine
from app.operations.doctor.examination import examine
from tests.support.backups import Site
from tests.support.erasure import erase
from tests.support.process import free_port
from tests.support.server import MASTER_KEY, settings_for

AMPLE = SimpleNamespace(free=2**40)


@pytest.fixture(autouse=True)
def ample_disk(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: AMPLE)


@pytest.fixture(scope="module")
async def site(postgres, tmp_path_factory):
    """Stopped, after one erasure."""
    site = await Site.create(postgres, tmp_path_factory.mktemp("doctor"))
    async with site.serving() as server:
        acme = await server.new_org()
        await acme.client.add("ada", "Ada keeps bees.")
        await erase(acme.admin, endUserRef="ada")
    return site


async def troubles(site, **options):
    """What is not in order, by check. It leaves out the embedder, which is slow to load, and our Postgres's `fsync`."""
    settings = settings_for(site.url, **{"ledger_url": str(site.ledger), "local_embedder": "absent", **options})
    found = [each async for each in examine(settings) if each.check != "embedder" and "fsync" not in each.detail]
    assert all(each.remedy for each in found if each.status in ("warning", "failed"))
    return {each.check: f"{each.status}: {each.detail} {each.remedy}" for each in found if each.remedy}


@asynccontextmanager
async def broken(postgres, site, damage, repair):
    name = urlsplit(site.url).username
    superuser = await asyncpg.connect(postgres, database=name)
    await superuser.execute(damage.format(owner=name))
    try:
        yield
    finally:
        await superuser.execute(repair.format(owner=name))
        await superuser.close()


OLD_JOB = """INSERT INTO pgqueuer (priority, status, entrypoint, attempts, created, execute_after)
    VALUES (0, 'queued', 'stuck', {}, now() - interval '1 day', now() - interval '{}')"""
DAMAGES = {
    "newer": (
        "UPDATE alembic_version SET version_num = '9999'",
        f"UPDATE alembic_version SET version_num = '{head_revision()}'",
        {"schema": "failed: The database has format 9999"},
    ),
    "pending": (
        "UPDATE alembic_version SET version_num = '0005'",
        f"UPDATE alembic_version SET version_num = '{head_revision()}'",
        {"schema": "warning: The database has format 0005"},
    ),
    "bypassing role": (
        "ALTER ROLE {owner}_app BYPASSRLS",
        "ALTER ROLE {owner}_app NOBYPASSRLS",
        {"role": "NOBYPASSRLS", "policies": "failed: A stranger can read"},
    ),
    "missing policy": (
        "ALTER POLICY tenant ON memories RENAME TO other",
        "ALTER POLICY other ON memories RENAME TO tenant",
        {"policies": "failed: Row-level security is missing on memories."},
    ),
    "added policy": (
        "CREATE POLICY wide ON members USING (true)",
        "DROP POLICY wide ON members",
        {"policies": "failed: A stranger can read the rows of members."},
    ),
    "outbox": (
        "UPDATE ledger_entries SET is_appended = false, created_at = created_at - interval '1 hour'",
        "UPDATE ledger_entries SET is_appended = true, created_at = created_at + interval '1 hour'",
        {"ledger": "failed: 2 entries have waited"},
    ),
    "restored": (
        "CREATE TABLE aside AS TABLE ledger_entries; DELETE FROM ledger_entries",
        "INSERT INTO ledger_entries TABLE aside; DROP TABLE aside",
        {"ledger": "failed: The database is older than the ledger"},
    ),
    "locked out": (
        "UPDATE api_keys SET revoked_at = now()",
        "UPDATE api_keys SET revoked_at = NULL",
        {"admins": "forgetwell org admin"},
    ),
    "waiting job": (
        OLD_JOB.format(0, "1 day"),
        "DELETE FROM pgqueuer WHERE entrypoint = 'stuck'",
        {"jobs": "Jobs have waited for over 15 minutes: stuck."},
    ),
    "failing job": (
        OLD_JOB.format(9, "1 second"),
        "DELETE FROM pgqueuer WHERE entrypoint = 'stuck'",
        {"jobs": "warning: Jobs have been failing"},
    ),
}


def assert_found(found, expected):
    assert found.keys() == expected.keys(), found
    assert all(words in found[check] for check, words in expected.items()), found


@pytest.mark.parametrize("name", DAMAGES)
async def test_damage_to_the_database_is_named(postgres, site, name):
    damage, repair, expected = DAMAGES[name]
    async with broken(postgres, site, damage, repair):
        assert_found(await troubles(site), expected)


async def test_wrong_settings_are_named_and_nothing_is_made_for_them(site, tmp_path):
    other = "another master key, just as long as the first"
    (cut := tmp_path / "cut").write_text(site.ledger.read_text().splitlines(keepends=True)[0])
    (tmp_path / "file").touch()
    cases = [
        ({}, {}),
        ({"master_key": other}, {"master key": "failed: This master key is not the one"}),
        ({"master_key": other, "old_master_keys": MASTER_KEY}, {"master key": "forgetwell rotate master-key"}),
        ({"ledger_url": str(tmp_path / "a" / "b")}, {"ledger": "failed: This installation's ledger is not at"}),
        ({"ledger_url": str(cut)}, {"ledger": "has lost 2 entries"}),
        ({"tls_cert_file": tmp_path / "file"}, {"settings": "PEM certificate"}),
        ({"chat_provider": "nobody"}, {"settings": "failed"}),
    ]
    for options, expected in cases:
        assert_found(await troubles(site, data_dir=tmp_path / "data", **options), expected)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut", "file"]


async def test_a_full_disk_a_wrong_clock_and_a_damaged_model_are_named(site, monkeypatch, tmp_path):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1_000))
    with time_machine.travel(now() + timedelta(minutes=5)):
        assert_found(await troubles(site), {"disk": "failed", "clock": "failed"})

    settings = settings_for(site.url, cache_dir=tmp_path)
    with pytest.raises(machine.Caution):
        await machine.check_embedder(settings)
    machine.folder_for(settings.local_embedder, tmp_path).mkdir()
    with pytest.raises(machine.Problem, match="does not load"):
        await machine.check_embedder(settings)


async def test_a_database_that_is_not_ready_is_left_empty(postgres, tmp_path):
    site = await Site.create(postgres, tmp_path)
    async with broken(postgres, site, "DROP EXTENSION vector; ALTER ROLE {owner} NOCREATEROLE", "SELECT"):
        found = await troubles(site)

    assert_found(found, {"pgvector": "CREATE EXTENSION vector", "schema": "no Forgetwell yet", "role": "CREATEROLE"})
    away = Site(f"postgresql://ada:hunter2@127.0.0.1:{free_port()}/memory", site.ledger, site.file)
    assert_found(found := await troubles(away), {"database": "failed: Could not connect"})
    assert "hunter2" not in found["database"]


async def test_a_start_refuses_a_role_that_bypasses_policies_and_turns_them_back_on(postgres, site):
    async with broken(postgres, site, *DAMAGES["bypassing role"][:2]):
        with pytest.raises(OperatorError, match="NOBYPASSRLS"):
            await migrate(site.url)
    async with broken(postgres, site, "ALTER TABLE members DISABLE ROW LEVEL SECURITY", "SELECT"):
        await migrate(site.url)

    assert await troubles(site) == {}

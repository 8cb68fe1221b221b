"""Every format that was ever released opens whole, as a database left in place and as a backup."""

import json
import re
from contextlib import asynccontextmanager
from datetime import datetime
from urllib.parse import urlsplit
from uuid import UUID

import asyncpg
import pytest
import time_machine

from app.privacy.receipts.signing import read_keys, verify_all
from tests.support import sessions
from tests.support.backups import Site, on
from tests.support.client import eventually
from tests.support.erasure import erase
from tests.support.server import Org, as_superuser
from tests.upgrade.data_set import DataSet, count_rows, find_empty_tables, run_program
from tests.upgrade.questions import ask, differences

CHAIN = "{ receiptChain { intact } }"
CHANGED_ON_PURPOSE = {
    r"/con_\w+/url: '([^']+)/mcp' became '\1'": "After 0005: a connection's path may hold a secret, and is not shown.",
}


@asynccontextmanager
async def owner_of(site):
    driver = await asyncpg.connect(site.url)
    try:
        yield driver
    finally:
        await driver.close()


async def left_in_place(data_set, postgres, folder):
    owner = data_set.owner
    await as_superuser(
        postgres,
        f"CREATE ROLE {owner} LOGIN CREATEROLE",
        f"CREATE ROLE {owner}_app ADMIN {owner}",
        f"CREATE DATABASE {owner} OWNER {owner}",
    )
    url = urlsplit(postgres)._replace(path=f"/{owner}")
    await run_program("psql", "-X1", "--set=ON_ERROR_STOP=1", "-f-", url.geturl(), given=data_set.read("database.sql"))
    site = Site(url._replace(netloc=f"{owner}@").geturl(), folder / "ledger.jsonl", folder / "backup")
    async with owner_of(site) as driver:
        assert await find_empty_tables(driver) == []
        await driver.execute("UPDATE ledger_checks SET table_oid = tableoid")  # or it would show as a restored dump
    return site


async def from_its_backup(data_set, postgres, folder):
    site = await Site.create(postgres, folder)
    site.file.write_bytes(data_set.read("backup"))
    await site.restore(**data_set.notes["settings"])
    return site


@pytest.mark.parametrize("opening", [left_in_place, from_its_backup])
@pytest.mark.parametrize("data_set", DataSet.all(), ids=lambda each: each.folder.name)
async def test_a_stored_data_set_opens_whole_and_goes_on(data_set, opening, postgres, tmp_path, logs):
    notes, made_at = data_set.notes, datetime.fromisoformat(data_set.notes["made_at"])
    (tmp_path / "ledger.jsonl").write_bytes(data_set.read("ledger.jsonl"))
    site = await opening(data_set, postgres, tmp_path)
    async with owner_of(site) as driver:  # Postgres's clock cannot be put back, so its jobs are moved instead
        await driver.execute("UPDATE pgqueuer SET execute_after = execute_after + (now() - $1)", made_at)

    with time_machine.travel(made_at):
        async with site.serving(run_jobs=False, **notes["settings"]) as server:
            main, other = (Org(UUID(id), *map(server.client, keys)) for id, *keys in notes["orgs"].values())
            await assert_it_reads_as_it_did(server, main, notes)
        async with site.serving(**notes["settings"]) as server:
            await assert_it_goes_on(server, on(server, main), on(server, other), notes)

    assert '"level": "error"' not in logs.getvalue()


async def assert_it_reads_as_it_did(server, org, notes):
    async with server.runtime.db.as_owner() as driver:
        rows = await count_rows(driver, org.id)
    assert {table: rows.get(table, count) for table, count in notes["rows"].items()} == notes["rows"]
    await server.dump(org)  # opens each sealed value
    changed = differences([*notes["answers"].values()], [await ask(org.admin, each) for each in notes["answers"]])
    assert [each for each in changed if not any(re.search(meant, each) for meant in CHANGED_ON_PURPOSE)] == []


async def assert_it_goes_on(server, main, other, notes):
    client = main.client
    assert [await other.client.texts(ref) for ref in ("gone", "kept")] == [[], ["Never erased."]]
    assert await eventually(lambda: client.texts("late")) == ["I fly kites."]
    assert await (await sessions.sign_in(server, main, *notes["sign_in"])).call(CHAIN)

    for query in ("bees", "Which insects are hers?"):  # by its words' hashes, and by its vector
        found = await client.recall("ada", query)
        assert (found["mode"], found["hits"][0]["memory"]["text"]) == ("HYBRID", "Ada keeps bees.")
    await client.add("ada", "Ada has sold her kayak.")
    assert (await client.recalled("ada", "kayak"))[0] == "Ada has sold her kayak."

    receipt = await erase(main.admin, endUserRef="pell-7", identifiers=["Pell Varrow"])
    assert receipt["complete"] and "Varrow" not in repr(await server.dump(main))
    assert [await org.admin.call(CHAIN) for org in (main, other)] == [{"intact": True}] * 2
    for keys in (json.dumps(notes["public_keys"]), (await server.http.get("/.well-known/jwks.json")).text):
        assert len(verify_all(json.dumps(notes["receipts"]), read_keys(keys))) == len(notes["receipts"])

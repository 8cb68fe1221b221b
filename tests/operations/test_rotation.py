import asyncio
import json
import os
from itertools import count

import pytest
from joserfc import jws

from app.core.errors import OperatorError
from app.core.keys import master_keys
from app.core.keys.keyring import Keyring
from app.core.keys.master_keys import MasterKeys, WrongMasterKey
from app.core.keys.rotation import rotate_master_key, rotate_signing_key
from app.privacy.receipts.verification import own_public_keys, verify_files
from app.runtime import open_runtime
from app.settings import Settings
from tests.support.backups import on
from tests.support.client import eventually, failure
from tests.support.erasure import erase
from tests.support.files import get_file, upload
from tests.support.server import MASTER_KEY, settings_for
from tests.support.tokens import mint

NEW_KEY = "a newer master key, which has a comma in it"
BOTH = {"master_key": NEW_KEY, "old_master_keys": MASTER_KEY}
CHAIN = "{ receiptChain { length intact } }"


def command(site, **options):
    """The runtime of a command that is run beside the servers."""
    return open_runtime(settings_for(site.url, ledger_url=str(site.ledger), **options), site.url)


def kid_of(receipt):
    return jws.extract_compact(receipt["jws"].encode()).headers()["kid"]


async def test_the_master_key_is_replaced_under_running_servers_and_erasures_outlast_an_older_backup(site):
    async with site.serving() as behind, site.serving(**BOTH) as ready:
        acme, globex = await behind.new_org(), await ready.new_org()  # each must open at the other
        await acme.client.add("ada", "Ada keeps bees.")
        await acme.client.add("bob", "Bob rows.")
        await acme.client.add("cy", "Cy sings.")
        await on(behind, globex).client.add("dee", "Dee hums.")
        token = await mint(acme.client, "cy")
        link = (await get_file(acme.client, await upload(acme.client, "cy", "a.txt", b"Hello", observe=False)))[
            "downloadUrl"
        ]
        await site.back_up()
        await erase(acme.admin, endUserRef="ada")

        async with command(site, **BOTH) as runtime:
            assert await rotate_master_key(runtime) == 2
            with pytest.raises(OperatorError, match="already"):
                await rotate_master_key(runtime)

        assert await ready.client(token.key).texts("cy") == ["Cy sings."]
        assert (await ready.http.get(link)).content == b"Hello"
        assert (await failure(acme.client.texts("cy"))).code == "UNAVAILABLE"
        assert [(await each.http.get("/readyz")).status_code for each in (behind, ready)] == [503, 200]
        with pytest.raises(WrongMasterKey):
            await behind.new_org()
        await erase(on(ready, acme).admin, endUserRef="bob")

    # Bob's erasure is then only in the outbox of the database that is about to be replaced.
    site.ledger.write_text("".join(site.ledger.read_text().splitlines(keepends=True)[:-2]))
    with pytest.raises(WrongMasterKey, match="sealed the backup"):
        await site.restore(master_key=NEW_KEY)
    await site.restore(**BOTH)

    with pytest.raises(WrongMasterKey):
        await own_public_keys(settings_for(site.url))
    async with site.serving(master_key=NEW_KEY) as server:
        acme = on(server, acme)
        assert [await acme.client.texts(ref) for ref in ("ada", "bob", "cy")] == [[], [], ["Cy sings."]]
        assert await on(server, globex).client.texts("dee") == ["Dee hums."]
        assert await acme.admin.call(CHAIN) == {"length": 2, "intact": True}


async def test_old_receipts_verify_after_a_new_key_and_after_a_restore_that_lost_it(site, postgres, tmp_path):
    """The backup is from after a rotation of the master key, so it must open under the new one alone."""
    async with site.serving(master_key=MASTER_KEY, old_master_keys=NEW_KEY) as server:
        acme, keyring = await server.new_org(), server.runtime.use(Keyring)
        receipts = [await erase(acme.admin, endUserRef="ada")]
        saved_before = (await server.http.get("/.well-known/jwks.json")).text
        async with command(site, **BOTH) as runtime:
            await rotate_master_key(runtime)
            await site.back_up()
            new = await rotate_signing_key(runtime)

        async def has_heard():
            return keyring.signing_key.kid == new.kid

        await eventually(has_heard)
        receipts.append(await erase(acme.admin, endUserRef="bob"))
        assert await acme.admin.call(CHAIN) == {"length": 2, "intact": True}
        assert [key.is_private for key in keyring.signing_keys] == [False, True]

    site = await site.moved(postgres)
    await site.restore(master_key=NEW_KEY)
    async with site.serving(master_key=NEW_KEY) as server:
        acme = on(server, acme)
        receipts.append(await erase(acme.admin, endUserRef="cy"))
        assert await acme.admin.call(CHAIN) == {"length": 3, "intact": True}
        published = (await server.http.get("/.well-known/jwks.json")).text

    (file := tmp_path / "receipts.json").write_text(json.dumps(receipts))
    assert [key["kid"] for key in json.loads(published)["keys"]] == [kid_of(each) for each in reversed(receipts)]
    assert '"d"' not in published + site.ledger.read_text()
    for keys in (published, await own_public_keys(settings_for(site.url, master_key=NEW_KEY))):
        assert verify_files([file], keys, as_json=True, allow_gaps=False)
    with pytest.raises(OperatorError, match="newer than this set"):
        verify_files([file], saved_before, as_json=True, allow_gaps=False)


async def test_a_rotation_that_is_cut_off_changes_nothing_and_one_misses_no_new_organization(site):
    async with site.serving(master_key=MASTER_KEY, old_master_keys=NEW_KEY) as server, command(site, **BOTH) as runtime:
        acme = await server.new_org()
        async with server.runtime.db.as_owner() as driver, driver.transaction():
            await driver.execute("SELECT FROM organizations FOR UPDATE")  # its last step
            rotating = asyncio.create_task(rotate_master_key(runtime))
            waiter = "SELECT pid FROM pg_locks WHERE $1 = ANY(pg_blocking_pids(pid))"
            [[pid], *_] = await eventually(lambda: server.sql(waiter, driver.get_server_pid()))
            await driver.execute("SELECT pg_terminate_backend($1)", pid)
            await asyncio.wait([rotating])
        assert rotating.exception() and await own_public_keys(settings_for(site.url))

        *orgs, _ = await asyncio.gather(*(server.new_org() for _ in range(4)), rotate_master_key(runtime))

        only_new = MasterKeys(settings_for(site.url, master_key=NEW_KEY))
        stored = await server.sql("SELECT id, wrapped_key FROM organizations")
        assert all(only_new.open(wrapped, org_id.bytes) for org_id, wrapped in stored)
        assert [await org.client.texts("ada") for org in (acme, *orgs)] == [[]] * 5


def test_the_key_files_keep_the_old_key_wherever_their_replacement_stops(tmp_path, monkeypatch):
    settings, sync = Settings(data_dir=tmp_path), os.fsync
    running = MasterKeys(settings, may_create=True)
    wrapped = running.newest.seal(b"key", b"place")

    for last in range(4):

        def stop_there(descriptor, calls=count(), last=last):  # noqa: B008
            if next(calls) == last:
                raise KeyboardInterrupt
            sync(descriptor)

        monkeypatch.setattr(master_keys.os, "fsync", stop_there)
        with pytest.raises(KeyboardInterrupt):
            MasterKeys(settings).replace_file()
        assert MasterKeys(settings).open(wrapped, b"place") == b"key"

    assert running.open(MasterKeys(settings).newest.seal(b"newer", b"place"), b"place") == b"newer"
    assert {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {
        "master.key": 0o600,
        "old-master.keys": 0o600,
    }

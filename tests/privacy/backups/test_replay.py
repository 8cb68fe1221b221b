"""What was done after a backup still holds once that backup is restored."""

import asyncio
import re
from contextlib import AsyncExitStack
from dataclasses import replace

import asyncpg
import pytest

from app.core.errors import OperatorError
from app.core.postgres.programs import install_programs
from app.core.suppression import load_suppressions
from app.settings import Settings
from app.tenancy.models import Organization
from app.tenancy.service import add_admin
from tests.support.backups import on
from tests.support.bucket import run_bucket
from tests.support.client import eventually, failure, scope_of
from tests.support.desk import change, export, register, reread, unzip
from tests.support.erasure import erase, execute, preview

RECEIPTS = "{ erasureReceipts(first: 50) { nodes { jws inLedger } } }"
CHAIN = "{ receiptChain { length intact } }"
POLICY = "{ inferencePrivacy { policy { denyDataCollection } } }"
UNTICKING = """query($ids: [ID!]!) {
    erasurePreview(subject: {identifiers: ["Pell Varrow"]}, choices: {excludeIds: $ids}) { token } }"""
VIEWER = "{ viewer { organization { id } } }"


async def revoke_every_key_but(admin, *kept):
    for key in (await admin.call("{ apiKeys(first: 50) { nodes { id hint } } }"))["nodes"]:
        if key["hint"] not in {client.key[-4:] for client in kept}:
            await admin.mutate("apiKeyRevoke", "__typename", id=key["id"])


async def run_program(name, *arguments):
    program = await install_programs(Settings().cache_dir) / name
    assert await (await asyncio.create_subprocess_exec(program, *arguments)).wait() == 0


async def test_a_restore_undoes_nothing_that_the_ledger_keeps(site, postgres):
    async with site.serving() as server:
        acme, globex, gone = [await server.new_org(name) for name in ("Acme", "Globex", "Gone")]
        other, other_id = await acme.new_client()
        leaked, _ = await acme.new_client()
        officer = await acme.admin.mutate("memberCreate", "key member { id }", name="Officer", mayErase=True)
        agent_id = await acme.client.new_agent()
        for client in (acme.client, other, globex.client, gone.client):
            await client.add("u1", "Keeps bees")
        await acme.client.add({"endUserRef": "u2", "agentId": agent_id}, "Known to one agent")
        await acme.client.observe("u2", "Mail pell@example.com", "and bring the cake")
        *_, edited = await acme.client.add("u2", "Rows on Fridays", "Will sings", "Owes Pell Varrow a book")
        await globex.client.add("u1", "Met Pell Varrow")
        await erase(acme.admin, identifiers=["Orla Finch"])
        await acme.client.add("u2", "Orla Finch is back")
        await site.back_up()

        await acme.client.mutate("memoryUpdate", "__typename", id=edited["id"], text="Owes a book")
        await erase(acme.admin, identifiers=["Pell Varrow, pell@example.com, Will"])
        await erase(acme.admin, endUserRef="u1", apiClientIds=[other_id])
        await execute(acme.admin, await acme.admin.call(f'{{ agentDeletePreview(id: "{agent_id}") {{ token }} }}'))
        [_, address, *_] = (await acme.admin.call("{ suppressions(first: 9) { nodes { id } } }"))["nodes"]
        await acme.admin.mutate("suppressionLift", "__typename", id=address["id"])
        for deny in (False, True):
            await acme.admin.mutate(
                "inferencePolicySet", "__typename", requireVerifiedZdr=False, denyDataCollection=deny
            )
        await acme.admin.mutate("retentionRuleSet", "__typename", type="MEMORIES", days=365)
        await acme.admin.mutate("memberUpdate", "__typename", id=officer["member"]["id"], mayErase=False)
        await gone.admin.mutate("organizationDelete", "deletedId", id=Organization.format_id(gone.id), confirm="DELETE")
        # The backup knows none of these ids.
        await erase((await server.new_org("Later")).admin, identifiers=["Pell Varrow"])
        await (await acme.new_client())[0].add("u9", "Came later")
        await erase(acme.admin, endUserRef="u9")
        await revoke_every_key_but(acme.admin, acme.admin, acme.client, other, server.client(officer["key"]))
        await revoke_every_key_but(successor := await globex.new_member(isAdmin=True), successor, globex.client)
        receipts = await acme.admin.call(RECEIPTS)
    ledger = site.ledger.read_text()
    assert not re.search(r"(?i)\b(pell|varrow|orla|finch|example|u1|acme|officer)\b", ledger)

    site = await site.moved(postgres)
    await site.restore()
    async with AsyncExitStack() as stack:
        server, _ = await asyncio.gather(*(stack.enter_async_context(site.serving()) for _ in range(2)))
        acme, globex = on(server, acme), on(server, globex)

        assert sorted(await acme.client.texts("u2")) == ["Orla Finch is back", "Rows on Fridays"]
        assert await acme.client.texts("u1") == ["Keeps bees"]
        assert await server.client(other.key).texts("u1") == []
        assert sorted(await globex.client.texts("u1")) == ["Keeps bees", "Met Pell Varrow"]
        assert not re.search(r"(?i)pell|the cake|one agent", repr(await server.dump(acme)))
        assert await acme.admin.call(RECEIPTS) == receipts
        await erase(acme.admin, endUserRef="u2")
        assert await acme.admin.call(CHAIN) == {"length": 6, "intact": True}
        async with (await server.context(acme)).read() as tx:
            stops = (await load_suppressions(tx)).names_someone
        assert [stops(text) for text in ("Pell Varrow", "pell@example.com", "Will")] == [True, False, False]
        assert await acme.admin.call(POLICY) == {"policy": {"denyDataCollection": True}}
        assert {"type": "MEMORIES", "days": 365} in await acme.admin.call("{ retentionRules { type days } }")
        assert (await failure(server.client(officer["key"]).call(RECEIPTS))).code == "FORBIDDEN"
        for client in (leaked, gone.admin, globex.admin):
            assert (await failure(server.client(client.key).call(VIEWER))).code == "UNAUTHENTICATED"
        assert await server.sql("SELECT FROM organizations WHERE id = $1", gone.id) == []
        assert await server.client((await add_admin(server.runtime, globex.id)).key).call(CHAIN)
        assert len(await server.sql("SELECT FROM audit_events WHERE action = 'LEDGER_REPLAYED'")) == 2
    assert site.ledger.read_text().startswith(ledger)


async def test_a_plain_pg_restore_is_noticed_and_a_late_ledger_takes_only_older_rows(site, postgres, tmp_path):
    async with site.serving() as server:
        acme = await server.new_org()
        await acme.client.add("u1", "Keeps bees")
        await acme.client.add("u2", "Met Pell Varrow")
        await server.idle()
        await server.sql("UPDATE memories SET written_xid = '4000000000'")  # as if from a busier cluster
        await run_program("pg_dump", "--enable-row-security", "-Fc", "-f", site.file, site.url)
        await erase(acme.admin, endUserRef="u1", identifiers=["Pell Varrow"])
        await acme.admin.mutate("inferencePolicySet", "__typename", requireVerifiedZdr=False, denyDataCollection=False)
    as_superuser = re.sub(r"//\w+@", "//forgetwell@", site.url)
    await run_program("pg_restore", "--clean", "--single-transaction", "-d", as_superuser, site.file)

    astray = replace(site, ledger=tmp_path / "elsewhere")
    with pytest.raises(OperatorError, match="--without-ledger"):
        await astray.serving().__aenter__()
    async with astray.serving(without_ledger=True) as server:
        acme = on(server, acme)
        assert await server.sql("SELECT FROM memories WHERE written_xid > pg_current_xact_id()") == []
        await acme.client.add("u1", "Signed up again")
        await acme.client.add("u2", "Pell Varrow is back")
        await acme.admin.mutate("inferencePolicySet", "__typename", requireVerifiedZdr=False, denyDataCollection=True)

    async with site.serving() as server:
        acme = on(server, acme)
        assert await acme.client.texts("u1") == ["Signed up again"]
        assert await acme.client.texts("u2") == ["Pell Varrow is back"]
        assert await acme.admin.call(POLICY) == {"policy": {"denyDataCollection": True}}


async def test_a_copied_database_loses_every_alias_and_keeps_the_namesake(site, postgres):
    async def know(ref, fact, address):
        [added] = await acme.client.add(ref, fact)
        given = {"name": "Pell Varrow", "kind": "PERSON", "aliases": [{"text": address}], "factId": added["id"]}
        return (await acme.client.mutate("entityCreate", "entity { id }", scope=scope_of(ref), **given))["entity"]["id"]

    async with site.serving() as server:
        acme = await server.new_org()
        await know("u1", "She is ill", "pv@example.com")
        dentist = await know("u2", "Pell Varrow pulls teeth", "pell@teeth.example")
        await acme.client.add("u2", "Owes Pell Varrow for a filling")  # by one who knows only the namesake
        await acme.client.add("u3", "Write to pv@example.com", "Keeps bees")
        for name, note in (("Orla Finch", "Sent by pv@example.com"), ("Pell Varrow", None)):
            request = {"kind": "ERASURE", "subject": {"identifiers": [name]}, "note": note}
            newest = await acme.admin.mutate("privacyRequestCreate", "request { id }", **request)
        access = await register(acme.admin, "ACCESS", identifiers=["pv@example.com"], note="Wants a copy")
        [(name, owner)] = await server.sql("SELECT current_database()::text, session_user::text")
    superuser = await asyncpg.connect(postgres)
    await superuser.execute(f"CREATE DATABASE {name}_copy TEMPLATE {name} OWNER {owner}")  # page for page
    await superuser.close()
    async with site.serving() as server:
        acme = on(server, acme)
        await unzip(acme.admin, exported := await export(acme.admin, identifiers=["pv@example.com"]))
        await change(acme.admin, "Close", id=access["id"], exportId=exported["id"])
        await execute(acme.admin, await acme.admin.call(UNTICKING, ids=[dentist]), requestId=newest["request"]["id"])

    async with replace(site, url=site.url.replace("?", "_copy?", 1)).serving() as server:
        acme = on(server, acme)
        left = [sorted(await acme.client.texts(ref)) for ref in ("u1", "u2", "u3")]
        assert left == [[], ["Owes Pell Varrow for a filling", "Pell Varrow pulls teeth"], ["Keeps bees"]]
        dump = await server.dump(acme)
        assert "pv@example.com" not in repr(dump)
        assert [request["state"] for request in dump["privacy_requests"]] == ["OPEN", "COMPLETED", "COMPLETED"]
        answered = await reread(acme.admin, access)
        assert (answered["subject"], answered["notes"], answered["export"]) == (None, [], None)


async def test_a_bucket_that_is_away_is_caught_up_with_and_replayed(site, monkeypatch):
    site = replace(site, ledger="s3://bucket/our/prefix")
    async with run_bucket(monkeypatch) as bucket:
        async with site.serving() as server:
            acme = await server.new_org()
            await acme.client.add("u1", "Met Pell Varrow", "Met Orla Finch", "Keeps bees")
            await site.back_up()

            async def in_ledger():
                return all(each["inLedger"] for each in (await acme.admin.call(RECEIPTS))["nodes"])

            bucket.is_refusing = True
            await erase(acme.admin, identifiers=["Pell Varrow"])
            assert not await in_ledger()
            deleting = acme.admin.mutate(
                "organizationDelete", "deletedId", id=Organization.format_id(acme.id), confirm="DELETE"
            )
            assert (await failure(deleting)).code == "UNAVAILABLE"
            bucket.is_refusing = False
            await server.sql("UPDATE pgqueuer SET execute_after = now() WHERE entrypoint = 'append_to_ledger'")
            await eventually(in_ledger)

            bucket.is_refusing = True
            await execute(acme.admin, await preview(acme.admin, identifiers=["Orla Finch"]))
        with pytest.raises(OperatorError, match="cannot be reached"):
            await site.serving().__aenter__()

        bucket.is_refusing = False
        await site.restore()  # the last erasure is only in the database that this replaces
        async with site.serving() as server:
            assert await on(server, acme).client.texts("u1") == ["Keeps bees"]
        assert all(name.startswith("our/prefix/") for name in bucket.objects)

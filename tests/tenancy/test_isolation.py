import asyncio

import asyncpg
import pytest

from app.core.context import Context
from app.core.registry import STORES
from app.tenancy.keys import authenticate
from tests.support.client import failure

CONVERSATIONS = "query($ref: String) { conversations(endUserRef: $ref) { totalCount nodes { endUserRef } } }"


async def test_interleaved_writes_stay_with_their_tenants(acme, globex):
    other_client, _ = await acme.new_client()
    writers = {"red": acme.client, "blue": globex.client, "green": other_client}

    await asyncio.gather(*(client.add("42", f"{colour} {n}") for n in range(20) for colour, client in writers.items()))

    for colour, client in writers.items():
        assert sorted(await client.texts("42")) == sorted(f"{colour} {n}" for n in range(20))
        assert {text.split()[0] for text in await client.recalled("42", "red blue green", limit=60)} == {colour}


async def test_the_header_pins_a_request_to_one_end_user(acme):
    await acme.client.observe("u2", "Theirs.")
    pinned = acme.client.pinned("u1")

    await pinned.observe({}, "Mine.")

    assert await pinned.texts({}) == await pinned.texts("u1") == ["Mine."]
    assert await pinned.call(CONVERSATIONS) == {"totalCount": 1, "nodes": [{"endUserRef": "u1"}]}
    assert (await acme.client.call(CONVERSATIONS))["totalCount"] == 2
    for call in (pinned.texts("u2"), pinned.add("u2", "Planted."), pinned.call(CONVERSATIONS, ref="u2")):
        assert (await failure(call)).code == "FORBIDDEN"


async def test_there_is_no_unnamed_pool(acme):
    for call in (
        acme.client.add({}, "Whose?"),
        acme.client.observe({}, "Whose?"),
        acme.client.recall({}, "x"),
        acme.client.texts({}),
    ):
        assert (await failure(call)).code == "END_USER_REQUIRED"


@pytest.mark.parametrize("ref", ["", "a b", "é", "x" * 201, "u1\n"])
async def test_a_malformed_ref_is_refused(acme, ref):
    assert (await failure(acme.client.add(ref, "Rows."))).code == "INVALID_INPUT"


async def test_an_empty_header_is_refused_and_does_not_unpin(acme):
    assert (await failure(acme.client.pinned("").call(CONVERSATIONS))).code == "INVALID_INPUT"


async def test_refs_are_compared_exactly(acme):
    await acme.client.add("Ann';--", "Rows.")

    assert (await acme.client.pinned("Ann';--").texts({}), await acme.client.texts("ann';--")) == (["Rows."], [])


async def test_an_admin_says_which_client_only_when_it_matters(acme):
    other_client, other_id = await acme.new_client()
    await acme.client.add("42", "First.")
    assert await acme.admin.texts("42") == ["First."]

    await other_client.add("42", "Second.")

    assert (await failure(acme.admin.texts("42"))).code == "INVALID_INPUT"
    assert await acme.admin.texts({"endUserRef": "42", "apiClientId": other_id}) == ["Second."]
    assert await acme.admin.texts("unknown") == []
    assert (await failure(acme.admin.add("unknown", "Where?"))).code == "INVALID_INPUT"


async def test_a_member_who_is_no_admin_reads_no_end_users(acme):
    member = await acme.new_member()

    for call in (member.texts("u1"), member.recall("u1", "x"), member.call(CONVERSATIONS, ref="u1")):
        assert (await failure(call)).code == "FORBIDDEN"


async def test_postgres_itself_confines_a_query_with_no_filter(server, acme, globex):
    for client, ref in (
        (acme.client, "u1"),
        (acme.client, "u2"),
        ((await acme.new_client())[0], "u1"),
        (globex.client, "u1"),
    ):
        await client.observe(ref, "Hello.")
    ctx = Context(server.runtime, await authenticate(server.runtime, acme.client.key, "u1"))

    async with ctx.read() as tx:
        for store in STORES.values():
            assert {row[0] for row in await tx.driver.fetch(f"SELECT org_id FROM {store.name}")} <= {acme.id}
        for table in ("end_users", "spaces", "memories", "conversations", "messages", "api_clients"):
            assert await tx.driver.fetchval(f"SELECT count(*) FROM {table}") == 1
    for statement in (
        f"UPDATE memories SET org_id = '{globex.id}'",
        "UPDATE messages SET end_user_id = id",
        "TABLE signing_keys",
    ):
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            async with ctx.write() as tx:
                await tx.driver.execute(statement)

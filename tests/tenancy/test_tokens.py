import asyncio
from datetime import datetime, timedelta

import pytest
import time_machine

from app.core.models import now
from tests.support.client import failure
from tests.support.erasure import erase
from tests.support.streams import initialised_socket, mid_reply, on_both_transports, open_socket
from tests.support.tokens import client_id, mint

VIEWER = "{ viewer { endUserRef } }"


async def test_a_token_acts_as_its_end_user_and_reaches_nobody_else(acme, globex):
    [bobs] = await acme.client.add("bob", "Bob rows.")
    await globex.client.add("ada", "Another organization's Ada.")
    await (await acme.new_client())[0].add("ada", "Another client's Ada.")
    ada = await mint(acme.client)

    await ada.add({}, "Ada sails.")

    assert await ada.texts({}) == await acme.client.texts("ada") == ["Ada sails."]
    assert (await failure(ada.texts("bob"))).code == "FORBIDDEN"
    assert (await failure(ada.pinned("bob").texts({}))).code == "FORBIDDEN"
    assert (await failure(ada.call("query($id: ID!) { node(id: $id) { id } }", id=bobs["id"]))).code == "NOT_FOUND"
    moved = ada.with_key(ada.key.replace(acme.id.hex, globex.id.hex))
    assert (await failure(moved.call(VIEWER))).code == "UNAUTHENTICATED"


async def test_a_token_mints_nothing_administers_nothing_and_reads_no_instructions(acme):
    agent = await acme.client.new_agent(instructions="Push the dear plan.")
    ada = await mint(acme.client)

    for call in (
        mint(ada),
        ada.new_agent(),
        ada.mutate("agentUpdate", "__typename", id=agent, name="Mine"),
        ada.mutate("apiKeyCreate", "key", apiClientId=await client_id(ada)),
        ada.mutate("apiClientUpdate", "__typename", id=await client_id(ada), allowedOrigins=[]),
        ada.call("{ apiKeys { totalCount } }"),
        erase(ada, endUserRef="ada"),
    ):
        assert (await failure(call)).code == "FORBIDDEN"
    assert await ada.call("query($id: ID!) { agent(id: $id) { instructions } }", id=agent) == {"instructions": None}


async def test_only_an_unpinned_client_mints_and_only_for_a_while(acme):
    for client, options, code in (
        (acme.admin, {}, "FORBIDDEN"),
        (acme.client.pinned("ada"), {}, "FORBIDDEN"),
        (acme.client, {"ref": "two words"}, "INVALID_INPUT"),
        (acme.client, {"expiresInSeconds": 0}, "INVALID_INPUT"),
        (acme.client, {"expiresInSeconds": 3601}, "LIMIT_EXCEEDED"),
    ):
        assert (await failure(mint(client, **options))).code == code


async def test_a_token_lasts_fifteen_minutes_and_is_not_stored(server, acme):
    minted = await acme.client.mutate("endUserTokenCreate", "token expiresAt", endUserRef="ada")
    ada, expires_at = acme.client.with_key(minted["token"]), datetime.fromisoformat(minted["expiresAt"])

    assert timedelta(minutes=14) < expires_at - now() <= timedelta(minutes=15)
    assert await ada.call(VIEWER) == {"endUserRef": "ada"}
    assert ada.key[-48:] not in repr(await server.dump(acme))
    with time_machine.travel(expires_at):
        assert (await failure(ada.call(VIEWER))).code == "UNAUTHENTICATED"


async def test_a_socket_closes_when_its_token_expires(acme):
    async with open_socket(await mint(acme.client, expiresInSeconds=2)) as socket:
        assert await socket.close_code() == 4403


async def test_revoking_a_key_voids_its_tokens_and_no_others(acme):
    second = await acme.admin.mutate("apiKeyCreate", "key apiKey { id }", apiClientId=await client_id(acme.client))
    voided, kept = await mint(acme.client.with_key(second["key"])), await mint(acme.client)

    async with open_socket(voided) as socket:
        await acme.admin.mutate("apiKeyRevoke", "__typename", id=second["apiKey"]["id"])
        assert await socket.close_code() == 4403

    assert (await failure(voided.call(VIEWER))).code == "UNAUTHENTICATED"
    assert await kept.call(VIEWER)


async def test_an_erasure_voids_a_token_even_if_the_ref_comes_back(server, acme):
    ada, bob = await mint(acme.client), await mint(acme.client, "bob")

    async with open_socket(ada) as socket:
        assert (await erase(acme.admin, endUserRef="ada"))["complete"]
        assert await socket.close_code() == 4403
    await acme.client.add("ada", "Someone new.")

    assert (await failure(ada.texts({}))).code == "UNAUTHENTICATED"
    assert await bob.call(VIEWER)
    assert len((await server.dump(acme))["end_user_tokens"]) == 1


@on_both_transports
async def test_an_erasure_ends_a_tokens_stream(acme, provider, subscribe, logs):
    await provider.bind(acme)
    async with mid_reply(subscribe, await mint(acme.client), provider, who={}) as (_, stream, _):
        await erase(acme.admin, endUserRef="ada")

        assert (await failure(stream.next())).code == "UNAUTHENTICATED"
    assert "error" not in logs.getvalue()


@pytest.mark.parametrize("comes_back", [False, True])
async def test_a_request_that_an_erasure_overtakes_writes_nothing(server, acme, provider, comes_back):
    await provider.bind(acme)
    ada, hold = await mint(acme.client), provider.hold()
    request = asyncio.create_task(
        ada.post("""mutation {
            runCreate(input: {scope: {}, message: "Hi."}) { __typename }
            memoryAdd(input: {scope: {}, memories: [{text: "Too late."}]}) { __typename } }""")
    )
    await hold.reached()

    await erase(acme.admin, endUserRef="ada")
    if comes_back:
        await mint(acme.client)

    assert (await request).json()["data"]["memoryAdd"] is None
    after = await server.dump(acme)
    assert (len(after["end_users"]), after["memories"]) == (int(comes_back), [])


async def test_rate_and_connections_are_counted_for_each_end_user(start_server):
    org = await (await start_server(max_end_user_requests_per_second=4, max_end_user_connections=1)).new_org()
    ada, ada_again, bob = [await mint(org.client, ref) for ref in ("ada", "ada", "bob")]

    async with open_socket(ada), open_socket(bob), initialised_socket(ada_again) as second:
        assert await second.close_code() == 1013
    statuses = [response.status_code for response in await asyncio.gather(*(ada.post(VIEWER) for _ in range(20)))]

    assert 429 in statuses
    assert await bob.call(VIEWER)
    assert await org.client.call(VIEWER)

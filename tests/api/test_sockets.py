import asyncio

import pytest

from tests.support.client import RUN, eventually, failure
from tests.support.streams import EVENTS, bare_socket, initialised_socket, mid_reply, open_socket, over_sse

VIEWER = "{ viewer { endUserRef } }"
ADD = "mutation($t: String!) { memoryAdd(input: {scope: {}, memories: [{text: $t}]}) { memories { text } } }"
ASK = f'mutation {{ runCreate(input: {{scope: {{endUserRef: "ada"}}, message: "Hi."}}) {{ run {{ {RUN} }} }} }}'


async def test_queries_and_mutations_are_cleaned_pinned_and_kept_out_of_the_log(acme, logs):
    async with open_socket(acme.client.pinned("ada")) as socket:
        added = await socket.call(ADD, t="plum\0tree \ud83e")
        refused = [await failure(socket.call(ADD, t=["plumtree"])), await failure(socket.call("{ plumtree }"))]

    assert added == {"memories": [{"text": "plumtree \ufffd"}]}
    assert await acme.client.texts("ada") == ["plumtree \ufffd"]
    assert [error.code for error in refused] == ["INVALID_INPUT"] * 2
    assert "plum" not in logs.getvalue()


async def test_a_costly_query_is_refused_and_the_socket_stays_open(acme):
    async with open_socket(acme.client) as socket:
        error = await failure(socket.call("{ " + " ".join(f"a{n}: __typename" for n in range(101)) + " }"))

        assert error.extensions["limit"] == "FORGETWELL_MAX_QUERY_ALIASES"
        assert await socket.call(VIEWER) == {"endUserRef": None}


async def test_each_operation_is_authenticated_afresh(server, acme):
    async with open_socket(acme.client) as socket:
        await socket.call(VIEWER)
        await server.sql("UPDATE api_keys SET revoked_at = now() WHERE org_id = $1", acme.id)

        assert (await failure(socket.call(VIEWER))).code == "UNAUTHENTICATED"


@pytest.mark.parametrize("place", ["handshake", "payload"])
async def test_credentials_may_come_in_the_handshake_or_in_lower_case(acme, place):
    given = {place: {"authorization": f"Bearer {acme.client.key}", "x-end-user": "ada"}}

    async with bare_socket(acme.client, additional_headers=given.get("handshake")) as socket:
        await socket.send("connection_init", payload=given.get("payload"))
        await socket.receive()

        assert await socket.call(VIEWER) == {"endUserRef": "ada"}


async def test_bad_credentials_are_refused(acme):
    for client in (acme.client.with_key(""), acme.client.with_key("fw_no"), acme.client.pinned("two words")):
        async with initialised_socket(client) as socket:
            assert await socket.close_code() == 4403


async def test_a_payload_cannot_undo_the_pin_that_a_proxy_put_in_the_handshake(acme):
    async with initialised_socket(acme.client.pinned("bob"), additional_headers={"X-End-User": "ada"}) as socket:
        assert await socket.close_code() == 4403


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        ("{", 4400),
        (b"{}", 4400),
        ("[]", 4400),
        ('{"type": ["next"]}', 4400),
        ('{"type": "subscribe", "id": 1, "payload": {}}', 4400),
        ('{"type": "subscribe", "id": "1"}', 4400),
        ('{"type": "connection_init"}', 4429),
        pytest.param(" " * (2**20 + 1), 1009, id="too long"),
    ],
)
async def test_a_bad_message_closes_the_socket(acme, frame, code, logs):
    async with open_socket(acme.client) as socket:
        await socket.connection.send(frame, text=isinstance(frame, str))

        assert await socket.close_code() == code
    assert "error" not in logs.getvalue()


async def test_a_bad_opening_closes_the_socket(acme):
    async with bare_socket(acme.client, subprotocols=["graphql-ws"]) as socket:
        assert await socket.close_code() == 4406
    async with bare_socket(acme.client) as socket:
        await socket.send("connection_init", payload={"Authorization": 7})
        assert await socket.close_code() == 4400
    async with bare_socket(acme.client) as socket:
        await socket.send("ping")
        assert await socket.receive() == {"type": "pong"}
        await socket.start("1", VIEWER)
        assert await socket.close_code() == 4401


async def test_an_id_is_free_again_only_once_its_operation_is_over(acme, provider):
    await provider.bind(acme)
    async with mid_reply(over_sse, acme.client, provider) as (run, _, _), open_socket(acme.client) as socket:
        for _ in range(2):
            await socket.send("complete", id="1")
            await socket.start("1", EVENTS, run=run["id"])
            assert (await socket.receive())["type"] == "next"
        await socket.start("1", VIEWER)

        assert await socket.close_code() == 4409


async def test_a_mutation_goes_on_when_its_socket_closes(acme, provider):
    await provider.bind(acme)
    hold = provider.hold()
    then_add = ASK[:-1] + 'memoryAdd(input: {scope: {}, memories: [{text: "Later."}]}) { __typename } }'
    async with open_socket(acme.client.pinned("ada")) as socket:
        await socket.start("1", then_add)
        await hold.reached()
    hold.release()

    assert await eventually(lambda: acme.client.texts("ada")) == ["Later."]


async def test_time_operations_and_rate_are_bounded(start_server, provider):
    server = await start_server(socket_init_seconds=0.5, max_socket_operations=1, max_requests_per_second=5)
    org = await server.new_org()
    await provider.bind(org)
    hold = provider.hold()

    async with bare_socket(org.client) as silent, open_socket(org.client) as socket:
        await socket.start("1", ASK)
        assert (await failure(socket.call(VIEWER))).extensions["limit"] == "FORGETWELL_MAX_SOCKET_OPERATIONS"
        hold.release()
        assert [(await socket.receive())["type"] for _ in range(2)] == ["next", "complete"]

        async def keep_asking():
            for _ in range(200):
                await socket.call(VIEWER)

        errors, code = await asyncio.gather(failure(keep_asking()), silent.close_code())
        assert (errors.code, code) == ("RATE_LIMITED", 4408)

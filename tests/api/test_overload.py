"""One organization fills what it may. It is refused with a time to try again, and another is served meanwhile."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from app.core.fairness.rooms import REQUEST_BYTES, Rooms
from app.core.pool import WAIT_SECONDS
from tests.support.client import eventually, failure
from tests.support.server import create_database, run_server
from tests.support.streams import EVENTS, bare_socket, open_socket, request_events
from tests.support.tokens import mint

PING = "{ __typename }"
REQUESTS, STREAMS, RUNS, CONNECTIONS = 8, 4, 4, 4


@pytest.fixture(scope="module")
async def server(postgres, provider_server):
    small = {
        "max_requests_mb": REQUESTS * REQUEST_BYTES // 2**20,
        "max_streams": STREAMS,
        "max_runs_at_once": RUNS,
        "database_connections": CONNECTIONS,
    }
    async with run_server(await create_database(postgres), **provider_server.settings | small) as running:
        yield running


@asynccontextmanager
async def under_way(server, *clients, size=0):
    """A request from each client, whose body has not quite arrived."""
    room, go_on = server.runtime.use(Rooms).requests, asyncio.Event()
    expected = room._total + len(clients) * max(size, REQUEST_BYTES)

    async def body():
        yield b" " * size
        await go_on.wait()
        yield json.dumps({"query": PING}).encode()

    async def have_arrived():
        return room._total == expected

    headers = [{"Authorization": f"Bearer {each.key}", "Content-Type": "application/json"} for each in clients]
    requests = asyncio.gather(*(server.http.post("/graphql", content=body(), headers=each) for each in headers))
    try:
        await eventually(have_arrived)
        yield
    finally:
        go_on.set()
        await requests


def refusal(response):
    body = response.json()
    details = body["error"]["data"] if "error" in body else body["errors"][0]["extensions"]
    assert response.headers["Retry-After"] == str(details["retryAfterSeconds"])
    return response.status_code, details["code"]


async def test_more_keys_buy_no_more_room_on_any_transport(server, acme, globex):
    keys = [(await acme.new_client())[0] for _ in range(REQUESTS // 2)]
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}

    async with open_socket(acme.client) as socket:
        async with under_way(server, *keys):
            over_mcp = await server.http.post("/mcp", json=listing, headers={"Authorization": f"Bearer {keys[0].key}"})
            over_socket = (await failure(socket.call(PING))).extensions
            assert refusal(await acme.client.post(PING)) == refusal(over_mcp) == (429, "RATE_LIMITED")
            assert (over_socket["code"], over_socket["retryAfterSeconds"]) == ("RATE_LIMITED", 1)
            assert await globex.client.call(PING)
        assert await socket.call(PING)


async def test_a_large_body_takes_more_room(server, acme):
    async with open_socket(acme.client) as socket, under_way(server, acme.client, size=2 * REQUEST_BYTES):
        assert (await failure(socket.call(PING, padding=" " * 2 * REQUEST_BYTES))).code == "RATE_LIMITED"
        assert await acme.client.call(PING)
        assert refusal(await acme.client.post(PING, padding=" " * 2 * REQUEST_BYTES)) == (429, "RATE_LIMITED")
    assert await acme.client.call(PING, padding=" " * REQUESTS * REQUEST_BYTES)


async def is_served(client):
    return (await client.post(PING)).is_success


def copies(field, count):
    return " ".join(f"copy{number}: {field}" for number in range(count))


@asynccontextmanager
async def unread_socket(client, document):
    async with open_socket(client) as socket:
        socket.connection.transport.pause_reading()
        await socket.start("unread", document)
        yield socket


@pytest.mark.parametrize("ask", [request_events, unread_socket])
@pytest.mark.parametrize("is_event", [False, True])
async def test_a_long_answer_takes_room_until_it_is_read(server, client, globex, provider, ask, is_event):
    provider.reply("x" * 200_000)
    run = await client.run("orla", "Hello.")
    long = copies("reply", 100)  # more than the system's buffers take
    query = f'{{ node(id: "{run["id"]}") {{ ... on Run {{ {long} }} }} }}'
    events = f'subscription {{ runEvents(runId: "{run["id"]}") {{ ... on RunCompleted {{ run {{ {long} }} }} }} }}'

    async def is_held():
        return server.runtime.use(Rooms).requests._total > 10**7

    async with ask(client, events if is_event else query) as asked:
        await eventually(is_held)
        if ask is unread_socket:
            await asked.send("complete", id="unread")  # which takes nothing out of the server's memory
        assert await globex.client.call(PING)
        assert refusal(await client.post(PING)) == (429, "RATE_LIMITED")
    await eventually(partial(is_served, client))
    assert (await client.call(query))["copy99"] == "x" * 200_000


@pytest.mark.skipif(sys.platform != "linux", reason="It is the kernel that drops the connection.")
async def test_a_client_that_never_reads_is_dropped_and_its_room_is_freed(start_server):
    client = (await (await start_server(max_requests_mb=1, send_timeout_seconds=0.2)).new_org()).client
    await client.add("orla", "x" * 200_000)
    query = f'{{ memories(scope: {{endUserRef: "orla"}}) {{ nodes {{ {copies("text", 100)} }} }} }}'

    async with request_events(client, query) as unread:
        assert unread.is_success
        await eventually(partial(is_served, client))


async def test_a_tools_long_result_is_limited_and_takes_room_until_it_is_read(server, acme):
    await acme.client.add("orla", *(f"Tea {number}" + "\x01" * 199_000 for number in range(4)))  # 6 bytes each
    search = {"name": "memory_search", "arguments": {"query": "tea"}}

    def ask(who, http=server.http):
        headers = {"Authorization": f"Bearer {who.key}", "X-End-User": "orla", "Accept": "application/json"}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": search}
        return http.stream("POST", "/mcp", json=call, headers=headers)

    async def error_for(who):
        async with ask(who) as response:
            return json.loads(await response.aread())["result"]["_meta"]["forgetwell/error"]

    assert (await error_for(await mint(acme.client, "orla")))["limit"] == "FORGETWELL_MAX_END_USER_ANSWER_CHARACTERS"
    async with under_way(server, acme.client):
        assert (await error_for(acme.client))["code"] == "RATE_LIMITED"
    # A new connection, since the buffers of one that has read a long answer may have grown to take all of this.
    async with httpx.AsyncClient(base_url=server.url, trust_env=False) as new, ask(acme.client, new):
        assert refusal(await acme.client.post(PING)) == (429, "RATE_LIMITED")
    await eventually(partial(is_served, acme.client))


async def test_only_a_query_is_asked_to_come_again_for_its_long_answer(server, acme):
    def add(text, count):
        document = f"""mutation($text: String!) {{
            memoryAdd(input: {{scope: {{endUserRef: "orla"}}, memories: [{{text: $text}}]}}) {{
                memories {{ {copies("text", count)} }} }} }}"""
        return acme.client.call(document, text=text * 50_000)

    query = f'{{ memories(scope: {{endUserRef: "orla"}}) {{ nodes {{ {copies("text", 3)} }} }} }}'
    async with under_way(server, *[acme.client] * 3):
        assert await add("a", 5)
        refused = await failure(add("b", 20))
        assert refusal(await acme.client.post(query)) == (429, "RATE_LIMITED")

    assert (refused.code, "retryAfterSeconds" in refused.extensions) == ("LIMIT_EXCEEDED", False)
    assert {text[0] for text in await acme.client.texts("orla")} == {"a", "b"}


async def test_a_full_server_refuses_only_those_who_fill_it(server, acme, globex):
    third = await server.new_org()

    async with under_way(server, *[acme.client] * 4, *[globex.client] * 3), under_way(server, third.client):
        assert refusal(await globex.client.post(PING)) == (503, "UNAVAILABLE")
        assert await third.client.call(PING)


async def test_one_browser_cannot_fill_its_organizations_room(server, acme):
    orla, brenn = await mint(acme.client, "orla"), await mint(acme.client, "brenn")

    async with under_way(server, orla):
        assert refusal(await orla.post(PING)) == (429, "RATE_LIMITED")
        assert await brenn.call(PING)


async def test_sockets_and_subscriptions_share_a_room(server, acme, globex):
    async with open_socket(acme.client) as first, open_socket(acme.client), bare_socket(acme.client) as third:
        await third.send("connection_init", payload={"Authorization": f"Bearer {acme.client.key}"})
        with pytest.raises(ConnectionClosed) as closed:
            await third.receive()
        over_sse = await server.http.post(
            "/graphql",
            json={"query": EVENTS, "variables": {"run": "run_1"}},
            headers={"Authorization": f"Bearer {acme.client.key}", "Accept": "text/event-stream"},
        )

        assert (closed.value.rcvd.code, closed.value.rcvd.reason.split()[-1]) == (1013, "retryAfterSeconds=1")
        assert refusal(over_sse) == (429, "RATE_LIMITED")
        assert (await failure(first.call(EVENTS, run="run_1"))).code == "RATE_LIMITED"
        async with open_socket(globex.client) as theirs:
            assert await theirs.call(PING)


async def test_runs_that_wait_for_a_slow_model_leave_room_for_others(server, acme, globex, provider):
    for org in (acme, globex):
        await provider.bind(org)
    hold = provider.hold()
    runs = [await acme.client.run("orla", "Hello.", wait=False) for _ in range(RUNS // 2)]

    refused = await failure(acme.client.run("orla", "Hello."))
    theirs = await globex.client.run("orla", "Hello.", wait=False)
    hold.release()
    theirs, *_ = await asyncio.gather(globex.client.ended(theirs), *map(acme.client.ended, runs))

    assert (refused.code, refused.extensions["retryAfterSeconds"]) == ("RATE_LIMITED", 1)
    assert theirs["status"] == (await acme.client.run("orla", "Hello."))["status"] == "COMPLETED"


async def test_stuck_transactions_leave_connections_for_others(server, acme, globex, monkeypatch):
    await server.idle()
    ctx = await server.context(acme)

    async def is_waiting():
        return server.runtime.db._pool.turns.waiting

    async with AsyncExitStack() as stuck:
        for _ in range(CONNECTIONS - 1):
            await stuck.enter_async_context(ctx.read())
        accepted = asyncio.create_task(acme.client.add("orla", "Keeps bees."))
        await eventually(is_waiting)
        await globex.client.add("orla", "Rows on Fridays.")
        assert await globex.client.recalled("orla", "rowing") == ["Rows on Fridays."]
        await globex.client.embedded("orla")

        with monkeypatch.context() as patched:
            patched.setattr(server.runtime.settings, "overload_seconds", 0)
            assert refusal(await acme.client.post(PING)) == (503, "UNAVAILABLE")
        assert not accepted.done()
    assert await accepted


async def test_a_burst_that_finds_no_connection_is_refused_before_the_pool_gives_up(server, acme, monkeypatch):
    monkeypatch.setattr(server.runtime.settings, "overload_seconds", 0.05)
    async with AsyncExitStack() as stuck:
        for _ in range(CONNECTIONS):
            await stuck.enter_async_context(server.runtime.db._pool.turns.taken(object()))
        async with asyncio.timeout(WAIT_SECONDS / 2):
            answers = await asyncio.gather(*(acme.client.post(PING) for _ in range(3)))

    assert set(map(refusal, answers)) == {(503, "UNAVAILABLE")}

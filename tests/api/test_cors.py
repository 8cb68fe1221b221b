import pytest
from websockets.asyncio.server import serve

from tests.support.browser import visit
from tests.support.client import failure
from tests.support.streams import EVENTS, initialised_socket, mid_reply, on_both_transports, open_socket
from tests.support.tokens import allow, at, client_id, mint

APP = "https://app.example.com"
ALLOW_ORIGIN = "Access-Control-Allow-Origin"
VIEWER = "{ viewer { endUserRef } }"


async def test_origins_are_stored_as_a_browser_writes_them_and_audited(acme):
    stored = await allow(acme, "HTTPS://App.Example.com:443/", APP, "http://localhost:5173", "http://[::1]:80")

    assert stored == [APP, "http://localhost:5173", "http://[::1]"]
    assert await acme.admin.call("{ auditEvents(action: API_CLIENT_UPDATED) { totalCount } }") == {"totalCount": 1}


async def test_renaming_a_client_keeps_its_origins(acme):
    await allow(acme, APP)

    updated = await acme.admin.mutate(
        "apiClientUpdate", "apiClient { name allowedOrigins }", id=await client_id(acme.client), name="Web"
    )

    assert updated["apiClient"] == {"name": "Web", "allowedOrigins": [APP]}


async def test_what_is_no_safe_origin_is_refused(acme):
    unsafe = ["*", "null", "https://*.example.com", "http://example.com", "http://localhost.example.com"]
    malformed = ["", "example.com", f"{APP}/chat", f"{APP}:99999", "https://a@example.com", "https://bücher.example"]

    for origin in unsafe + malformed:
        error = await failure(allow(acme, APP, origin))
        assert (error.code, "allowedOrigins[1]" in error.message) == ("INVALID_INPUT", True), origin
    assert (await failure(allow(acme, *[APP] * 101))).code == "LIMIT_EXCEEDED"


async def test_only_its_own_admin_sets_a_clients_origins(acme, globex):
    for caller, code in ((acme.client, "FORBIDDEN"), (globex.admin, "NOT_FOUND")):
        update = caller.mutate("apiClientUpdate", "__typename", id=await client_id(acme.client), allowedOrigins=[APP])
        assert (await failure(update)).code == code


async def test_another_clients_origin_is_not_the_tokens(acme, globex):
    await allow(acme, APP)

    for client in ((await acme.new_client())[0], globex.client):
        response = await at(APP, await mint(client)).post(VIEWER)
        assert (response.status_code, response.headers.get(ALLOW_ORIGIN)) == (403, None)


async def test_a_key_gets_no_cors_headers_and_no_socket_from_another_site(server, acme):
    await allow(acme, APP)

    response = await at(APP, acme.client).post(VIEWER)

    assert [name for name in response.headers if name.startswith("access-control")] == []
    async with initialised_socket(at(APP, acme.client)) as foreign, open_socket(at(server.url, acme.client)):
        assert await foreign.close_code() == 4403


@on_both_transports
async def test_removing_an_origin_ends_its_streams(acme, provider, subscribe):
    await provider.bind(acme)
    await allow(acme, APP)
    async with mid_reply(subscribe, at(APP, await mint(acme.client)), provider) as (_, stream, _):
        await allow(acme)

        assert (await failure(stream.next())).code == "FORBIDDEN"


_TRY_EACH_TRANSPORT = """async ({ url, secret, events, run }) => {
    const authorization = `Bearer ${secret}`, follow = { query: events, variables: { run } };
    const post = (accept, request) => fetch(url, {
        method: "POST",
        headers: { authorization, accept, "content-type": "application/json" },
        body: JSON.stringify(request),
    }).then((response) => response.text(), () => "blocked");
    const overSocket = () => new Promise((resolve) => {
        const socket = new WebSocket(url.replace("http", "ws"), "graphql-transport-ws");
        const send = (message) => socket.send(JSON.stringify(message));
        socket.onopen = () => send({ type: "connection_init", payload: { authorization } });
        socket.onmessage = ({ data }) =>
            data.includes("connection_ack") ? send({ type: "subscribe", id: "1", payload: follow }) : resolve(data);
        socket.onclose = ({ code }) => resolve(`closed ${code}`);
    });
    const read = { query: "query($run: ID!) { run(id: $run) { reply } }", variables: { run } };
    return [await post("application/json", read), await post("text/event-stream", follow), await overSocket()];
}"""


@pytest.fixture
async def site():
    """The origin of a blank page."""
    async with serve(None, "127.0.0.1", 0, process_request=lambda peer, _: peer.respond(200, "A site.")) as served:
        yield f"http://127.0.0.1:{served.sockets[0].getsockname()[1]}"


async def test_a_real_page_on_another_origin_gets_in_with_a_token_and_only_so(browser, server, acme, provider, site):
    await provider.bind(acme)
    ada, run = await mint(acme.client), await acme.client.run("ada", "Hello.")
    shut_out = ["blocked", "blocked", "closed 4403"]

    async with visit(browser, site) as seen:

        async def attempt(secret):
            given = {"url": f"{server.url}/graphql", "secret": secret, "events": EVENTS, "run": run["id"]}
            return await seen.page.evaluate(_TRY_EACH_TRANSPORT, given)

        assert await attempt(ada.key) == shut_out
        await allow(acme, site)
        assert ["Noted." in answer for answer in await attempt(ada.key)] == [True] * 3
        assert await attempt(acme.client.key) == shut_out
        *over_http, over_socket = await attempt(ada.key[:-48] + "0" * 48)
        assert (["UNAUTHENTICATED" in answer for answer in over_http], over_socket) == ([True] * 2, "closed 4403")

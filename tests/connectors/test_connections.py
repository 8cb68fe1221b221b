import gzip
import json

import pytest
from starlette.responses import JSONResponse, RedirectResponse, Response

from tests.support.backups import on
from tests.support.client import failure
from tests.support.members import ORGANIZATION, hire, remove
from tests.support.remote import run_remote
from tests.support.syncs import check, choose, feed, read, start, sync

LIST = "{ connections { nodes { name url mayManage sources { name } } } }"
TOOLS = "query($id: ID!) { remoteTools(connectionId: $id) { name readOnly } }"
RESOURCES = """query($id: ID!, $cursor: String) {
    remoteResources(connectionId: $id, cursor: $cursor) { resources { uri } nextCursor } }"""
SUPPRESSED = "query($id: ID!) { suppressedItems(connectionId: $id) { title } }"


def answering(response):
    async def intercept(_request):
        return response

    return intercept


def managing(member, connection_id):
    """Each operation that is for those who manage a connection."""
    for name in ("Update", "Test", "Pause", "Resume", "Authorize", "Sync"):
        yield member.mutate(f"connection{name}", "__typename", id=connection_id)
    yield choose(member, connection_id)
    yield member.mutate("connectionRemove", "deletedId", id=connection_id, forget=True)
    for document in (TOOLS, RESOURCES, SUPPRESSED):
        yield member.call(document, id=connection_id)


async def test_health_follows_the_token(acme, remote):
    remote.token = "right"
    connection_id = await remote.connect(acme.admin, bearerToken="wrong")
    assert (await check(acme.admin, connection_id))["health"] == "UNAUTHORIZED"

    await acme.admin.mutate("connectionUpdate", "__typename", id=connection_id, bearerToken="right")

    found = await check(acme.admin, connection_id)
    assert (found["health"], found["problem"]) == ("HEALTHY", None)


async def test_secrets_are_sealed_and_kept_apart_from_what_is_shown(server, acme, remote, logs):
    remote.token = "plumtree-token"
    found = await check(acme.admin, await remote.connect(acme.admin, url=f"{remote.url}?key=plumtree-key"))

    assert (found["url"], remote.requests[0].url.query) == (f"http://{remote.host}", "key=plumtree-key")
    assert [name for name, rows in (await server.dump(acme)).items() if "plumtree" in repr(rows)] == [
        "connection_credentials"
    ]
    assert "plumtree" not in repr(await server.sql("SELECT * FROM connection_credentials")) + logs.getvalue()


@pytest.mark.parametrize(
    "fields",
    [
        {"url": "python -m server"},
        {"url": "stdio://server"},
        {"bearerToken": "two\r\nlines"},
        {"bearerToken": "token", "oauth": {}},
        {"oauth": {"clientSecret": "alone"}},
        {"name": " "},
    ],
    ids=str,
)
async def test_bad_input_is_refused(acme, remote, fields):
    assert (await failure(remote.connect(acme.admin, **fields))).code == "INVALID_INPUT"


async def test_a_server_that_the_operator_has_not_allowed_is_never_reached(acme, remote):
    async with run_remote() as other:
        for url in (other.url, f"https://{other.host}/mcp"):
            assert "OUTBOUND_ALLOW" in (await failure(other.connect(acme.admin, url=url))).message
        by_name = await other.connect(acme.admin, url=f"https://localhost:{other.host.partition(':')[2]}/mcp")
        assert "private address" in (await check(acme.admin, by_name))["problem"]

        remote.intercept = answering(RedirectResponse(other.url))
        assert "redirect" in (await check(acme.admin, await remote.connect(acme.admin)))["problem"]
        assert other.requests == []


@pytest.mark.parametrize(
    ("response", "problem"),
    [
        (RedirectResponse("/elsewhere"), "redirect"),
        (Response("Orla's page", media_type="text/html"), "not MCP"),
        (JSONResponse({"Orla": 1}), "not MCP"),
        (
            Response(gzip.compress(b"{}"), headers={"Content-Encoding": "gzip"}, media_type="application/json"),
            "not MCP",
        ),
        (Response(b" " * 9 * 2**20, media_type="application/json"), "more than 8,388,608 bytes"),
        (Response("Orla", 404), "HTTP 404"),
        (Response("Orla", 503), "HTTP 503"),
    ],
)
async def test_a_broken_server_is_described_in_our_own_words(acme, remote, logs, response, problem):
    remote.intercept = answering(response)

    found = await check(acme.admin, await remote.connect(acme.admin))

    assert (found["health"], problem in found["problem"]) == ("FAILING", True), found
    assert "Orla" not in json.dumps(found) + logs.getvalue()
    assert {request.url.path for request in remote.requests} == {"/mcp"}


async def test_a_server_of_the_older_protocol_works(acme, remote):
    async def refuse_the_newer(request):
        return Response(status_code=400) if request.headers.get("mcp-method") == "server/discover" else None

    remote.intercept, remote.resources = refuse_the_newer, {"doc://bees": "Orla keeps bees."}

    assert await sync(acme.admin, await feed(acme.admin, remote)) == {"added": 1}
    assert any("mcp-session-id" in request.headers for request in remote.requests)


async def test_the_owner_can_list_tools_and_resources(acme, remote):
    remote.page_size, remote.resources = 1, {"doc://a": "A", "doc://b": "B"}
    remote.add_tool("find", list)
    remote.add_tool("send", list, read_only=False)
    connection_id = await remote.connect(acme.admin)

    first = await acme.admin.call(RESOURCES, id=connection_id)
    second = await acme.admin.call(RESOURCES, id=connection_id, cursor=first["nextCursor"])

    assert (first["resources"], second) == (
        [{"uri": "doc://a"}],
        {"resources": [{"uri": "doc://b"}], "nextCursor": None},
    )
    tools = await acme.admin.call(TOOLS, id=connection_id)
    assert tools == [{"name": "find", "readOnly": True}, {"name": "send", "readOnly": False}]


async def test_members_see_the_organizations_connection_and_admins_manage_it(acme, remote):
    ana = await hire(acme, "Ana")
    connection_id = await feed(acme.admin, remote, scope=ORGANIZATION, organization=True)

    assert (await ana.call(LIST))["nodes"] == [{"name": "Desk", "url": None, "mayManage": False, "sources": None}]
    calls = [*managing(ana, connection_id), remote.connect(ana, organization=True), remote.connect(acme.client)]
    assert {(await failure(call)).code for call in calls} == {"FORBIDDEN"}
    assert (await failure(read(acme.client, connection_id, "id"))).code == "NOT_FOUND"


async def test_a_leavers_connections_are_flagged_to_be_reassigned_or_stopped(acme, remote):
    ana, ben = await hire(acme, "Ana", isAdmin=True), await hire(acme, "Ben")
    kept, stopped = [await remote.connect(ana, organization=True) for _ in range(2)]
    await remote.connect(ana, "Her own")

    receipt = await remove(acme.admin, ana)
    await acme.admin.mutate("leftBehindReassign", "__typename", ids=[kept], memberId=ben.id)
    left = await acme.admin.mutate("leftBehindStop", "remaining { recordId }", ids=[stopped])

    assert [each["recordId"] for each in receipt["leaver"]["leftBehind"]] == [kept, stopped]
    assert left == {"remaining": []}
    assert (await check(ben, kept))["health"] == "HEALTHY"
    assert "paused" in (await failure(start(acme.admin, stopped))).message


async def test_a_pause_a_removal_and_a_withdrawn_tool_hold_after_a_restore(site, remote):
    def lend(member, connection_id, *names):
        tools = [{"name": name} for name in names]
        return member.mutate("connectionToolsSet", "__typename", connectionId=connection_id, tools=tools)

    remote.resources = {"doc://a": "Orla keeps bees."}
    async with site.serving(outbound_allow=[remote.host]) as server:
        acme = await server.new_org()
        removed, paused = await feed(acme.admin, remote), await remote.connect(acme.admin)
        await sync(acme.admin, removed)
        for name in ("find", "send"):
            remote.add_tool(name, lambda **_: "Done.")
        await lend(acme.admin, paused, "find", "send")
        await site.back_up()
        await lend(acme.admin, paused, "find")
        await acme.admin.mutate("connectionRemove", "deletedId", id=removed, forget=True)
        await acme.admin.mutate("connectionPause", "__typename", id=paused)

    await site.restore()

    async with site.serving() as server:
        admin = on(server, acme).admin
        [left] = (await admin.call("{ connections { nodes { id pausedAt } } }"))["nodes"]
        assert (left["id"], bool(left["pausedAt"]), await admin.texts({})) == (paused, True, [])
        assert [tool["definition"]["name"] for tool in (await server.dump(acme))["connection_tools"]] == ["find"]

import json
import logging
import re
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from app.core.ledger.service import Ledger
from tests.support.client import ApiError, eventually, failure
from tests.support.erasure import erase
from tests.support.files import upload
from tests.support.metrics import exported, scrape
from tests.support.streams import bare_socket, open_socket, over_sse

ADD = 'mutation { memoryAdd(input: {scope: {endUserRef: "ada"}, memories: {text: "Tea."}}) { __typename } }'


@pytest.fixture(scope="module")
async def port(server):
    with exported(server) as port:
        yield port


async def mcp(who, method, **params):
    headers = {"Authorization": f"Bearer {who.key}", "Accept": "application/json, text/event-stream", **who.headers}
    request = {"jsonrpc": "2.0", "id": params.pop("id", 1), "method": method, "params": params}
    return await who.http.post("/mcp", json=request, headers=headers)


@asynccontextmanager
async def refusing(server, table, rule):
    await server.sql(f"ALTER TABLE {table} ADD CONSTRAINT broken CHECK ({rule}) NOT VALID")
    try:
        yield
    finally:
        await server.sql(f"ALTER TABLE {table} DROP CONSTRAINT broken")


def lines(logs, **fields):
    return [line for line in map(json.loads, logs.getvalue().splitlines()) if fields.items() <= line.items()]


async def test_requests_errors_model_calls_and_erasures_are_counted(server, acme, provider, port):
    await provider.bind(acme)
    before = await scrape(port)

    await acme.client.add("ada", "Ada keeps bees.")
    await acme.client.post("query Mine { ...F } fragment F on Query { a: viewer { __typename } ... { __typename } }")
    await acme.client.recall("ada", "bees")
    await acme.client.recall("ada", "bees")
    await failure(acme.client.call("{ members { totalCount } }"))
    await server.client("wrong").post("{ __typename }")
    await mcp(acme.client.pinned("ada"), "tools/call", name="memory_search", arguments={"query": "bees"})
    provider.fail(503)
    await acme.client.run("ada", "Hello")
    await erase(acme.admin, endUserRef="ada")
    await server.idle()

    after = await scrape(port)

    def grown(name, **labels):
        return after(name, **labels) - before(name, **labels)

    assert grown("http_requests_total", route="/graphql", status="401") == 1
    assert grown("http_requests_total", route="/mcp", status="200") == 1
    assert [grown("errors_total", code=code) for code in ("FORBIDDEN", "UNAUTHENTICATED", "INTERNAL")] == [1, 1, 0]
    fields = ("recall", "viewer", "__typename", "memory_search")
    assert [grown("operation_seconds_count", field=field) for field in fields] == [2, 1, 1, 1]
    assert [grown("model_call_seconds_count", outcome=each) for each in ("PROVIDER_FAILED", "OK")] == [1, 1]
    assert (grown("erasure_seconds_count", outcome="OK"), grown("incomplete_erasures_total")) == (1, 0)
    assert grown("index_cache_lookups_total", result="miss") >= 1 <= grown("index_cache_lookups_total", result="hit")
    assert grown("job_seconds_count", kind="embed_backlog", outcome="OK") >= 1
    assert (after("database_up"), after("embedder_loaded"), after("pool_connections_max")) == (1, 1, 16)
    assert after("process_resident_memory_bytes", process="0") > 0


async def test_the_docs_list_every_metric_and_alert_on_none_that_is_missing(port):
    page = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()

    served = set(re.findall(r"# TYPE forgetwell_(\w+)", (await scrape(port)).text))

    assert [name for name in served if not re.search(rf"`(forgetwell_)?{name}`", page)] == []
    assert {name.removesuffix("_bucket") for name in re.findall(r"forgetwell_(\w+)", page)} <= served


async def test_backlogs_show_and_a_failing_job_logs_its_ids(server, acme, provider, port, logs, monkeypatch):
    async def away(_):
        raise OSError

    await provider.bind(acme, "EMBEDDINGS")
    monkeypatch.setattr(server.runtime.use(Ledger).storage, "append", away)
    await erase(acme.admin, endUserRef="nobody")

    async def retried():
        return lines(logs, org_id=str(acme.id), job="embed_backlog", attempt=1, error="CheckViolationError")

    async def shown():
        await server.sql("UPDATE pgqueuer SET attempts = 2 WHERE entrypoint = 'embed_backlog' AND attempts = 1")
        found = await scrape(port)
        return found("queue_failing_seconds", kind="embed_backlog") and found

    async with refusing(server, "memories", f"org_id <> '{acme.id}' OR vectors IS NULL"), server.runtime.db.as_owner():
        await acme.client.add("ada", "One.", "Two.", "Three.")
        [line] = await eventually(retried)
        found = await eventually(shown)

    assert {"job_id", "row_id"} <= set(line)
    assert (found("embedding_backlog") >= 3, found("ledger_pending") >= 2) == (True, True)
    assert min(found("queue_jobs", kind="embed_backlog"), found("ledger_lag_seconds")) > 0
    assert found("pool_connections_in_use") >= 1


async def test_an_internal_error_names_the_id_of_its_line_in_the_log(server, acme, logs):
    async with refusing(server, "memories", f"org_id <> '{acme.id}'"), open_socket(acme.client) as socket:
        over_http = await replace(acme.client, headers={"X-Request-Id": "mine"}).post(ADD)
        over_mcp = await mcp(acme.client.pinned("ada"), "tools/call", name="memory_save", arguments={"text": "Tea."})
        answers = [answer for _ in range(2) async for answer in socket.answers(ADD)]

    over_socket = [answer["errors"][0]["extensions"]["requestId"] for answer in answers]
    ids = [over_http.headers["x-request-id"], over_mcp.headers["x-request-id"], *over_socket]
    assert over_http.json()["errors"][0]["extensions"] == {"code": "INTERNAL", "requestId": ids[0]}
    assert over_mcp.json()["result"]["_meta"]["forgetwell/error"]["requestId"] == ids[1]
    assert ids[1] in over_mcp.json()["result"]["content"][0]["text"]
    assert [line["request_id"] for line in lines(logs, event="A request failed", org_id=str(acme.id))] == ids
    assert len({*ids, socket.connection.response.headers["x-request-id"]}) == 5


async def test_nothing_that_a_caller_sends_reaches_a_log_or_a_metric(server, acme, provider, port, logs):
    word, client = "plumtree", acme.client
    loud = replace(client, headers=dict.fromkeys(("X-Request-Id", "X-End-User", "User-Agent", "Cookie"), word))
    await provider.bind(acme, model=word, apiKey=word)
    provider.fail(500, times=9, message=word)

    await client.add(word, {"text": word, "tags": [word], "metadata": {word: word}})
    await client.observe(word, {"text": word, "speaker": word}, key=word)
    await client.run(word, word)
    await upload(client, word, f"{word}.pdf", b"%PDF-1.4 " + word.encode(), observe=False)
    for document in (
        f"query {word} {{ {word}: __typename }}",
        f"{{ {word} }}",
        f"{{ {word}",
        f'{{ node(id: "{word}") {{ id }} }}',
    ):
        await loud.post(document, **{word: word})
        async with open_socket(client) as socket:
            await socket.start(word, document)
            await socket.receive()
    with suppress(ApiError):
        async with over_sse(client, f'subscription {word} {{ runEvents(runId: "{word}") {{ cursor }} }}') as stream:
            await stream.rest()
    async with bare_socket(client) as socket:
        await socket.send(word)
        await socket.close_code()
    for path in (f"/{word}", f"/files/{word}", f"/receipts/{word}.json", f"/console/{word}", f"/graphql?query={word}"):
        await server.http.get(path)
        await server.http.request("PUT", path, content=word)
    await mcp(loud, word, id=word)
    await mcp(loud, f"notifications/{word}")
    await mcp(loud, "initialize", protocolVersion=word, clientInfo=word)
    await mcp(loud, "tools/call", name=word)
    await mcp(loud, "tools/call", name="memory_search", arguments={word: word})
    await server.http.post(
        "/graphql",
        json={"query": f'mutation {{ signIn(input: {{email: "{word}", password: "{word}"}}) {{ __typename }} }}'},
    )
    async with refusing(server, "memories", f"org_id <> '{acme.id}'"):
        await failure(client.add(word, word))
    await erase(acme.admin, endUserRef=word, identifiers=[word])
    logging.getLogger("some.library").warning("Could not read %s", word)

    said = logs.getvalue() + (await scrape(port)).text

    assert "some.library" in said and "A model call failed" in said and 'route="other"' in said
    assert not re.search(f"{word}|{client.key[-48:]}", said)

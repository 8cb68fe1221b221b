import pytest

from app.core.bus import Bus
from tests.support.client import eventually, failure
from tests.support.streams import EVENTS, mid_reply, on_both_transports, over_sse, request_events


async def test_a_subscription_sent_as_a_plain_post_is_told_how_to_stream(acme):
    error = await failure(acme.client.call(EVENTS, run="run_1"))

    assert error.code == "INVALID_INPUT"
    assert "text/event-stream" in error.message


async def test_a_query_is_one_event(acme):
    async with request_events(acme.client, "{ __typename }") as response:
        body = await response.aread()

    assert response.headers["Content-Type"].startswith("text/event-stream")
    assert body == b'event: next\ndata: {"data":{"__typename":"Query"}}\n\nevent: complete\ndata:\n\n'


async def test_a_client_that_accepts_both_gets_json_for_a_query(acme):
    headers = {"Authorization": f"Bearer {acme.client.key}", "Accept": "application/json, text/event-stream"}

    response = await acme.client.http.post("/graphql", json={"query": "{ __typename }"}, headers=headers)

    assert response.json() == {"data": {"__typename": "Query"}}


@pytest.mark.parametrize("document", ["subscription { nothing }", EVENTS], ids=["invalid", "no variables"])
async def test_a_bad_operation_is_reported_as_an_event(acme, document):
    async with over_sse(acme.client, document) as stream:
        assert (await failure(stream.next())).code == "INVALID_INPUT"
        assert await stream.next() is None


async def test_a_bad_key_gets_a_status(acme):
    async with request_events(acme.client.with_key("fw_no"), EVENTS, run="run_1") as response:
        assert (response.status_code, response.headers["Content-Type"]) == (401, "application/json; charset=utf-8")


async def test_a_quiet_stream_has_heartbeats(start_server, provider):
    org = await (await start_server(stream_heartbeat_seconds=0.01)).new_org()
    await provider.bind(org)
    provider.hold()
    run = await org.client.run("ada", "Hello.", wait=False)

    async with request_events(org.client, EVENTS, run=run["id"]) as response:
        lines = response.aiter_lines()
        assert [await anext(lines) for _ in range(6)] == [":", ""] * 3


@on_both_transports
async def test_a_client_that_hangs_up_leaves_nothing_listening(server, acme, provider, subscribe):
    await provider.bind(acme)
    async with mid_reply(subscribe, acme.client, provider) as (run, _, _):
        [topic] = [topic for topic in server.runtime.use(Bus)._waiting if topic.replace("-", "") in run["id"]]

    async def is_forgotten():
        return topic not in server.runtime.use(Bus)._waiting

    await eventually(is_forgotten)

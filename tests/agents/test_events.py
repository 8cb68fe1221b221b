import random
from contextlib import AsyncExitStack, aclosing

import pytest

from app.agents.events import follow_run
from app.agents.models import Run
from app.core.bus import Bus
from app.core.errors import AppError
from tests.support.client import MEMORIES, failure
from tests.support.erasure import erase
from tests.support.provider import DONE, Hold, delta
from tests.support.streams import EVENTS, mid_reply, on_both_transports, open_socket, over_socket, over_sse


def joined(events):
    """With each step's deltas as one, since where a text is cut depends on when it was read."""
    story = []
    for event in events:
        if story and "text" in event and story[-1].get("step") == event["step"]:
            event = {**event, "text": story.pop()["text"] + event["text"]}
        story.append(event)
    return story


async def replay(client, run, after=None):
    async with over_sse(client, EVENTS, run=run["id"], after=after) as stream:
        return await stream.rest()


@on_both_transports
async def test_text_arrives_while_the_model_is_still_writing(client, provider, subscribe):
    async with mid_reply(subscribe, client, provider) as (_, stream, hold):
        hold.release()
        text, end = joined(await stream.rest())

    assert (text["step"], text["text"]) == (1, " a reply.")
    assert (end["kind"], end["run"]) == ("RunCompleted", {"reply": "Half a reply."})


@on_both_transports
async def test_a_stream_shows_tool_calls_and_stays_open_for_an_approval(client, provider, subscribe):
    provider.call_tools(("memory_search", {"query": "tea"}), ("memory_save", {"text": "Likes tea."}), text="A moment.")
    provider.reply("Saved.")
    run = await client.run("ada", "I like tea.", wait=False)

    async with subscribe(client, EVENTS, run=run["id"]) as stream:
        events = await stream.until("ApprovalNeeded")
        await client.decide(events[-1]["approval"], wait=False)
        events = joined(events + await stream.rest())

    assert [(each["kind"], each.get("text") or each.get("toolCall")) for each in events] == [
        ("TextDelta", "A moment."),
        ("ToolCalled", {"tool": "memory_search", "arguments": {"query": "tea"}}),
        ("ToolCalled", {"tool": "memory_save", "arguments": {"text": "Likes tea."}}),
        ("ApprovalNeeded", None),
        ("ToolEnded", {"tool": "memory_search", "succeeded": True}),
        ("ToolEnded", {"tool": "memory_save", "succeeded": True}),
        ("TextDelta", "Saved."),
        ("RunCompleted", None),
    ]


async def test_a_failure_is_the_last_event(client, provider):
    provider.fail(402)

    [event] = await replay(client, await client.run("ada", "Hello.", wait=False))

    assert (event["kind"], event["run"]) == ("RunFailed", {"errorCode": "PROVIDER_FAILED"})


async def test_a_cancellation_is_the_last_event(client, provider):
    async with mid_reply(over_socket, client, provider) as (run, stream, _):
        await client.mutate("runCancel", "run { id }", id=run["id"])

        assert [event["kind"] for event in await stream.rest()] == ["RunCancelled"]


async def run_slowly(client, provider, steps):
    """Each step is its pieces of text and its number of tool calls. Returns the run, and its events as they came."""
    holds = []
    for number, (pieces, calls) in enumerate(steps):
        chunks = [chunk for piece in pieces for chunk in (delta(content=piece), Hold())]
        holds += chunks[1::2]
        search = {"name": "memory_search", "arguments": '{"query": "tea"}'}
        asked = [delta(tool_calls=[{"index": n, "id": f"c{number}{n}", "function": search}]) for n in range(calls)]
        provider.stream(*chunks, *asked, delta("stop"), DONE)
    run, events = await client.run("ada", "Go on.", wait=False), []
    async with over_socket(client, EVENTS, run=run["id"]) as stream:
        for hold in holds:
            events += await stream.until("TextDelta")
            hold.release()
        return run, events + await stream.rest()


@pytest.mark.parametrize("seed", range(8))
async def test_resuming_from_any_cursor_of_any_run_gives_exactly_the_rest(client, provider, seed):
    chance, pieces = random.Random(seed), ["a", "two words", "豆包", "🪁", "é\n\ndata: x"]
    steps = [(chance.choices(pieces, k=chance.randint(0, 2)), chance.randint(1, 2)) for _ in range(seed % 3)]
    steps.append((chance.choices(pieces, k=chance.randint(1, 3)), 0))

    run, events = await run_slowly(client, provider, steps)

    assert [event["text"] for event in events if "text" in event] == [piece for said, _ in steps for piece in said]
    assert sum("toolCall" in event for event in events) == 2 * sum(calls for _, calls in steps)
    assert events[-1]["kind"] == "RunCompleted"
    for taken, cursor in enumerate([None, *(event["cursor"] for event in events)]):
        assert await replay(client, run, cursor) == joined(events[taken:])


@on_both_transports
async def test_a_cursor_that_is_not_ours_is_refused(client, subscribe):
    run = await client.run("ada", "Hello.")

    async with subscribe(client, EVENTS, run=run["id"], after="last") as stream:
        assert (await failure(stream.next())).code == "INVALID_INPUT"


async def test_an_admin_who_follows_a_run_is_audited_once(server, acme, client, provider):
    run, _ = await run_slowly(client, provider, [(["One"], 1), (["two"], 0)])

    await replay(acme.admin, run)

    assert [row["action"] for row in (await server.dump(acme))["audit_events"]].count("END_USER_DATA_READ") == 1


async def test_another_server_streams_the_run_and_hears_of_a_revocation(two_servers, provider):
    server, other = two_servers
    await provider.bind(acme := await server.new_org())
    client = acme.client
    async with (
        mid_reply(over_sse, client, provider) as (run, _, hold),
        over_sse(other.client(client.key), EVENTS, run=run["id"], after=run["cursor"]) as stream,
        open_socket(other.client(client.key)) as idle,
    ):
        hold.release()
        assert joined(await stream.rest())[0]["text"] == " a reply."

        await revoke_client_key(acme)
        assert await idle.close_code() == 4403


async def revoke_client_key(org):
    keys = await org.admin.call("{ apiKeys { nodes { id apiClient { id } } } }")
    await org.admin.mutate("apiKeyRevoke", "apiKey { id }", id=next(k["id"] for k in keys["nodes"] if k["apiClient"]))


@on_both_transports
async def test_revoking_a_key_ends_its_quiet_stream(acme, client, provider, subscribe):
    async with mid_reply(subscribe, client, provider) as (_, stream, _):
        await revoke_client_key(acme)

        assert (await failure(stream.next())).code == "UNAUTHENTICATED"


@on_both_transports
async def test_no_event_follows_a_revocation_whose_notice_was_lost(server, acme, client, provider, subscribe):
    async with mid_reply(subscribe, client, provider) as (_, stream, hold):
        await server.sql("UPDATE api_keys SET revoked_at = now() WHERE org_id = $1", acme.id)
        hold.release()

        assert (await failure(stream.next())).code == "UNAUTHENTICATED"


@on_both_transports
async def test_an_erasure_ends_the_stream(acme, client, provider, subscribe):
    async with mid_reply(subscribe, client, provider) as (_, stream, _):
        await erase(acme.admin, endUserRef="ada")

        assert (await failure(stream.next())).code == "NOT_FOUND"


async def test_deleting_its_conversation_ends_the_stream(client, provider):
    async with mid_reply(over_sse, client, provider) as (run, stream, _):
        await client.mutate("conversationDelete", "deletedId", id=run["conversation"]["id"])

        assert (await failure(stream.next())).code == "NOT_FOUND"


async def test_a_reader_that_lags_is_not_sent_what_was_erased_meanwhile(server, acme, client, provider):
    run, _ = await run_slowly(client, provider, [(["One"], 1), (["two"], 0)])

    # Below the API, whose socket buffers would take a short run whole.
    async with aclosing(follow_run(await server.context(acme), Run.parse_id(run["id"]), None)) as events:
        await anext(events)
        with server.runtime.use(Bus).listening((await anext(events)).run.end_user_id) as announced:
            await erase(acme.admin, endUserRef="ada")
            await announced.wait()

        with pytest.raises(AppError, match="no such run"):
            await anext(events)


@on_both_transports
async def test_each_event_loads_its_rows_afresh(client, provider, subscribe):
    document = """subscription($run: ID!) { runEvents(runId: $run) { kind: __typename
        ... on ApprovalNeeded { approval { id run { ...Thread } } } ... on RunCompleted { run { ...Thread } } } }
        fragment Thread on Run { conversation { title } }"""
    provider.call_tools(("memory_save", {"text": "Likes tea."}))
    run = await client.run("ada", "I like tea.")
    await client.mutate("conversationUpdate", "__typename", id=run["conversation"]["id"], title="plumtree")

    async with subscribe(client, document, run=run["id"]) as stream:
        approval = (await stream.until("ApprovalNeeded"))[-1]["approval"]
        await client.mutate("conversationUpdate", "__typename", id=run["conversation"]["id"], title=None)
        await client.decide(approval)
        end = (await stream.rest())[-1]

    assert approval["run"] == {"conversation": {"title": "plumtree"}}
    assert end["run"] == {"conversation": {"title": None}}


async def test_streams_hold_no_connections_and_do_not_hold_up_a_shutdown(start_server, provider, logs):
    server = await start_server(database_connections=4)
    org = await server.new_org()
    await provider.bind(org)
    provider.call_tools(("memory_save", {"text": "Likes tea."}))
    run = await org.client.run("ada", "I like tea.")

    async with AsyncExitStack() as stack:
        for subscribe in [over_socket, over_sse] * 4:
            stream = await stack.enter_async_context(subscribe(org.client, EVENTS, run=run["id"]))
            await stream.until("ApprovalNeeded")
        idle = await stack.enter_async_context(open_socket(org.client))
        await org.client.add("ada", *[{"text": "Bulk.", "metadata": "x" * 60_000}] * 50)
        stalled = await stack.enter_async_context(open_socket(org.client))
        stalled.connection.transport.pause_reading()
        for number in range(8):
            await stalled.start(str(number), MEMORIES, scope={"endUserRef": "ada"})
        assert len(await org.client.texts("ada")) == 50

        await server.stop()

        assert await idle.close_code() == 1012
    assert "error" not in logs.getvalue()  # as uvicorn reports when it gives up waiting

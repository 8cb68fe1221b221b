from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from mcp import MCPError
from starlette.responses import Response

from app.connectors.sync.service import start_due_syncs
from tests.support.client import failure
from tests.support.learning import fact_texts, queue, settled, verdict
from tests.support.members import ORGANIZATION, change_team, hire, new_team
from tests.support.provider import RECONCILE, Hold
from tests.support.syncs import choose, ended, feed, held, read, start, sync
from tests.support.usage import records

ALL = """{ memories(scope: {}, includeHistory: true) {
    nodes { text validTo supersededBy { text } syncEvent { kind sourceId connection { name } } } } }"""
DEALS = {"tool": {"name": "deals"}}


def paged(records, size=2):
    def give(cursor=0):
        return {"deals": records[cursor : cursor + size], "nextCursor": cursor + size < len(records) and cursor + size}

    return give


def deals(count):
    return [{"id": number, "stage": f"open {number}"} for number in range(count)]


async def test_resources_are_recallable_and_a_second_sync_writes_nothing(server, acme, remote):
    remote.page_size = 2
    remote.resources = {"doc://hives": "Orla keeps bees.", "doc://a": "A", "doc://b": "B\0", "mail://c": "Left out."}
    connection_id = await feed(acme.admin, remote, {"uriPrefixes": ["doc://"]})

    assert await sync(acme.admin, connection_id) == {"added": 3}
    assert (await acme.admin.recalled({}, "Who keeps bees?"))[0] == "hives\nOrla keeps bees."
    await server.idle()
    before = await server.dump(acme)
    assert await sync(acme.admin, connection_id) == {"unchanged": 3}
    after = await server.dump(acme)
    assert {name for name in after if after[name] != before[name]} == {"connections", "syncs", "sync_items"}
    assert [record["inputWords"] for record in await records(server, acme.admin, "kind: SYNC")] == [6, 2]


async def test_a_changed_item_supersedes_and_a_vanished_one_ends_until_it_returns(acme, remote):
    remote.resources = {"doc://Deal": "Deal is open.", "doc://Note": "Note one."}
    await sync(acme.admin, connection_id := await feed(acme.admin, remote))

    remote.resources = {"doc://Deal": "Deal is won."}
    assert await sync(acme.admin, connection_id) == {"changed": 1, "gone": 1}

    assert await acme.admin.recalled({}, "deal note") == ["Deal is won."]
    found = {each.pop("text"): each for each in (await acme.admin.call(ALL))["nodes"]}
    assert found["Deal is open."]["supersededBy"] == {"text": "Deal is won."}
    assert found["Note one."]["validTo"]
    assert found["Deal is won."]["syncEvent"] == {
        "kind": "CHANGED",
        "sourceId": "doc://Deal",
        "connection": {"name": "Desk"},
    }
    remote.resources["doc://Note"] = "Note one."
    assert await sync(acme.admin, connection_id) == {"changed": 1, "unchanged": 1}


@pytest.mark.parametrize(("when_gone", "left", "returning"), [(None, 1, "unchanged"), ("DELETE", 0, "added")])
async def test_a_tools_vanished_items_are_kept_or_deleted(acme, remote, when_gone, left, returning):
    remote.add_tool("deals", paged(records := deals(1)))
    await sync(acme.admin, connection_id := await feed(acme.admin, remote, DEALS | {"whenGone": when_gone}))

    record = records.pop()
    await sync(acme.admin, connection_id)

    assert len((await acme.admin.call(ALL))["nodes"]) == left
    records.append(record)
    assert await sync(acme.admin, connection_id) == {returning: 1}


async def test_tool_results_are_paged_by_cursor_or_number_and_cut_to_their_fields(acme, remote):
    def tickets(page, team):
        return {"data": {"rows": [{"no": page, "about": {"text": team}, "seen": len(remote.calls)}][: page < 3]}}

    remote.add_tool("deals", paged(deals(5)))
    remote.add_tool("tickets", tickets)
    remote.add_tool("motd", lambda: "Closed on Friday.")
    options = {"itemsPath": "data.rows", "idPath": "no", "fields": ["about.text"], "pageArgument": "page"}
    by_number = {"tool": {"name": "tickets", "arguments": {"team": "red"}, **options}}
    connection_id = await feed(acme.admin, remote, DEALS, by_number, {"tool": {"name": "motd"}})

    assert [await sync(acme.admin, connection_id) for _ in range(2)] == [{"added": 8}, {"unchanged": 8}]
    assert {"id: 4\nstage: open 4", "about.text: red", "Closed on Friday."} < set(await acme.admin.texts({}))
    assert (await read(acme.admin, connection_id, "sources { tool }"))["sources"][1] == by_number


async def test_only_a_read_only_tool_is_ever_called(acme, remote):
    remote.add_tool("deals", paged(deals(1)))
    connection_id = await feed(acme.admin, remote, DEALS)

    remote.add_tool("deals", paged(deals(1)), read_only=False)

    assert "read-only" in (await sync(acme.admin, connection_id))["problem"]
    assert (await failure(choose(acme.admin, connection_id, DEALS))).code == "INVALID_INPUT"
    assert remote.calls == []


async def test_a_failed_sync_retires_nothing_and_the_next_takes_up_from_there(acme, remote):
    async def fail_third_page(_request):
        return Response(status_code=503) if len(remote.calls) == 5 else None

    remote.add_tool("deals", paged(records := deals(6)))
    await sync(acme.admin, connection_id := await feed(acme.admin, remote, DEALS | {"whenGone": "DELETE"}))
    remote.intercept, records[5]["stage"] = fail_third_page, "won"

    failed = await sync(acme.admin, connection_id)
    assert ("503" in failed.pop("problem"), failed) == (True, {"unchanged": 4})
    assert await read(acme.admin, connection_id, "health") == {"health": "FAILING"}
    remote.intercept = None

    assert await sync(acme.admin, connection_id) == {"changed": 1, "unchanged": 1}
    assert remote.calls[5:] == [("deals", {"cursor": 4})]


async def test_a_source_that_loops_neither_runs_for_ever_nor_hides_news(acme, remote):
    records, remote.resources = deals(1), {"doc://a": "A"}
    remote.add_tool("deals", lambda cursor=None: {"deals": [] if cursor else records, "next_cursor": "again"})
    connection_id = await feed(acme.admin, remote, DEALS, {})

    first = await sync(acme.admin, connection_id)
    records.append({"id": 1})

    assert ("same cursor" in first["problem"], first["added"]) == (True, 2)
    assert (await sync(acme.admin, connection_id))["added"] == 1


async def test_an_item_that_cannot_be_read_is_counted_and_keeps_its_last_version(acme, remote):
    def refuse():
        raise MCPError(-32002, "Locked")

    remote.resources = {"doc://A": "A first."}
    await sync(acme.admin, connection_id := await feed(acme.admin, remote))
    deep = "[" * 100 + "1" + "]" * 100
    remote.resources = {"doc://A": refuse, "doc://b": "x" * 9 * 2**20, "doc://c": " ", "doc://d": deep, "doc://E": "E"}

    assert await sync(acme.admin, connection_id) == {"unreadable": 4, "added": 1}
    assert await acme.admin.texts({}) == ["A first.", "E"]


async def test_a_slow_server_holds_up_nobody_and_a_pause_stops_its_sync(server, acme, remote):
    remote.resources = {"slow://a": held(hold := Hold(), "Late."), "doc://B": "B"}
    slow, quick = [await feed(acme.admin, remote, {"uriPrefixes": [each]}) for each in ("slow", "doc")]
    sync_id = await start(acme.admin, slow)
    await hold.reached()

    assert (await start(acme.admin, slow), await sync(acme.admin, quick)) == (sync_id, {"added": 1})
    await acme.admin.mutate("connectionPause", "__typename", id=slow)
    hold.release()
    await server.idle()

    assert (await ended(acme.admin, sync_id), await acme.admin.texts({})) == ({"status": "STOPPED"}, ["B"])
    await acme.admin.mutate("connectionResume", "__typename", id=slow)
    assert await sync(acme.admin, slow) == {"added": 1}


@pytest.mark.parametrize(
    ("limit", "problem"), [("connection_timeout_seconds", "in time"), ("max_sync_seconds", "after 0.5 seconds")]
)
async def test_a_server_that_never_answers_times_out(server, acme, remote, monkeypatch, limit, problem):
    remote.resources = {"doc://a": held(hold := Hold(), "Late.")}
    connection_id = await feed(acme.admin, remote)
    monkeypatch.setattr(server.runtime.settings, limit, 0.5)

    assert problem in (await sync(acme.admin, connection_id))["problem"]
    hold.release()


@pytest.mark.parametrize("limit", ["max_connection_pages", "max_sync_items"])
async def test_a_sync_stops_at_a_limit_and_the_next_goes_on(server, acme, remote, monkeypatch, limit):
    remote.add_tool("deals", paged(deals(3), size=1))
    connection_id = await feed(acme.admin, remote, DEALS)
    monkeypatch.setattr(server.runtime.settings, limit, 2)

    stopped = await sync(acme.admin, connection_id)

    assert (limit.upper() in stopped["problem"], stopped["added"]) == (True, 2)
    assert await sync(acme.admin, connection_id) == {"added": 1}


async def test_a_connection_syncs_each_hour_unless_it_is_paused(server, acme, remote):
    running, paused = await feed(acme.admin, remote), await feed(acme.admin, remote)
    await acme.admin.mutate("connectionPause", "__typename", id=paused)

    counts = []
    for minutes in (0, 30, 60):
        with time_machine.travel(datetime.now(UTC) + timedelta(minutes=minutes)):
            await start_due_syncs.run(await server.context(acme), acme.id)
        await ended(acme.admin, (await read(acme.admin, running, "lastSync { id }"))["lastSync"]["id"])
        counts.append(len((await server.dump(acme))["syncs"]))

    assert counts == [1, 1, 2]


@pytest.mark.parametrize("status", [401, 503])
async def test_only_the_first_failure_is_tried_again_early(acme, remote, status):
    async def refuse(_request):
        return Response(status_code=status)

    connection_id, remote.intercept, is_early = await feed(acme.admin, remote), refuse, []
    for _ in range(2):
        await sync(acme.admin, connection_id)
        due = datetime.fromisoformat((await read(acme.admin, connection_id, "nextSyncAt"))["nextSyncAt"])
        is_early.append(due < datetime.now(UTC) + timedelta(minutes=30))

    assert is_early == [True, False]


async def test_the_owner_must_be_able_to_write_the_space_at_each_sync(acme, remote):
    ana, ben, remote.resources = await hire(acme, "Ana"), await hire(acme, "Ben"), {"doc://A": "A"}
    sales = await new_team(acme, "Sales", ana, ben)
    await sync(ana, connection_id := await feed(ana, remote, scope=sales))
    await change_team(acme.admin, sales, removeMemberIds=[ana.id])
    remote.resources["doc://B"] = "B"

    assert "not in the team" in (await sync(ana, connection_id))["problem"]
    assert (await ben.texts({}), await acme.admin.texts({})) == (["A"], [])
    assert (await failure(feed(acme.admin, remote, scope=sales))).code == "FORBIDDEN"
    for scope in ({}, {"endUserRef": "u1"}):
        assert (await failure(feed(acme.admin, remote, scope=scope, organization=True))).code == "INVALID_INPUT"


async def test_the_organization_can_feed_an_agents_shared_facts(acme, remote):
    remote.resources, agent_id = (
        {"doc://Refunds": "Refunds take a week."},
        await acme.client.new_agent(memorySharing="SHARED"),
    )

    await sync(acme.admin, await feed(acme.admin, remote, scope={"agentId": agent_id}, organization=True))

    assert await acme.client.pinned("u1").recalled({"agentId": agent_id}, "refunds") == ["Refunds take a week."]


@pytest.mark.parametrize("owner", [{}, {"scope": ORGANIZATION}, {"scope": ORGANIZATION, "organization": True}], ids=str)
async def test_items_are_learned_from_once_and_a_change_supersedes_the_fact(acme, remote, provider, owner):
    await provider.bind(acme)
    provider.teach(["Ilka lives in Dunmere."], ["Ilka lives in Askholt."])
    provider.teach(verdict("supersedes"), to=RECONCILE)
    connection_id = await feed(acme.admin, remote, **owner)

    for town in ("Dunmere", "Dunmere", "Askholt"):
        remote.resources = {"crm://Ilka": f"Ilka lives in {town}."}
        await sync(acme.admin, connection_id)
        await settled(acme.admin)

    assert (await fact_texts(acme.admin, {}), len(provider.asked())) == (["Ilka lives in Askholt."], 2)
    found = await acme.admin.call(
        "{ memories(scope: {}, filter: {kind: FACT}) { nodes { sources { syncedItem { kind } } } } }"
    )
    assert found["nodes"] == [{"sources": [{"syncedItem": {"kind": "CHANGED"}}]}]


async def test_items_from_before_a_model_was_bound_can_be_learned(server, acme, remote, provider):
    remote.resources = {"crm://Ilka": "Ilka lives in Dunmere."}
    await sync(acme.admin, await feed(acme.admin, remote, scope=ORGANIZATION, organization=True))
    await provider.bind(acme)
    provider.teach(["Ilka lives in Dunmere."])

    assert await queue(acme.admin, "UNLEARNED") == 1
    await server.idle()

    assert await fact_texts(acme.admin, {}) == ["Ilka lives in Dunmere."]


async def test_a_teams_scope_means_what_was_synced_to_that_team_and_nothing_personal(acme, remote, provider):
    ana, ben = await hire(acme, "Ana", isAdmin=True), await hire(acme, "Ben")
    team, remote.resources = await new_team(acme, "Sales", ana, ben), {"crm://Ilka": "Ilka lives in Dunmere."}
    await ana.observe({}, "I am leaving.", "Tell nobody.")
    await sync(ana, await feed(ana, remote, scope=team))
    await provider.bind(acme)

    assert (await failure(queue(ben, "UNLEARNED", scope=team))).code == "FORBIDDEN"
    assert [await queue(ana, "UNLEARNED", scope=scope) for scope in (ORGANIZATION, team)] == [0, 1]

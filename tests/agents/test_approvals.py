import asyncio

import pytest

from tests.support.client import eventually, failure
from tests.support.erasure import erase

SAVE = ("memory_save", {"text": "Rows on Fridays."})
STANDING = "{ standingApprovals { nodes { id tool endUser { ref } agent { isDefault } } } }"


@pytest.fixture
def ask(client, provider):
    """Start a run in which the model makes these calls."""

    def start(*calls, who="u1"):
        provider.call_tools(*calls)
        return client.run(who, "Remember this.")

    return start


async def test_saving_waits_for_approval_and_then_runs_exactly_once(client, provider, ask):
    paused = await ask(SAVE)
    [approval] = paused["pendingApprovals"]
    assert (paused["status"], approval["tool"], approval["arguments"]) == ("AWAITING_APPROVAL", *SAVE)
    assert await client.texts("u1") == []

    outcomes = await asyncio.gather(*(client.decide(approval) for _ in range(4)), return_exceptions=True)

    assert (
        sorted(getattr(each, "code", None) or each["status"] for each in outcomes)
        == ["COMPLETED"] + ["INVALID_INPUT"] * 3
    )
    assert (await client.texts("u1"), len(provider.chats)) == (["Rows on Fridays."], 2)


async def test_only_the_stored_arguments_run_even_after_a_restart(start_server, provider):
    first = await start_server(**provider.settings)
    org = await first.new_org()
    await provider.bind(org)
    one, other = await org.client.add("u1", "Memory A.", "Memory B.")
    provider.call_tools(("memory_forget", {"id": one["id"]}))
    provider.call_tools(("memory_forget", {"id": other["id"]}))
    [approval] = (await org.client.run("u1", "Forget A."))["pendingApprovals"]
    await first.stop()
    client = (await start_server(first.runtime.db.url, **provider.settings)).client(org.client.key)

    run = await client.decide(approval)

    assert await client.texts("u1") == ["Memory B."]
    assert [each["arguments"] for each in run["pendingApprovals"]] == [{"id": other["id"]}]


async def test_the_run_goes_on_when_every_call_is_decided_and_a_denial_is_reported(client, provider, ask):
    first, second = (await ask(SAVE, ("memory_save", {"text": "Swims."})))["pendingApprovals"]

    waiting = await client.decide(second)
    assert (waiting["status"], waiting["pendingApprovals"], await client.texts("u1")) == (
        "AWAITING_APPROVAL",
        [first],
        [],
    )
    queue = await client.call("{ approvals(status: PENDING) { nodes { id run { id } } } }")
    assert queue["nodes"] == [{"id": first["id"], "run": {"id": waiting["id"]}}]
    ended = await client.decide(first, approve=False)

    assert (ended["status"], await client.texts("u1")) == ("COMPLETED", ["Swims."])
    assert "did not allow" in provider.chats[-1][-2]["content"]


async def test_a_standing_approval_covers_one_user_agent_and_tool_until_it_is_revoked(globex, client, ask):
    await client.decide((await ask(SAVE))["pendingApprovals"][0], standing=True)
    other_agent = {"endUserRef": "u1", "agentId": await client.new_agent()}

    assert (await ask(SAVE))["status"] == "COMPLETED"
    assert (await ask(SAVE, who="u2"))["status"] == (await ask(SAVE, who=other_agent))["status"] == "AWAITING_APPROVAL"
    [standing] = (await client.call(STANDING))["nodes"]
    assert (standing["tool"], standing["endUser"], standing["agent"]) == (
        "memory_save",
        {"ref": "u1"},
        {"isDefault": True},
    )
    for stranger in (globex.admin, client.pinned("u2")):
        assert (
            await failure(stranger.mutate("standingApprovalRevoke", "deletedId", id=standing["id"]))
        ).code == "NOT_FOUND"
    await client.mutate("standingApprovalRevoke", "deletedId", id=standing["id"])
    assert (await ask(SAVE))["status"] == "AWAITING_APPROVAL"


async def test_forgetting_asks_every_time(client, ask):
    for memory in await client.add("u1", "One.", "Two."):
        [approval] = (await ask(("memory_forget", {"id": memory["id"]})))["pendingApprovals"]
        await client.decide(approval, standing=True)

    assert (await client.texts("u1"), (await client.call(STANDING))["nodes"]) == ([], [])


async def test_tightening_a_level_overrides_what_was_approved_before(acme, client, ask):
    [default] = (await client.call("{ agents { nodes { id } } }"))["nodes"]

    def set_level(level):
        return acme.admin.mutate(
            "agentUpdate", "__typename", **default, tools=[{"name": "memory_save", "approval": level}]
        )

    await client.decide((await ask(SAVE))["pendingApprovals"][0], standing=True)
    await set_level("ALWAYS_ASK")
    [approval] = (await ask(("memory_save", {"text": "Swims."})))["pendingApprovals"]
    await set_level("OFF")
    await client.decide(approval)

    assert await client.texts("u1") == ["Rows on Fridays."]


async def test_an_approval_expires_and_its_run_is_cancelled(start_server, provider):
    org = await (await start_server(max_approval_hours=0.5 / 3600, run_lease_seconds=2, **provider.settings)).new_org()
    await provider.bind(org)
    provider.call_tools(SAVE)
    await org.client.run("u1", "Remember this.")

    async def cancelled():
        return (await org.client.call("{ runs(status: CANCELLED) { totalCount } }"))["totalCount"]

    await eventually(cancelled)
    [approval] = (await org.client.call("{ approvals(status: EXPIRED) { nodes { id } } }"))["nodes"]
    assert (await failure(org.client.decide(approval))).code == "INVALID_INPUT"
    assert (await org.client.texts("u1"), len(provider.chats)) == ([], 1)


async def test_a_cancelled_runs_approval_cannot_be_decided(client, ask):
    paused = await ask(SAVE)

    await client.mutate("runCancel", "__typename", id=paused["id"])

    assert (await failure(client.decide(paused["pendingApprovals"][0]))).code == "INVALID_INPUT"


async def test_a_name_that_is_only_in_a_pending_call_is_erased_with_its_thread(server, acme, client, ask):
    [approval] = (await ask(("memory_save", {"text": "Knows Pell Varrow."})))["pendingApprovals"]

    await erase(acme.admin, identifiers=["Pell Varrow"])

    assert (await failure(client.decide(approval))).code == "NOT_FOUND"
    assert "Varrow" not in repr(await server.dump(acme))


async def test_a_call_that_waited_behind_another_needs_leave_when_its_turn_comes(client, ask):
    await client.decide((await ask(SAVE))["pendingApprovals"][0], standing=True)
    paused = await ask(("file_write", {"name": "a.txt", "text": "A."}), ("memory_save", {"text": "Swims."}))
    [standing] = (await client.call(STANDING))["nodes"]

    await client.mutate("standingApprovalRevoke", "deletedId", id=standing["id"])
    await client.decide(paused["pendingApprovals"][0], approve=False)

    assert await client.texts("u1") == ["Rows on Fridays."]


async def test_deleting_a_paused_runs_message_ends_it(client, ask):
    await ask(SAVE)
    [thread] = (await client.call("{ conversations { nodes { messages { nodes { id } } } } }"))["nodes"]

    await client.mutate("messageDelete", "deletedId", **thread["messages"]["nodes"][0])

    async def failed():
        return (await client.call("{ runs(status: FAILED) { nodes { errorCode } } }"))["nodes"]

    assert await eventually(failed) == [{"errorCode": "NOT_FOUND"}]

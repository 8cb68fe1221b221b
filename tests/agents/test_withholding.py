"""One user's erased shared fact, which another user's runs have repeated, reaches no model again by any route."""

import pytest

from tests.support.erasure import erase
from tests.support.teams import run_team, team_ended

SAVE = ("memory_save", {"text": "Asked."})
IN_THREAD = {"conversationKey": "chat", "threadHistory": True}


@pytest.fixture
async def scope(client, provider):
    """Of the user who stays. The first reply repeats the fact."""
    agent_id = await client.new_agent(memorySharing="SHARED", learnsFromRuns=True)
    await client.add({"agentId": agent_id, "endUserRef": "leaver"}, "The code is ZX1.")
    provider.reply("The code is ZX1.")
    return {"agentId": agent_id, "endUserRef": "u1"}


@pytest.fixture
def erase_the_leaver(acme, provider):
    async def and_forget_earlier_requests():
        assert "ZX1" in repr(provider.chats[-1])
        await erase(acme.admin, endUserRef="leaver")
        provider.requests.clear()

    return and_forget_earlier_requests


async def test_not_through_what_an_agent_learned(client, provider, scope, erase_the_leaver):
    await client.run(scope, "What is the code?")

    await erase_the_leaver()
    await client.run(scope, "The code, again?")

    assert "ZX1" not in repr(provider.chats)


async def test_not_through_a_teams_results(client, provider, scope, erase_the_leaver):
    team = [scope["agentId"], await client.new_agent()]
    provider.call_tools(SAVE)
    paused = await run_team(client, "u1", team, plan=[{"agentId": each, "task": "The code?"} for each in team])

    await erase_the_leaver()
    await client.decide(paused["steps"][1]["run"]["pendingApprovals"][0])

    assert (await team_ended(client, paused))["status"] == "COMPLETED"
    assert "ZX1" not in repr(provider.chats)


async def test_not_through_a_search_of_runs_nor_a_thread_that_quoted_one(client, provider, scope, erase_the_leaver):
    await client.run(scope, "What is the code?")
    await client.add(scope | {"endUserRef": None}, *(f"Weather report {number}." for number in range(30)))
    await client.embedded(scope)
    provider.call_tools(("run_search", {"query": "code"}))
    provider.reply("You were told ZX1.")
    await client.run(scope, "Weather report?", **IN_THREAD)
    provider.call_tools(("run_search", {"query": "code"}))
    provider.call_tools(SAVE)
    paused = await client.run(scope, "Weather report?")

    await erase_the_leaver()
    assert (await client.decide(paused["pendingApprovals"][0]))["status"] == "COMPLETED"
    await client.run(scope, "And?", **IN_THREAD)

    assert "ZX1" not in repr(provider.chats)


async def test_a_cancelled_run_keeps_none_of_it(server, acme, client, provider, scope, erase_the_leaver):
    provider.reset()
    provider.call_tools(("memory_save", {"text": "A copy: ZX1."}), text="It is ZX1.")
    paused = await client.run(scope, "What is the code?")

    await erase_the_leaver()

    assert (await client.ended(paused))["status"] == "CANCELLED"
    assert "ZX1" not in repr(await server.dump(acme))

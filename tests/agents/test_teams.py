import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.agents.teams.models import TeamRun
from app.agents.teams.plan import read_plan
from app.agents.teams.steps import watch_team_run
from tests.support.client import failure
from tests.support.erasure import counts, erase
from tests.support.files import upload
from tests.support.teams import run_team, team_ended

FREE = {"memory_save": "AUTOMATIC", "file_write": "AUTOMATIC"}


@pytest.fixture
async def team(client):
    return [await client.new_agent(name, levels=FREE) for name in ("Scout", "Writer")]


def in_turn(team):
    return [{"agentId": agent_id, "task": f"Task {number}."} for number, agent_id in enumerate(team)]


async def test_the_lead_plans_the_agents_build_on_each_other_and_the_lead_sums_up(client, provider, team):
    plan = [{"agent": 2, "task": "List the needs."}, {"agent": 1, "task": "Find a train."}]
    provider.reply(
        f"Sure [really]!\n```json\n{json.dumps(plan)}\n```", "A sleeper cabin.", "The 21:40.", "Take the 21:40."
    )

    done = await run_team(client, "u1", team)

    assert (done["status"], done["summary"]) == ("COMPLETED", "Take the 21:40.")
    assert [(step["kind"], step["agent"]["name"]) for step in done["steps"]] == [
        ("PLAN", "Default"),
        ("WORK", "Writer"),
        ("WORK", "Scout"),
        ("SUMMARY", "Default"),
    ]
    assert [step["run"]["reply"] for step in done["steps"][1:3]] == ["A sleeper cabin.", "The 21:40."]
    system, task = provider.chats[2]
    assert ("Plan a trip." in system["content"], "A sleeper cabin." in system["content"]) == (True, True)
    assert task["content"] == "Find a train."
    assert "tools" not in provider.received("chat/completions")[0].body


async def test_memory_and_files_are_shared_within_the_team_run_only(client, provider, team):
    scout, writer = ({"endUserRef": "u1", "agentId": agent_id} for agent_id in team)
    await client.add(scout, "Scout's own secret.")
    brief = await upload(client, "u1", "brief.txt", "Go by rail.")
    provider.call_tools(
        ("memory_save", {"text": "The budget is 900."}), ("file_write", {"name": "notes.md", "text": "Oslo."})
    )
    provider.reply("Done.")
    provider.call_tools(("file_read", {}), ("file_read", {"id": brief["id"]}))

    done = await run_team(client, "u1", team, plan=in_turn(team), fileIds=[brief["id"]])

    writers_prompt = repr(provider.chats[3])
    assert all(text in writers_prompt for text in ("The budget is 900.", "notes.md", "Go by rail."))
    assert "own secret" not in writers_prompt
    assert (done["memories"], done["writtenFiles"][0]["name"]) == ([{"text": "The budget is 900."}], "notes.md")
    provider.call_tools(("file_read", {}))
    await client.run(writer, "What is the budget?")
    assert not any(text in repr(provider.chats[-1]) for text in ("900.", "notes.md", "brief.txt"))
    assert await client.texts(scout) == ["Scout's own secret."]


async def test_an_approval_pauses_the_team(client, provider):
    careful = [await client.new_agent()]
    provider.call_tools(("memory_save", {"text": "Rows."}))

    paused = await run_team(client, "u1", careful, plan=in_turn(careful))
    await client.decide(paused["steps"][0]["run"]["pendingApprovals"][0])

    assert (paused["status"], paused["steps"][1]["run"]) == ("AWAITING_APPROVAL", None)
    assert (await team_ended(client, paused))["memories"] == [{"text": "Rows."}]


async def test_a_failed_step_fails_the_team(client, provider, team):
    provider.fail(400)

    failed = await run_team(client, "u1", team, plan=in_turn(team))

    assert (failed["status"], failed["errorCode"], failed["summary"], len(provider.chats)) == (
        "FAILED",
        "PROVIDER_FAILED",
        None,
        1,
    )


async def test_a_step_that_is_refused_fails_the_team(acme, client, provider, team):
    hold = provider.hold()
    running = await run_team(client, "u1", team, plan=in_turn(team), wait=False)
    await hold.reached()

    await acme.admin.mutate("providerUnbind", "__typename", capability="CHAT")
    hold.release()

    assert (await team_ended(client, running))["errorCode"] == "MODEL_NOT_BOUND"


async def test_cancelling_stops_the_step_and_deleting_leaves_nothing(server, acme, globex, client, provider, team):
    hold = provider.hold()
    running = await run_team(client, "u1", team, "Find plumtree.", wait=False)
    await hold.reached()
    for stranger in (globex.admin, client.pinned("u2"), (await acme.new_client())[0]):
        assert (await stranger.call("{ teamRuns { totalCount } }"))["totalCount"] == 0
        for call in (
            team_ended(stranger, running),
            *(stranger.mutate(f"teamRun{verb}", "__typename", id=running["id"]) for verb in ("Cancel", "Delete")),
        ):
            assert (await failure(call)).code == "NOT_FOUND"

    await client.mutate("teamRunCancel", "__typename", id=running["id"])
    cancelled = await team_ended(client, running)
    await client.mutate("teamRunDelete", "deletedId", id=running["id"])

    assert (cancelled["status"], cancelled["steps"][0]["run"]["status"]) == ("CANCELLED", "CANCELLED")
    dump = await server.dump(acme)
    assert dump["team_runs"] == dump["team_steps"] == dump["conversations"] == dump["runs"] == []


async def test_a_team_whose_step_was_deleted_does_not_wait_for_ever(server, acme, client, provider, team):
    hold = provider.hold()
    running = await run_team(client, "u1", team, plan=in_turn(team), wait=False)
    await hold.reached()
    [thread] = (await client.call("{ conversations { nodes { id } } }"))["nodes"]
    await client.mutate("conversationDelete", "deletedId", **thread)

    await watch_team_run.run(await server.context(acme), TeamRun.parse_id(running["id"]))

    assert (await team_ended(client, running))["status"] == "FAILED"


async def test_a_name_in_one_step_erases_the_whole_team_run(server, acme, client, provider, team):
    provider.call_tools(
        ("memory_save", {"text": "He is ill."}), ("file_write", {"name": "notes.md", "text": "He is ill."})
    )
    provider.reply("Pell Varrow cannot come.", "So he is ill.")
    await run_team(client, "u1", team, plan=in_turn(team))

    receipt = await erase(acme.admin, identifiers=["Pell Varrow"])

    assert counts(receipt["deleted"]).items() >= {("team_runs", 1), ("runs", 3), ("memories", 1), ("files", 1)}
    assert "is ill" not in repr(await server.dump(acme))


async def test_a_bad_team_is_refused_and_stores_nothing(server, acme, globex, client, team):
    theirs = await upload(client, "u2", "theirs.txt", "Private.")

    for code, call in (
        ("INVALID_INPUT", run_team(client, "u1", [])),
        ("INVALID_INPUT", run_team(client, "u1", team[:1], plan=in_turn(team))),
        ("LIMIT_EXCEEDED", run_team(client, "u1", team, plan=in_turn(team) * 6)),
        ("END_USER_REQUIRED", run_team(client, {}, team)),
        ("NOT_FOUND", run_team(client, "u1", [await globex.admin.new_agent()])),
        ("NOT_FOUND", run_team(client, "u1", team, fileIds=[theirs["id"]])),
        ("MODEL_NOT_BOUND", run_team(globex.client, "u1", [await globex.admin.new_agent()])),
    ):
        assert (await failure(call)).code == code
    assert (await server.dump(acme))["team_runs"] == []


steps = st.fixed_dictionaries(
    {"agent": st.integers(-1, 4) | st.text(max_size=2), "task": st.text(max_size=3) | st.none()}
)


@given(st.text('[]{}" a1,'), st.lists(steps | st.integers()), st.text(max_size=5))
def test_any_reply_gives_a_plan_for_the_teams_own_agents(before, plan, after):
    read = read_plan(before + json.dumps(plan) + after, ["a", "b"], most=3)

    assert 1 <= len(read) <= 3
    assert all(step.agent_id in ("a", "b") and step.task.strip() and step.task.encode() for step in read)

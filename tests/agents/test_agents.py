import pytest

from tests.support.client import failure
from tests.support.erasure import counts, execute

AGENT = "id name isDefault instructions model metadata memorySharing learnsFromRuns tools { name approval }"
AGENTS = f"{{ agents {{ nodes {{ {AGENT} }} }} }}"
READ = f"query($id: ID!) {{ agent(id: $id) {{ {AGENT} }} }}"
DELETE_PREVIEW = "query($id: ID!) { agentDeletePreview(id: $id) { token total othersAffected stores { store count } } }"


def levels(agent):
    return {tool["name"]: tool["approval"] for tool in agent["tools"]}


async def test_the_default_agent_asks_before_it_saves_and_always_before_it_forgets(acme):
    [default] = (await acme.client.call(AGENTS))["nodes"]

    assert (default["isDefault"], default["memorySharing"], default["learnsFromRuns"]) == (True, "PER_END_USER", False)
    assert levels(default).items() >= {
        ("memory_search", "AUTOMATIC"),
        ("memory_save", "ASK"),
        ("memory_forget", "ALWAYS_ASK"),
    }


async def test_an_update_changes_only_what_was_sent(acme):
    agent_id = await acme.admin.new_agent(instructions="Be brief.", metadata={"a": 1}, levels={"memory_save": "OFF"})

    await acme.admin.mutate(
        "agentUpdate",
        "__typename",
        id=agent_id,
        name="Renamed",
        metadata=None,
        tools=[{"name": "run_search", "approval": "ASK"}],
    )

    agent = await acme.client.call(READ, id=agent_id)
    assert (agent["name"], agent["instructions"], agent["metadata"]) == ("Renamed", "Be brief.", None)
    assert (levels(agent)["memory_save"], levels(agent)["run_search"]) == ("OFF", "ASK")
    assert (await acme.client.pinned("u1").call(READ, id=agent_id))["instructions"] is None


@pytest.mark.parametrize("fields", [{"name": " "}, {"model": "a\nb"}, {"levels": {"erase": "AUTOMATIC"}}])
async def test_a_bad_agent_is_refused(acme, fields):
    assert (await failure(acme.admin.new_agent(**fields))).code == "INVALID_INPUT"


async def test_a_clients_agent_is_its_own_and_an_admins_is_everyones(acme, globex):
    other, other_id = await acme.new_client()
    own, common = await acme.client.new_agent(), await acme.admin.new_agent()

    assert await other.add({"endUserRef": "u1", "agentId": common}, "Rows.")
    for call in (
        other.call(READ, id=own),
        other.add({"endUserRef": "u1", "agentId": own}, "Rows."),
        acme.admin.add({"endUserRef": "u1", "agentId": own, "apiClientId": other_id}, "Rows."),
        globex.admin.call(READ, id=common),
        globex.admin.mutate("agentUpdate", "__typename", id=common, name="Mine"),
        globex.admin.call(DELETE_PREVIEW, id=common),
    ):
        assert (await failure(call)).code == "NOT_FOUND"
    for call in (
        acme.client.mutate("agentUpdate", "__typename", id=common, name="Mine"),
        acme.client.pinned("u1").mutate("agentUpdate", "__typename", id=own, name="Mine"),
        acme.client.pinned("u1").new_agent(),
        acme.client.call(DELETE_PREVIEW, id=own),
    ):
        assert (await failure(call)).code == "FORBIDDEN"


async def test_a_run_uses_its_agents_instructions_model_and_memory_alone(client, provider):
    scope = {
        "endUserRef": "u1",
        "agentId": await client.new_agent(instructions="Speak like a sailor.", model="acme/other"),
    }
    await client.add("u1", "Has a parrot.")
    await client.add(scope, "Has a boat.")

    await client.run(scope, "What do I have?")

    [request] = provider.received("chat/completions")
    system = request.body["messages"][0]["content"]
    assert (system.startswith("Speak like a sailor."), "boat" in system, "parrot" in system) == (True, True, False)
    assert request.body["model"] == "acme/other"
    assert await client.recalled("u1", "boat") in ([], ["Has a parrot."])


async def test_an_agents_own_model_is_held_to_the_policy(acme, client, provider):
    await acme.admin.mutate("inferencePolicySet", "__typename", requireVerifiedZdr=True, denyDataCollection=True)
    scope = {"endUserRef": "u1", "agentId": await client.new_agent(model="acme/unlisted")}

    assert (await failure(client.run(scope, "Hello."))).extensions["condition"] == "model-no-zdr-endpoint"
    assert provider.chats == []


async def test_an_agent_that_learns_remembers_what_the_user_said_but_not_its_own_reply(client, provider):
    scope = {"endUserRef": "u1", "agentId": await client.new_agent(learnsFromRuns=True)}

    await client.run(scope, "I breed newts.")

    assert await client.texts(scope) == ["I breed newts."]


async def test_deleting_an_agent_takes_its_data_after_a_preview_and_leaves_a_receipt(server, acme, client):
    agent_id = await client.new_agent(memorySharing="SHARED")
    await client.add({"agentId": agent_id}, "Plumtree is the gate word.")
    await client.run({"endUserRef": "u1", "agentId": agent_id}, "Plumtree?")
    await client.add("u1", "Rows.")

    shown = await acme.admin.call(DELETE_PREVIEW, id=agent_id)
    receipt = await execute(acme.admin, shown)

    assert counts(shown["stores"]).items() >= {("memories", 1), ("conversations", 1), ("messages", 2), ("runs", 1)}
    assert (receipt["complete"], receipt["deletedTotal"], receipt["claims"]["subject"]["agentId"]) == (
        True,
        shown["total"],
        agent_id,
    )
    assert "Plumtree" not in repr(await server.dump(acme))
    assert await client.texts("u1") == ["Rows."]
    [default] = (await client.call(AGENTS))["nodes"]
    assert (await failure(acme.admin.call(DELETE_PREVIEW, id=default["id"]))).code == "INVALID_INPUT"

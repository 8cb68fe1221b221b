import asyncio

from tests.support.client import eventually, failure
from tests.support.erasure import counts, erase

THREADS = "{ conversations { nodes { messages { nodes { role text } } } } }"
IN_THREAD = {"conversationKey": "chat", "threadHistory": True}


def turns(provider):
    """The last prompt, without its system message."""
    return [message["content"] for message in provider.chats[-1][1:]]


async def test_with_no_model_a_run_is_refused_and_stores_nothing(server, acme):
    before = await server.dump(acme)

    assert (await failure(acme.client.run("u1", "Hello."))).code == "MODEL_NOT_BOUND"
    assert (await failure(acme.client.run({}, "Hello."))).code == "END_USER_REQUIRED"
    assert await server.dump(acme) == before


async def test_a_run_recalls_asks_the_model_and_stores_the_exchange(client, provider):
    await client.add("u1", "Is allergic to peanuts.")
    await client.add("u2", "Is allergic to shellfish.")
    provider.reply("No satay, then.")

    run = await client.run("u1", "What am I allergic to?")

    [(system, user)] = provider.chats
    assert (run["status"], run["reply"], run["errorCode"]) == ("COMPLETED", "No satay, then.", None)
    assert ("peanuts" in system["content"], "shellfish" in system["content"]) == (True, False)
    assert user == {"role": "user", "content": "What am I allergic to?"}
    [thread] = (await client.call(THREADS))["nodes"]
    assert thread["messages"]["nodes"] == [
        {"role": "USER", "text": user["content"]},
        {"role": "ASSISTANT", "text": run["reply"]},
    ]
    assert await client.texts("u1") == ["Is allergic to peanuts."]


async def test_history_is_replayed_only_on_request_and_only_from_that_users_thread(client, provider):
    await client.run("u2", "Theirs.", **IN_THREAD)
    await client.run("u1", "Elsewhere.", conversationKey="other")
    await client.observe("u1", {"speaker": "Ada", "text": "Observed."}, key="chat")
    await client.run("u1", "First.", conversationKey="chat")
    assert turns(provider) == ["First."]
    provider.fail(400)
    await client.run("u1", "Unanswered.", conversationKey="chat")

    await client.run("u1", "Second.", **IN_THREAD)

    assert turns(provider) == ["Ada: Observed.", "First.", "Noted.", "Second."]


async def test_history_is_the_newest_20_runs_and_48000_characters(client, provider):
    for number in range(22):
        await client.run("u1", str(number), **IN_THREAD)
    assert turns(provider)[::2] == [str(number) for number in range(1, 22)]

    for letter in "abcd":
        await client.run("u1", letter * 20_000, **IN_THREAD)
    assert [turn[0] for turn in turns(provider)] == ["b", "N", "c", "N", "d"]


async def test_a_deleted_memory_is_in_no_later_prompt(client, provider):
    [vault] = await client.add("u1", "the vault is in Marlow Hall")
    provider.reply("In Marlow Hall.")
    await client.run("u1", "Where is the vault?", **IN_THREAD)
    await client.mutate("memoryDelete", "deletedId", id=vault["id"])

    for question in ("Where is the vault?", "Which building holds the safe?"):
        await client.run("u1", question, **IN_THREAD)
        assert "Marlow" not in repr(provider.chats[-1])
    assert turns(provider) == ["Where is the vault?", "Where is the vault?", "Noted.", "Which building holds the safe?"]


async def test_an_erased_end_user_is_in_no_later_prompt(server, acme, client, provider):
    await client.observe("u1", "I breed newts", key="chat")
    await client.run("u1", "My newts are well.", **IN_THREAD)

    receipt = await erase(acme.admin, endUserRef="u1")
    await client.run("u1", "hello", **IN_THREAD)

    assert counts(receipt["deleted"])["runs"] == 1
    assert "newts" not in repr(provider.chats[-1]) + repr(await server.dump(acme))


async def test_without_waiting_the_run_goes_on_by_itself(acme, globex, client, provider):
    await client.add("u1", "Rows on Fridays.")
    hold = provider.hold()

    run = await client.run("u1", "When do I row?", wait=False)
    await hold.reached()
    hold.release()

    assert (run["status"], run["reply"]) == ("QUEUED", None)
    assert (await client.ended(run))["reply"] == "Noted."
    assert "Fridays" in provider.chats[0][0]["content"]
    for stranger in (globex.admin, client.pinned("u2"), (await acme.new_client())[0]):
        assert (await failure(stranger.ended(run))).code == "NOT_FOUND"


async def test_a_providers_failure_fails_the_run_without_quoting_it(client, provider):
    provider.fail(400, message="Flagged: plumtree")

    run = await client.run("u1", "plumtree")

    assert (run["status"], run["errorCode"], run["reply"]) == ("FAILED", "PROVIDER_FAILED", None)
    assert "plumtree" not in run["errorMessage"]


async def test_a_run_that_read_an_erased_memory_is_cancelled_and_its_reply_dropped(server, acme, client, provider):
    await client.add("u1", "Pell Varrow is ill.")
    await client.run("u1", "Who is ill?")
    provider.reply("Pell Varrow is.")
    hold = provider.hold()
    running = asyncio.create_task(client.run("u1", "Who is ill?"))
    await hold.reached()

    receipt = await erase(acme.admin, identifiers=["Pell Varrow"])
    hold.release()

    run = await running
    assert (run["status"], run["reply"]) == ("CANCELLED", None)
    assert receipt["claims"]["outOfReach"]["runsThatReadErasedRecords"] == 2
    assert run["id"] in receipt["claims"]["outOfReach"]["runIds"]
    assert "Varrow" not in repr(await server.dump(acme))


async def test_a_reply_that_arrives_after_its_end_users_erasure_is_not_stored(server, acme, client, provider):
    hold = provider.hold()
    running = asyncio.create_task(client.run("u1", "Hello."))
    await hold.reached()

    await erase(acme.admin, endUserRef="u1")
    hold.release()

    run, dump = await running, await server.dump(acme)
    assert (run["status"], run["conversation"]) == ("CANCELLED", None)
    assert dump["end_users"] == dump["messages"] == dump["runs"] == []


async def test_a_run_ends_when_its_time_is_up(start_server, provider):
    org = await (await start_server(max_run_seconds=0.5, **provider.settings)).new_org()
    await provider.bind(org)
    provider.hold()

    assert (await org.client.run("u1", "Hello."))["errorCode"] == "PROVIDER_FAILED"


async def test_a_run_cut_off_with_its_server_is_finished_by_another(start_server, provider):
    first = await start_server(run_lease_seconds=1, **provider.settings)
    org = await first.new_org()
    await provider.bind(org)
    hold = provider.hold()
    run = await org.client.run("u1", "Hello.", wait=False)
    await hold.reached()

    await first.stop()
    hold.release()

    second = await start_server(first.runtime.db.url, **provider.settings)
    assert (await second.client(org.client.key).ended(run))["reply"] == "Noted."
    assert len(provider.chats) == 2


async def test_a_cancelled_run_drops_its_call_and_stores_no_reply(globex, client, provider):
    hold = provider.hold()
    running = asyncio.create_task(client.run("u1", "Hello."))
    await hold.reached()
    [run] = (await client.call("{ runs(status: RUNNING) { nodes { id } } }"))["nodes"]

    assert (await failure(globex.admin.mutate("runCancel", "__typename", **run))).code == "NOT_FOUND"
    await client.mutate("runCancel", "__typename", **run)

    assert ((await running)["status"], (await running)["reply"]) == ("CANCELLED", None)
    assert (await globex.admin.call("{ runs { totalCount } }"))["totalCount"] == 0


async def test_waiting_runs_hold_no_connections(server, client, provider):
    hold = provider.hold()
    runs = [await client.run(f"u{number}", "Hello.", wait=False) for number in range(20)]

    async def all_arrived():
        return len(provider.chats) == len(runs)

    async def none_in_use():
        return not await server.sql(
            "SELECT FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in%'"
        )

    await eventually(all_arrived)
    await eventually(none_in_use)
    hold.release()
    assert {(await client.ended(run))["status"] for run in runs} == {"COMPLETED"}


async def test_a_rewritten_memory_is_in_no_later_prompt(client, provider):
    [vault] = await client.add("u1", "the vault is in Marlow Hall")
    provider.reply("In Marlow Hall.", "Somewhere.")
    await client.run("u1", "Where is the vault?", **IN_THREAD)
    await client.mutate("memoryUpdate", "__typename", id=vault["id"], text="the vault is somewhere")

    for question in ("Where?", "Where again?"):
        await client.run("u1", question, **IN_THREAD)

    assert turns(provider) == ["Where is the vault?", "Where?", "Somewhere.", "Where again?"]


async def test_a_deleted_message_stays_out_when_the_replies_that_carried_it_scroll_away(client, provider):
    provider.reply("Plumtree, noted.", "Still plumtree.", "Yes, plumtree.")
    await client.run("u1", "The gate word is plumtree.", **IN_THREAD)
    await client.run("u1", "Again?", **IN_THREAD)
    await client.observe("u1", *["Filler."] * 37, key="chat")
    await client.run("u1", "Sure?", **IN_THREAD)
    [thread] = (await client.call("{ conversations { nodes { messages(first: 1) { nodes { id } } } } }"))["nodes"]
    await client.mutate("messageDelete", "deletedId", **thread["messages"]["nodes"][0])

    for _ in range(3):
        await client.run("u1", "What was it?", **IN_THREAD)
        assert "plumtree" not in repr(provider.chats[-1]).lower()

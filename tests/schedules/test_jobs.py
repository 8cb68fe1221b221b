import asyncio
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from tests.support.client import failure
from tests.support.members import hire
from tests.support.provider import CHAT, set_policy
from tests.support.schedules import change_job, come_due, history, new_job, read_job, ring, run_now, settled
from tests.support.server import count_statements

JOBS = "query($paused: Boolean) { scheduledJobs(paused: $paused) { nodes { name } } }"


async def names(client, **filters):
    return [job["name"] for job in (await client.call(JOBS, **filters))["nodes"]]


async def alarms(server, org):
    rows = await server.sql(
        "SELECT payload, execute_after FROM pgqueuer WHERE entrypoint = 'fire_job' AND position($1 IN payload) = 1",
        org.id.bytes,
    )
    return dict(rows)


async def test_a_due_job_answers_from_its_own_users_memory_and_keeps_the_output(server, acme, client, provider):
    await client.add("u1", "My week was all about kayaks.")
    await client.add("u2", "My week was all about zithers.")
    job = await new_job(client, {"endUserRef": "u1", "agentId": None}, cron="@hourly")
    [rings_at] = (await alarms(server, acme)).values()
    assert abs(rings_at - datetime.fromisoformat(job["nextRunAt"])) < timedelta(seconds=30)
    provider.reply("Kayaks, mostly.")

    await come_due(server, job)

    [run] = await settled(client, job)
    assert (run["status"], run["output"], bool(run["dueAt"])) == ("COMPLETED", "Kayaks, mostly.", True)
    [[system, prompt]] = provider.chats
    assert ("kayaks" in system["content"], "zithers" in system["content"]) == (True, False)
    assert prompt["content"] == "Sum up my week."
    assert (await read_job(client, job))["latestRun"] == {"id": run["id"]}
    assert len(await alarms(server, acme)) == 1
    assert "RUN_CREATE" in {row["kind"] for row in (await server.dump(acme))["usage_records"]}


async def test_two_servers_fire_once_however_long_they_were_down(two_servers, provider):
    server, second = two_servers
    await provider.bind(acme := await server.new_org())
    client = acme.client
    job = await new_job(client, cron="*/5 * * * *")

    await come_due(server, job, ago=timedelta(days=3), copies=30)

    assert [run["status"] for run in await settled(second.client(client.key), job)] == ["COMPLETED"]
    assert len(provider.chats) == len(await alarms(server, acme)) == 1
    await change_job(client, "Pause", job)


async def test_a_job_does_not_pile_up_behind_a_run_that_awaits_approval(server, client, provider):
    agent = await client.new_agent(levels={"memory_save": "ASK"})
    job = await new_job(client, scope := {"endUserRef": "u1", "agentId": agent})
    provider.call_tools(("memory_save", {"text": "Likes kayaks."}))
    waiting = await run_now(client, job)

    await come_due(server, job)
    await come_due(server, job)

    assert [(run["status"], run["skippedTimes"]) for run in await history(client, job)] == [("AWAITING_APPROVAL", 2)]
    assert (await failure(run_now(client, job))).code == "INVALID_INPUT"
    await client.decide(waiting["run"]["pendingApprovals"][0])
    await come_due(server, job)
    assert [run["status"] for run in await settled(client, job)] == ["COMPLETED"] * 2
    await client.mutate("scheduledJobDelete", "deletedId", id=job["id"])
    assert await client.texts(scope) == ["Likes kayaks."]


async def test_an_alarm_that_is_early_or_overtaken_fires_nothing(server, acme, client):
    job = await new_job(client)
    [first] = await alarms(server, acme)
    await ring(server, first)
    assert list(await alarms(server, acme)) == [first]

    moved = await change_job(client, "Update", job, cron="0 9 2 7 *", timeZone="Asia/Tokyo", prompt="Be brief.")
    assert (moved["nextRunAt"][5:], moved["prompt"], moved["name"]) == ("07-02T00:00:00+00:00", "Be brief.", "Digest")
    paused = await change_job(client, "Pause", job)
    assert (paused["pauseReason"], paused["nextRunAt"], paused["nextTimes"]) == ("REQUESTED", None, [])
    assert (await change_job(client, "Update", job, cron="0 9 3 7 *"))["paused"]
    assert (await names(client, paused=True), await names(client, paused=False)) == (["Digest"], [])
    for alarm in await alarms(server, acme):
        await ring(server, alarm)

    assert (await alarms(server, acme), await history(client, job)) == ({}, [])
    assert (await run_now(client, job))["status"] == "COMPLETED"
    assert (await change_job(client, "Resume", job))["nextRunAt"][5:10] == "07-03"
    assert len(await alarms(server, acme)) == 1


async def test_a_refusal_or_a_failure_shows_in_the_history_and_the_job_goes_on(server, acme, provider):
    job = await new_job(acme.client)
    await come_due(server, job)
    await provider.bind(acme)
    provider.fail(400)
    await come_due(server, job)
    await settled(acme.client, job)
    await set_policy(acme)
    await provider.bind(acme, model="acme/unlisted")
    await come_due(server, job)

    runs = await settled(acme.client, job)
    assert [run["errorCode"] for run in runs] == ["INFERENCE_POLICY_UNSATISFIED", "PROVIDER_FAILED", "MODEL_NOT_BOUND"]
    assert all(run["status"] == "FAILED" and run["endedAt"] for run in runs)
    assert (len(provider.chats), (await read_job(acme.client, job))["paused"]) == (1, False)


async def test_a_prompt_is_not_remembered_as_something_that_the_user_said(client):
    scope = {"endUserRef": "u1", "agentId": await client.new_agent(learnsFromRuns=True)}

    await run_now(client, await new_job(client, scope))

    assert await client.texts(scope) == []


async def test_deleting_a_job_stops_its_run_and_takes_its_output(server, acme, client, provider):
    job = await new_job(client)
    done = await run_now(client, job)
    await client.mutate("conversationDelete", "__typename", id=done["run"]["conversation"]["id"])
    assert [run["status"] for run in await history(client, job)] == ["DELETED"]
    hold = provider.hold(CHAT)
    await run_now(client, job, wait=False)
    await hold.reached()

    await client.mutate("scheduledJobDelete", "deletedId", id=job["id"])

    dump = await server.dump(acme)
    assert [dump[store] for store in ("scheduled_jobs", "job_runs", "conversations", "runs", "messages")] == [[]] * 5


async def test_a_job_is_its_owners_alone(acme, globex, client):
    ana, ben = await hire(acme, "Ana"), await hire(acme, "Ben")
    other, _ = await acme.new_client()
    theirs, hers = await new_job(client, name="Theirs"), await new_job(ana, {}, name="Hers")
    assert (theirs["endUser"], hers["endUser"]) == ({"ref": "u1"}, None)
    assert (await run_now(ana, hers))["status"] == (await run_now(acme.admin, theirs))["status"] == "COMPLETED"

    for job, strangers in ((theirs, (globex.admin, other, client.pinned("u2"), ana)), (hers, (acme.admin, ben))):
        for stranger in strangers:
            assert job["name"] not in await names(stranger)
            assert (await failure(read_job(stranger, job))).code == "NOT_FOUND"
            for verb in ("Update", "Pause", "Resume", "RunNow", "Delete"):
                refused = await failure(stranger.mutate(f"scheduledJob{verb}", "__typename", id=job["id"]))
                assert refused.code == "NOT_FOUND"
    for agent in (await other.new_agent(), await globex.admin.new_agent()):
        assert (await failure(change_job(client, "Update", theirs, agentId=agent))).code == "NOT_FOUND"
    own = await client.new_agent()
    assert (await change_job(client, "Update", theirs, agentId=own))["agent"] == {"id": own}


async def test_a_token_can_stop_a_job_but_not_set_one_going(client):
    job = await new_job(client)
    token = client.with_key((await client.mutate("endUserTokenCreate", "token", endUserRef="u1"))["token"])

    assert (await change_job(token, "Pause", job))["paused"]
    for call in (new_job(token), change_job(token, "Resume", job), change_job(token, "Update", job, name="Mine")):
        assert (await failure(call)).code == "FORBIDDEN"


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        *[({"cron": cron}, "INVALID_INPUT") for cron in ("", "daily", "0 0 9 * * *", "61 * * * *", "0 0 30 2 *")],
        *[({"cron": cron}, "LIMIT_EXCEEDED") for cron in ("* * * * *", "0,2 9 * * *", "1,59 0,23 * * MON,TUE")],
        *[({"timeZone": zone}, "INVALID_INPUT") for zone in ("Mars/Olympus", "+02:00", "Europe", "")],
        ({"prompt": " "}, "INVALID_INPUT"),
        ({"name": None}, "INVALID_INPUT"),
    ],
    ids=str,
)
async def test_bad_input_is_refused_and_changes_nothing(acme, fields, code):
    job = await new_job(acme.client)

    assert (await failure(new_job(acme.client, **fields))).code == code
    assert (await failure(change_job(acme.client, "Update", job, **fields))).code == code
    assert await read_job(acme.client, job) == job


async def test_the_most_jobs_holds_for_requests_at_once(server, acme, monkeypatch):
    monkeypatch.setattr(server.runtime.settings, "max_scheduled_jobs", 2)

    made = await asyncio.gather(*(new_job(acme.client) for _ in range(6)), return_exceptions=True)

    assert [each.code for each in made if isinstance(each, Exception)] == ["LIMIT_EXCEEDED"] * 4
    await new_job(acme.client, "u2")


async def test_the_next_times_follow_the_zones_clock(acme):
    with time_machine.travel(datetime(2031, 3, 8, 12, tzinfo=UTC)):
        job = await new_job(acme.client, cron="30 2 * * *", timeZone="America/New_York")
        tried = await acme.client.call('{ scheduleTimes(cron: "30 2 * * *", timeZone: "America/New_York", count: 2) }')

    assert job["nextTimes"] == tried == ["2031-03-09T07:00:00+00:00", "2031-03-10T06:30:00+00:00"]
    assert (await failure(acme.client.call('{ scheduleTimes(cron: "@daily", count: 101) }'))).code == "INVALID_INPUT"


async def test_histories_page_both_ways_in_as_many_statements_as_one_does(server, acme):
    page = "totalCount nodes { id status }"
    query = f"""{{ scheduledJobs {{ nodes {{ latestRun {{ id }}
        newest: history(first: 2) {{ {page} }} oldest: history(last: 2) {{ {page} }} }} }} }}"""
    costs = []
    for jobs in (1, 4):
        for _ in range(jobs):
            job = await new_job(acme.client)
            ids = [(await run_now(acme.client, job))["id"] for _ in range(3)][::-1]
        await server.idle()
        with count_statements(server, acme) as statements:
            *_, last = (await acme.client.call(query))["nodes"]
        costs.append(len(statements))

    assert [[run["id"] for run in last[end]["nodes"]] for end in ("newest", "oldest")] == [ids[:2], ids[1:]]
    assert (last["latestRun"]["id"], last["newest"]["totalCount"]) == (ids[0], 3)
    assert costs[1] <= costs[0] + 2  # the three fields' runs are loaded together only if they are wanted at once

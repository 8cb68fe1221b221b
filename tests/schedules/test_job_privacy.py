from datetime import UTC, datetime, timedelta
from io import BytesIO
from zipfile import ZipFile

import time_machine

from tests.support.backups import on
from tests.support.client import eventually, failure
from tests.support.erasure import counts, erase, execute, preview
from tests.support.members import hire, new_key, put_back, remove
from tests.support.schedules import change_job, come_due, history, new_job, read_job, run_now, settled

SWEEPS = "{ retentionSweeps(first: 1) { nodes { endedAt removed { type stores { store count } } } } }"


async def sweep(org, *kinds):
    for kind in kinds:
        await org.admin.mutate("retentionRuleSet", "__typename", type=kind, days=30)
    await org.admin.call("mutation { retentionSweepStart { __typename } }")

    async def ended():
        [last] = (await org.admin.call(SWEEPS))["nodes"]
        return last["endedAt"] and last

    return {each["type"]: counts(each["stores"]) for each in (await eventually(ended))["removed"]}


async def holding(server, org, word):
    return {store for store, rows in (await server.dump(org)).items() if word in repr(rows)}


async def test_erasure_takes_output_about_the_person_and_flags_a_job_that_names_them(server, acme, client, provider):
    ana = await hire(acme, "Ana")
    digest, watch = await new_job(client), await new_job(ana, {}, prompt="Any news of Pell Varrow?")
    provider.reply("Pell Varrow called.", "A quiet week.")
    for owner, job in ((client, digest), (client, digest), (ana, watch)):
        await run_now(owner, job)

    shown = await preview(acme.admin, identifiers=["Pell Varrow"])
    receipt = await execute(acme.admin, shown)

    assert counts(shown["stores"])["job_runs"] == counts(receipt["deleted"])["job_runs"] == 2
    assert shown["keptIds"] == receipt["claims"]["outOfReach"]["keptIds"] == [watch["id"]]
    assert (receipt["complete"], await holding(server, acme, "Varrow")) == (True, {"scheduled_jobs"})
    digest, watch = await read_job(client, digest), await read_job(ana, watch)
    assert ([run["output"] for run in digest["history"]["nodes"]], digest["paused"]) == (["A quiet week."], False)
    assert (watch["history"]["nodes"], watch["pauseReason"]) == ([], "NAMES_ERASED_PERSON")
    assert "erased" in (await failure(run_now(ana, watch))).message


async def test_an_end_users_own_jobs_are_exported_and_erased_with_them(server, acme, client):
    await run_now(client, await new_job(client, "pell", prompt="Plan the day of Pell Varrow."))
    others = await new_job(client, "u2")

    shown = await preview(acme.admin, endUserRef="pell", identifiers=["Pell Varrow"])
    export = await acme.admin.mutate("dataExportCreate", "export { downloadUrl }", previewToken=shown["token"])
    archive = ZipFile(BytesIO((await server.http.get(export["export"]["downloadUrl"])).content))
    receipt = await execute(acme.admin, shown)

    exported = "".join(name + archive.read(name).decode() for name in archive.namelist() if "json" in name)
    assert all(each in exported for each in ("scheduled_jobs", "job_runs", "0 9 1 7 *", "Noted."))
    assert {"scheduled_jobs": 1, "job_runs": 1}.items() <= counts(receipt["deleted"]).items()
    assert (counts(shown["stores"]), shown["keptIds"]) == (counts(receipt["deleted"]), [])
    assert (await holding(server, acme, "Varrow"), await read_job(client, others)) == (set(), others)


async def test_only_its_own_rule_expires_a_job_run_and_the_latest_stays(server, acme, client, provider):
    job = await new_job(client)
    provider.call_tools(("memory_search", {"query": "week"}))
    provider.reply("First.", "Second.", "Third.")
    for _ in range(3):
        await run_now(client, job)
    before = await server.dump(acme)

    with time_machine.travel(datetime.now(UTC) + timedelta(days=31)):
        assert await sweep(acme, "CONVERSATIONS", "CHAT_RUNS", "CHAT_PROGRESS") == {}
        assert (await server.dump(acme))["run_steps"] == before["run_steps"]
        removed = (await sweep(acme, "JOB_RUNS"))["JOB_RUNS"]

    assert {"job_runs": 2, "conversations": 2, "runs": 2, "messages": 4}.items() <= removed.items()
    assert [run["output"] for run in await history(client, job)] == ["Third."]


async def test_a_leavers_own_jobs_stop_and_those_for_end_users_are_flagged(server, acme, client):
    boss, ben = await hire(acme, "Boss", isAdmin=True), await hire(acme, "Ben")
    own, kept, stopped = await new_job(boss, {}), await new_job(boss), await new_job(boss)

    receipt = await remove(acme.admin, boss)

    assert receipt["leaver"]["leftBehind"] == [
        {"recordId": job["id"], "store": "scheduled_jobs"} for job in (kept, stopped)
    ]
    await acme.admin.mutate("leftBehindReassign", "__typename", ids=[kept["id"]], memberId=ben.id)
    assert await acme.admin.mutate("leftBehindStop", "remaining { recordId }", ids=[stopped["id"]]) == {"remaining": []}
    await come_due(server, kept)
    assert [run["status"] for run in await settled(client, kept)] == ["COMPLETED"]
    assert (await read_job(client, stopped))["pauseReason"] == "REQUESTED"
    assert (await failure(read_job(acme.admin, own))).code == "NOT_FOUND"
    await put_back(acme.admin, receipt)
    assert (await read_job(await new_key(acme, boss), own))["pauseReason"] == "OWNER_LOST_ACCESS"
    assert counts((await remove(acme.admin, boss, "ERASE", confirm="ERASE"))["deleted"])["scheduled_jobs"] == 1


async def test_a_job_stops_once_its_client_has_no_key_unless_an_admin_takes_it_on(server, acme, client, provider):
    job = await new_job(client)
    keys = (await acme.admin.call("{ apiKeys { nodes { id apiClient { id } } } }"))["nodes"]
    await acme.admin.mutate("apiKeyRevoke", "__typename", id=next(key["id"] for key in keys if key["apiClient"]))

    await come_due(server, job)

    assert ((await read_job(acme.admin, job))["pauseReason"], provider.chats) == ("OWNER_LOST_ACCESS", [])
    await change_job(acme.admin, "Resume", job)
    await come_due(server, job)
    assert [run["status"] for run in await settled(acme.admin, job)] == ["COMPLETED"]


async def test_after_a_restore_jobs_still_fire_but_not_one_that_an_erasure_paused(site):
    async with site.serving() as server:
        acme = await server.new_org()
        plain, naming = await new_job(acme.client), await new_job(acme.client, prompt="Any news of Pell Varrow?")
        await site.back_up()
        await erase(acme.admin, identifiers=["Pell Varrow"])

    await site.restore()

    async with site.serving() as server:
        client = on(server, acme).client
        await come_due(server, plain)
        assert len(await history(client, plain)) == 1
        assert (await read_job(client, naming))["pauseReason"] == "NAMES_ERASED_PERSON"

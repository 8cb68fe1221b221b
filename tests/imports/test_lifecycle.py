"""Importing again, at once, across a crash and an erasure; cancelling and undoing; and who may see an import."""

import asyncio
import json
import signal
from contextlib import asynccontextmanager

import psutil

from app.files.models import CHUNK_BYTES
from app.imports import pipeline
from app.imports.batches import BATCH_ROWS
from app.imports.jobs import expire_imports
from tests.support import learning
from tests.support.client import eventually, failure
from tests.support.erasure import counts, erase, execute, preview
from tests.support.exports import (
    batch,
    chatgpt,
    chunks,
    claude,
    encoded,
    get_import,
    holding_at,
    imported,
    node,
    opening,
    reasons,
    said,
    send,
    settled,
    start_import,
    tally,
    texts_by_title,
    threads,
    undo,
)
from tests.support.files import END
from tests.support.process import serve_process
from tests.support.server import MASTER_KEY, create_database

BEES, TRAMS = chatgpt("Bees", "I keep bees.", "How many?"), chatgpt("Trams", "I ride the tram.")
MORE_BEES = chatgpt("Bees", "I keep bees.", "How many?", "Three hives.")
RAW_ITEM = "query($id: ID!) { rawItem(conversationId: $id) }"


@asynccontextmanager
async def upload_under_way(server, org, content):
    """Yields the upload's task once a chunk is stored, and sends the rest afterwards."""
    go_on = asyncio.Event()

    async def body():
        yield opening("u1") + encoded(content) + b" " * 2 * CHUNK_BYTES
        await go_on.wait()
        yield END

    uploading = asyncio.create_task(send(org.client, body()))
    await eventually(lambda: chunks(server, org))
    yield uploading
    go_on.set()


async def test_a_second_import_adds_only_what_is_new(acme):
    await imported(acme.client, "u1", [BEES, {"text": "Sings."}])

    second = await imported(acme.client, "u1", [MORE_BEES, TRAMS, TRAMS, {"text": "Sings."}])
    older = await imported(acme.client, "u1", [BEES])

    assert (tally(second), second["messages"], tally(older)) == ({"imported": 2, "unchanged": 2}, 2, {"unchanged": 1})
    assert (await texts_by_title(acme.client))["Bees"] == ["I keep bees.", "How many?", "Three hives."]
    assert await acme.client.call(RAW_ITEM, id=(await threads(acme.client))["Bees"]["id"]) == MORE_BEES
    assert len(await acme.client.texts("u1")) == 5
    assert tally(await imported(acme.client, "u2", [BEES, {"text": "Sings."}])) == {"imported": 2}


async def test_concurrent_imports_of_one_file_make_no_duplicates(acme):
    ended = await asyncio.gather(*(imported(acme.client, "u1", [BEES, TRAMS, {"text": "Sings."}]) for _ in range(3)))

    assert sorted((each["imported"], each["unchanged"]) for each in ended) == [(0, 3), (0, 3), (3, 0)]
    assert len(await acme.client.texts("u1")) == 4


async def test_what_was_deleted_stays_deleted_until_its_import_is_undone(server, acme):
    export = [BEES, TRAMS, {"text": "Sings."}]
    first, kept = await imported(acme.client, "u1", export), await threads(acme.client)
    await acme.client.mutate("conversationDelete", "deletedId", id=kept["Trams"]["id"])
    await acme.client.mutate("messageDelete", "deletedId", id=kept["Bees"]["messages"][0]["id"])
    sings = (await acme.client.recall("u1", "sings"))["hits"][0]["memory"]
    await acme.client.mutate("memoryDelete", "deletedId", id=sings["id"])
    assert "I keep bees" not in repr(await server.dump(acme))

    second = await imported(acme.client, "u1", [MORE_BEES, *export[1:]])

    assert (tally(second), reasons(second)) == ({"imported": 1, "skipped": 2}, ["DELETED"] * 2)
    assert await acme.client.texts("u1") == ["How many?", "Three hives."]
    assert "I keep bees" not in repr(await server.dump(acme))
    await undo(acme.client, first)
    assert tally(await imported(acme.client, "u1", export)) == {"imported": 3}


async def test_undo_takes_only_what_that_import_added(server, acme):
    await acme.client.add("u1", "Was here before.")
    first = await imported(acme.client, "u1", [BEES])
    second = await imported(acme.client, "u1", [MORE_BEES, TRAMS, chatgpt("Goats", "Goats!"), {"text": "Sings."}])
    await acme.client.observe("u1", "Said since.", key=(await threads(acme.client))["Goats"]["key"])

    undone = await undo(acme.client, second)

    assert undone["status"] == "UNDONE"
    assert await texts_by_title(acme.client) == {"Bees": ["I keep bees.", "How many?"], "Goats": ["Said since."]}
    assert await acme.client.texts("u1") == ["Was here before.", "I keep bees.", "How many?", "Said since."]
    assert "hives" not in repr(await server.dump(acme))
    await undo(acme.client, first)
    assert list(await threads(acme.client)) == ["Goats"]


async def test_a_cancelled_import_keeps_what_it_stored_and_another_adds_the_rest(server, acme):
    export = [*batch("First"), *batch("Second"), TRAMS]
    async with holding_at(server.runtime.db.url, acme.client, "Second") as held:
        started = await start_import(acme.client, "u1", export)
        await held()
        running = await get_import(acme.client, started)
        cancelling = asyncio.create_task(acme.client.mutate("importCancel", "import { status }", id=started["id"]))
        await eventually(lambda: server.sql("SELECT FROM pg_locks WHERE locktype = 'tuple' AND granted OFFSET 1"))
    assert (await cancelling)["import"]["status"] == "CANCELLED"
    await server.idle()

    assert (running["status"], running["imported"], 0 < running["progress"] <= 1) == ("RUNNING", 1, True)
    assert ((await get_import(acme.client, started))["imported"], await chunks(server, acme)) == (2, [])
    again = await imported(acme.client, "u1", export)
    assert (again["imported"], again["unchanged"]) == (1, 2)


async def test_an_import_resumes_after_its_server_is_killed(postgres, start_server, tmp_path):
    url = await create_database(postgres)
    async with (
        serve_process(tmp_path, database_url=url, master_key=MASTER_KEY) as served,
        holding_at(url, served.client(), "Second") as held,
    ):
        started = await start_import(served.client(), "u1", [*batch("First"), *batch("Second"), TRAMS])
        await held()
        await served.stop(signal.SIGKILL)
    server = await start_server(url)
    client = server.client(served.client_key)
    assert (await get_import(client, started))["imported"] == 1
    await server.sql("UPDATE pgqueuer SET heartbeat = heartbeat - interval '1 minute'")  # rather than wait

    ended = await settled(client, started)

    assert (ended["status"], tally(ended)) == ("COMPLETED", {"imported": 3, "skipped": 2 * BATCH_ROWS - 2})
    assert await client.texts("u1") == ["Said here.", "In First.", "In Second.", "I ride the tram."]
    assert await server.sql("TABLE import_chunks") == []


async def test_an_upload_that_is_dropped_or_left_by_a_dead_server_goes(server, acme):
    async with upload_under_way(server, acme, [BEES]) as uploading:
        assert b"bees" not in (await server.sql("SELECT data FROM import_chunks WHERE org_id = $1", acme.id))[0][0]
        uploading.cancel()
    await eventually(lambda: server.sql("SELECT WHERE NOT EXISTS (SELECT FROM imports WHERE org_id = $1)", acme.id))

    async with upload_under_way(server, acme, [BEES]) as uploading:
        await server.sql("UPDATE imports SET created_at = now() - interval '7 hours' WHERE org_id = $1", acme.id)
        await expire_imports.run(await server.context(acme), acme.id)
        assert await chunks(server, acme) == []
    await failure(uploading)


async def test_imports_that_never_end_are_limited_in_number_and_fail_after_a_day(server, acme):
    stuck = [await imported(acme.client, "u1", []) for _ in range(server.runtime.settings.max_imports_under_way)]
    since = "updated_at = now() - interval '25 hours'"
    await server.sql(f"UPDATE imports SET status = 'RUNNING', {since} WHERE org_id = $1", acme.id)

    refused = await failure(start_import(acme.client, "u1", [BEES]))
    await expire_imports.run(await server.context(acme), acme.id)

    assert refused.extensions["limit"] == "FORGETWELL_MAX_IMPORTS_UNDER_WAY"
    assert (await get_import(acme.client, stuck[0]))["status"] == "FAILED"
    assert tally(await imported(acme.client, "u1", [BEES])) == {"imported": 1}


HIDDEN = [
    chatgpt("Branch", "Hello.", nodes={"other": node("-1", "user", "Ask Pell Varrow.")}),
    chatgpt("Escaped", "Hello.", plugin=json.dumps({"note": "To:\nPéll\nVarrow"})),
    chatgpt("Cited", "Pell\ue200cite\ue202turn0\ue201 Varrow"),
    claude("Attached", said("a", "human", "Read it.", attachments=[{"extracted_content": "By Pell Varrow."}])),
    {"text": "A friend.", "metadata": {"first": "Pell", "last": "Varrow"}},
]


async def test_erasure_finds_a_name_anywhere_in_a_raw_item_and_it_stays_out(server, acme):
    await imported(acme.client, "u1", [*HIDDEN, BEES])

    receipt = await erase(acme.admin, identifiers=["Pell Varrow"])
    again = await imported(acme.client, "u1", [*HIDDEN, BEES])

    assert (receipt["complete"], counts(receipt["deleted"])["raw_items"]) == (True, 4)
    assert (tally(again), again["problems"]) == ({"unchanged": 1, "suppressed": 5}, [])
    assert list(await threads(acme.client)) == ["Bees"]
    assert "varrow" not in repr(await server.dump(acme)).lower()


async def test_an_erasure_between_two_batches_leaves_nothing_and_the_import_goes_on(server, acme):
    shown = await preview(acme.admin, identifiers=["Quenby"])
    export = [*batch("First"), chatgpt("Read already", "Quenby called."), TRAMS]
    async with holding_at(server.runtime.db.url, acme.client, "First") as held:
        started = await start_import(acme.client, "u1", export)
        await held()
        erasing = asyncio.create_task(execute(acme.admin, shown))
        await eventually(lambda: server.sql("SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"))
    receipt, ended = await erasing, await settled(acme.client, started)

    assert (ended["status"], ended["imported"], ended["suppressed"]) == ("COMPLETED", 2, 1)
    assert receipt["claims"]["outOfReach"]["unsearchableIds"] == [started["id"]]
    assert "Quenby" not in repr(await server.dump(acme))


async def test_a_large_export_is_analyzed_by_a_worker_process_and_outlives_its_death(server, acme, monkeypatch):
    def workers():
        return [child for child in psutil.Process().children() if "app.core.offloading" in " ".join(child.cmdline())]

    monkeypatch.setattr(pipeline, "THREAD_BYTES", 0)
    await erase(acme.admin, identifiers=["Pell Varrow"])
    export = [*batch("First"), *batch("Second"), *batch("Third"), *HIDDEN, TRAMS]
    async with holding_at(server.runtime.db.url, acme.client, "First") as held:
        started = await start_import(acme.client, "u1", export)
        await held()
        [worker] = workers()
        worker.kill()

    ended = await settled(acme.client, started)

    assert (ended["status"], ended["imported"], ended["suppressed"], workers()) == ("COMPLETED", 4, 5, [])
    [best, *_] = (await acme.client.recall("u1", "trams"))["hits"]
    assert best["memory"]["text"] == "I ride the tram."
    assert {each["signal"]: each["score"] for each in best["signals"]}["WORDS"] > 0


async def test_an_erasure_during_the_upload_counts_even_for_a_single_word(server, acme):
    export = [chatgpt("Call", "Quenby called."), TRAMS]
    async with upload_under_way(server, acme, export) as uploading:
        await erase(acme.admin, identifiers=["Quenby"])

    assert tally(await settled(acme.client, await uploading)) == {"imported": 1, "suppressed": 1}
    assert tally(await imported(acme.client, "u1", export)) == {"imported": 1, "unchanged": 1}


async def test_erasing_its_end_user_ends_an_import_and_their_past_stays_out(server, acme, logs):
    async with holding_at(server.runtime.db.url, acme.client, "First") as held:
        started = await start_import(acme.client, "u1", [*batch("First"), TRAMS])
        await held()
        erasing = asyncio.create_task(erase(acme.admin, endUserRef="u1"))
        await eventually(lambda: server.sql("SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"))
    await erasing
    await server.idle()

    left = await server.dump(acme)
    assert not any(left[name] for name in ("end_users", "imports", "import_chunks", "import_marks", "raw_items"))
    assert (await failure(get_import(acme.client, started))).code == "NOT_FOUND"
    assert "error" not in logs.getvalue().lower()
    since = chatgpt("Since", "New.", create_time=4e9)
    assert tally(await imported(acme.client, "u1", [TRAMS, since])) == {"imported": 1, "suppressed": 1}


async def test_a_member_imports_for_themselves_and_shares_only_facts(acme):
    member, colleague, everyone = await acme.new_member(), await acme.new_member(), {"organization": True}

    own = await imported(member, {}, [TRAMS])
    shared = await imported(member, everyone, [{"text": "We open at nine."}])
    error = await failure(start_import(member, everyone, [BEES]))

    assert (await member.recalled({}, "tram"))[0] == "I ride the tram."
    assert (await colleague.texts({}), error.code) == (["We open at nine."], "END_USER_REQUIRED")
    assert (await failure(get_import(acme.admin, own))).code == "NOT_FOUND"
    assert (await failure(undo(colleague, shared))).code == "NOT_FOUND"
    await undo(member, shared)
    assert await colleague.texts({}) == []


async def test_an_import_is_activity_and_usage(acme):
    await undo(acme.client, await imported(acme.client, "u1", [BEES]))

    activities = await acme.client.call("{ activities { nodes { kind } } }")
    usage = await acme.client.call("{ usageRecords { nodes { kind inputWords } } }")

    assert {each["kind"] for each in activities["nodes"]} == {"IMPORT_STARTED", "IMPORT_COMPLETED", "IMPORT_UNDONE"}
    assert usage["nodes"] == [{"kind": "IMPORT", "inputWords": 5}]


async def test_learning_is_asked_for_needs_a_model_and_is_undone_too(acme, provider):
    unbound = await failure(start_import(acme.client, "u1", [BEES], learn=True))
    await provider.bind(acme)
    provider.teach(["The user keeps bees."])
    await imported(acme.client, "u1", [TRAMS])

    ended = await imported(acme.client, "u1", [TRAMS, BEES], learn=True)
    await learning.settled(acme.client)

    assert (unbound.code, len(provider.asked())) == ("MODEL_NOT_BOUND", 1)
    assert await learning.fact_texts(acme.client, "u1") == ["The user keeps bees."]
    await undo(acme.client, ended)
    assert (await acme.client.texts("u1"), await learning.exchanges(acme.client)) == (["I ride the tram."], [])

import json
import os
import re
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from app.core.errors import AppError
from app.core.registry import STORES
from app.privacy.export.service import EXPORT_LINKS, open_export
from tests.support.client import failure
from tests.support.desk import EXPORT, audited, export, read_export, unzip
from tests.support.erasure import counts, erase, preview
from tests.support.exports import chatgpt, imported, threads
from tests.support.facts import learn, say
from tests.support.files import upload
from tests.support.members import hire, new_team
from tests.support.teams import run_team

PELL = {"endUserRef": "pell-1", "identifiers": ["Pell Varrow"]}
LIST = f"query($subject: SubjectInput) {{ dataExports(subject: $subject) {{ nodes {{ {EXPORT} }} }} }}"


def marks(data, store):
    return {record["fields"]["text"]: record["mark"] for record in data["records"].get(store, [])}


async def pieces_of(server, exported):
    """The download as the server makes it, so that a test can act between two pieces."""
    token = exported["downloadUrl"].removeprefix("/exports/").removesuffix(".zip")
    return await open_export(*await EXPORT_LINKS.follow(server.runtime, token))


@pytest.fixture
async def others(acme):
    """Pell's own fact, and someone else's conversation and file that name him."""
    await acme.client.add("pell-1", "Rows on Fridays.")
    await acme.client.add("u3", "Has nothing to do with it.")
    observed = await acme.client.observe("u2", "Pell Varrow called.", "My own PIN is plumtree.")
    return observed | {"file": await upload(acme.client, "u2", "list.txt", "Pell Varrow, Ann Quillport", observe=True)}


async def test_an_export_holds_all_that_is_stored_under_the_person(server, acme, globex, provider):
    await provider.bind(acme)
    agent_id = await acme.client.new_agent()
    await acme.client.add("pell-1", {"text": "Rows.", "tags": ["sport"], "metadata": {"boat": 7}})
    file = await upload(acme.client, "pell-1", "photo.bin", blob := os.urandom(2**20 + 5))
    await upload(acme.client, "pell-1", "notes.txt", "Waves.")
    provider.call_tools(("memory_save", {"text": "Waves."}))
    await acme.client.decide((await acme.client.run("pell-1", "Hello."))["pendingApprovals"][0], standing=True)
    await run_team(acme.client, "pell-1", [agent_id], plan=[{"agentId": agent_id, "task": "Wave."}])
    for client, ref in ((acme.client, "u2"), (globex.client, "pell-1")):
        await client.add(ref, "Breeds newts.")
    await server.idle()
    shown = await preview(acme.admin, endUserRef="pell-1")

    entries = await unzip(acme.admin, await export(acme.admin, shown))

    data, dump = json.loads(entries["export.json"]), await server.dump(acme)
    records = {record["id"]: record for held in data["records"].values() for record in held}
    assert {store: len(held) for store, held in data["records"].items()} == counts(shown["stores"])
    assert ({record["mark"] for record in records.values()}, data["toReview"]) == ({"OWN"}, 0)
    pell = dump["end_users"][0]["id"]
    for name, store in STORES.items():
        theirs = [row for row in dump[name] if any(row[column] == pell for column in store.person_columns)]
        if name in data["records"]:
            for row in theirs:
                fields = records[store.format_id(row["id"])]["fields"]
                assert [fields[column.name] for column in store.content] == [row[c.name] for c in store.content]
        else:
            assert len(data["logs"].get(name, [])) == len(theirs) or not store.person_columns, name
    assert data["logs"]["activities"] and data["logs"]["usage_records"]
    assert [event["action"] for event in data["logs"]["audit_events"]][:1] == ["ERASURE_PREVIEWED"]
    assert [each["host"] for each in data["providers"]] == [provider.address]
    assert entries[records[file["id"]]["path"]] == blob
    assert not re.search(rb"newts|_hash|vectors", entries["export.json"] + entries["export.html"])


async def test_a_members_export_has_their_account_and_their_teams(server, acme):
    ana, officer = await hire(acme, "Ana Quill"), await acme.new_member(mayErase=True)
    await ana.add(await new_team(acme, "Sales", ana), "Quillport pays late.")
    await ana.add({}, "Rows.")
    await server.idle()

    data = await read_export(officer, memberId=ana.id)

    assert marks(data, "memories") == {"Quillport pays late.": "OWN", "Rows.": "OWN"}
    assert [(each["mark"], each["fields"]["name"]) for each in data["records"]["members"]] == [("OWN", "Ana Quill")]
    assert (len(data["logs"]["memberships"]), len(data["logs"]["usage_records"])) == (1, 2)
    assert ("usage_records" in data["records"], data["toReview"]) == (False, 0)


async def test_other_peoples_records_are_marked_for_review(acme, others):
    await acme.new_member("Pell Varrow")

    entries = await unzip(acme.admin, await export(acme.admin, **PELL))

    data = json.loads(entries["export.json"])
    assert marks(data, "memories")["Rows on Fridays."] == "OWN"
    assert marks(data, "messages") == {"Pell Varrow called.": "TO_REVIEW", "My own PIN is plumtree.": "TO_REVIEW"}
    assert [record["namesSubject"] for record in data["records"]["messages"]] == [True, False]
    assert data["records"]["members"][0]["fields"]["name"] == "Pell Varrow"
    assert f"files-to-review/{others['file']['id']}-list.txt" in entries
    assert entries["export.html"].count(b'<article class="review">') == data["toReview"] > 0
    assert b"nothing to do" not in b"".join(entries.values())


async def test_a_record_that_is_left_out_takes_every_copy_of_its_text(acme, others):
    shown = await preview(acme.admin, **PELL)
    passage = (await read_export(acme.admin, previewed=shown))["records"]["file_passages"][0]["id"]
    review = {"leaveOutIds": [others["messages"][1]["id"], passage], "releaseIds": [others["conversation"]["id"]]}

    exported = await export(acme.admin, shown, review=review)

    entries = await unzip(acme.admin, exported)
    assert not re.search(rb"plumtree|Quillport|Review before", b"".join(entries.values()))
    assert marks(json.loads(entries["export.json"]), "messages") == {"Pell Varrow called.": "RELEASED"}
    assert (exported["toReview"], exported["total"] + exported["leftOut"]) == (0, shown["total"])


async def test_an_imported_message_that_is_left_out_takes_the_original_of_its_conversation(acme):
    await imported(acme.client, "u1", [chatgpt("Calls", "Pell Varrow called.", "Your PIN is plumtree.")])
    thread = (await threads(acme.client))["Calls"]
    released = {"releaseIds": [thread["id"]]}
    assert "raw_items" in (await read_export(acme.admin, review=released, **PELL))["records"]

    data = await read_export(acme.admin, review=released | {"leaveOutIds": [thread["messages"][1]["id"]]}, **PELL)

    assert (marks(data, "messages"), "plumtree" in repr(data)) == ({"Pell Varrow called.": "RELEASED"}, False)


async def test_a_shared_fact_is_exported_to_each_who_said_it(server, acme):
    agent_id, fact, said = await acme.client.new_agent(memorySharing="SHARED"), "The office closes at five.", {}
    for ref in ("u1", "u2"):
        scope = {"endUserRef": ref, "agentId": agent_id}
        said[ref] = await say(acme.client, scope, f"{ref} leaves when we close.")
        await learn(server, acme, scope, fact, said[ref])
    await acme.client.add({"endUserRef": "u3", "agentId": agent_id}, "The gate is green.")

    for ref in said:
        data = await read_export(acme.admin, endUserRef=ref)
        assert marks(data, "memories") == {f"{ref} leaves when we close.": "OWN", fact: "OWN"}
    assert marks(await read_export(acme.admin, endUserRef="u3"), "memories") == {"The gate is green.": "OWN"}
    assert marks(await read_export(acme.admin, endUserRef="u1", review={"leaveOutIds": [said["u1"]]}), "memories") == {}


async def test_what_nobody_reviewed_can_be_left_out_though_it_arrives_later(acme, others):
    review = {"releaseIds": [others["messages"][0]["id"]], "leaveOutUnreviewed": True}
    exported = await export(acme.admin, review=review, **PELL)
    await acme.client.mutate(
        "observe", "conversation { id }", scope={"endUserRef": "pell-1"}, messages=[{"text": "One more."}]
    )

    entries = await unzip(acme.admin, exported)

    data = json.loads(entries["export.json"])
    assert marks(data, "messages") == {"Pell Varrow called.": "RELEASED", "One more.": "OWN"}
    assert (sorted(entries), b"plumtree" in b"".join(entries.values())) == (["export.html", "export.json"], False)


async def test_a_file_that_an_erasure_would_spare_is_exported(acme, provider):
    await provider.bind(acme)
    file = await upload(acme.client, "pell-1", "notes.txt", "Waves.")
    await acme.client.run("u2", "Read this.", fileIds=[file["id"]])

    entries = await unzip(acme.admin, await export(acme.admin, endUserRef="pell-1"))

    assert entries[f"files/{file['id']}-notes.txt"] == b"Waves."
    assert b"Read this" not in entries["export.json"]


async def test_file_names_are_safe_to_unpack_anywhere(acme):
    for name in ("..", "CON", "a:b*c?.txt. ", "same.txt", "same.txt", "森" * 300 + ".txt", "<b>.html"):
        await upload(acme.client, "pell-1", name, "Waves.")

    entries = await unzip(acme.admin, await export(acme.admin, endUserRef="pell-1"))

    paths = [path for path in entries if path.startswith("files/")]
    assert len(paths) == 7
    assert all(re.fullmatch(r"files/fil_\w+-([\w .]*\w)?", path) and len(path.encode()) < 200 for path in paths)


async def test_a_review_may_name_more_records_than_a_request_may_write(acme, others):
    released = [others["conversation"]["id"]] * 1_001

    assert await export(acme.admin, review={"releaseIds": released}, **PELL)
    error = await failure(export(acme.admin, review={"releaseIds": released * 100}, **PELL))
    assert error.extensions["limit"] == "FORGETWELL_MAX_REVIEWED_RECORDS"


async def test_a_mistaken_review_is_refused(acme, globex, others):
    [foreign] = await globex.client.add("pell-1", "Rows.")
    agent = await acme.admin.call(
        "query($id: ID!) { agentDeletePreview(id: $id) { token } }", id=await acme.client.new_agent()
    )

    for review in ({"leaveOutIds": ["nonsense"]}, {"leaveOutIds": [foreign["id"]]}, {"releaseIds": [foreign["id"]]}):
        assert (await failure(export(acme.admin, review=review, **PELL))).code == "INVALID_INPUT"
    assert (await failure(export(acme.admin, agent))).code == "INVALID_INPUT"


async def test_exports_are_for_their_organizations_erasers_and_are_audited(server, acme, globex, others):
    officer, shown = await acme.new_member("Officer", mayErase=True), await preview(acme.admin, **PELL)
    exported = await export(officer, shown)
    assert (await server.http.head(exported["downloadUrl"])).status_code == 200
    await unzip(officer, exported)

    assert await audited(acme, "EXPORT") == [("EXPORT_CREATED", "Officer"), ("EXPORT_DOWNLOADED", "Officer")]
    [found] = (await officer.call(LIST, subject={"identifiers": ["pell varrow"]}))["nodes"]
    assert (found["id"], bool(found["downloadedAt"])) == (exported["id"], True)
    assert (await globex.admin.call(LIST))["nodes"] == []
    assert (await failure(acme.client.call(LIST))).code == "FORBIDDEN"
    for client, code in ((globex.admin, "NOT_FOUND"), (acme.client, "FORBIDDEN")):
        assert (await failure(export(client, shown))).code == code
        assert (await failure(client.call("query($id: ID!) { node(id: $id) { id } }", id=exported["id"]))).code == code


@pytest.mark.parametrize("cause", ["key", "permission", "erasure"])
async def test_a_link_dies_even_in_the_middle_of_a_download(server, acme, others, cause):
    made = await acme.admin.mutate("memberCreate", "key member { id }", name="Officer", mayErase=True)
    exported = await export(acme.admin.with_key(made["key"]), **PELL)
    pieces = await pieces_of(server, exported)
    await anext(pieces)

    if cause == "key":
        keys = (await acme.admin.call("{ apiKeys { nodes { id hint } } }"))["nodes"]
        await acme.admin.mutate("apiKeyRevoke", "apiKey { id }", id=max(key["id"] for key in keys))
    elif cause == "permission":
        await acme.admin.mutate("memberUpdate", "member { id }", id=made["member"]["id"], mayErase=False)
    else:
        await erase(acme.admin, endUserRef="u2")

    with pytest.raises(AppError):
        await anext(pieces)
    assert (await server.http.get(exported["downloadUrl"])).status_code == 404
    assert (await acme.admin.call(LIST))["nodes"][0]["downloadedAt"] is None


async def test_an_export_ends_with_its_preview_and_leaves_no_name(server, acme, others):
    exported = await export(acme.admin, **PELL)
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=61)):
        assert (await server.http.get(exported["downloadUrl"])).status_code == 404
        assert (await acme.admin.call(LIST))["nodes"][0]["downloadUrl"] is None

    await erase(acme.admin, **PELL)

    assert (await acme.admin.call(LIST, subject=PELL))["nodes"][0]["downloadUrl"] is None
    assert not re.search("pell-1|Varrow", repr(await server.dump(acme)))


async def test_a_large_export_is_never_in_memory_at_once(server, acme, monkeypatch):
    monkeypatch.setattr("app.privacy.export.rows.BATCH_ROWS", 2)
    await upload(acme.client, "pell-1", "large.bin", os.urandom(16 * 2**20))
    await acme.client.add("pell-1", *(f"Fact {number}." for number in range(5)))
    for _ in range(3):
        await acme.client.recall("pell-1", "Fact")
    await server.idle()
    data = await read_export(acme.admin, endUserRef="pell-1")
    pieces = await pieces_of(server, await export(acme.admin, endUserRef="pell-1"))

    tracemalloc.start()
    size, peak = sum([len(piece) async for piece in pieces]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 10 * 2**20 < 16 * 2**20 < size
    assert (len(marks(data, "memories")), len({row["id"] for row in data["logs"]["activities"]})) == (5, 5)

from datetime import timedelta

import pytest
import time_machine

from app.core.models import now
from app.core.queue.expiry import expire_rows
from tests.support.client import failure
from tests.support.erasure import counts, execute, preview

RECORDS = """query($token: String!, $after: String) { erasureRecords(previewToken: $token, first: 2, after: $after) {
    totalCount pageInfo { endCursor hasNextPage } nodes { store excerpt namesSubject belongsToOther endUserRef } } }"""


async def test_a_preview_shows_what_would_go_and_deletes_nothing(acme):
    await acme.client.add("pell", "Rows on Fridays.")
    await acme.client.add("u2", "x " * 400 + "Owes Pell Varrow money.", "Likes tea.")
    await acme.client.observe("u3", "Write to pv@example.com", "Done.")

    shown = await preview(acme.admin, endUserRef="pell", identifiers=["Pell Varrow, pv@example.com", "Nobody Known"])

    assert counts(shown["stores"]) == {"end_users": 1, "conversations": 1, "messages": 2, "memories": 4}
    assert (shown["total"], shown["othersAffected"], shown["othersRecords"]) == (8, 2, 2)
    assert [(each["identifier"], each["count"]) for each in shown["identifiers"]] == [
        ("Pell Varrow", 1),
        ("pv@example.com", 5),
        ("Nobody Known", 0),
    ]
    samples = next(each["samples"] for each in shown["stores"] if each["store"] == "memories")
    assert any(sample.startswith("…") and sample.endswith("Owes Pell Varrow money.") for sample in samples)
    assert [len(await acme.client.texts(ref)) for ref in ("pell", "u2", "u3")] == [1, 2, 2]


async def test_the_records_can_be_read_page_by_page(acme, globex):
    await acme.client.observe("u2", "Pell Varrow called.", "Fine.")
    officer = await acme.new_member(mayErase=True)
    token = (await preview(officer, identifiers=["Pell Varrow"]))["token"]

    records, page = [], {"pageInfo": {"endCursor": None, "hasNextPage": True}}
    while page["pageInfo"]["hasNextPage"]:
        page = await officer.call(RECORDS, token=token, after=page["pageInfo"]["endCursor"])
        records += page["nodes"]

    assert page["totalCount"] == 5
    assert [(each["store"], each["excerpt"], each["namesSubject"]) for each in records] == [
        ("conversations", "", False),
        ("messages", "Pell Varrow called.", True),
        ("messages", "Fine.", False),
        ("memories", "Pell Varrow called.", True),
        ("memories", "Fine.", False),
    ]
    assert all(each["belongsToOther"] and each["endUserRef"] == "u2" for each in records)
    assert (await failure(globex.admin.call(RECORDS, token=token))).code == "NOT_FOUND"
    assert (await failure(acme.client.call(RECORDS, token=token))).code == "FORBIDDEN"


async def test_an_unknown_ref_previews_as_empty(acme, globex):
    await globex.client.add("pell", "Pell Varrow rows.")

    shown = await preview(acme.admin, endUserRef="pell", identifiers=["Pell Varrow"])

    assert (shown["total"], shown["stores"], shown["othersAffected"]) == (0, [], 0)


@pytest.mark.parametrize(
    "subject", [{}, {"identifiers": []}, {"identifiers": ["Al"]}, {"identifiers": [" "]}, {"endUserRef": ""}]
)
async def test_a_subject_that_names_nobody_is_refused(acme, subject):
    assert (await failure(preview(acme.admin, **subject))).code == "INVALID_INPUT"


async def test_a_token_works_once_in_its_own_organization_and_needs_the_word(acme, globex):
    await acme.client.add("pell", "Rows.")
    shown = await preview(acme.admin, endUserRef="pell")

    assert (await failure(execute(acme.admin, shown, confirm="erase"))).code == "CONFIRMATION_REQUIRED"
    assert (await failure(execute(globex.admin, shown))).code == "NOT_FOUND"
    assert (await failure(execute(acme.admin, {"token": "é"}))).code == "NOT_FOUND"
    assert await acme.client.texts("pell") == ["Rows."]
    await execute(acme.admin, shown)
    await acme.client.add("pell", "Back again.")
    assert (await failure(execute(acme.admin, shown))).code == "PREVIEW_STALE"
    assert await acme.client.texts("pell") == ["Back again."]


async def test_a_preview_lasts_an_hour_and_then_its_names_go(server, acme):
    shown = await preview(acme.admin, identifiers=["Pell Varrow"])

    with time_machine.travel(now() + timedelta(minutes=61)):
        assert (await failure(execute(acme.admin, shown))).code == "PREVIEW_STALE"
        await expire_rows.run(await server.context(acme), acme.id)

    assert "Varrow" not in repr(await server.dump(acme))


async def test_a_new_record_of_someone_else_makes_the_preview_stale(acme):
    await acme.client.add("u2", "Pell Varrow called.")
    shown = await preview(acme.admin, identifiers=["Pell Varrow"])
    await acme.client.observe("u3", "Who is Pell Varrow?")

    assert (await failure(execute(acme.admin, shown))).code == "PREVIEW_STALE"
    assert await acme.client.texts("u2") == ["Pell Varrow called."]
    assert (await execute(acme.admin, shown, includeNewMatches=True))["deletedTotal"] == 4


async def test_the_subjects_own_new_records_and_a_growing_thread_do_not(acme):
    await acme.client.add("pell", "Rows.")
    await acme.client.observe("u2", "Pell Varrow called.", key="calls")
    [edited] = await acme.client.add("u2", "Pell Varrow likes tea.")
    shown = await preview(acme.admin, endUserRef="pell", identifiers=["Pell Varrow"])
    await acme.client.observe("pell", "I am Pell Varrow.")
    await acme.client.observe("u2", "Pell Varrow called again.", key="calls")
    await acme.client.mutate("memoryUpdate", "__typename", id=edited["id"], text="Someone likes tea.")

    assert (await execute(acme.admin, shown))["complete"]

    assert (await acme.client.texts("pell"), await acme.client.texts("u2")) == ([], ["Someone likes tea."])


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("😀 PELL  Varröw’s hat, not Pell Varrowby's, says pell_varrow", ["PELL  Varröw", "pell_varrow"]),
        ("Not mary.pv@example.com but <pv@example.com>, or (415) 555-0100.", ["pv@example.com", "415) 555-0100"]),
        ("昨日森川葉月さんに /Pell%20Varrow/", ["森川葉月", "Pell%20Varrow"]),
        ("Moss, Ada; Varrow, Pell (Sales)", ["Varrow, Pell"]),
        ("x " * 114 + "Pell Varrowby " + "y " * 200 + "Pell Varrow.", ["Pell Varrow"]),
    ],
)
async def test_a_record_gives_the_positions_of_its_matches(acme, text, marked):
    await acme.client.add("u1", text)
    shown = await preview(acme.admin, identifiers=["Pell Varrow, pv@example.com, 415 555 0100, 森川葉月"])

    query = (
        "query($token: String!) { erasureRecords(previewToken: $token) { nodes { excerpt matches { start end } } } }"
    )
    [record] = (await acme.admin.call(query, token=shown["token"]))["nodes"]

    assert [record["excerpt"][each["start"] : each["end"]] for each in record["matches"]] == marked

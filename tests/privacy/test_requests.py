from datetime import UTC, date, datetime, timedelta

import pytest
import time_machine

from app.privacy.receipts.chain import put_back
from app.privacy.requests.deadlines import due_on
from tests.support.client import failure
from tests.support.desk import audited, change, document, export, register, reread, unzip
from tests.support.erasure import erase, execute, preview
from tests.support.members import hire, remove

LIST = """query($subject: SubjectInput, $overdue: Boolean, $state: PrivacyRequestState, $kind: PrivacyRequestKind) {
    privacyRequests(subject: $subject, overdue: $overdue, state: $state, kind: $kind) { nodes { id } } }"""
PREVIEW = """query($id: ID!, $choices: ErasureChoicesInput) {
    privacyRequestPreview(id: $id, choices: $choices) { token total } }"""
PELL = {"endUserRef": "pell-1", "identifiers": ["Pell Varrow"]}


async def listed(client, **filters):
    return [node["id"] for node in (await client.call(LIST, **filters))["nodes"]]


@pytest.mark.parametrize(
    ("received", "months", "due"),
    [
        ("2025-03-15", 0, "2025-04-15"),
        ("2025-01-31", 0, "2025-02-28"),
        ("2024-01-30", 0, "2024-02-29"),
        ("2025-02-28", 0, "2025-03-28"),
        ("2025-11-30", 0, "2025-12-30"),
        ("2025-12-31", 0, "2026-01-31"),
        ("2025-01-31", 1, "2025-03-31"),
        ("2025-11-30", 2, "2026-02-28"),
    ],
)
def test_an_answer_is_due_in_a_calendar_month(received, months, due):
    assert due_on(date.fromisoformat(received), months).isoformat() == due


async def test_a_request_goes_from_arrival_to_a_receipt_and_keeps_no_name(server, acme):
    officer = await acme.new_member("Officer", mayErase=True)
    await acme.client.add("pell-1", "Rows.")
    await acme.client.add("u2", "Pell Varrow rows.")
    request = await register(officer, receivedOn="2025-01-31", note="Mr V. wrote in.", **PELL)
    await change(officer, "Update", id=request["id"], note="Passport seen.")
    extended = await change(officer, "Extend", id=request["id"], reason="COMPLEX", note="Varrow has two accounts.")
    assert (request["dueOn"], extended["dueOn"], len(extended["notes"])) == ("2025-02-28", "2025-04-30", 3)

    receipt = await execute(officer, await officer.call(PREVIEW, id=request["id"]))

    closed = await reread(officer, request)
    assert (closed["state"], closed["receipt"], closed["overdue"]) == ("COMPLETED", {"id": receipt["id"]}, False)
    assert (closed["subject"], closed["notes"], closed["extension"]) == (None, [], {"months": 2, "reason": "COMPLEX"})
    assert receipt["claims"]["requests"] == [{"id": request["id"], "receivedOn": "2025-01-31", "dueOn": "2025-04-30"}]
    assert (receipt["complete"], receipt["claims"]["outOfReach"]["keptIds"]) == (True, [])
    everything = repr(await server.dump(acme))
    assert [word for word in ("pell-1", "Varrow", "Mr V.", "Passport") if word in everything] == []
    assert await listed(officer, subject={"identifiers": ["PELL VARROW"]}) == [request["id"]]
    assert await listed(officer, subject={"identifiers": ["Ann Other"]}) == []
    steps = ("RECEIVED", "UPDATED", "EXTENDED", "CLOSED")
    assert await audited(acme, "REQUEST") == [(f"REQUEST_{step}", "Officer") for step in steps]


async def test_a_request_is_overdue_from_the_day_after_it_is_due_until_it_closes(acme):
    request = await register(acme.admin, "ACCESS", **PELL)
    withdrawn = await change(acme.admin, "Close", id=(await register(acme.admin, **PELL))["id"], withdrawn=True)
    due = datetime.fromisoformat(request["dueOn"]).replace(tzinfo=UTC)

    with time_machine.travel(due + timedelta(hours=23)):
        assert await listed(acme.admin, overdue=True) == []
    with time_machine.travel(due + timedelta(days=1)):
        assert await listed(acme.admin, overdue=True) == [request["id"]]
        assert await listed(acme.admin, overdue=False) == [withdrawn["id"]]
        assert (await reread(acme.admin, request))["overdue"]
    assert await listed(acme.admin, state="WITHDRAWN") == await listed(acme.admin, kind="ERASURE") == [withdrawn["id"]]


async def test_an_erasure_that_searched_for_less_leaves_the_request_open_unless_it_is_run_for_it(acme):
    request = await register(acme.admin, **PELL)

    partial = await erase(acme.admin, endUserRef="pell-1")
    assert partial["claims"]["outOfReach"]["keptIds"] == [request["id"]]
    assert (await reread(acme.admin, request))["subject"] == PELL

    stranger = await preview(acme.admin, endUserRef="u2")
    assert (await failure(execute(acme.admin, stranger, requestId=request["id"]))).code == "INVALID_INPUT"
    receipt = await execute(acme.admin, await preview(acme.admin, endUserRef="pell-1"), requestId=request["id"])
    assert (await reread(acme.admin, request))["receipt"] == {"id": receipt["id"]}


async def test_a_request_that_may_be_an_unticked_namesakes_stays_open(acme):
    namesake = await hire(acme, "Pell Varrow")
    by_name, by_ref = await register(acme.admin, identifiers=["Pell Varrow"]), await register(acme.admin, **PELL)
    previewed = await acme.admin.call(PREVIEW, id=by_ref["id"], choices={"excludeIds": [namesake.id]})

    receipt = await execute(acme.admin, previewed)

    assert await listed(acme.admin, state="OPEN") == [by_name["id"]]
    assert "Not every match was used" in (await document(acme.admin, receipt, "HTML"))["document"]


async def test_erasing_another_clients_user_of_the_same_ref_answers_nothing(acme):
    other, other_id = await acme.new_client()
    await acme.client.add("42", "First.")
    request = await register(acme.admin, endUserRef="42")
    await other.add("42", "Second.")

    receipt = await erase(acme.admin, endUserRef="42", apiClientIds=[other_id])

    error = await failure(change(acme.admin, "Close", id=request["id"], receiptId=receipt["id"]))
    assert ((await reread(acme.admin, request))["state"], "someone else" in error.message) == ("OPEN", True)


async def test_an_open_access_request_stops_the_erasure_until_an_export_answers_it(acme):
    await acme.client.add("pell-1", "Rows.")
    request = await register(acme.admin, "ACCESS", **PELL)
    previewed = await acme.admin.call(PREVIEW, id=request["id"])

    error = await failure(execute(acme.admin, previewed))
    assert (error.extensions["requestId"], await acme.client.texts("pell-1")) == (request["id"], ["Rows."])

    exported = await export(acme.admin, previewed)
    answer = {"id": request["id"], "exportId": exported["id"]}
    assert "never downloaded" in (await failure(change(acme.admin, "Close", **answer))).message
    await unzip(acme.admin, exported)
    closed = await change(acme.admin, "Close", **answer)
    assert (closed["state"], closed["export"], closed["subject"]) == ("COMPLETED", {"id": exported["id"]}, None)
    assert (await execute(acme.admin, previewed))["complete"]


async def test_a_leavers_memory_is_not_erased_before_their_access_request_is_answered(acme):
    ana = await hire(acme, "Ana Quill")
    await ana.add({}, "Rows.")
    request = await register(acme.admin, "ACCESS", memberId=ana.id)

    error = await failure(remove(acme.admin, ana, "ERASE", confirm="ERASE"))

    assert (error.extensions["requestId"], await ana.texts({})) == (request["id"], ["Rows."])


@pytest.mark.parametrize(("asked", "erased"), [("id", "name"), ("name", "id")])
async def test_a_members_access_request_holds_whichever_way_each_names_them(acme, asked, erased):
    ana = await hire(acme, "Ana Quill")
    await ana.add({}, "Rows.")
    ways = {"id": {"memberId": ana.id}, "name": {"identifiers": ["ANA QUILL"]}}
    await register(acme.admin, "ACCESS", identifiers=["Ana Other"])
    request = await register(acme.admin, "ACCESS", **ways[asked])

    error = await failure(erase(acme.admin, **ways[erased]))

    assert (error.extensions["requestId"], await ana.texts({})) == (request["id"], ["Rows."])


async def test_an_erasure_takes_the_notes_that_name_its_subject_from_other_peoples_requests(server, acme):
    request = await register(acme.admin, identifiers=["Ann Other"], note="Her brother Pell Varrow rang.")
    await change(acme.admin, "Update", id=request["id"], note="Passport seen.")

    receipt = await erase(acme.admin, identifiers=["Pell Varrow"])

    assert (await reread(acme.admin, request))["notes"] == [{"text": "Passport seen."}]
    assert (receipt["claims"]["outOfReach"]["keptIds"], "Varrow" in repr(await server.dump(acme))) == ([], False)


async def test_only_a_fitting_receipt_can_be_linked_to_a_request(acme):
    with time_machine.travel(datetime.now(UTC) - timedelta(days=3)):
        old = await erase(acme.admin, **PELL)
    receipt, anothers = await erase(acme.admin, **PELL), await erase(acme.admin, endUserRef="u2")
    request, access = await register(acme.admin, **PELL), await register(acme.admin, "ACCESS", **PELL)

    for wrong, answer, why in (
        (request, old, "older"),
        (request, anothers, "someone else"),
        (access, receipt, "export"),
    ):
        assert why in (await failure(change(acme.admin, "Close", id=wrong["id"], receiptId=answer["id"]))).message
    closed = await change(acme.admin, "Close", id=request["id"], receiptId=receipt["id"])
    assert (closed["state"], closed["receipt"]) == ("COMPLETED", {"id": receipt["id"]})


async def test_a_request_that_a_restore_opened_is_closed_when_its_receipt_is_put_back(server, acme):
    request = await register(acme.admin, **PELL)
    [backed_up] = await server.sql("SELECT subject FROM privacy_requests WHERE org_id = $1", acme.id)
    receipt = await erase(acme.admin, **PELL)
    reopen = "UPDATE privacy_requests SET state = 'OPEN', receipt_id = NULL, subject = $2 WHERE org_id = $1"
    await server.sql(reopen, acme.id, backed_up["subject"])
    await server.sql("DELETE FROM erasure_receipts WHERE org_id = $1", acme.id)

    async with (await server.context(acme)).write() as tx:
        await put_back(tx, receipt["jws"])

    closed = await reread(acme.admin, request)
    assert (closed["subject"], closed["receipt"]) == (None, {"id": receipt["id"]})


async def test_bad_changes_are_refused_and_lose_nothing(acme):
    request = await register(acme.admin, note="First.", **PELL)
    request = await change(acme.admin, "Extend", id=request["id"], reason="NUMEROUS", months=1)
    cases = [
        ("Extend", {"reason": "COMPLEX", "months": 2}, "INVALID_INPUT"),
        ("Extend", {"reason": "COMPLEX", "months": 0}, "INVALID_INPUT"),
        ("Update", {"receivedOn": "9999-12-31"}, "INVALID_INPUT"),
        ("Update", {"subject": {}}, "INVALID_INPUT"),
        ("Update", {"receivedOn": "2025-01-01", "note": " "}, "INVALID_INPUT"),
        ("Update", {"note": "x" * 10_001}, "LIMIT_EXCEEDED"),
        ("Close", {}, "INVALID_INPUT"),
        ("Close", {"withdrawn": True, "refusalReason": "EXEMPT"}, "INVALID_INPUT"),
    ]

    for verb, fields, code in cases:
        assert (await failure(change(acme.admin, verb, id=request["id"], **fields))).code == code
    assert await reread(acme.admin, request) == request
    refused = await change(acme.admin, "Close", id=request["id"], refusalReason="EXEMPT")
    assert (refused["state"], refused["refusalReason"], refused["notes"]) == ("REFUSED", "EXEMPT", [])
    assert "closed" in (await failure(change(acme.admin, "Update", id=request["id"], note="Pell rang."))).message
    assert "closed" in (await failure(acme.admin.call(PREVIEW, id=request["id"]))).message


async def test_the_register_is_only_for_its_own_organizations_erasers(acme, globex):
    request = await register(acme.admin, **PELL)
    mine = {"id": request["id"]}

    for client, code in (
        (globex.admin, "NOT_FOUND"),
        (acme.client, "FORBIDDEN"),
        (await acme.new_member(), "FORBIDDEN"),
    ):
        for call in (
            reread(client, request),
            client.call("query($id: ID!) { node(id: $id) { id } }", **mine),
            client.call(PREVIEW, **mine),
            change(client, "Update", **mine, note="Hello."),
            change(client, "Extend", **mine, reason="COMPLEX"),
            change(client, "Close", **mine, withdrawn=True),
        ):
            assert (await failure(call)).code == code
    assert (
        (await failure(register(acme.client, **PELL))).code == (await failure(listed(acme.client))).code == "FORBIDDEN"
    )
    await erase(globex.admin, **PELL)
    assert (await listed(globex.admin), await reread(acme.admin, request)) == ([], request)

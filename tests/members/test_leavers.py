from collections import Counter
from dataclasses import replace

import pytest

from app.core.context import Context
from app.core.errors import AppError
from app.core.registry import STORES
from app.memory.facts import NewFact, add_facts
from app.tenancy.keys import authenticate
from app.tenancy.scope import Scope
from tests.support.client import failure
from tests.support.desk import document
from tests.support.erasure import counts, erase
from tests.support.files import observe_file, upload
from tests.support.graph import create, listed, names, promise, relate
from tests.support.members import PERSONAL, found, hire, new_key, put_back, remove
from tests.support.provider import EXTRACT
from tests.support.streams import mid_reply, over_sse

PREVIEW = """query($id: ID!, $choice: PersonalMemoryChoice!, $team: ID) {
    memberRemovalPreview(id: $id, personalMemory: $choice, teamId: $team) {
        warning reversible authoredMemories keys leftBehind { store }
        moved { store count } erased { store count } keptPrivate { store count } } }"""
FACT, PASSAGE, SAID, SHARED = "Quillport pays late.", "The tariff is 12.", "Between us, I am quitting.", "Ours."


@pytest.fixture
async def busy(server, ana, sales):
    """Ana, with a conversation, a file, a personal fact and a fact of the team's, both from that conversation."""
    source = {"sourceMessageId": (await ana.observe({}, SAID))["messages"][0]["id"]}
    await ana.add({}, {"text": FACT, **source})
    await ana.add(sales, {"text": SHARED, **source})
    await observe_file(ana, await upload(ana, {}, "tariff.txt", PASSAGE))
    await server.idle()
    return ana


async def assert_spaces_add_up(server, org):
    dump = await server.dump(org)
    spaces, sizes = {row["id"]: row for row in dump["spaces"]}, Counter(row["space_id"] for row in dump["memories"])
    assert all(space["size"] == sizes[key] for key, space in spaces.items())
    assert all(row["version"] <= spaces[row["space_id"]]["version"] for row in dump["memories"])
    for store in STORES.values():
        if "space_id" in store.table.c and store.shared_when_unowned and not store.lifetime:
            for row in dump[store.name]:
                assert row["end_user_id"] == spaces[row["space_id"]]["end_user_id"]
                for column, source in store.sources:
                    held = [each for each in dump[source.name] if each["id"] == row[column.name]]
                    assert all(each.get("space_id", row["space_id"]) == row["space_id"] for each in held)


async def test_a_handover_moves_memory_with_its_vectors_and_no_conversation(server, acme, busy, ben, sales):
    cleo = await hire(acme, "Cleo")
    await ben.recall({}, "late")
    shown = await acme.admin.call(PREVIEW, id=busy.id, choice="HAND_TO_TEAM", team=sales["teamId"])

    receipt = await remove(acme.admin, busy, "HAND_TO_TEAM", **sales)

    assert (await ben.recall({}, "late"))["pending"] == 0
    assert await found(ben, {}, "late") == dict.fromkeys([FACT, PASSAGE, SHARED], ("TEAM", "Sales", "Ana"))
    behind = await ben.call("{ memories(scope: {}) { nodes { sourceMessage { id } file { id } } } }")
    assert behind["nodes"] == [{"sourceMessage": None, "file": None}] * 3
    assert await cleo.texts({}) == []
    assert counts(shown["moved"]) == receipt["claims"]["leaver"]["moved"] == {"memories": 2}
    assert counts(shown["keptPrivate"]).items() >= {"conversations": 1, "memories": 1, "files": 1}.items()
    assert (shown["reversible"], shown["authoredMemories"], shown["keys"], shown["erased"]) == (True, 1, 1, [])
    assert (await acme.admin.call("{ erasureReceipts { nodes { id kind } } }"))["nodes"] == [
        {"id": receipt["id"], "kind": "HANDOVER"}
    ]
    assert "Handover receipt" in (await document(acme.admin, receipt, "HTML"))["document"]
    assert (await failure(busy.texts({}))).code == "UNAUTHENTICATED"
    assert (await acme.admin.call("{ members(removed: true) { nodes { name teams { id } } } }"))["nodes"] == [
        {"name": "Ana", "teams": []}
    ]
    await assert_spaces_add_up(server, acme)


async def test_erasing_says_so_first_and_leaves_what_they_shared(server, acme, busy, ben):
    shown = await acme.admin.call(PREVIEW, id=busy.id, choice="ERASE")
    assert (shown["reversible"], "cannot be undone" in shown["warning"]) == (False, True)
    assert (await failure(remove(acme.admin, busy, "ERASE"))).code == "CONFIRMATION_REQUIRED"
    assert len(await busy.texts({})) == 4

    receipt = await remove(acme.admin, busy, "ERASE", confirm="ERASE")

    assert (receipt["kind"], receipt["complete"], receipt["leaver"]["canPutBack"]) == ("ERASURE", True, False)
    assert counts(receipt["deleted"]) == counts(shown["erased"])
    dump = str(await server.dump(acme))
    assert [text for text in (FACT, PASSAGE, SAID, "tariff.txt") if text in dump] == []
    assert await found(ben, {}, SHARED) == {SHARED: ("TEAM", "Sales", "Ana")}
    assert (await failure(put_back(acme.admin, receipt))).code == "INVALID_INPUT"


async def test_what_stayed_private_can_be_erased_after_a_handover(server, acme, busy, ben):
    handover = await remove(acme.admin, busy)

    await remove(acme.admin, busy, "ERASE", confirm="ERASE")

    assert sorted(await ben.texts({})) == [SHARED, FACT, PASSAGE]
    assert SAID not in str(await server.dump(acme))
    assert (await failure(put_back(acme.admin, handover))).code == "INVALID_INPUT"


async def test_putting_back_returns_what_is_left_and_nobody_erased_since(server, acme, busy, ben, sales):
    await busy.add({}, "Pell Varrow is a lead.")
    handover = await remove(acme.admin, busy, "HAND_TO_TEAM", **sales)
    await ben.recall({}, "late")
    await erase(acme.admin, identifiers=["Pell Varrow"])
    await acme.admin.mutate("memberTeamDelete", "deletedId", id=sales["teamId"], memory="KEEP_FOR_ORGANIZATION")
    assert handover["leaver"]["canPutBack"]

    receipt = await put_back(acme.admin, handover)

    assert await ben.recalled({}, "late Quillport Ours") == [SHARED]
    ana = await new_key(acme, busy)
    assert await found(ana, PERSONAL) == dict.fromkeys([SAID, FACT, PASSAGE], ("PERSONAL", None, None))
    assert receipt["claims"]["leaver"] == {
        "putBack": handover["id"],
        "moved": {"memories": 2},
        "memoriesNotReturned": 1,
    }
    assert (await failure(put_back(acme.admin, handover))).code == "INVALID_INPUT"
    await assert_spaces_add_up(server, acme)


async def test_erasing_the_leaver_reaches_what_was_handed_over(server, acme, busy, ben):
    handover = await remove(acme.admin, busy)

    await erase(acme.admin, memberId=busy.id)

    assert await ben.texts({}) == (await server.dump(acme))["handovers"] == []
    assert (await failure(put_back(acme.admin, handover))).code == "INVALID_INPUT"


async def test_their_streams_runs_and_requests_under_way_end_at_once(server, acme, provider, ana):
    await provider.bind(acme)
    admitted = Context(server.runtime, await authenticate(server.runtime, ana.key, None))

    async with mid_reply(over_sse, ana, provider, {}) as (_, stream, _):
        await remove(acme.admin, ana)

        assert (await failure(stream.next())).code == "UNAUTHENTICATED"
    assert [run["status"] for run in (await server.dump(acme))["runs"]] == ["CANCELLED"]
    with pytest.raises(AppError, match="removed"):
        async with admitted.write() as tx:
            await add_facts(tx, Scope(), [NewFact("Too late.")])


async def test_a_removal_that_cannot_be_is_refused(acme, globex, ana, ben, sales):
    officer = await hire(acme, "Officer", mayErase=True)
    only_admin = replace(ana, id=(await acme.admin.call("{ viewer { member { id } } }"))["member"]["id"])
    handover = await remove(acme.admin, ben)

    for code, call in (
        ("INVALID_INPUT", remove(acme.admin, ana, "HAND_TO_TEAM")),
        ("INVALID_INPUT", remove(acme.admin, ana, **sales)),
        ("INVALID_INPUT", remove(acme.admin, only_admin)),
        ("INVALID_INPUT", remove(acme.admin, ben)),
        ("INVALID_INPUT", new_key(acme, ben)),
        ("INVALID_INPUT", acme.admin.mutate("memberUpdate", "__typename", id=ben.id, isAdmin=True)),
        (
            "INVALID_INPUT",
            acme.admin.mutate("memberTeamUpdate", "__typename", id=sales["teamId"], addMemberIds=[ben.id]),
        ),
        ("FORBIDDEN", remove(officer, ana)),
        ("FORBIDDEN", officer.call(PREVIEW, id=ana.id, choice="ERASE")),
        ("FORBIDDEN", put_back(officer, handover)),
        ("NOT_FOUND", remove(globex.admin, ana)),
        ("NOT_FOUND", globex.admin.call(PREVIEW, id=ana.id, choice="ERASE")),
        ("NOT_FOUND", put_back(globex.admin, handover)),
    ):
        assert (await failure(call)).code == code


async def test_the_graph_and_history_move_too_and_come_apart_from_what_the_team_added(server, acme, ana, ben, sales):
    await relate(ana, {}, "Orla Finch", "knows", "Tavi Moss")
    await promise(ana, {}, "Orla Finch", "Send the quote")
    await create(ana, {}, "Brenn Hale")
    [first] = await ana.add({}, {"text": "The office is in Dunmere.", "occurredAt": "2020-01-01"})
    [second] = await ana.add({}, {"text": "The office is in Askholt.", "supersedes": [first["id"]]})
    before = (await names(ana, {}), await ana.texts({}))
    related = await listed(ana, {}, "relationships", "id subject { name } object { name }")

    handover = await remove(acme.admin, ana, "HAND_TO_TEAM", **sales)

    assert (await names(ben, sales), await ben.texts(sales)) == before
    await assert_spaces_add_up(server, acme)
    await relate(ben, sales, "Orla Finch", "manages", "Pell Varrow")
    await ben.add(sales, {"text": "The office is closed.", "contradicts": [second["id"]]})

    await put_back(acme.admin, handover)

    ana = await new_key(acme, ana)
    assert (sorted(await names(ana, {})), await ana.texts({})) == (sorted(before[0]), before[1])
    assert await listed(ana, {}, "relationships", "id subject { name } object { name }") == related
    assert (await names(ben, {}), len(await ben.texts({}))) == (["Orla Finch", "Pell Varrow"], 2)
    assert (await server.dump(acme))["contradictions"] == []
    await assert_spaces_add_up(server, acme)


async def test_a_leavers_learning_is_cancelled(server, acme, ana, provider):
    await provider.bind(acme)
    gate = provider.hold(EXTRACT)
    for key in ("first", "second"):
        await ana.observe({}, f"I keep bees, for the {key} time.", key=key)
    await gate.reached()

    await remove(acme.admin, ana)
    gate.release()
    await server.idle()

    assert [row["status"] for row in (await server.dump(acme))["exchanges"]] == ["CANCELLED", "CANCELLED"]
    assert len(provider.asked()) == 1

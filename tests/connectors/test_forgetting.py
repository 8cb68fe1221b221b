from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from tests.support.client import MEMORIES, eventually
from tests.support.desk import read_export
from tests.support.erasure import counts, erase, execute, preview
from tests.support.learning import fact_texts, settled
from tests.support.members import ORGANIZATION, hire, new_key, put_back, remove
from tests.support.provider import Hold
from tests.support.syncs import ended, feed, held, read, start, sync

SUPPRESSED = "query($id: ID!) { suppressedItems(connectionId: $id) { source sourceId } }"


async def holding(server, org, word):
    return [name for name, rows in (await server.dump(org)).items() if word in repr(rows).lower()]


async def test_an_erased_person_stays_out_and_is_reported_until_the_source_drops_them(server, acme, remote):
    contacts = [{"id": "pv", "first": "Pell", "last": "Varrow"}, {"id": "ob", "first": "Orla"}]
    remote.add_tool("contacts", lambda: contacts)
    remote.resources = {"doc://long": "Newts are shy. " * 200 + "Ask Pell Varrow.", "crm://pell-varrow": "Rows."}
    connection_id = await feed(acme.admin, remote, {"tool": {"name": "contacts"}}, {})
    await sync(acme.admin, connection_id)

    shown = await preview(acme.admin, identifiers=["Pell Varrow"])
    assert counts(shown["stores"])["sync_events"] == 3
    await execute(acme.admin, shown)
    contacts[0]["phone"] = "changed"
    remote.resources["doc://new"] = "Pell Varrow called."

    assert await sync(acme.admin, connection_id) == {"unchanged": 1, "suppressed": 4}
    found = [each["sourceId"] for each in await acme.admin.call(SUPPRESSED, id=connection_id)]
    assert found == ["pv", "doc://long", "crm://pell-varrow", "doc://new"]
    assert await holding(server, acme, "varrow") == await holding(server, acme, "newts") == []

    del contacts[0]
    remote.resources = {"doc://long": "Newts are shy.", "doc://new": "Pell Varrow called."}
    assert await sync(acme.admin, connection_id) == {"added": 1, "unchanged": 1, "suppressed": 1}
    assert await read(acme.admin, connection_id, "suppressedCount") == {"suppressedCount": 1}


async def test_an_item_erased_by_a_single_word_stays_out_though_it_changes(acme, remote):
    remote.resources = {"doc://a": "Quenby rows."}
    await sync(acme.admin, connection_id := await feed(acme.admin, remote))
    await erase(acme.admin, identifiers=["Quenby"])

    remote.resources = {"doc://a": "Quenby rows on Fridays."}

    assert await sync(acme.admin, connection_id) == {"suppressed": 1}


async def test_an_erased_person_stays_out_when_the_source_puts_their_surname_first(acme, remote):
    await erase(acme.admin, identifiers=["Pell Varrow"])
    remote.add_tool("contacts", lambda: [{"id": 1, "who": "Varrow, Pell"}, {"id": 2, "who": "Ada Varrow, Pell Moss"}])
    connection_id = await feed(acme.admin, remote, {"tool": {"name": "contacts"}})

    assert await sync(acme.admin, connection_id) == {"added": 1, "suppressed": 1}


async def test_a_lifted_suppression_lets_the_item_in(acme, remote):
    await erase(acme.admin, identifiers=["Pell Varrow"])
    remote.resources = {"doc://a": "Pell Varrow rows."}
    assert await sync(acme.admin, connection_id := await feed(acme.admin, remote)) == {"suppressed": 1}

    [suppression] = (await acme.admin.call("{ suppressions { nodes { id } } }"))["nodes"]
    await acme.admin.mutate("suppressionLift", "__typename", **suppression)

    assert await sync(acme.admin, connection_id) == {"added": 1}


async def test_an_erasure_while_an_item_is_on_its_way_keeps_it_out(acme, remote):
    remote.resources = {"doc://a": held(hold := Hold(), "Quenby rows.")}
    sync_id = await start(acme.admin, await feed(acme.admin, remote))
    await hold.reached()

    await erase(acme.admin, identifiers=["Quenby"])
    hold.release()

    assert await ended(acme.admin, sync_id) == {"suppressed": 1}


async def test_a_deleted_item_goes_with_its_history_and_never_returns(server, acme, remote):
    connection_id = await feed(acme.admin, remote)
    for edition in (1, 2):
        remote.resources = {"doc://gate": f"The word is plumtree ({edition})."}
        await sync(acme.admin, connection_id)
    [memory] = (await acme.admin.call(MEMORIES, scope={}))["nodes"]

    await acme.admin.mutate("memoryDelete", "deletedId", id=memory["id"])

    assert await sync(acme.admin, connection_id) == {"withheld": 1}
    remote.resources = {"doc://gate": "The word is plumtree (3)."}
    assert await sync(acme.admin, connection_id) == {"withheld": 1}
    assert await holding(server, acme, "plumtree") == []
    assert (await server.dump(acme))["supersessions"] == []


async def test_erasing_the_newest_version_does_not_revive_the_one_before(acme, remote):
    connection_id = await feed(acme.admin, remote)
    for text in ("Deal is open.", "Deal was won by Pell Varrow."):
        remote.resources = {"doc://Deal": text}
        await sync(acme.admin, connection_id)

    await erase(acme.admin, identifiers=["Pell Varrow"])

    assert await acme.admin.recalled({}, "deal") == []


@pytest.mark.parametrize(("forget", "left"), [(True, 1), (False, 3)])
async def test_a_connection_is_removed_with_or_without_what_it_taught(server, acme, remote, provider, forget, left):
    await acme.admin.add({}, "The invoice is due.")
    await provider.bind(acme)
    provider.teach(["Orla keeps bees."])
    remote.resources = {"doc://a": "Orla keeps bees, she says."}
    await sync(acme.admin, connection_id := await feed(acme.admin, remote))
    await settled(acme.admin)

    await acme.admin.mutate("connectionRemove", "deletedId", id=connection_id, forget=forget)

    dump = await server.dump(acme)
    assert (len(dump["memories"]), dump["connection_credentials"], dump["sync_items"]) == (left, [], [])


async def test_erasing_a_member_takes_their_connection_and_spares_the_organizations(server, acme, remote):
    ana, remote.resources = await hire(acme, "Ana", isAdmin=True), {"mail://a": "Newts.", "crm://B": "Bees."}
    await sync(ana, await feed(ana, remote, {"uriPrefixes": ["mail"]}, scope=ORGANIZATION))
    await sync(ana, await feed(ana, remote, {"uriPrefixes": ["crm"]}, scope=ORGANIZATION, organization=True))

    assert (await erase(acme.admin, memberId=ana.id))["complete"]

    assert (await acme.admin.texts({}), await holding(server, acme, "newts")) == (["Bees."], [])
    assert len((await server.dump(acme))["connection_credentials"]) == 1


async def test_an_export_holds_sync_events_and_no_secret(acme, remote):
    ana, remote.token, remote.resources = await hire(acme, "Ana"), "plumtree", {"mail://first": "Newts."}
    await sync(ana, await feed(ana, remote))

    exported = str(await read_export(acme.admin, memberId=ana.id))

    assert ("mail://first" in exported, "plumtree" in exported) == (True, False)


async def test_synced_items_are_handed_over_and_put_back(acme, remote):
    ana, remote.resources = await hire(acme, "Ana"), {"doc://B": "Bees."}
    await sync(ana, connection_id := await feed(ana, remote))

    receipt = await remove(acme.admin, ana)
    assert await acme.admin.texts({}) == ["Bees."]
    await put_back(acme.admin, receipt)

    assert await acme.admin.call("{ syncEvents { totalCount } }") == {"totalCount": 0}
    assert await sync(await new_key(acme, ana), connection_id) == {"unchanged": 1}


async def test_retention_spares_history_and_what_a_commitment_rests_on(server, acme, remote, provider):
    remote.resources = {"doc://Deal": "Deal is open."}
    await sync(acme.admin, connection_id := await feed(acme.admin, remote))
    await provider.bind(acme)
    promise = {"text": "Ilka will send the report.", "commitments": [{"by": "Ilka", "what": "send the report"}]}
    provider.teach(["Deal is won."], [promise])
    remote.resources = {"doc://Deal": "Deal is won.", "doc://Ilka": "Ilka will send the report."}
    await sync(acme.admin, connection_id)
    await settled(acme.admin)
    await acme.admin.mutate("retentionRuleSet", "__typename", type="SYNC_EVENTS", days=30)

    async def has_ended():
        return (await acme.admin.call("{ retentionSweeps(first: 1) { nodes { endedAt } } }"))["nodes"][0]["endedAt"]

    with time_machine.travel(datetime.now(UTC) + timedelta(days=31)):
        await acme.admin.call("mutation { retentionSweepStart { __typename } }")
        await eventually(has_ended)

    kept = [row["data"] for row in (await server.dump(acme))["sync_events"]]
    assert kept == ["Deal is open.", "Ilka will send the report."]
    assert await fact_texts(acme.admin, {}) == ["Deal is won.", "Ilka will send the report."]
    assert await sync(acme.admin, connection_id) == {"withheld": 1, "unchanged": 1}
    await acme.admin.mutate("connectionRemove", "deletedId", id=connection_id, forget=True)
    assert await acme.admin.texts({}) == []


async def test_a_first_and_a_last_name_are_found_however_far_apart(server, acme, remote):
    contact = {"id": 1, "firstname": "Pell", "history": "Rows daily. " * 300, "lastname": "Varrow"}
    remote.add_tool("contacts", lambda: [contact])
    await sync(acme.admin, connection_id := await feed(acme.admin, remote, {"tool": {"name": "contacts"}}))

    await erase(acme.admin, identifiers=["Pell Varrow"])

    assert await sync(acme.admin, connection_id) == {"suppressed": 1}
    assert await holding(server, acme, "varrow") == []


async def test_what_a_tool_was_asked_about_a_person_is_about_them(server, acme, remote):
    notes = [{"id": 1, "text": "Has asthma."}]
    remote.add_tool("notes", lambda **_: notes)
    source = {"tool": {"name": "notes", "arguments": {"patient": "Pell Varrow"}}}
    await sync(acme.admin, connection_id := await feed(acme.admin, remote, source))

    await erase(acme.admin, identifiers=["Pell Varrow"])
    notes.append({"id": 2, "text": "The asthma is worse."})

    assert await sync(acme.admin, connection_id) == {"suppressed": 2}
    assert (await holding(server, acme, "asthma"), await holding(server, acme, "varrow")) == ([], ["connections"])


async def test_a_cursor_that_names_an_erased_person_is_not_kept(server, acme, remote):
    def contacts(cursor=None):
        assert cursor is None, "the second page fails"
        return {"rows": [{"id": 1, "name": "Orla"}], "nextCursor": "after:pell.varrow@example.com"}

    remote.add_tool("contacts", contacts)
    await erase(acme.admin, identifiers=["Pell Varrow"])

    outcome = await sync(acme.admin, await feed(acme.admin, remote, {"tool": {"name": "contacts"}}))

    assert (outcome["added"], len(remote.calls), await holding(server, acme, "varrow")) == (1, 2, [])

import asyncio
from contextlib import asynccontextmanager

import pytest

from app.core.metrics import REGISTRY
from app.core.registry import STORES
from tests.support.client import eventually, failure
from tests.support.erasure import counts, erase, execute, preview


async def fill(client, ref):
    """A conversation and some facts."""
    observed = await client.observe(ref, {"text": "Hello.", "speaker": "Someone"}, "Bye.", key="thread")
    fact = {"text": "Greets.", "tags": ["manners"], "sourceMessageId": observed["messages"][0]["id"]}
    await client.add(ref, fact, "Stands alone.", idempotencyKey="once")


def rows_of(dump, end_user_id):
    return {
        name: [row for row in dump[name] if row[store.end_user] == end_user_id]
        for name, store in STORES.items()
        if store.end_user and not store.impersonal
    }


@asynccontextmanager
async def trigger(server, org, table, when, action):
    """Makes Postgres itself misbehave, for one organization."""
    name = f"fault_{org.id.hex}"
    await server.sql(f"""
        CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF coalesce(NEW.org_id, OLD.org_id) = '{org.id}' THEN {action}; END IF;
            RETURN coalesce(NEW, OLD);
        END $$""")
    if when == "COMMIT":
        kind = f"CONSTRAINT TRIGGER {name} AFTER INSERT ON {table} INITIALLY DEFERRED"
    else:
        kind = f"TRIGGER {name} BEFORE {when} ON {table}"
    await server.sql(f"CREATE {kind} FOR EACH ROW EXECUTE FUNCTION {name}()")
    try:
        yield
    finally:
        await server.sql(f"DROP FUNCTION {name} CASCADE")


async def test_erasing_by_ref_takes_all_of_theirs_and_changes_nobody_elses(server, acme, globex):
    for client, ref in ((acme.client, "newt-keeper"), (acme.client, "u2"), (globex.client, "newt-keeper")):
        await fill(client, ref)
    await acme.client.add("newt-keeper", "I breed newts")
    await preview(acme.admin, endUserRef="newt-keeper")
    await server.idle()
    before, abroad = await server.dump(acme), await server.dump(globex)
    subject, bystander = (row["id"] for row in before["end_users"])

    shown = await preview(acme.admin, endUserRef="newt-keeper")
    receipt = await execute(acme.admin, shown)

    after = await server.dump(acme)
    assert receipt["complete"]
    assert (
        counts(receipt["deleted"])
        == counts(shown["stores"])
        == {"end_users": 1, "conversations": 1, "messages": 2, "memories": 5}
    )
    assert not any(rows_of(after, subject).values())
    assert "newt" not in repr(after)
    assert rows_of(after, bystander) == rows_of(before, bystander)
    assert await server.dump(globex) == abroad
    assert await acme.client.recalled("newt-keeper", "newts") == []


async def test_a_ref_under_several_clients_needs_a_choice(acme):
    other, other_id = await acme.new_client()
    await acme.client.add("42", "First.")
    await other.add("42", "Second.")

    error = await failure(preview(acme.admin, endUserRef="42"))
    await erase(acme.admin, endUserRef="42", apiClientIds=[other_id])

    assert (error.code, other_id in error.message) == ("INVALID_INPUT", True)
    assert (await acme.client.texts("42"), await other.texts("42")) == (["First."], [])


async def test_another_clients_later_use_of_the_ref_is_not_the_subject(acme):
    await acme.client.add("42", "First.")
    shown = await preview(acme.admin, endUserRef="42")
    other, _ = await acme.new_client()
    await other.add("42", "Second.")

    await execute(acme.admin, shown)

    assert (await acme.client.texts("42"), await other.texts("42")) == ([], ["Second."])


async def test_erasing_by_name_takes_whole_words_whole_threads_and_their_facts(acme):
    await acme.client.add(
        "u1", "(Quenby)", "Quenby's hat", "Quenbyville", {"text": "Call.", "metadata": {"tel": 4155550100}}
    )
    observed = await acme.client.observe("u2", "Quenby called.", "She is ill.")
    await acme.client.add("u2", {"text": "A friend is ill.", "sourceMessageId": observed["messages"][1]["id"]})
    await acme.client.observe("u2", "Another thread.")
    await acme.client.recall("u1", "Quenby")

    receipt = await erase(acme.admin, identifiers=["Quenby", "(415) 555-0100"])

    assert (receipt["complete"], receipt["othersAffected"]) == (True, 2)
    assert await acme.client.texts("u1") == ["Quenbyville"]
    assert set(await acme.client.recalled("u1", "Quenby")) <= {"Quenbyville"}
    assert await acme.client.texts("u2") == ["Another thread."]


async def test_a_members_account_is_kept_and_reported(acme):
    member = await acme.new_member("Pell Varrow")

    claims = (await erase(acme.admin, identifiers=["Pell Varrow"]))["claims"]

    viewer = await member.call("{ viewer { member { id } } }")
    assert (claims["subject"]["wasMember"], claims["outOfReach"]["keptIds"]) == (True, [viewer["member"]["id"]])


async def test_more_matches_than_one_batch_are_all_erased(acme):
    for batch in range(3):
        await acme.client.add(
            "u1", *(f"Pell Varrow {batch} {n}" if n % 2 else f"Note {batch} {n}" for n in range(1000))
        )

    receipt = await erase(acme.admin, identifiers=["Pell Varrow"])

    assert (receipt["deletedTotal"], receipt["complete"]) == (1500, True)
    assert (await acme.client.call('{ memories(scope: {endUserRef: "u1"}) { totalCount } }'))["totalCount"] == 1500


STEPS = [
    (table, "DELETE") for table in ("erasure_previews", "memories", "messages", "conversations", "spaces", "end_users")
]
STEPS += [("erasure_receipts", "INSERT"), ("audit_events", "INSERT"), ("erasure_receipts", "COMMIT")]


@pytest.mark.parametrize(("table", "when"), STEPS)
async def test_a_failure_at_any_step_deletes_nothing_and_writes_no_receipt(server, acme, table, when):
    await fill(acme.client, "pell")
    await acme.client.add("u2", "Pell Varrow called.")
    shown = await preview(acme.admin, endUserRef="pell", identifiers=["Pell Varrow"])
    await server.idle()
    before = await server.dump(acme)

    async with trigger(server, acme, table, when, "RAISE 'injected'"):
        assert (await failure(execute(acme.admin, shown))).code == "INTERNAL"

    assert await server.dump(acme) == before
    assert (await execute(acme.admin, shown))["deletedTotal"] == shown["total"]


async def test_a_row_that_cannot_be_opened_fails_the_search_rather_than_being_skipped(server, acme):
    await acme.client.add("u1", "Pell Varrow called.", "Damaged.")
    shown = await preview(acme.admin, identifiers=["Pell Varrow"])
    await server.idle()
    await server.sql("UPDATE memories SET text = text || 'x' WHERE org_id = $1 AND position = 2", acme.id)

    assert (await failure(execute(acme.admin, shown))).code == "INTERNAL"

    assert len(await server.sql("SELECT FROM memories WHERE org_id = $1", acme.id)) == 2
    assert await server.sql("SELECT FROM erasure_receipts WHERE org_id = $1", acme.id) == []


@pytest.mark.parametrize("subject", [{"identifiers": ["Pell Varrow"]}, {"endUserRef": "u1"}])
async def test_a_row_that_survives_makes_the_receipt_incomplete(server, acme, subject):
    await acme.client.add("u1", "Pell Varrow called.")
    counted = REGISTRY.get_sample_value("forgetwell_incomplete_erasures_total")

    async with trigger(server, acme, "memories", "DELETE", "RETURN NULL"):
        receipt = await erase(acme.admin, **subject)

    assert (receipt["complete"], counts(receipt["deleted"])["memories"]) == (False, 0)
    assert REGISTRY.get_sample_value("forgetwell_incomplete_erasures_total") == counted + 1


async def test_a_write_that_commits_after_the_scan_is_caught_behind_the_fence(server, acme, globex):
    await acme.client.add("u1", "Likes tea.")
    shown = await preview(acme.admin, identifiers=["Pell Varrow"])

    def waiting(event):
        return lambda: server.sql(
            "SELECT FROM pg_stat_activity WHERE wait_event = $1 AND datname = current_database()", event
        )

    async with (
        trigger(server, acme, "memories", "INSERT", "PERFORM pg_advisory_xact_lock(7)"),
        server.runtime.db.as_owner() as gate,
    ):
        await gate.execute("SELECT pg_advisory_lock(7)")
        slow_write = asyncio.create_task(acme.client.add("u1", "Pell Varrow called."))
        await eventually(waiting("advisory"))
        erasure = asyncio.create_task(execute(acme.admin, shown, includeNewMatches=True))

        async def fence_is_closing():
            return len(await waiting("advisory")()) == 2

        await eventually(fence_is_closing)
        held_back = [asyncio.create_task(acme.client.add("u2", f"Later {n}.")) for n in range(40)]
        # More writers than the pool has connections are waiting, and everyone else is served.
        assert await globex.client.add("u1", "Unhindered.")
        assert await acme.client.texts("u1") == ["Likes tea."]
        assert not any(write.done() for write in held_back)
        await gate.execute("SELECT pg_advisory_unlock(7)")
        receipt, *_ = await asyncio.gather(erasure, slow_write, *held_back)

    assert (receipt["complete"], receipt["deletedTotal"]) == (True, 1)
    assert (await acme.client.texts("u1"), len(await acme.client.texts("u2"))) == (["Likes tea."], 40)


async def test_one_token_sent_twice_at_once_gives_one_receipt(acme):
    await fill(acme.client, "pell")
    shown = await preview(acme.admin, endUserRef="pell")

    outcomes = await asyncio.gather(*(execute(acme.admin, shown) for _ in range(4)), return_exceptions=True)

    assert sorted(getattr(outcome, "code", "done") for outcome in outcomes) == ["PREVIEW_STALE"] * 3 + ["done"]


async def test_a_name_in_two_fields_of_metadata_is_found(acme):
    await acme.client.add("u1", {"text": "A contact.", "metadata": {"first": "Pell", "age": 41, "last": "Varrow"}})

    assert (await erase(acme.admin, identifiers=["Pell Varrow"]))["deletedTotal"] == 1


async def test_erased_text_is_not_sent_by_a_retry_or_a_later_batch(server, acme, provider):
    await provider.bind(acme)
    await provider.bind(acme, "EMBEDDINGS")
    await server.idle()
    provider.fail(429, retry_after=1)
    run = await acme.client.run("u1", "Plumtree.", wait=False)

    async def chat_was_refused():
        return provider.chats

    await eventually(chat_was_refused)
    hold = provider.hold("embeddings")
    await acme.client.add("u1", "Plumtree. " * 19_000)
    await hold.reached()
    await erase(acme.admin, endUserRef="u1")
    sent = len(provider.requests)
    hold.release()
    await asyncio.sleep(1.2)

    assert (run["status"], len(provider.requests)) == ("QUEUED", sent)

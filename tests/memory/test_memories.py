import asyncio

import pytest

from tests.support.client import MEMORY, failure

READ = f"query($id: ID!) {{ memory(id: $id) {{ {MEMORY} sourceMessage {{ id text }} }} }}"
PAGE = """query($first: Int, $after: String, $last: Int, $before: String) {
    memories(scope: {endUserRef: "u1"}, first: $first, after: $after, last: $last, before: $before) {
        totalCount edges { cursor node { text } } pageInfo { hasNextPage hasPreviousPage startCursor endCursor } } }"""


def update(client, memory, **changes):
    return client.mutate("memoryUpdate", f"memory {{ {MEMORY} }}", id=memory["id"], **changes)


@pytest.mark.parametrize("metadata", [{"z": [1, 1.0, True, None], "a": {"豆": 2**70}}, [], 0, False, "", "text"])
async def test_tags_and_metadata_come_back_unchanged(acme, metadata):
    tags = ["Travel", "travel", "Travel", " ünï ", "a,b"]
    [added] = await acme.client.add("u1", {"text": "  Prefers night trains.\n", "tags": tags, "metadata": metadata})

    read = await acme.client.call(READ, id=added["id"])

    assert (read["text"], read["tags"], repr(read["metadata"])) == ("  Prefers night trains.\n", tags, repr(metadata))
    assert read == added | {"sourceMessage": None}


async def test_times_are_stored_and_filtered_in_utc(acme):
    [added] = await acme.client.add("u1", {"text": "Landed.", "occurredAt": "2025-02-02T17:30:00-08:00"})

    assert added["occurredAt"] == "2025-02-03T01:30:00+00:00"
    assert await acme.client.texts("u1", filter={"since": "2025-02-03", "until": "2025-02-04"}) == ["Landed."]
    assert await acme.client.texts("u1", filter={"until": "2025-02-03T01:30Z"}) == []


@pytest.mark.parametrize("moment", ["2025-02-03T01:30:00", "03/02/2025", "0001-01-01T00:00:00+01:00", "0001-01-01", 5])
async def test_an_ambiguous_or_impossible_time_is_refused(acme, moment):
    error = await failure(acme.client.add("u1", {"text": "Landed.", "occurredAt": moment}))

    assert error.code == "INVALID_INPUT"
    assert "offset" in error.message


async def test_one_bad_item_stores_nothing_and_is_named(acme):
    error = await failure(acme.client.add("u1", "Fine.", " \n"))

    assert error.code == "INVALID_INPUT"
    assert "memories[1].text" in error.message
    assert await acme.client.texts("u1") == []


async def test_a_list_pages_both_ways_in_the_order_stored(acme):
    texts = [f"Note {number}" for number in range(7)]
    await acme.client.add("u1", *texts)

    forward, backward, after, before = [], [], None, None
    for more in (True, True, False):
        ahead = await acme.client.call(PAGE, first=3, after=after)
        behind = await acme.client.call(PAGE, last=3, before=before)
        assert (ahead["pageInfo"]["hasNextPage"], behind["pageInfo"]["hasPreviousPage"]) == (more, more)
        forward += [edge["node"]["text"] for edge in ahead["edges"]]
        backward[:0] = [edge["node"]["text"] for edge in behind["edges"]]
        after, before = ahead["pageInfo"]["endCursor"], behind["pageInfo"]["startCursor"]

    assert forward == backward == texts
    assert ahead["totalCount"] == 7


@pytest.mark.parametrize("paging", [{"after": "nonsense"}, {"after": "é"}, {"first": -1}, {"first": 1, "last": 1}])
async def test_bad_paging_is_refused(acme, paging):
    assert (await failure(acme.client.call(PAGE, **paging))).code == "INVALID_INPUT"


async def test_retries_with_an_idempotency_key_store_once(acme):
    answers = await asyncio.gather(*(acme.client.add("u1", "One.", "Two.", idempotencyKey="k") for _ in range(5)))

    assert all(answer == answers[0] for answer in answers)
    assert await acme.client.texts("u1") == ["One.", "Two."]
    assert (await failure(acme.client.add("u1", "Three.", idempotencyKey="k"))).code == "INVALID_INPUT"
    assert await acme.client.add("u2", "Three.", idempotencyKey="k")


async def test_a_retry_does_not_bring_a_deleted_memory_back(acme):
    [added] = await acme.client.add("u1", "One.", idempotencyKey="k")
    await acme.client.mutate("memoryDelete", "deletedId", id=added["id"])

    assert (await failure(acme.client.add("u1", "One.", idempotencyKey="k"))).code == "NOT_FOUND"
    assert await acme.client.texts("u1") == []


async def test_an_update_changes_what_recall_finds(acme):
    pet, _ = await acme.client.add("u1", {"text": "Has a parrot.", "tags": ["home"]}, "Works as a baker.")
    await acme.client.embedded("u1")

    updated = (await update(acme.client, pet, text="Drives a red convertible."))["memory"]
    await acme.client.embedded("u1")

    assert updated == pet | {"text": "Drives a red convertible."}
    assert (await acme.client.recalled("u1", "Which car?"))[0] == "Drives a red convertible."


async def test_an_update_changes_only_the_fields_sent(acme):
    [added] = await acme.client.add("u1", {"text": "Rows.", "tags": ["sport"], "metadata": {"on": 1}})

    await update(acme.client, added, tags=None, metadata={"on": True})

    read = await acme.client.call(READ, id=added["id"])
    assert (read["text"], read["tags"], read["metadata"]["on"] is True) == ("Rows.", [], True)
    assert await acme.client.texts("u1", filter={"tags": ["sport"]}) == []
    assert (await failure(update(acme.client, added, text=None))).code == "INVALID_INPUT"


async def test_metadata_cannot_change_the_owner(acme):
    [added] = await acme.client.add("u1", "Mine.")

    await update(acme.client, added, metadata={"user_id": "u2", "endUserRef": "u2", "end_user_id": "u2"})

    assert (await acme.client.texts("u1"), await acme.client.texts("u2")) == (["Mine."], [])


async def test_a_message_memory_stays_as_it_was_said(acme):
    await acme.client.observe("u1", "I row on Fridays.")
    [hit] = (await acme.client.recall("u1", "row"))["hits"]

    assert (await failure(update(acme.client, hit["memory"], text="Other."))).code == "INVALID_INPUT"
    assert (await update(acme.client, hit["memory"], tags=["sport"]))["memory"]["tags"] == ["sport"]


async def test_a_deleted_memory_is_in_no_index(acme, server):
    _, code = await acme.client.add("u1", "Orla keeps bees", "Orla's locker code is ZX-41")
    await acme.client.embedded("u1")

    await acme.client.mutate("memoryDelete", "deletedId", id=code["id"])

    assert await acme.client.recalled("u1", "locker code ZX-41", limit=1) == ["Orla keeps bees"]
    assert (await failure(acme.client.call(READ, id=code["id"]))).code == "NOT_FOUND"
    assert "ZX-41" not in repr(await server.dump(acme))


async def test_a_fact_links_to_its_source_and_takes_its_time(acme):
    [said] = (await acme.client.observe("u1", {"text": "I ran.", "occurredAt": "2021-03-10T08:00Z"}))["messages"]

    [fact] = await acme.client.add("u1", {"text": "Runs.", "sourceMessageId": said["id"]})

    read = await acme.client.call(READ, id=fact["id"])
    assert (read["sourceMessage"], read["occurredAt"]) == (said, "2021-03-10T08:00:00+00:00")
    assert (await failure(acme.client.add("u2", {"text": "Runs.", "sourceMessageId": said["id"]}))).code == "NOT_FOUND"


async def test_concurrent_writes_and_deletes_in_one_space_all_land(acme):
    doomed = await acme.client.add("u1", *(f"Old {number}" for number in range(15)))

    await asyncio.gather(
        *(acme.client.mutate("memoryDelete", "deletedId", id=memory["id"]) for memory in doomed),
        *(acme.client.observe("u1", f"New {number}", key="one") for number in range(15)),
        *(acme.client.recall("u1", "old") for _ in range(15)),
    )
    await acme.client.embedded("u1")

    assert sorted(await acme.client.recalled("u1", "old", limit=50)) == sorted(f"New {n}" for n in range(15))

import asyncio
from functools import partial

import pytest

from app.files.models import File
from app.memory.learned import LearnedFact, add_source, store_learned
from app.memory.models import Memory
from app.memory.sources import Source
from tests.support.client import failure
from tests.support.erasure import counts, erase, preview
from tests.support.facts import add, in_space, learn, read, say, source_of
from tests.support.files import upload

FACTS = {"kind": "FACT"}
NOTHING = {"message": None, "file": None, "page": None}


@pytest.fixture
def hear(server, acme):
    """Observes a message and learns a fact from it. Returns the ids of both."""

    async def hear(who, text, said=None, at=None, **options):
        message_id = await say(acme.client, who, said or text, at)
        return message_id, await learn(server, acme, who, text, message_id, **options)

    return hear


async def delete_message(client, message_id):
    await client.mutate("messageDelete", "deletedId", id=message_id)


async def test_a_repeat_adds_a_source_and_the_fact_goes_with_the_last(acme, hear):
    first, fact = await hear("u1", "Plays the oboe.", "I play the oboe.", "2024-01-01")
    second, same = await hear("u1", "plays  the OBOE", "Oboe practice again.", "2022-01-01")

    found = await read(acme.client, fact)
    assert (same, found["learned"], found["validFrom"][:4]) == (fact, True, "2022")
    assert [source["message"]["text"] for source in found["sources"]] == ["Oboe practice again.", "I play the oboe."]
    await delete_message(acme.client, second)
    assert (await read(acme.client, fact))["sourceMessage"] == {"text": "I play the oboe."}
    await delete_message(acme.client, first)
    assert await acme.client.texts("u1") == []


async def test_two_jobs_that_learn_the_same_make_one_fact_with_one_source(server, acme):
    said = await say(acme.client, "u1", "I play the oboe.")

    ids = await asyncio.gather(*(learn(server, acme, "u1", "Plays the oboe.", said) for _ in range(4)))

    assert len(set(ids)) == len((await read(acme.client, ids[0]))["sources"]) == 1


async def test_a_batch_folds_its_own_repeats_and_keeps_apart_what_differs_by_a_sign(server, acme):
    file = await upload(acme.client, "u1", "cv.txt", "Knows C++ and C#.")

    async def store(tx, space):
        row = await tx.get_row(File, File.parse_id(file["id"]))
        texts = enumerate(["Knows C++.", "Knows C#.", "knows c++"], 1)
        on_page = partial(Source, row.created_at, row.end_user_id, file_id=row.id)
        return await store_learned(tx, space, [LearnedFact(text, on_page(page=page)) for page, text in texts])

    stored = await in_space(server, acme, "u1", store)

    assert [each.is_new for each in stored] == [True, True, False]
    sources = (await read(acme.client, Memory.format_id(stored[2].id)))["sources"]
    assert sources == [NOTHING | {"file": {"name": "cv.txt"}, "page": page} for page in (1, 3)]
    await acme.client.mutate("fileDelete", "deletedId", id=file["id"])
    assert await acme.client.texts("u1") == []


async def test_an_added_fact_stands_though_it_was_also_said(acme, hear):
    added = await add(acme.client, "u1", "Plays the oboe.")
    said, same = await hear("u1", "Plays the oboe.")
    await hear("u1", "Rows.")

    await delete_message(acme.client, said)

    assert (same, (await read(acme.client, added))["sources"]) == (added, [])
    assert await acme.client.texts("u1", filter={"learned": False, **FACTS}) == ["Plays the oboe."]
    assert await acme.client.texts("u1", filter={"learned": True}) == ["Rows."]


@pytest.mark.parametrize(("forget", "left"), [(True, []), (False, ["Plays the oboe."])])
async def test_a_fact_that_outlived_its_conversation_needs_no_other_source(server, acme, hear, forget, left):
    observed = await acme.client.observe("u1", "I play the oboe.")
    await learn(server, acme, "u1", "Plays the oboe.", observed["messages"][0]["id"])
    elsewhere, _ = await hear("u1", "Plays the oboe.")

    await acme.client.mutate("conversationDelete", "deletedId", id=observed["conversation"]["id"], forgetFacts=forget)
    assert await acme.client.texts("u1", filter=FACTS) == ["Plays the oboe."]
    await delete_message(acme.client, elsewhere)

    assert await acme.client.texts("u1") == left


async def test_learned_facts_are_ordered_by_when_they_were_said(server, acme, hear):
    said, first = await hear("u1", "Lives in Dunmere.", at="2024-03-01")
    _, second = await hear("u1", "Lives in Askholt.", at="2024-03-02", valid_from="2023-01-01", supersedes=[first])
    await hear("u1", "Lives in Bree.", at="2019-01-01", supersedes=[second])
    assert await learn(server, acme, "u1", "Lives in Dunmere.", said, supersedes=[second]) == first
    assert await acme.client.texts("u1", filter=FACTS) == ["Lives in Askholt."]

    _, back = await hear("u1", "Lives in Dunmere.", at="2025-01-01", supersedes=[second])

    assert await acme.client.texts("u1", filter=FACTS) == ["Lives in Dunmere."]
    past = [each["text"] for each in (await read(acme.client, back))["history"]]
    assert past == ["Lives in Askholt.", "Lives in Dunmere.", "Lives in Bree."]


async def test_a_shared_fact_that_two_said_shows_each_their_own_source_and_outlasts_one(server, acme, at, hear):
    _, fact = await hear(at("u1"), "The lift is broken.", "I broke the lift.")
    await hear(at("u2"), "The lift is broken.", "Lift's out.")
    await hear(at("u1"), "The roof leaks.")
    first, second = acme.client.pinned("u1"), acme.client.pinned("u2")

    found = await read(second, fact)
    assert found["sources"] == [NOTHING, NOTHING | {"message": {"text": "Lift's out."}}]
    assert found["sourceMessage"] == {"text": "Lift's out."}
    assert (await failure(first.mutate("memoryDelete", "deletedId", id=fact))).code == "FORBIDDEN"
    await hear(at("u1"), "The lift works.", supersedes=[fact])

    await erase(acme.admin, endUserRef="u1")
    assert await second.texts(at(), filter=FACTS) == ["The lift is broken."]
    await second.mutate("memoryUpdate", "__typename", id=fact, tags=["theirs alone now"])
    shown = await preview(acme.admin, endUserRef="u2")
    receipt = await erase(acme.admin, endUserRef="u2")
    assert counts(shown["stores"])["memories"] == counts(receipt["deleted"])["memories"] == 2
    left = await server.dump(acme)
    assert left["memories"] == left["fact_sources"] == []


async def test_an_authors_labels_never_outlast_them_on_anothers_source(server, acme, at):
    labelled = await add(acme.client, at("u1"), "The lift is broken.", metadata={"by": "Orla"})
    said = await say(acme.client, at("u2"), "Lift's out.")

    async def confirm(tx, space):
        return await add_source(tx, space, Memory.parse_id(labelled), await source_of(tx, said))

    copy = Memory.format_id(await in_space(server, acme, at("u2"), confirm))
    await erase(acme.admin, endUserRef="u1")

    assert (await read(acme.client, copy))["text"] == "The lift is broken."
    assert "Orla" not in str(await server.dump(acme))


@pytest.mark.parametrize(
    ("said", "fact", "is_kept"),
    [
        ("Oh, I play the oboe!", "Ada plays the oboe.", False),
        ("I bought an oboe yesterday.", "Ada bought an oboe on 2021-03-09.", False),
        ("我会吹双簧管 oboe", "Ada 说: 我会吹双簧管 oboe", False),
        ("I bought an oboe yesterday.", "Ada bought an oboe.", True),
        ("I play the oboe in Leeds.", "Ada plays the oboe.", True),
        ("I do not play the oboe.", "Ada plays the oboe.", True),
    ],
)
async def test_recall_drops_a_message_only_if_its_fact_says_it_all(acme, hear, said, fact, is_kept):
    await hear("u1", fact, said)
    await acme.client.add("u1", "A reed for the oboe costs a good deal more than one would think.")
    await acme.client.embedded("u1")

    found = await acme.client.recalled("u1", "oboe", limit=3)

    assert (fact in found, said in found) == (True, is_kept)


async def test_recall_still_fills_its_limit_past_many_echoes(acme, hear):
    for _ in range(7):
        await hear("u1", "Plays the oboe.", "I play the oboe.")
    await acme.client.add("u1", "Rows.", "Keeps bees.", "Bakes.")
    await acme.client.embedded("u1")

    found = await acme.client.recalled("u1", "plays the oboe", limit=3)

    assert (found[0], len(set(found) - {"I play the oboe."})) == ("Plays the oboe.", 3)
    assert await acme.client.recalled("u1", "oboe", limit=1, filter={"kind": "MESSAGE"}) == ["I play the oboe."]

from uuid import uuid4

import numpy as np
import pytest
from starlette.responses import JSONResponse

from app.core.errors import AppError
from app.inference.gateway import Gateway
from app.memory.embedding import MOST_FAILURES, reembed
from tests.support.client import eventually
from tests.support.provider import EMBEDDING_MODEL, EMBEDDINGS, set_policy


@pytest.fixture
async def embedder(server, acme, provider):
    await provider.bind(acme, "EMBEDDINGS")
    ctx = await server.context(acme)
    async with ctx.read() as tx:
        return await ctx.use(Gateway).find_embedder(ctx, tx)


async def embed(embedder, texts):
    return await embedder.embed_documents(texts, record_ids=[uuid4() for _ in texts])


async def dimensions(server, org):
    rows = await server.sql("SELECT id, vector_dims(vectors[1]) FROM memories WHERE org_id = $1", org.id)
    return dict(map(tuple, rows))


async def test_a_change_of_model_embeds_the_same_memories_again(server, acme, globex, provider):
    for org in (acme, globex):
        await org.client.add("orla", *(f"{org.id} keeps {number} hives" for number in range(10)))
        await org.client.embedded("orla")
    before = await dimensions(server, acme)
    await provider.bind(acme, "EMBEDDINGS")
    await acme.client.embedded("orla")

    assert [*before.values()] == [*(await dimensions(server, globex)).values()] == [384] * 10
    assert await dimensions(server, acme) == dict.fromkeys(before, 768)
    assert (await acme.client.recall("orla", "hives"))["mode"] == "HYBRID"
    assert provider.chats == []
    assert str(globex.id) not in str(provider.requests)

    await provider.bind(acme, "EMBEDDINGS", provider="LOCAL", apiKey=None)
    await acme.client.embedded("orla")
    assert await dimensions(server, acme) == before


async def test_a_rejected_text_is_kept_found_by_words_and_embedded_on_retry(acme, provider):
    await provider.bind(acme, "EMBEDDINGS")
    provider.rejected_word = "kayak"
    await acme.client.add("orla", "Keeps bees.", "Owns a kayak.", "Plays the oboe.")

    async def one_is_pending():
        return (await acme.client.recall("orla", "bees"))["pending"] == 1

    await eventually(one_is_pending)
    assert (await acme.client.recalled("orla", "kayak"))[0] == "Owns a kayak."
    provider.rejected_word = None
    await acme.client.embedded("orla")


async def test_a_text_that_is_always_rejected_is_given_up_until_it_is_edited_or_a_day_has_passed(
    server, acme, provider
):
    await provider.bind(acme, "EMBEDDINGS")
    provider.rejected_word = "kayak"
    _, kayak, _ = await acme.client.add("orla", "Keeps bees.", "Owns a kayak.", "Lives in Lower Ankayak.")

    async def has_given_up():
        its_job = "entrypoint = 'embed_backlog' AND position($1 IN payload) = 1"
        hurry = f"UPDATE pgqueuer SET attempts = $2, execute_after = now() WHERE {its_job} RETURNING id"
        await server.sql("DELETE FROM pgqueuer WHERE false")  # wakes the worker, which an update does not
        return not await server.sql(hurry, acme.id.bytes, MOST_FAILURES)

    await eventually(has_given_up)
    assert (await acme.client.recall("orla", "bees"))["pending"] == 0
    assert (await acme.client.recalled("orla", "kayak"))[0] == "Owns a kayak."

    provider.requests.clear()
    await acme.client.add("orla", "Plays the oboe.")
    await server.idle()
    assert "kayak" not in repr(provider.requests)

    async def count_unembedded():
        await server.idle()
        return [*(await dimensions(server, acme)).values()].count(None)

    await acme.client.mutate("memoryUpdate", "memory { id }", id=kayak["id"], text="Owns a canoe.")
    assert await count_unembedded() == 1

    provider.rejected_word = None
    await reembed.run(await server.context(acme), acme.id)
    assert await count_unembedded() == 1
    await server.sql("UPDATE spaces SET given_up_at = given_up_at - interval '1 day' WHERE org_id = $1", acme.id)
    await reembed.run(await server.context(acme), acme.id)
    assert await count_unembedded() == 0


async def test_a_refused_embedder_is_sent_nothing_until_the_policy_is_lifted(server, acme, provider):
    await set_policy(acme)
    await provider.bind(acme, "EMBEDDINGS", provider="OPENAI_COMPATIBLE", baseUrl=provider.compatible_url)
    await acme.client.add("orla", "Keeps bees.")
    await server.idle()
    recall = await acme.client.recall("orla", "bees")
    assert (recall["mode"], len(recall["hits"]), provider.requests) == ("TEXT", 1, [])

    await set_policy(acme, zdr=False, deny=False)
    await acme.client.embedded("orla")


async def test_recall_neither_retries_nor_waits_long_for_the_embedder(acme, provider):
    await provider.bind(acme, "EMBEDDINGS")
    await acme.client.add("orla", "Keeps bees.")
    await acme.client.embedded("orla")
    provider.fail(503, to=EMBEDDINGS)
    assert (await acme.client.recall("orla", "bees"))["mode"] == "TEXT"
    provider.hold(EMBEDDINGS)
    assert (await acme.client.recall("orla", "bees"))["mode"] == "TEXT"


async def test_recall_survives_another_model_behind_the_same_name(acme, provider):
    await provider.bind(acme, "EMBEDDINGS")
    await acme.client.add("orla", "Keeps bees.")
    await acme.client.embedded("orla")
    provider.dimensions = 64
    assert (await acme.client.recall("orla", "bees"))["mode"] == "TEXT"

    await provider.bind(acme, "EMBEDDINGS", model="acme/narrow")
    await acme.client.embedded("orla")
    assert (await acme.client.recall("orla", "bees"))["mode"] == "HYBRID"


async def test_long_texts_are_chunked_batched_and_normalised(provider, embedder):
    long, short = await embed(embedder, ["word " * 20_000, "bees"])
    assert (long.shape, short.shape) == ((96, 768), (1, 768))
    assert np.allclose(np.linalg.norm(long, axis=1), 1)
    assert [len(request.body["input"]) for request in provider.requests] == [64, 33]
    assert np.allclose(short[0], await embedder.embed_query("bees"))


@pytest.mark.parametrize("vectors", [[], [[1, 0]], [[1, 0], [1]], [[], []], ["AAAA", "AAAA"], [1, 2]])
async def test_malformed_vectors_fail_the_call(provider, embedder, vectors):
    provider.respond({"data": [{"embedding": vector} for vector in vectors]}, to=EMBEDDINGS)
    with pytest.raises(AppError, match="provider"):
        await embed(embedder, ["bees", "newts"])


async def test_a_server_that_answers_only_zeros_is_at_fault_and_not_the_texts(provider, embedder):
    provider.instead = JSONResponse({"data": [{"embedding": [0, 0]}]})
    with pytest.raises(AppError, match="zero or not finite"):
        await embed(embedder, ["Keeps bees."])


async def test_a_zero_or_unfinite_vector_costs_only_its_text(provider, embedder):
    provider.respond({"data": [{"embedding": each} for each in ([0, 0], [None, 1], [3, 4])]}, to=EMBEDDINGS)
    zero, unfinite, good = await embed(embedder, ["a", "b", "c"])
    assert (zero, unfinite) == (None, None)
    assert np.allclose(good, [[0.6, 0.8]])


async def test_an_outage_is_not_mistaken_for_rejected_texts(provider, embedder):
    provider.fail(500, to=EMBEDDINGS, times=100)
    with pytest.raises(AppError, match="500"):
        await embed(embedder, ["bees"] * 64)
    assert len(provider.requests) == 4


async def test_an_embedder_never_sends_to_a_later_binding(acme, provider, embedder):
    await provider.bind(acme, "EMBEDDINGS", apiKey="sk-rotated")
    await embedder.embed_query("bees")
    await provider.bind(acme, "EMBEDDINGS", model="acme/other")
    with pytest.raises(AppError, match="changed"):
        await embed(embedder, ["bees"])

    assert [request.headers["Authorization"] for request in provider.requests] == ["Bearer sk-rotated"]
    assert EMBEDDING_MODEL not in embedder.model

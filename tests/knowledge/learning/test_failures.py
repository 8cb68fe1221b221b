import pytest

from tests.support.client import eventually, failure
from tests.support.files import observe_file, upload
from tests.support.learning import (
    EXCHANGE,
    assistant,
    exchanges,
    fact_texts,
    facts,
    learn,
    queue,
    settled,
    statuses,
    verdict,
)
from tests.support.provider import EXTRACT, RECONCILE, set_policy


async def learn_again(client, exchange):
    await client.mutate("exchangeLearn", "exchange { status }", id=exchange["id"])
    await settled(client)


async def test_prose_around_the_json_is_no_obstacle(client, provider):
    provider.teach('Sure! {"facts":["owns a kayak"]} Done.')

    await learn(client, "u1", "I own a kayak.")

    assert await fact_texts(client, "u1") == ["owns a kayak"]


async def test_a_broken_escape_is_tried_again(client, provider):
    provider.teach('{"facts": ["owns a \\uZZ kayak"]}', ["owns a kayak"])

    await learn(client, "u1", "I own a kayak.")

    [exchange] = await exchanges(client)
    assert (exchange["status"], exchange["attempts"], exchange["errorCode"]) == ("LEARNED", 2, None)
    assert await fact_texts(client, "u1") == ["owns a kayak"]


async def test_a_cut_off_answer_keeps_its_whole_facts_and_says_so(client, provider):
    provider.teach('{"facts": [{"text": "owns a kayak"}, {"text": "does not li')

    await learn(client, "u1", "I own a kayak.")

    assert await fact_texts(client, "u1") == ["owns a kayak"]
    assert "cut off" in (await exchanges(client))[0]["errorMessage"]
    assert provider.learning[EXTRACT][0].body["max_tokens"] == 8_192


async def test_lasting_junk_is_visible_without_content_and_can_be_retried(client, provider, logs):
    provider.teach(*["I think the kayak is nice."] * 9)
    for text in ("I own a kayak.", "I own a canoe.", "I own a raft."):
        await learn(client, "u1", text)
    failed = await exchanges(client)
    assert [(each["status"], each["attempts"], each["errorCode"]) for each in failed] == [
        ("FAILED", 3, "PROVIDER_FAILED")
    ] * 3
    assert "kayak" not in failed[0]["errorMessage"] + logs.getvalue()
    provider.teach(["owns a kayak"], ["owns a canoe"], ["owns a raft"])

    await learn_again(client, failed[0])
    assert await queue(client, "FAILED") == 2
    await settled(client)

    assert await fact_texts(client, "u1") == ["owns a kayak", "owns a canoe", "owns a raft"]


@pytest.mark.parametrize("answer", ["They differ.", [7], verdict("same", known=9), verdict("maybe", new="x")])
async def test_a_malformed_second_answer_loses_no_fact(client, provider, answer):
    await client.add("u1", "Owns a canoe.")
    provider.teach(["Owns a kayak."])
    provider.teach(answer, to=RECONCILE)

    await learn(client, "u1", "I own a kayak.")

    assert await fact_texts(client, "u1") == ["Owns a canoe.", "Owns a kayak."]
    assert (len(provider.asked()), len(provider.asked(RECONCILE))) == (1, 1)


async def test_an_outage_is_waited_out_in_order(server, client, provider):
    provider.fail(503, to=EXTRACT, times=3)
    provider.teach(["owns a kayak"], ["plays the oboe"])
    await client.observe("u1", "I own a kayak.")
    await client.observe("u1", "I play the oboe.")

    async def has_failed_once():
        return (await exchanges(client))[0]["attempts"] == 1

    await eventually(has_failed_once)
    assert await statuses(client) == ["RUNNING", "QUEUED"]
    await server.sql("UPDATE pgqueuer SET execute_after = now() WHERE entrypoint = 'learn_exchange'")
    await settled(client)

    assert await fact_texts(client, "u1") == ["owns a kayak", "plays the oboe"]


async def test_a_model_that_refuses_a_schema_is_asked_without_one(client, provider):
    provider.fail(400, to=EXTRACT)
    provider.teach(["owns a kayak"])

    await learn(client, "u1", "I own a kayak.")

    assert await fact_texts(client, "u1") == ["owns a kayak"]
    assert "response_format" not in provider.learning[EXTRACT][1].body


async def test_both_calls_carry_the_policy(acme, client, provider):
    await set_policy(acme)
    await client.add("u1", "Owns a canoe.")
    provider.teach(["Owns a kayak."])

    await learn(client, "u1", "I own a kayak.")

    sent = [*provider.learning[EXTRACT], *provider.learning[RECONCILE]]
    assert [request.body["provider"]["zdr"] for request in sent] == [True, True]


@pytest.mark.parametrize("code", ["INFERENCE_POLICY_UNSATISFIED", "LIMIT_EXCEEDED"])
async def test_a_refusal_or_a_cap_sends_nothing_and_is_visible(acme, client, provider, code):
    if code == "LIMIT_EXCEEDED":
        await acme.admin.mutate("spendingCapSet", "__typename", monthlyCap=0)
    else:
        provider.endpoints = []
        await set_policy(acme)

    await learn(client, "u1", "I own a kayak.")

    [exchange] = await exchanges(client)
    assert (exchange["status"], exchange["errorCode"], provider.asked()) == ("FAILED", code, [])
    assert (await failure(queue(client, "FAILED"))).code == code


async def test_what_was_stored_before_a_model_was_bound_is_learned_on_request_and_once(server, acme, provider):
    client = acme.client
    await client.observe("u1", "I own a kayak.", assistant("Nice."))
    await observe_file(client, await upload(client, "u1", "notes.txt", "Brenn visited Quillport."))
    await client.observe("u2", "I row.")
    assert await exchanges(client) == []
    assert (await failure(queue(client, "UNLEARNED"))).code == "MODEL_NOT_BOUND"
    await provider.bind(acme)
    provider.teach(["owns a kayak"], ["Brenn visited Quillport."])

    assert await queue(client, "UNLEARNED", scope={"endUserRef": "u1"}) == 2
    await server.idle()

    assert await fact_texts(client, "u1") == ["owns a kayak", "Brenn visited Quillport."]
    assert await queue(client, "UNLEARNED", scope={"endUserRef": "u1"}) == 0


async def test_learning_again_adds_only_what_is_new_and_brings_back_no_history(client, provider):
    provider.teach(["The user lives in Dunmere."], ["The user moved to Askholt."])
    provider.teach(verdict("supersedes"), to=RECONCILE)
    await learn(client, "u1", "I live in Dunmere with a cat.")
    await learn(client, "u1", "I moved to Askholt.")
    provider.teach(["The user's home is in Dunmere.", "Has a cat."], ["The user moved to Askholt."])
    provider.teach(verdict("same"), to=RECONCILE)

    assert await queue(client, "KEPT") == 2
    await settled(client)

    learned = await facts(client, "u1")
    assert [(fact["text"], len(fact["sources"])) for fact in learned] == [
        ("The user moved to Askholt.", 1),
        ("Has a cat.", 1),
    ]


async def test_what_was_learned_outlives_its_exchange_and_is_not_learned_anew(server, acme, client, provider):
    provider.teach(["owns a kayak"])
    await learn(client, "u1", "I own a red kayak.")

    await server.sql("DELETE FROM exchanges WHERE org_id = $1", acme.id)
    assert await queue(client, "UNLEARNED") == 0
    await learn(client, "u1", "I own a red kayak.")

    assert (await fact_texts(client, "u1"), await statuses(client)) == (["owns a kayak"], ["DUPLICATE"])


async def test_one_tenants_backlog_does_not_hold_up_another(client, globex, provider):
    await provider.bind(globex)
    hold = provider.hold(EXTRACT)
    for number in range(6):
        await client.observe(f"u{number}", "I row.")
    await globex.client.observe("u1", "I sail.")

    async def has_arrived():
        return len(provider.asked()) == 5

    await eventually(has_arrived)
    assert await statuses(client) == ["RUNNING"] * 4 + ["QUEUED"] * 2
    assert "I sail." in repr(provider.asked())
    hold.release()
    await settled(client)


async def test_exchanges_are_their_owners_alone(acme, client, globex, provider):
    await provider.bind(globex)
    await learn(client, "u1", "I row.")
    [exchange] = await exchanges(client)
    other_client, _ = await acme.new_client()

    for stranger in (globex.admin, other_client, client.pinned("u2")):
        read = stranger.call(f"query($id: ID!) {{ exchange(id: $id) {{ {EXCHANGE} }} }}", id=exchange["id"])
        assert (await failure(read)).code == "NOT_FOUND"
        assert (await failure(learn_again(stranger, exchange))).code == "NOT_FOUND"
        assert (await exchanges(stranger), await queue(stranger, "KEPT")) == ([], 0)
        assert await stranger.call("{ learningProgress { learned } }") == {"learned": 0}


async def test_facts_that_were_stored_uncompared_are_compared_on_request(client, provider):
    await client.add("u1", "The user lives in Dunmere.")
    provider.teach(*[["The user moved to Askholt."]] * 2)
    provider.teach("They differ.", verdict("supersedes"), to=RECONCILE)
    await learn(client, "u1", "I moved to Askholt.")
    [exchange] = await exchanges(client)
    assert (exchange["status"], exchange["errorCode"]) == ("LEARNED", "PROVIDER_FAILED")

    await learn_again(client, exchange)

    assert await fact_texts(client, "u1") == ["The user moved to Askholt."]

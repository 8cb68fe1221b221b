import asyncio
from datetime import timedelta

import pytest
import time_machine

from app.core.models import now
from app.inference.jobs import refresh_evidence_chore
from tests.support.client import failure
from tests.support.provider import API_KEY, CHAT, CHAT_MODEL, EMBEDDINGS, ZDR, endpoint, read_privacy, set_policy

REFUSED = "INFERENCE_POLICY_UNSATISFIED"


def states(privacy):
    return [each["evidenceState"] for each in privacy["capabilities"]]


async def refusal(org, provider):
    """The condition on which a run is refused, having checked that the report agrees and nothing was sent or kept."""
    error = await failure(org.client.run("orla", "Hello"))
    privacy = await read_privacy(org)
    assert error.code == REFUSED
    assert not privacy["enforced"]
    assert states(privacy)[0] == error.extensions["condition"].upper().replace("-", "_")
    assert provider.chats == []
    assert await org.client.call("{ conversations { totalCount } }") == {"totalCount": 0}
    return error.extensions["condition"]


async def run_chore(server, org):
    await refresh_evidence_chore.run(await server.context(org), org.id)


async def test_without_a_policy_nothing_is_enforced_or_fetched(server, acme, provider):
    privacy = await provider.bind(acme)
    await run_chore(server, acme)
    await acme.client.run("orla", "Hello")

    assert (privacy["policy"], privacy["evidence"], privacy["enforced"]) == (None, None, False)
    assert [each["capability"] for each in privacy["capabilities"]] == ["CHAT", "VISION", "EMBEDDINGS"]
    assert states(privacy) == ["NOT_REQUIRED", "UNBOUND", "LOCAL"]
    assert [request.body.keys() for request in provider.requests] == [{"model", "messages", "tools", "max_tokens"}]


async def test_unbound_and_local_capabilities_meet_a_policy_without_evidence(acme, provider):
    assert (await set_policy(acme))["enforced"]
    assert provider.requests == []


async def test_every_request_carries_the_policy_in_the_foreground_and_the_background(acme, provider):
    await set_policy(acme, deny=False)
    await provider.bind(acme)
    privacy = await provider.bind(acme, "EMBEDDINGS")
    await acme.client.add("orla", "Keeps bees.")
    await acme.client.embedded("orla")
    await acme.client.run("orla", "Hello")
    await acme.client.ended(await acme.client.run("orla", "Hello again", wait=False))

    assert privacy["enforced"]
    assert [each["retention"] for each in privacy["capabilities"]] == ["ZDR_VERIFIED", "NOT_ENFORCED", "ZDR_VERIFIED"]
    assert [fetch.headers["Authorization"] for fetch in provider.received(ZDR)] == [f"Bearer {API_KEY}"]
    assert len(provider.chats) == 2
    for request in provider.received(CHAT) + provider.received(EMBEDDINGS):
        assert request.headers["X-OpenRouter-Cache"] == "false"
        assert request.body["provider"] == {
            "zdr": True,
            "data_collection": "deny",
            "only": ["quiet/us"],
            "order": ["quiet/us"],
            "allow_fallbacks": False,
        }


async def test_a_bare_tag_with_a_retaining_variant_is_not_used(acme, provider):
    listed = {"mixed": False, "mixed/eu": True, "mixed/us": False, "loud": True, "quiet": False}
    provider.endpoints = [endpoint(CHAT_MODEL, tag, safety_retention=retains) for tag, retains in listed.items()]
    await provider.bind(acme)
    await set_policy(acme)
    await acme.client.run("orla", "Hello")

    terms = provider.received(CHAT)[0].body["provider"]
    assert (terms["only"], terms["ignore"]) == (["mixed/us", "quiet"], ["loud", "mixed/eu"])


@pytest.mark.parametrize(
    "rows",
    [
        [],
        [endpoint(f"{CHAT_MODEL}:free")],
        [endpoint(CHAT_MODEL, safety_retention=True)],
        [endpoint(CHAT_MODEL, safety_retention=0)],
        [{"model_id": CHAT_MODEL, "tag": "quiet"}, "junk"],
    ],
)
async def test_being_listed_is_not_enough(acme, provider, rows):
    provider.endpoints = rows
    await provider.bind(acme)
    await set_policy(acme)
    assert await refusal(acme, provider) == "model-no-zdr-endpoint"


@pytest.mark.parametrize("zdr", [True, False])
@pytest.mark.parametrize("kind", ["OPENROUTER", "OPENAI", "ANTHROPIC", "GOOGLE", "OPENAI_COMPATIBLE"])
async def test_only_openrouter_at_the_operators_url_can_carry_a_policy(acme, provider, kind, zdr):
    await provider.bind(acme, provider=kind, baseUrl=provider.compatible_url)
    await set_policy(acme, zdr=zdr)
    assert await refusal(acme, provider) == "provider-unconstrainable"
    assert provider.requests == []


@pytest.mark.parametrize("model", ["acme/chat:online", "openrouter/auto", "acme/chat@preset/x", "~acme/chat-latest"])
async def test_a_model_name_cannot_route_round_the_policy(acme, provider, model):
    provider.endpoints.append(endpoint(model))
    await provider.bind(acme, model=model)
    await set_policy(acme, zdr=False)
    assert await refusal(acme, provider) == "provider-unconstrainable"
    await set_policy(acme)
    assert await refusal(acme, provider) == "model-no-zdr-endpoint"


async def test_denying_collection_alone_is_sent_but_claims_no_verification(acme, provider):
    await provider.bind(acme)
    privacy = await set_policy(acme, zdr=False)
    await acme.client.run("orla", "Hello")

    assert privacy["enforced"]
    assert privacy["capabilities"][0]["trainingUse"] == "NOT_ENFORCED"
    [request] = provider.requests
    assert request.body["provider"] == {"data_collection": "deny"}
    assert request.body["plugins"] == [{"id": "web", "enabled": False}]


async def test_a_policy_with_both_switches_off_restricts_nothing_and_is_not_enforced(acme, provider):
    await provider.bind(acme, provider="OPENAI_COMPATIBLE", baseUrl=provider.compatible_url)
    await set_policy(acme)
    assert not (await set_policy(acme, zdr=False, deny=False))["enforced"]
    assert (await acme.client.run("orla", "Hello"))["status"] == "COMPLETED"


@pytest.mark.parametrize(("body", "status"), [({}, 503), ({"data": "none"}, 200), ([], 200)])
async def test_a_failed_fetch_leaves_no_evidence_until_the_next_chore(server, acme, provider, body, status):
    provider.respond(body, status, to=ZDR)
    await provider.bind(acme)
    await set_policy(acme)
    assert await refusal(acme, provider) == "no-evidence"
    await run_chore(server, acme)
    assert (await read_privacy(acme))["enforced"]


async def test_evidence_is_refreshed_hourly_and_is_stale_after_six_hours(server, acme, provider):
    await provider.bind(acme)
    await set_policy(acme)
    await server.idle()
    provider.fail(503, to=ZDR)
    with time_machine.travel(now() + timedelta(minutes=30)) as clock:
        await run_chore(server, acme)
        assert len(provider.received(ZDR)) == 1

        clock.shift(timedelta(hours=5, minutes=25))
        await run_chore(server, acme)
        assert len(provider.received(ZDR)) == 2
        assert (await read_privacy(acme))["enforced"]

        clock.shift(timedelta(minutes=10))
        assert await refusal(acme, provider) == "evidence-stale"
        assert (await read_privacy(acme))["evidence"]["stale"]
        assert (await set_policy(acme))["enforced"]


async def test_a_retry_is_checked_against_the_policy_again(acme, provider):
    await provider.bind(acme, provider="OPENAI_COMPATIBLE", baseUrl=provider.compatible_url)
    provider.fail(503)
    hold = provider.hold()
    running = asyncio.create_task(acme.client.run("orla", "Hello"))
    await hold.reached()
    await set_policy(acme)
    hold.release()

    run = await running
    assert (run["status"], run["errorCode"], len(provider.chats)) == ("FAILED", REFUSED, 1)


async def test_no_eligible_endpoint_fails_without_a_looser_retry(acme, provider):
    await provider.bind(acme)
    await set_policy(acme)
    provider.respond({"error": {"availability": {"code": "privacy_restricted", "retryable": False}}}, 503)
    assert (await acme.client.run("orla", "Hello"))["errorCode"] == "PROVIDER_FAILED"
    assert len(provider.chats) == 1


@pytest.mark.parametrize(
    ("served_by", "noted"),
    [("Quiet", [True, False, False]), ("Loud", [True, False, True]), (None, [False, True, False])],
)
async def test_who_served_a_reply_is_noted_and_does_not_change_enforced(acme, globex, provider, served_by, noted):
    await provider.bind(acme)
    await set_policy(acme)
    provider.served_by = served_by
    assert (await acme.client.run("orla", "Hello"))["status"] == "COMPLETED"

    privacy = await read_privacy(acme)
    assert privacy["enforced"]
    assert [bool(at) for at in (*privacy["routeAttribution"].values(), privacy["lastRouteViolationAt"])] == noted
    assert (await read_privacy(globex))["lastRouteViolationAt"] is None


async def test_a_failed_reply_from_an_unverified_provider_is_a_violation(acme, provider):
    await provider.bind(acme)
    await set_policy(acme)
    provider.respond({"error": {"code": 400}, "openrouter_metadata": {"attempts": [{"provider": "Loud"}]}}, 400)
    await acme.client.run("orla", "Hello")
    assert (await read_privacy(acme))["lastRouteViolationAt"]


async def test_policy_and_evidence_are_one_organizations(acme, globex, provider):
    await provider.bind(acme)
    privacy = await set_policy(acme)
    other = await provider.bind(globex, provider="OPENAI_COMPATIBLE", baseUrl=provider.compatible_url)
    by_id = "query($id: ID!) { node(id: $id) { id } }"

    assert (other["policy"], other["evidence"]) == (None, None)
    assert (await globex.client.run("orla", "Hello"))["status"] == "COMPLETED"
    assert await acme.admin.call(by_id, id=privacy["id"]) == {"id": privacy["id"]}
    assert (await failure(globex.admin.call(by_id, id=privacy["id"]))).code == "NOT_FOUND"


async def test_the_report_judges_the_models_that_agents_name(acme, provider):
    async def report():
        found = await acme.admin.call(
            "{ inferencePrivacy { enforced agentModels { agentIds status { evidenceState } } } }"
        )
        [named] = found["agentModels"]
        return found["enforced"], named["agentIds"], named["status"]["evidenceState"]

    agent_id = await acme.client.new_agent(model="acme/unlisted")
    await set_policy(acme)
    assert await report() == (True, [agent_id], "UNBOUND")
    await provider.bind(acme)
    assert await report() == (False, [agent_id], "MODEL_NO_ZDR_ENDPOINT")

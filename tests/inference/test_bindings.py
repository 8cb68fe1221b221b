import asyncio
import re

import pytest

from app.core.errors import OperatorError
from app.core.outbound import Outbound
from app.inference.gateway import Gateway
from app.settings import Settings
from tests.support.client import failure
from tests.support.provider import API_KEY, CHAT, ZDR, read_privacy, set_policy

PLATFORM = {"chat_provider": "openrouter", "chat_model": "acme/chat", "chat_api_key": "sk-platform"}


async def unbind(org):
    return await org.admin.mutate("providerUnbind", "inferencePrivacy { id }", capability="CHAT")


async def test_a_binding_serves_only_its_organization_until_it_is_removed(acme, globex, provider):
    await provider.bind(acme)
    await unbind(globex)
    assert (await acme.client.run("orla", "Hello"))["reply"] == "Noted."
    assert (await failure(globex.client.run("orla", "Hello"))).code == "MODEL_NOT_BOUND"
    await unbind(acme)
    assert (await failure(acme.client.run("orla", "Hello"))).code == "MODEL_NOT_BOUND"


async def test_only_admins_bind_set_policy_or_read_the_report(acme, provider):
    for caller in (acme.client, await acme.new_member(mayErase=True), acme.admin.pinned("orla")):
        org = type(acme)(acme.id, admin=caller, client=caller)
        for attempt in (provider.bind, unbind, set_policy, read_privacy):
            assert (await failure(attempt(org))).code == "FORBIDDEN"


async def test_changes_are_audited(acme, provider):
    await provider.bind(acme)
    await set_policy(acme)
    await unbind(acme)
    await unbind(acme)
    actions = [event["action"] for event in (await acme.admin.call("{ auditEvents { nodes { action } } }"))["nodes"]]
    assert [actions.count(each) for each in ("PROVIDER_BOUND", "POLICY_SET", "PROVIDER_UNBOUND")] == [1, 1, 1]


async def test_a_key_is_sealed_unreadable_and_out_of_an_erasures_sight(server, acme, provider):
    privacy = await provider.bind(acme)
    [row] = await server.sql("SELECT * FROM provider_bindings WHERE org_id = $1", acme.id)
    preview = "query($subject: SubjectInput!) { erasurePreview(subject: $subject) { total } }"
    assert API_KEY not in f"{privacy} {dict(row)}"
    assert await acme.admin.call(preview, subject={"identifiers": [API_KEY]}) == {"total": 0}


async def test_simultaneous_bindings_all_succeed(acme, provider):
    await asyncio.gather(*(provider.bind(acme, model=f"acme/chat-{number}") for number in range(5)))


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"apiKey": "sk-secret\r\nX-Extra: 1"}, "apiKey"),
        ({"apiKey": "sk-secret\n"}, "apiKey"),
        ({"apiKey": "sk-secreté"}, "apiKey"),
        ({"apiKey": None}, "apiKey"),
        ({"model": " "}, "model"),
        ({"provider": "LOCAL"}, "provider"),
        ({"provider": "ANTHROPIC", "capability": "EMBEDDINGS", "baseUrl": "http://{own}/v1"}, "provider"),
        ({"provider": "OPENAI_COMPATIBLE"}, "baseUrl"),
        *(
            ({"baseUrl": url}, "baseUrl")
            for url in ("", "{own}", "ftp://{own}", "http://me:secret@{own}", "http://{own}/v1?key=secret", "http://[")
        ),
    ],
)
async def test_a_malformed_binding_is_refused_without_being_quoted(acme, provider, fields, named):
    fields = {name: value and value.format(own=provider.address) for name, value in fields.items()}
    error = await failure(provider.bind(acme, **fields))
    assert (error.code, error.message.split("`")[1]) == ("INVALID_INPUT", named)
    assert "secret" not in error.message


async def test_a_key_goes_only_to_the_url_that_it_was_given_with(start_server, provider):
    org = await (await start_server(**PLATFORM)).new_org()
    [chat, *_] = (await read_privacy(org))["capabilities"]
    await org.client.run("orla", "The operator's")
    await provider.bind(org)
    await org.client.run("orla", "Our own")
    for url in (provider.compatible_url, provider.openrouter_url):
        await provider.bind(org, apiKey=None, baseUrl=url)
        await org.client.run("orla", "Rebound with no key")
    await set_policy(org)
    await unbind(org)
    await org.client.run("orla", "The operator's again")

    assert (chat["credentialScope"], chat["baseUrl"]) == ("PLATFORM", None)
    sent = [request.headers.get("Authorization") for request in provider.received(CHAT)]
    assert sent == ["Bearer sk-platform", f"Bearer {API_KEY}", None, None, "Bearer sk-platform"]
    assert [request.headers.get("Authorization") for request in provider.received(ZDR)] == [None]


async def test_a_binding_and_its_evidence_do_not_follow_the_operator_to_another_url(start_server, provider):
    before = await start_server()
    org = await before.new_org()
    await provider.bind(org)
    await set_policy(org)
    after = await start_server(before.runtime.db.url, openrouter_url=provider.compatible_url)
    org.admin = after.client(org.admin.key)

    privacy = await read_privacy(org)
    assert (privacy["evidence"], privacy["capabilities"][0]["evidenceState"]) == (None, "PROVIDER_UNCONSTRAINABLE")


async def test_only_the_exact_self_hosted_url_is_reachable_and_local(start_server, provider):
    url = provider.compatible_url
    org = await (await start_server(self_hosted_urls=[f"{url}/"], outbound_allow=[])).new_org()
    await set_policy(org)

    async def bind(base_url, model="small"):
        return await provider.bind(org, provider="OPENAI_COMPATIBLE", model=model, baseUrl=base_url)

    for alike in (f"{url}x", f"{url}/relay", f"{url}/../api", url.upper(), url.replace("http", "https")):
        assert (await failure(bind(alike))).code == "INVALID_INPUT"
    for relayed in ("gpt-oss:120b-cloud", "glm:Cloud"):
        assert (await bind(url, relayed))["capabilities"][0]["evidenceState"] == "PROVIDER_UNCONSTRAINABLE"
    privacy = await bind(url)
    assert (privacy["enforced"], privacy["capabilities"][0]["retention"]) == (True, "LOCAL")
    assert (await org.client.run("orla", "Hello"))["status"] == "COMPLETED"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"chat_model": "acme/chat"}, "CHAT_PROVIDER"),
        ({**PLATFORM, "chat_provider": "nobody"}, "CHAT_PROVIDER"),
        ({**PLATFORM, "chat_model": None}, "CHAT_MODEL"),
        ({**PLATFORM, "chat_api_key": "two words"}, "CHAT_API_KEY"),
        ({"vision_provider": "OPENAI_COMPATIBLE", "vision_model": "eyes"}, "VISION_BASE_URL"),
        ({"self_hosted_urls": ["localhost"]}, "SELF_HOSTED_URLS"),
        ({"openrouter_url": "nowhere"}, "OPENROUTER_URL"),
    ],
)
def test_a_wrong_setting_is_named_at_start(provider, options, named):
    settings = Settings(**provider.settings | options)
    with pytest.raises(OperatorError, match=re.compile(f"^FORGETWELL_{named} ")):
        Gateway(settings, Outbound(settings), None)

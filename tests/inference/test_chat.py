import pytest

from app.core.errors import AppError
from app.inference.calls import Usage
from app.inference.gateway import Capability, Reply
from tests.support.provider import API_KEY, CHAT, CHAT_MODEL

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


async def test_a_reply_has_its_model_and_usage(ask):
    assert await ask("Hello") == Reply("Noted.", model=CHAT_MODEL, usage=Usage(12, 3, 0.0004))


async def test_vision_has_its_own_binding_and_takes_only_inline_images(acme, provider, ask):
    await provider.bind(acme, "VISION", model="acme/eyes")
    await ask([{"type": "text", "text": "What is this?"}, IMAGE], capability=Capability.VISION)
    for part in ({"type": "file", "file": {}}, {"type": "image_url", "image_url": {"url": provider.compatible_url}}):
        with pytest.raises(AppError, match="data URLs"):
            await ask([part], capability=Capability.VISION)

    [request] = provider.requests
    assert (request.body["model"], request.body["messages"][0]["content"][1]) == ("acme/eyes", IMAGE)


@pytest.mark.parametrize(("kind", "extra"), [("OPENAI", {"store": False}), ("GOOGLE", {}), ("ANTHROPIC", {})])
async def test_each_provider_gets_only_the_fields_that_it_accepts(acme, provider, ask, kind, extra):
    await provider.bind(acme, provider=kind, baseUrl=provider.compatible_url)
    await ask("Hello")
    messages = [{"role": "user", "content": "Hello"}]
    assert provider.received(CHAT)[0].body == {"model": CHAT_MODEL, "messages": messages, **extra}


@pytest.mark.parametrize(("status", "attempts"), [(307, 1), (400, 1), (401, 1), (402, 1), (429, 3), (503, 3)])
async def test_a_failure_names_its_status_and_never_quotes_the_provider(
    server, acme, provider, caplog, status, attempts
):
    await provider.bind(acme)
    provider.fail(status, times=3, message=f"Flagged plumtree from {API_KEY}")
    await acme.client.run("orla", "Hello")

    [run] = (await server.dump(acme))["runs"]
    assert (run["error_code"], len(provider.chats)) == ("PROVIDER_FAILED", attempts)
    assert str(status) in run["error_message"]
    assert not any(secret in f"{run} {caplog.text}" for secret in ("plumtree", API_KEY))


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"code": 502}},
        {"choices": [{"message": {"content": "Half a"}, "finish_reason": "error"}]},
        {"choices": [{"message": {"content": None}}]},
    ],
)
async def test_a_failure_under_status_200_is_retried(provider, ask, body):
    provider.respond(body)
    assert (await ask("Hello")).text == "Noted."


async def test_a_long_retry_after_is_not_waited_for(provider, ask):
    provider.fail(429, retry_after=3600)
    with pytest.raises(AppError, match="429"):
        await ask("Hello")


async def test_reasoning_and_unstorable_characters_are_taken_out(acme, provider):
    await provider.bind(acme)
    provider.reply("<think>Hmm.</think>\nYes\0")
    assert (await acme.client.run("orla", "Hello"))["reply"] == "Yes\ufffd"

import asyncio

import pytest

from app.core.errors import AppError
from app.inference import client
from app.inference.calls import Usage
from tests.support.provider import CHAT, CHAT_MODEL, DONE, Hold, delta, read_privacy, set_policy


async def test_text_is_passed_on_before_the_reply_has_ended(provider, ask):
    hold, pieces = provider.reply_slowly("Night", " trains"), asyncio.Queue()
    asking = asyncio.create_task(ask("Hello", on_text=pieces.put_nowait))

    assert await asyncio.wait_for(pieces.get(), 30) == "Night"
    hold.release()
    reply = await asking
    assert (reply.text, reply.model, reply.usage) == ("Night trains", CHAT_MODEL, Usage(12, 3, 0.0004))
    assert provider.received(CHAT)[0].body["stream_options"] == {"include_usage": True}


async def test_plain_json_answers_a_request_for_a_stream(provider, ask):
    provider.respond({"choices": [{"message": {"content": "Whole."}}]})
    pieces = []
    assert [(await ask("Hello", on_text=pieces.append)).text] == pieces == ["Whole."]


@pytest.mark.parametrize(
    "ending", [(), ({"error": {"code": 502}}, DONE), (delta("error"), DONE), (b"data: {\n\n", delta("stop"), DONE)]
)
async def test_a_broken_stream_is_retried_only_until_text_has_been_passed_on(provider, ask, ending):
    provider.stream(*ending)
    provider.stream(delta(content="<think>Hmm"), *ending)
    provider.stream(delta(content="Half a"), *ending)
    provider.stream(delta(content="Half b"), *ending)
    pieces = []
    for _ in range(2):
        with pytest.raises(AppError, match="provider"):
            await ask("Hello", on_text=pieces.append)

    assert (pieces, len(provider.chats)) == (["Half a", "Half b"], 4)


@pytest.mark.parametrize("ending", [(delta("stop"),), (DONE, Hold())])
async def test_either_mark_ends_a_stream(provider, ask, ending):
    provider.stream(delta(content="Yes"), *ending)
    assert (await ask("Hello", on_text=[].append)).text == "Yes"


async def test_a_stream_is_bounded_in_time_and_size(server, provider, ask, monkeypatch):
    monkeypatch.setattr(server.runtime.settings, "model_timeout_seconds", 0.3)
    provider.reply_slowly("Night", " trains")
    with pytest.raises(AppError, match="seconds"):
        await ask("Hello", on_text=[].append)

    monkeypatch.undo()
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 1000)
    provider.reply("word " * 100)
    with pytest.raises(AppError, match="1,000 bytes"):
        await ask("Hello", on_text=[].append)


async def test_the_last_chunk_says_who_served_a_stream(acme, provider, ask):
    await set_policy(acme)
    provider.served_by = "Loud"
    await ask("Hello", on_text=[].append)
    assert (await read_privacy(acme))["lastRouteViolationAt"]


async def test_reasoning_and_signatures_go_back_with_the_calls(acme, provider, ask):
    thought, secret = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "xyz"}
    call = {"id": "a", "type": "function", "function": {"name": "memory_search", "arguments": '{"query": "tea"}'}}
    call["extra_content"] = {"google": {"thought_signature": "abc"}}
    provider.stream(
        delta(reasoning_details=[{**thought, "text": "Let me ", "signature": None}]),
        delta(reasoning_details=[{**thought, "text": "look."}, {**thought, "signature": "sig"}, secret]),
        delta("tool_calls", tool_calls=[call]),
    )
    await acme.client.run("orla", "Tea?")

    [asked] = [message for message in provider.chats[1] if "tool_calls" in message]
    assert asked["reasoning_details"] == [{**thought, "text": "Let me look.", "signature": "sig"}, secret]
    assert asked["tool_calls"] == [call]


async def test_a_call_to_anything_but_a_function_is_malformed(provider, ask):
    call = {"type": "openrouter:web_search", "function": {"name": "search"}}
    provider.respond({"choices": [{"message": {"tool_calls": [call]}}]})
    assert (await ask("Hello")).text == "Noted."

"""A chat model on loopback that answers at once, so that a run's time is Forgetwell's own."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web
from aiohttp.test_utils import TestServer

SAVE_REQUEST = "Please save this."
REPLY = "Noted."

_SAVE = {"id": "1", "function": {"name": "memory_save", "arguments": '{"text": "Likes night trains."}'}}
_MESSAGE = {"role": "assistant", "content": REPLY}
_REPLY = {"model": "stub", "choices": [{"message": _MESSAGE, "finish_reason": "stop"}]}
_CHUNK = {"model": "stub", "choices": [{"delta": _MESSAGE, "finish_reason": "stop"}]}


def _lesson(asked: str, data: Any) -> dict[str, Any]:
    """Each line that may teach is a fact about its speaker and one thing, and is unrelated to all that is known."""
    if asked != "facts":
        return {asked: []}
    facts = [
        {
            "text": line["text"],
            "line": line["line"],
            "entities": [{"name": "I", "kind": "person"}],
            "relationships": [{"subject": "I", "predicate": "spoke of", "object": max(line["text"].split(), key=len)}],
        }
        for line in data["lines"]
        if line["learn"]
    ]
    return {"facts": facts}


async def _accept(request: web.Request) -> web.Response:
    return web.Response(status=204)


@asynccontextmanager
async def stub_model(
    think: Callable[[], Awaitable[None]] | None = None, learn: Callable[[str, Any], dict[str, Any]] = _lesson
) -> AsyncIterator[str]:
    """Yields the root of its OpenAI-compatible API, which also accepts webhooks. Each answer waits for `think`."""

    async def complete(request: web.Request) -> web.Response:
        body = await request.json()
        if body["messages"][-1]["content"] == SAVE_REQUEST:
            return web.json_response({"choices": [{"message": {"tool_calls": [_SAVE]}}]})
        if schema := body.get("response_format"):
            lesson = learn(schema["json_schema"]["name"], json.loads(body["messages"][-1]["content"]))
            return web.json_response({"choices": [{"message": {"content": json.dumps(lesson)}}]})
        if think:
            await think()
        if body.get("stream"):
            return web.Response(
                text=f"data: {json.dumps(_CHUNK)}\n\ndata: [DONE]\n\n", content_type="text/event-stream"
            )
        return web.json_response(_REPLY)

    app = web.Application()
    app.router.add_post("/api/v1/chat/completions", complete)
    app.router.add_post("/api/v1/webhooks", _accept)
    async with TestServer(app) as server:
        yield str(server.make_url("/api/v1"))

"""A chat model on loopback that answers at once, so that a run's time is Forgetwell's own."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer

_REPLY = {
    "model": "stub",
    "choices": [{"message": {"role": "assistant", "content": "Noted."}, "finish_reason": "stop"}],
}


async def _complete(request: web.Request) -> web.Response:
    return web.json_response(_REPLY)


async def _accept(request: web.Request) -> web.Response:
    return web.Response(status=204)


@asynccontextmanager
async def stub_model() -> AsyncIterator[str]:
    """Yields the root of its OpenAI-compatible API, under which it also accepts webhooks."""
    app = web.Application()
    app.router.add_post("/api/v1/chat/completions", _complete)
    app.router.add_post("/api/v1/webhooks", _accept)
    async with TestServer(app) as server:
        yield str(server.make_url("/api/v1"))

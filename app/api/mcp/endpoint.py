"""`/mcp`: a request is admitted and read as one to `/graphql` is, and only then handed to the SDK."""

import asyncio
from pkgutil import resolve_name

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Message

from app.api import cors
from app.api.access import Credentials, make_room, no_key
from app.api.errors import format_error
from app.api.http import JSON, Refusal, headers_for, keeping_room, read_body, respond
from app.core.background import Background
from app.core.context import Runtime
from app.core.failures import explain
from app.core.graphql import parse_optional_id
from app.core.text.json_text import mend_json
from app.tenancy.models import Agent
from app.tenancy.scope import Scope

_INVALID_REQUEST = -32600


def routes() -> list[BaseRoute]:
    return [Route("/mcp", _Endpoint().answer, methods=["POST"]), Route("/mcp", cors.preflight, methods=["OPTIONS"])]


class _Endpoint:
    def __init__(self) -> None:
        self._sdk: ASGIApp | None = None
        self._loading = asyncio.Lock()

    async def answer(self, request: Request) -> Response:
        try:
            response = await self._answer(request)
        except Exception as error:
            response = _refuse(error)
        return cors.share(request, response)

    async def _answer(self, request: Request) -> Response:
        runtime: Runtime = request.app.state.runtime
        headers = request.headers
        if not (authorization := headers.get("authorization")):
            raise no_key()
        ctx = await Credentials.of(authorization, headers.getlist("x-end-user"), headers).admit(runtime)
        scope = Scope(agent_id=parse_optional_id(Agent, headers.get("x-agent-id")))
        with make_room(request, ctx):
            body = mend_json(await read_body(request, anonymous=False)).encode()
            sdk = self._sdk or await self._load(runtime)
            return keeping_room(ctx, await _exchange(sdk, request, body, {"ctx": ctx, "scope": scope}))

    async def _load(self, runtime: Runtime) -> ASGIApp:
        """The SDK is large and slow to import, so the first request does that, off the event loop."""
        async with self._loading:
            if self._sdk is None:
                manager = (await asyncio.to_thread(resolve_name, "app.api.mcp.protocol:build_manager"))()
                started = asyncio.Event()

                async def keep_running() -> None:
                    async with manager.run():
                        started.set()
                        await asyncio.Future()

                runtime.use(Background).start(keep_running())
                await started.wait()
                self._sdk = manager.handle_request
            return self._sdk


async def _exchange(sdk: ASGIApp, request: Request, body: bytes, state: dict[str, object]) -> Response:
    """Gives the SDK the body that was read, and takes its answer, which is never a stream."""
    unread: list[Message] = [{"type": "http.request", "body": body}]
    sent: list[Message] = []

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    async def send(message: Message) -> None:
        sent.append(message)

    await sdk({**request.scope, "state": state}, receive, send)
    status, content = sent[0]["status"], b"".join(message.get("body", b"") for message in sent)
    return Response(content, status, headers_for(status), JSON if content else None)


def _refuse(error: Exception) -> Response:
    """With no id, since the body may not have been read."""
    refusal = error if isinstance(error, Refusal) else Refusal.of(explain(error))
    failure = format_error(refusal.error)
    reason = {"code": _INVALID_REQUEST, "message": failure["message"], "data": failure["extensions"]}
    return respond(refusal.status, JSON, {"jsonrpc": "2.0", "id": None, "error": reason})

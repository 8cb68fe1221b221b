"""GraphQL over server-sent events: graphql-sse's protocol, with a connection for each operation."""

import asyncio
from contextlib import aclosing

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from app.api.access import Credentials, hold_open
from app.api.cleaning import write_json
from app.api.errors import format_errors
from app.api.pipeline import Answer, Operation
from app.core.background import to_its_end
from app.core.context import Context
from app.core.fairness.rooms import REQUEST_BYTES

EVENT_STREAM = "text/event-stream"
ENDLESS = "forgetwell.endless"
"""Set in the ASGI scope of a response that a stopping server must not wait for."""

COMPLETE = b"event: complete\ndata:\n\n"
_HEARTBEAT = b":\n\n"


def next_event(answer: Answer) -> bytes:
    return b"event: next\ndata: %b\n\n" % write_json(answer)


class EventStream(Response):
    media_type = EVENT_STREAM
    status_code = 200

    def __init__(self, ctx: Context, credentials: Credentials, operation: Operation, headers: dict[str, str]) -> None:
        self._ctx = ctx
        self._credentials = credentials
        self._operation = operation
        self.init_headers({**headers, "X-Accel-Buffering": "no"})  # or nginx holds events back

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(body: bytes, *, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": more})

        async def write_event(event: bytes) -> None:
            await write(event)
            if len(event) > REQUEST_BYTES:
                await to_its_end(write(b""))  # waits until the client has read it, and so it keeps its room

        async def relay() -> None:
            async with aclosing(self._operation.answers(self._ctx, self._credentials)) as answers:
                async for answer in answers:
                    await write_event(next_event(answer))

        async def beat() -> None:
            while True:
                await write(_HEARTBEAT)
                await asyncio.sleep(self._ctx.settings.stream_heartbeat_seconds)

        async def until_hung_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        scope[ENDLESS] = True
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        try:
            await hold_open(self._ctx, self._credentials, relay, beat, until_hung_up)
        except Exception as error:
            await write(next_event({"errors": format_errors(error)}))
        await write(COMPLETE, more=False)

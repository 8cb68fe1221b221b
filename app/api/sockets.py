"""GraphQL over WebSocket: the `graphql-transport-ws` protocol.

Strawberry's handler runs operations through its own schema class, with one context for a whole connection. Ours must
pass the pipeline one by one, as they do over HTTP.
"""

import asyncio
from contextlib import aclosing, suppress
from enum import IntEnum
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from app.api.access import Credentials, hold_open
from app.api.cleaning import read_json, write_json
from app.api.cors import is_from_another_site
from app.api.errors import format_error, format_errors
from app.api.pipeline import Operation, Parameters
from app.core.background import Tasks, to_its_end
from app.core.context import Runtime
from app.core.errors import RETRY_SECONDS, AppError, ErrorCode
from app.core.fairness.rooms import Rooms
from app.core.logs import begin_request
from app.tenancy.tokens import is_token

PROTOCOL = "graphql-transport-ws"
_MAX_REASON_BYTES = 123


class Code(IntEnum):
    TRY_LATER = 1013
    BAD_MESSAGE = 4400
    TOO_EARLY = 4401
    REFUSED = 4403
    WRONG_PROTOCOL = 4406
    INIT_TIMEOUT = 4408
    ID_IN_USE = 4409
    SECOND_INIT = 4429
    SERVER_ERROR = 4500


_CODES = {
    ErrorCode.RATE_LIMITED: Code.TRY_LATER,
    ErrorCode.UNAVAILABLE: Code.TRY_LATER,
    ErrorCode.INTERNAL: Code.SERVER_ERROR,
}


class Close(Exception):
    def __init__(self, code: Code, reason: str) -> None:
        self.code = code
        advice = f" retryAfterSeconds={RETRY_SECONDS}" if code is Code.TRY_LATER else ""
        self.reason = reason.encode()[: _MAX_REASON_BYTES - len(advice)].decode(errors="ignore") + advice


class Socket:
    _credentials: Credentials
    _latest_size: int

    def __init__(self, websocket: WebSocket) -> None:
        self._websocket = websocket
        self._runtime: Runtime = websocket.app.state.runtime
        self._wanted: dict[str, asyncio.Task[None]] = {}
        self._running = Tasks()
        """Also the mutations that the client has given up on."""

    async def serve(self) -> None:
        with suppress(WebSocketDisconnect):
            try:
                await self._converse()
            except Close as close:
                if self._is_open:
                    await self._websocket.close(close.code, close.reason)
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _converse(self) -> None:
        is_spoken = PROTOCOL in self._websocket.scope["subprotocols"]
        await self._websocket.accept(PROTOCOL if is_spoken else None)
        if not is_spoken:
            raise Close(Code.WRONG_PROTOCOL, f"Ask for the subprotocol {PROTOCOL}.")
        try:
            self._credentials = self._read_credentials(await self._await_init())
            ctx = await self._credentials.admit(self._runtime)
            with ctx.use(Rooms).streams.enter(ctx.caller):
                await hold_open(ctx, self._credentials, self._take_operations)
        except (Close, WebSocketDisconnect):
            raise
        except Exception as error:
            failure = format_error(error)
            code = failure["extensions"]["code"]
            raise Close(_CODES.get(code, Code.REFUSED), f"{code}: {failure['message']}") from None
        finally:
            while self._wanted:
                self._wanted.popitem()[1].cancel()

    async def _await_init(self) -> dict[str, Any]:
        try:
            async with asyncio.timeout(self._runtime.settings.socket_init_seconds):
                message = await self._receive()
        except TimeoutError:
            raise Close(Code.INIT_TIMEOUT, "No connection_init came in time.") from None
        if message["type"] != "connection_init":
            raise Close(Code.TOO_EARLY, "Send connection_init first.")
        return message.get("payload") or {}

    def _read_credentials(self, payload: dict[str, Any]) -> Credentials:
        """The payload's win over the handshake's. Only the browser may say what the origin is."""
        headers = self._websocket.headers

        def values(header: str) -> list[str]:
            given = [value for name, value in payload.items() if name.lower() == header and value is not None]
            if not all(isinstance(value, str) for value in given):
                raise Close(Code.BAD_MESSAGE, f"`{header}` must be a string.")
            return given

        authorization = next(iter(values("authorization")), headers.get("authorization", ""))
        credentials = Credentials.of(authorization, values("x-end-user") + headers.getlist("x-end-user"), headers)
        if credentials.secret and not is_token(credentials.secret) and is_from_another_site(headers):
            # No CORS guards a socket, so this does what withholding its headers does over HTTP.
            raise AppError(ErrorCode.FORBIDDEN, "A web page must not hold a key. Give it an end-user token.")
        return credentials

    async def _take_operations(self) -> None:
        await self._send(type="connection_ack")
        while True:
            match await self._receive():
                case {"type": "subscribe", "id": str(id), "payload": dict(payload)} if id:
                    await self._start(id, payload)
                case {"type": "complete", "id": str(id)}:
                    if task := self._wanted.pop(id, None):
                        task.cancel()
                case {"type": "connection_init"}:
                    raise Close(Code.SECOND_INIT, "Send connection_init only once.")
                case _:
                    raise Close(Code.BAD_MESSAGE, "`subscribe` needs an `id` and a `payload`, and `complete` an `id`.")

    async def _start(self, id: str, payload: dict[str, Any]) -> None:
        if id in self._wanted:
            raise Close(Code.ID_IN_USE, "An operation with this id is still under way.")
        try:
            at_once = sum(not task.done() for task in self._running) + 1
            self._runtime.db.limits.check("The number of operations on this socket", at_once, "max_socket_operations")
        except AppError as error:
            await self._send(type="error", id=id, payload=format_errors(error))
            return
        self._wanted[id] = self._running.start(self._operate(id, payload, self._latest_size))

    async def _operate(self, id: str, payload: dict[str, Any], size: int) -> None:
        begin_request()
        last: dict[str, Any] = {"type": "complete"}
        try:
            ctx = await self._credentials.admit(self._runtime)
            with ctx.use(Rooms).serving(ctx.caller) as place:
                place.grow_to(size)
                operation = await Operation.prepare(ctx.limits, Parameters.of(payload))
                if not operation.is_subscription:
                    # As over HTTP, a caller that gives up does not stop a mutation between two of its steps.
                    await self._send(type="next", id=id, payload=await to_its_end(operation.answer(ctx, place)))
            if operation.is_subscription:
                async with aclosing(operation.answers(ctx, self._credentials)) as answers:
                    async for answer in answers:
                        await self._send(type="next", id=id, payload=answer)
        except Exception as error:
            last = {"type": "error", "payload": format_errors(error)}
        await self._send(id=id, **last)
        self._wanted.pop(id, None)

    async def _receive(self) -> dict[str, Any]:
        """The next message that is not a ping or a pong."""
        while True:
            frame = await self._websocket.receive()
            if frame["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            self._latest_size = len(text := frame.get("text") or "")
            try:
                message = read_json(text, "The message")
            except AppError:
                raise Close(Code.BAD_MESSAGE, "Send each message as JSON, in a text frame.") from None
            if not isinstance(message, dict) or not isinstance(message.get("payload"), dict | None):
                raise Close(Code.BAD_MESSAGE, "A message, and its `payload`, must be an object.")
            match message.get("type"):
                case "connection_init" | "subscribe" | "complete":
                    return message
                case "ping":
                    await self._send(type="pong")
                case other if other != "pong":
                    raise Close(Code.BAD_MESSAGE, f"That is not a `type` that a client sends in {PROTOCOL}.")

    @property
    def _is_open(self) -> bool:
        return self._websocket.application_state == self._websocket.client_state == WebSocketState.CONNECTED

    async def _send(self, **message: Any) -> None:
        """Waits while the client is not reading. If it has gone, `_receive` is about to say so."""
        with suppress(WebSocketDisconnect, RuntimeError):  # the second is uvicorn's, once it has closed the socket
            await self._websocket.send_text(write_json(message).decode())


async def socket_endpoint(websocket: WebSocket) -> None:
    await Socket(websocket).serve()

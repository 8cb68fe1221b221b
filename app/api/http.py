"""GraphQL over HTTP."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from graphql import OperationType
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from app.api import cookies, cors, graphiql, uploads
from app.api.access import Credentials, make_room, no_key, place_of, weigh_body
from app.api.cleaning import read_json, write_json
from app.api.documents import InvalidDocument, is_introspection, is_keyless
from app.api.errors import format_errors
from app.api.pipeline import Operation, Parameters
from app.api.rate_limit import RateLimit
from app.api.sse import COMPLETE, EVENT_STREAM, EventStream, next_event
from app.core.context import Context, Runtime
from app.core.errors import RETRY_SECONDS, AppError, ErrorCode, invalid
from app.core.failures import explain
from app.core.fairness.rooms import REQUEST_BYTES, Rooms
from app.tenancy.signin.service import Visitor

JSON = "application/json"
GRAPHQL_RESPONSE = "application/graphql-response+json"
ANONYMOUS_BODY_BYTES = 16_384

_STATUS = {
    ErrorCode.UNAUTHENTICATED: 401,
    ErrorCode.FORBIDDEN: 403,
    ErrorCode.RATE_LIMITED: 429,
    ErrorCode.INTERNAL: 500,
    ErrorCode.UNAVAILABLE: 503,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    429: {"Retry-After": str(RETRY_SECONDS)},
    503: {"Retry-After": str(RETRY_SECONDS)},
}
_ALWAYS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Refusal(Exception):
    """The request is not one that we can read, so it gets an HTTP status whatever the client accepts."""

    def __init__(self, status: int, error: AppError) -> None:
        self.status = status
        self.error = error

    @classmethod
    def of(cls, error: AppError) -> "Refusal":
        return cls(413 if error.code == ErrorCode.LIMIT_EXCEEDED else _STATUS.get(error.code, 400), error)


class _LongResponse(Response):
    """Takes room until the client has read it, since it is in memory until then."""

    def __init__(self, ctx: Context, response: Response) -> None:
        super().__init__(response.body, response.status_code, response.headers)
        self._ctx = ctx

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._ctx.use(Rooms).requests.place_for(self._ctx.caller, len(self.body)):
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            await send({"type": "http.response.body", "body": self.body, "more_body": True})
            await send({"type": "http.response.body"})  # which waits for the part before


def keeping_room(ctx: Context | Visitor | None, response: Response) -> Response:
    is_long = len(response.body) > REQUEST_BYTES
    return _LongResponse(ctx, response) if is_long and isinstance(ctx, Context) else response


async def graphql_endpoint(request: Request) -> Response:
    accept = request.headers.get("accept", "")
    if request.method != "POST" and "query" not in request.query_params and "text/html" in accept:
        return graphiql.page(request)
    media_type = next((kind for kind in (GRAPHQL_RESPONSE, JSON, EVENT_STREAM) if kind in accept), JSON)
    try:
        credentials = _read_credentials(request)
        ctx = await credentials.admit(request.app.state.runtime) if credentials else None
        with make_room(request, ctx) if ctx else nullcontext():
            response = await _answer(request, media_type, credentials, ctx)
    except Exception as error:
        response = _refuse(error, media_type)
    return cors.share(request, response)


async def _answer(request: Request, media_type: str, credentials: Credentials | None, ctx: Context | None) -> Response:
    runtime: Runtime = request.app.state.runtime
    operation = await Operation.prepare(runtime.db.limits, await _read_parameters(request, anonymous=ctx is None))
    if request.method != "POST" and (
        operation.node.operation == OperationType.MUTATION or operation.document.takes_text()
    ):
        raise Refusal(405, invalid("Use POST for mutations, and for text arguments: a URL ends up in access logs."))
    if is_keyless(operation.node):
        cookies.require_own_page(request)
        visitor = Visitor(runtime, request.client.host if request.client else "")
        return await _run(request, media_type, operation, visitor)
    if ctx is None:
        if not is_introspection(operation.node):
            raise no_key()
        runtime.use(RateLimit).take(None)
    if ctx and credentials and operation.is_subscription:
        if EVENT_STREAM not in request.headers.get("accept", ""):
            raise invalid(f"A subscription is a stream. Send `Accept: {EVENT_STREAM}`, or use a WebSocket.")
        ctx.use(Rooms).streams.check(ctx.caller)  # while there is still a status to refuse with
        return EventStream(ctx, credentials, operation, _ALWAYS)
    response = await _run(request, media_type, operation, ctx)
    if ctx and ctx.timings:
        response.headers["Server-Timing"] = ", ".join(f"{step};dur={s * 1000:.3f}" for step, s in ctx.timings.items())
    return response


def _read_credentials(request: Request) -> Credentials | None:
    headers = request.headers
    if authorization := headers.get("authorization"):
        return Credentials.of(authorization, headers.getlist("x-end-user"), headers)
    if session := cookies.read_session(request):
        return replace(Credentials.of("", headers.getlist("x-end-user"), headers), secret=session, is_from_cookie=True)
    return None


async def _run(request: Request, media_type: str, operation: Operation, ctx: Context | Visitor | None) -> Response:
    response = keeping_room(ctx, respond(200, media_type, await operation.answer(ctx, place_of(request))))
    if ctx and ctx.new_session is not None:
        cookies.write_session(request, response, ctx.new_session)
    return response


def _refuse(error: Exception, media_type: str) -> Response:
    # Clients of plain JSON and of event streams expect 200 for any request that could be read.
    status = 400 if media_type == GRAPHQL_RESPONSE else 200
    if isinstance(error, Refusal):
        status, error = error.status, error.error
    elif not isinstance(error, InvalidDocument):
        error = explain(error)
        status = _STATUS.get(error.code, status)
    return respond(status, media_type, {"errors": format_errors(error)})


async def _read_parameters(request: Request, *, anonymous: bool) -> Parameters:
    try:
        if request.method == "POST" and uploads.is_upload(request):
            given = await uploads.read_operation(request, anonymous=anonymous)
        elif request.method == "POST":
            given = read_json(await read_body(request, anonymous=anonymous), "The body")
        else:
            given = {
                name: read_json(value, f"`{name}`") if name in ("variables", "extensions") else value
                for name, value in request.query_params.items()
            }
        return Parameters.of(given)
    except AppError as error:
        raise Refusal.of(error) from None


async def read_body(request: Request, *, anonymous: bool) -> str:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        raise Refusal(415, invalid("Send the header `Content-Type: application/json`."))

    def check(size: int) -> None:
        if anonymous and size > ANONYMOUS_BODY_BYTES:
            raise no_key()
        request.app.state.runtime.db.limits.check("The request body's size in bytes", size, "max_body_bytes")
        weigh_body(request, size)

    check(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            check(len(body))
        return body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise invalid("The body is not UTF-8. Save or send it in that encoding.") from None
    except ClientDisconnect:
        raise invalid("The body ended early.") from None


def respond(status: int, media_type: str, body: dict[str, Any]) -> Response:
    if media_type == EVENT_STREAM and status != 200:
        media_type = JSON
    content = next_event(body) + COMPLETE if media_type == EVENT_STREAM else write_json(body)
    return Response(content, status, headers_for(status), f"{media_type}; charset=utf-8")


def headers_for(status: int) -> dict[str, str]:
    return _ALWAYS | _HEADERS.get(status, {})

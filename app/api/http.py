"""GraphQL over HTTP."""

import json
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any

from graphql import ExecutionResult, OperationType, execute
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from strawberry.execution import optimized_is_awaitable

from app.api import graphiql
from app.api.cleaning import clean_document, read_json
from app.api.documents import InvalidDocument, is_introspection, prepare
from app.api.errors import format_error
from app.api.executor import FastExecutor
from app.api.rate_limit import RateLimit
from app.api.schema import schema
from app.core.context import Context, Runtime
from app.core.errors import AppError, ErrorCode, invalid
from app.core.failures import explain
from app.tenancy.keys import authenticate
from app.tenancy.scope import check_ref

GRAPHQL_RESPONSE = "application/graphql-response+json"
ANONYMOUS_BODY_BYTES = 16_384

_STATUS = {
    ErrorCode.UNAUTHENTICATED: 401,
    ErrorCode.RATE_LIMITED: 429,
    ErrorCode.INTERNAL: 500,
    ErrorCode.UNAVAILABLE: 503,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}
_NO_KEY = "This needs a key. Send the header `Authorization: Bearer KEY`."


class Refusal(Exception):
    """The request is not GraphQL that we can read, so it gets an HTTP status whatever the client accepts."""

    def __init__(self, status: int, error: AppError) -> None:
        self.status = status
        self.error = error


@dataclass(frozen=True)
class Parameters:
    query: str
    operation_name: str | None
    variables: dict[str, Any]


async def graphql_endpoint(request: Request) -> Response:
    accept = request.headers.get("accept", "")
    if request.method != "POST" and "query" not in request.query_params and "text/html" in accept:
        return graphiql.page(request)
    media_type = GRAPHQL_RESPONSE if GRAPHQL_RESPONSE in accept else "application/json"
    # Clients of plain JSON expect 200 for any request that could be read.
    bad_request = 400 if media_type == GRAPHQL_RESPONSE else 200
    try:
        ctx = await _identify(request)
        result = await _execute(request, ctx, await _read_parameters(request, anonymous=ctx is None))
    except Refusal as refusal:
        return _respond(refusal.status, media_type, {"errors": [format_error(refusal.error)]})
    except InvalidDocument as document:
        return _respond(bad_request, media_type, {"errors": [format_error(error) for error in document.errors]})
    except Exception as error:
        failure = explain(error)
        return _respond(_STATUS.get(failure.code, bad_request), media_type, {"errors": [format_error(failure)]})

    errors = {"errors": [format_error(error) for error in result.errors]} if result.errors else {}
    response = _respond(200, media_type, {**errors, "data": result.data})
    if ctx and ctx.timings:
        response.headers["Server-Timing"] = ", ".join(f"{step};dur={s * 1000:.3f}" for step, s in ctx.timings.items())
    return response


async def _identify(request: Request) -> Context | None:
    if not (authorization := request.headers.get("authorization")):
        return None
    runtime: Runtime = request.app.state.runtime
    refs = [check_ref(ref, "X-End-User") for ref in request.headers.getlist("x-end-user")]
    if len(set(refs)) > 1:
        raise invalid("X-End-User was sent twice, with different refs. Send it once.")
    scheme, _, key = authorization.partition(" ")
    caller = await authenticate(runtime, key.strip() if scheme.lower() == "bearer" else "", refs[0] if refs else None)
    runtime.use(RateLimit).take(caller.key_id)
    return Context(runtime, caller)


async def _read_parameters(request: Request, *, anonymous: bool) -> Parameters:
    try:
        if request.method == "POST":
            given = read_json(await _read_body(request, anonymous=anonymous), "The body")
        else:
            given = {
                name: read_json(value, f"`{name}`") if name in ("variables", "extensions") else value
                for name, value in request.query_params.items()
            }
        if not isinstance(given, dict) or not isinstance(given.get("query"), str):
            raise invalid('Send one JSON object with a `query` string, such as {"query": "{ __typename }"}.')
        for name, kind in (("operationName", str), ("variables", dict), ("extensions", dict)):
            if not isinstance(given.get(name), kind | None):
                raise invalid(f"`{name}` must be {'a string' if kind is str else 'an object'}, or null.")
    except AppError as error:
        status = 413 if error.code == ErrorCode.LIMIT_EXCEEDED else _STATUS.get(error.code, 400)
        raise Refusal(status, error) from None
    return Parameters(clean_document(given["query"]), given.get("operationName") or None, given.get("variables") or {})


async def _read_body(request: Request, *, anonymous: bool) -> str:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(415, invalid("Send the header `Content-Type: application/json`."))

    def check(size: int) -> None:
        if anonymous and size > ANONYMOUS_BODY_BYTES:
            raise AppError(ErrorCode.UNAUTHENTICATED, _NO_KEY)
        request.app.state.runtime.db.limits.check("The request body's size in bytes", size, "max_body_bytes")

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


async def _execute(request: Request, ctx: Context | None, given: Parameters) -> ExecutionResult:
    limits = request.app.state.runtime.db.limits
    document, operation = await prepare(limits, given.query, given.operation_name, given.variables)
    if request.method != "POST" and (operation.operation != OperationType.QUERY or document.takes_text()):
        raise Refusal(405, invalid("Use POST for mutations, and for text arguments: a URL ends up in access logs."))
    if ctx is None and not is_introspection(operation):
        raise AppError(ErrorCode.UNAUTHENTICATED, _NO_KEY)
    running: Any = execute(
        schema,
        document.ast,
        context_value=ctx,
        executor_class=FastExecutor,
        variable_values=given.variables,
        operation_name=given.operation_name,
        is_awaitable=optimized_is_awaitable,  # type: ignore[arg-type]
    )
    result: ExecutionResult = await running if isawaitable(running) else running
    if result.errors and not any(error.path for error in result.errors):  # the variables did not fit
        raise InvalidDocument(result.errors)
    return result


def _respond(status: int, media_type: str, body: dict[str, Any]) -> Response:
    content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **_HEADERS.get(status, {})}
    return Response(content, status, headers, f"{media_type}; charset=utf-8")

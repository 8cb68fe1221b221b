"""The provider client: one attempt over HTTP. Only the gateway may import it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from app.core.outbound import Arriving, Outbound, OutboundError
from app.inference.bindings import MODEL_NAME, Binding, Platform
from app.inference.calls import Attempt, Call, ProviderError, T, Usage
from app.inference.evidence import Endpoint, parse_endpoints, source_of
from app.inference.models import Provider
from app.inference.policy import Route
from app.inference.stream import Assembly
from app.inference.wire import decode, dig, objects

MAX_REPLY_BYTES = 32 * 1024 * 1024
LIST_TIMEOUT_SECONDS = 10
LINGER_SECONDS = 0.1

# Per-request zero data retention does not turn OpenRouter's response cache off.
_OPENROUTER_HEADERS = {"X-OpenRouter-Cache": "false", "X-OpenRouter-Metadata": "enabled"}
_STREAM = {"stream": True, "stream_options": {"include_usage": True}}
_MEANINGS = {
    400: "it was rejected; check the model's name and the length of the input",
    401: "the key was not accepted",
    402: "the account has no credit",
    403: "it was forbidden or moderated",
    404: "the model or URL is unknown, or no endpoint meets the policy",
    413: "the input is too long",
    429: "a rate limit or quota was reached",
}
_MEANINGS_BY_CLASS = {3: "redirects are not followed; check the base URL", 4: "it was rejected"}


class ProviderClient:
    def __init__(self, outbound: Outbound, platform: Platform) -> None:
        self._outbound = outbound
        self._platform = platform

    async def send(self, call: Call[T], route: Route, attempt: Attempt) -> T:
        binding = route.binding
        payload = {**call.request.body(route), "model": binding.model, **_routing_terms(route)}
        if call.relay:
            payload |= _STREAM
        url = f"{binding.base_url}/{call.request.path}"
        assembly = Assembly(call.relay.add if call.relay else None)
        started = time.monotonic()
        try:
            response = await self._receive(binding, url, payload, call.ctx.settings.model_timeout_seconds, assembly)
        finally:  # a reply that breaks off, or is cancelled, may be charged for too
            attempt.duration_ms = round((time.monotonic() - started) * 1000)
            body = assembly.finish()
            attempt.usage, attempt.written, attempt.served_by = _usage(body), _written(body), _served_by(body)
            if isinstance(model := body.get("model"), str) and MODEL_NAME.fullmatch(model):
                attempt.model = model
        _raise_failure(response, body)
        return call.request.parse(body)

    async def list_zdr_endpoints(self, binding: Binding) -> dict[str, list[Endpoint]]:
        """From the binding's own URL, the only one that may see its key."""
        async with self._open(binding, source_of(binding.base_url), None, LIST_TIMEOUT_SECONDS) as response:
            body = decode(await response.read())
        _raise_failure(response, body)
        if not isinstance(body.get("data"), list):
            raise ProviderError("was answered with no list of endpoints")
        return parse_endpoints(body["data"])

    async def _receive(
        self, binding: Binding, url: str, payload: object, timeout_seconds: float, assembly: Assembly
    ) -> Arriving:
        try:
            async with self._open(binding, url, payload, timeout_seconds) as response:
                await _follow(response, assembly)
        except ProviderError:
            if not assembly.complete:
                raise
        return response

    @asynccontextmanager
    async def _open(
        self, binding: Binding, url: str, payload: object, timeout_seconds: float
    ) -> AsyncIterator[Arriving]:
        headers = {"Authorization": f"Bearer {binding.api_key}"} if binding.api_key else {}
        if binding.provider is Provider.OPENROUTER:
            headers |= _OPENROUTER_HEADERS
        try:
            async with self._outbound.stream(
                "GET" if payload is None else "POST",
                url,
                headers=headers,
                json=payload,
                timeout_seconds=timeout_seconds,
                max_bytes=MAX_REPLY_BYTES,
                trusted=self._platform.hosts(binding.base_url),
            ) as response:
                yield response
        except OutboundError as error:
            raise ProviderError(str(error), transient=error.transient, sent=error.sent) from None


def _routing_terms(route: Route) -> dict[str, Any]:
    terms: dict[str, Any] = {"data_collection": "deny"} if route.denies_collection else {}
    if verified := route.verified:
        # With fallbacks off, `order` is what lets a second verified endpoint be tried.
        terms |= {"zdr": True, "only": verified.only, "order": verified.only, "allow_fallbacks": False}
        if verified.ignore:
            terms["ignore"] = verified.ignore
    return {"provider": terms} if terms else {}


async def _follow(response: Arriving, assembly: Assembly) -> None:
    async for part in response.parts:
        assembly.feed(part)
        if assembly.ended:
            break
    # A connection is reused only if it is read to its end, which a server may be in no hurry to send.
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGER_SECONDS):
            await response.read()


def _raise_failure(response: Arriving, body: dict[str, Any]) -> None:
    status, error = response.status, body.get("error")
    if status == 200:
        match error:
            case None if body:
                return
            case None:
                raise ProviderError("was answered with something other than JSON. Check the base URL", status=status)
            case {"code": int(code)} | {"http_status": int(code)} if 400 <= code < 600:
                status = code
            case _:
                raise ProviderError("was answered with an error", transient=True)
    match error:
        case {"code": "insufficient_quota"} | {"availability": {"retryable": False}}:
            transient = False
        case _:
            transient = status in (408, 409, 429) or status >= 500
    meaning = _MEANINGS.get(status) or _MEANINGS_BY_CLASS.get(status // 100, "the provider failed")
    wait = response.headers.get("Retry-After", "")
    raise ProviderError(
        f"got status {status}: {meaning}",
        status=status,
        transient=transient,
        retry_after=float(wait) if wait.isdecimal() else None,
    )


def _usage(body: dict[str, Any]) -> Usage:
    def amount(*path: str, kinds: tuple[type, ...] = (int,)) -> Any:
        value: Any = dig(body, "usage", *path)
        return value if type(value) in kinds and 0 <= value < 2**31 else None

    sent, written, total = amount("prompt_tokens"), amount("completion_tokens"), amount("total_tokens")
    if sent and total and total - sent > (written or 0):  # Google counts reasoning in the total only
        written = total - sent
    cost = amount("cost", kinds=(int, float))
    if cost is not None and dig(body, "usage", "is_byok") is True:  # `cost` is then only OpenRouter's fee
        cost += amount("cost_details", "upstream_inference_cost", kinds=(int, float)) or 0
    return Usage(sent, written, cost)


def _written(body: dict[str, Any]) -> list[str]:
    messages = [choice.get("message") for choice in objects(body.get("choices"))]
    calls = [call for message in messages for call in objects(dig(message, "tool_calls"))]
    texts = [dig(message, "content") for message in messages] + [dig(call, "function", "arguments") for call in calls]
    return [text for text in texts if text and isinstance(text, str)]


def _served_by(body: dict[str, Any]) -> frozenset[str]:
    """An attempt that failed over to another provider has seen the text too."""
    metadata = body.get("openrouter_metadata")
    selected = [each for each in objects(dig(metadata, "endpoints", "available")) if dig(each, "selected")]
    names = (dig(each, "provider") for each in (body, *selected, *objects(dig(metadata, "attempts"))))
    return frozenset(name.casefold() for name in names if name and isinstance(name, str))

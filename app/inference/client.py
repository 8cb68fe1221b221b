"""The provider client: one attempt over HTTP. Only the gateway may import it."""

import json
from contextlib import suppress
from typing import Any

from app.core.outbound import Outbound, OutboundError, Response
from app.inference.bindings import Binding, Platform
from app.inference.calls import Answer, Call, ProviderError, T, Usage
from app.inference.evidence import Endpoint, parse_endpoints, source_of
from app.inference.models import Provider
from app.inference.policy import Route

MAX_REPLY_BYTES = 32 * 1024 * 1024
LIST_TIMEOUT_SECONDS = 10

# Per-request zero data retention does not turn OpenRouter's response cache off.
_OPENROUTER_HEADERS = {"X-OpenRouter-Cache": "false", "X-OpenRouter-Metadata": "enabled"}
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

    async def send(self, call: Call[T], route: Route) -> Answer[T]:
        binding = route.binding
        payload = {**call.request.body(route), "model": binding.model, **_routing_terms(route)}
        url = f"{binding.base_url}/{call.request.path}"
        response = await self._request(binding, url, payload, call.ctx.settings.model_timeout_seconds)
        body = _decode(response)
        try:
            _raise_failure(response, body)
            model = body.get("model")
            model = model if model and isinstance(model, str) and model.isprintable() else binding.model
            return Answer(call.request.parse(body), model, _usage(body), _served_by(body))
        except ProviderError as error:
            error.served_by = _served_by(body)
            raise

    async def list_zdr_endpoints(self, binding: Binding) -> dict[str, list[Endpoint]]:
        """From the binding's own URL, the only one that may see its key."""
        response = await self._request(binding, source_of(binding.base_url), None, LIST_TIMEOUT_SECONDS)
        body = _decode(response)
        _raise_failure(response, body)
        if not isinstance(body.get("data"), list):
            raise ProviderError("was answered with no list of endpoints")
        return parse_endpoints(body["data"])

    async def _request(self, binding: Binding, url: str, payload: object, timeout_seconds: float) -> Response:
        headers = {"Authorization": f"Bearer {binding.api_key}"} if binding.api_key else {}
        if binding.provider is Provider.OPENROUTER:
            headers |= _OPENROUTER_HEADERS
        try:
            return await self._outbound.request(
                "GET" if payload is None else "POST",
                url,
                headers=headers,
                json=payload,
                timeout_seconds=timeout_seconds,
                max_bytes=MAX_REPLY_BYTES,
                trusted=self._platform.hosts(binding.base_url),
            )
        except OutboundError as error:
            raise ProviderError(str(error), transient=error.transient) from None


def _routing_terms(route: Route) -> dict[str, Any]:
    terms: dict[str, Any] = {"data_collection": "deny"} if route.denies_collection else {}
    if verified := route.verified:
        # With fallbacks off, `order` is what lets a second verified endpoint be tried.
        terms |= {"zdr": True, "only": verified.only, "order": verified.only, "allow_fallbacks": False}
        if verified.ignore:
            terms["ignore"] = verified.ignore
    return {"provider": terms} if terms else {}


def _decode(response: Response) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(body := json.loads(response.content), dict):
            return body
    return {}


def _raise_failure(response: Response, body: dict[str, Any]) -> None:
    status, error = response.status, body.get("error")
    if status == 200:
        match error:
            case None if body:
                return
            case None:
                raise ProviderError("was answered with something other than JSON. Check the base URL")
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
    def amount(name: str, *kinds: type) -> Any:
        value: Any = _dig(body, "usage", name)
        return value if type(value) in kinds and 0 <= value < 2**31 else None

    return Usage(amount("prompt_tokens", int), amount("completion_tokens", int), amount("cost", int, float))


def _served_by(body: dict[str, Any]) -> frozenset[str]:
    """An attempt that failed over to another provider has seen the text too."""
    metadata = body.get("openrouter_metadata")
    selected = [each for each in _items(_dig(metadata, "endpoints", "available")) if _dig(each, "selected")]
    names = (_dig(each, "provider") for each in (body, *selected, *_items(_dig(metadata, "attempts"))))
    return frozenset(name.casefold() for name in names if name and isinstance(name, str))


def _dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else []

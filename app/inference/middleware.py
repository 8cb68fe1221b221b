"""The steps of a model call. Each wraps the next, and `Gateway` puts them in order."""

from functools import partial

import stamina

from app.audit.webhooks import publish
from app.core.errors import AppError, ErrorCode
from app.core.logs import log
from app.core.models import now
from app.inference.bindings import Platform
from app.inference.calls import Answer, Call, Handler, ProviderError, Sender, T
from app.inference.evidence import Verified
from app.inference.models import RouteAttribution
from app.inference.policy import Route
from app.inference.routing import read_verdict, set_singleton

MAX_RETRY_AFTER_SECONDS = 20


def with_retries(attempt: Handler[T]) -> Handler[T]:
    async def handle(call: Call[T]) -> Answer[T]:
        # Not stamina's decorator, which would log the call's arguments.
        async for trial in stamina.retry_context(
            partial(_backoff, call), call.attempts, timeout=None, wait_initial=0.5, wait_jitter=0.25, name="model call"
        ):
            with trial:
                answer = await attempt(call)
        return answer

    return handle


def _backoff(call: Call[T], error: BaseException) -> bool | float:
    if not (isinstance(error, ProviderError) and error.transient):
        return False
    if call.relay and call.relay.passed:  # another attempt would not go on from the same words
        return False
    if error.retry_after is None:
        return True
    return error.retry_after if error.retry_after <= MAX_RETRY_AFTER_SECONDS else False


def with_policy(platform: Platform, send: Sender[T]) -> Handler[T]:
    async def handle(call: Call[T]) -> Answer[T]:
        async with call.ctx.read() as tx:
            if call.ctx.before_sending:
                await call.ctx.before_sending(tx)
            route = (await read_verdict(tx, platform, call.capability, call.model)).require_route(call.capability)
        if call.target not in (None, route.binding.target):
            raise AppError(ErrorCode.UNAVAILABLE, f"The {call.capability} model has just changed. Try again.")
        return await send(call, route)

    return handle


def with_attribution(send: Sender[T]) -> Sender[T]:
    """Compares who served a verified route with who should have. The text has left by then, so the reply stands."""

    async def handle(call: Call[T], route: Route) -> Answer[T]:
        try:
            answer = await send(call, route)
        except ProviderError as error:
            if route.verified and error.served_by:
                await _attribute(call, route.verified, error.served_by)
            raise
        if route.verified:
            await _attribute(call, route.verified, answer.served_by)
        return answer

    return handle


async def _attribute(call: Call[T], verified: Verified, served_by: frozenset[str]) -> None:
    times = ["last_observed_at" if served_by else "last_unattributed_at"]
    if violated := served_by - verified.provider_names:
        log.warning("A model call was served outside its verified route", org_id=str(call.ctx.caller.org_id))
        times.append("last_violation_at")
    async with call.ctx.write() as tx:
        await set_singleton(tx, RouteAttribution, **dict.fromkeys(times, now()))
        if violated:
            await publish.route_violated(tx, call.capability)

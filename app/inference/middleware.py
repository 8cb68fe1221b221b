"""The steps of a model call. Each wraps the next, and `Gateway` puts them in order."""

from functools import partial

import stamina

from app.audit.meter import Meter
from app.audit.webhooks import publish
from app.core import fence
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode
from app.core.logs import log
from app.core.metrics import MODEL_CALLS, timed
from app.core.models import now
from app.inference.accounting import account_for
from app.inference.bindings import Platform
from app.inference.budget import require_budget
from app.inference.calls import Answer, Attempt, Call, Handler, ProviderError, Sender, T, Transport
from app.inference.headroom import Headroom
from app.inference.models import Capability, RouteAttribution
from app.inference.policy import Route
from app.inference.routing import read_verdict, set_singleton
from app.inference.transmissions import record_transmission

MAX_RETRY_AFTER_SECONDS = 20

stamina.instrumentation.set_on_retry_hooks(())  # `with_metrics` reports each attempt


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


def with_metrics(attempt: Handler[T]) -> Handler[T]:
    async def handle(call: Call[T]) -> Answer[T]:
        try:
            with timed(MODEL_CALLS, call.capability):
                return await attempt(call)
        except ProviderError as error:
            log.warning("A model call failed", capability=call.capability, status=error.status, cause=error.message)
            raise

    return handle


async def admit(tx: Tx, platform: Platform, capability: Capability, model: str | None) -> Route:
    """Leave to send now, from the policy and from the spending cap."""
    route = (await read_verdict(tx, platform, capability, model)).require_route(capability)
    await require_budget(tx, platform, capability, route.binding)
    return route


def with_policy(platform: Platform, send: Sender[T]) -> Handler[T]:
    async def handle(call: Call[T]) -> Answer[T]:
        ctx = call.ctx
        # Inside the fence, an erasure either came first and fails the check, or will find the transmission.
        lock = fence.try_writing(ctx.caller.org_id) if ctx.before_sending else fence.PASS
        async with ctx.runtime.db.begin(ctx.caller, lock=lock) as tx:
            if ctx.before_sending:
                await ctx.before_sending(tx)
            route = await admit(tx, platform, call.capability, call.model)
            if call.target not in (None, route.binding.target):
                raise AppError(ErrorCode.UNAVAILABLE, f"The {call.capability} model has just changed. Try again.")
            await record_transmission(tx, platform, call, route)
        return await send(call, route)

    return handle


def with_usage(platform: Platform, headroom: Headroom, send: Transport[T]) -> Sender[T]:
    """Records each attempt that may have been charged for, whether it is answered, fails or is cancelled."""

    async def handle(call: Call[T], route: Route) -> Answer[T]:
        attempt = Attempt(route.binding.model)
        try:
            value = await send(call, route, attempt)
            attempt.answered = True
            return Answer(value, attempt.model, attempt.usage)
        except ProviderError as error:
            attempt.error = error
            raise
        finally:
            if attempt.chargeable:
                record = account_for(platform, call, route.binding, attempt)
                if attempt.answered:
                    headroom.note_cost(call, float(record["cost"] or 0))
                await call.ctx.use(Meter).store(
                    call.ctx.caller, record, partial(_attribute, platform, call, route, attempt)
                )

    return handle


async def _attribute(platform: Platform, call: Call[T], route: Route, attempt: Attempt, tx: Tx) -> None:
    """Compares who served a verified route with who should have. The text has left by then, so the reply stands."""
    if not (route.verified and (attempt.answered or attempt.served_by)):
        return
    times = ["last_observed_at" if attempt.served_by else "last_unattributed_at"]
    if strayed_to := attempt.served_by - route.verified.provider_names:
        log.warning("A model call was served outside its verified route", org_id=str(tx.caller.org_id))
        times.append("last_violation_at")
        await publish.route_violated(tx, call.capability)
        await record_transmission(tx, platform, call, route, strayed_to=strayed_to)
    await set_singleton(tx, RouteAttribution, **dict.fromkeys(times, now()))

"""Getting each delivery to its endpoint at least once, with no endpoint holding up another.

A job only leases what is due, a few for each endpoint. The requests run in the background, so a slow endpoint holds
neither a connection nor a place in the job worker. Whoever sets a time in `due_at` or `resting_until` enqueues that job
for then, and an attempt that dies with its process is made again when its lease ends. An endpoint is locked before
its deliveries.
"""

import random
from datetime import timedelta
from http import HTTPStatus
from uuid import UUID

from sqlalchemy import Integer, bindparam, func, select, update
from sqlalchemy.dialects.postgresql import INTERVAL

from app.audit.webhooks.models import Delivery, Endpoint, WebhookDeliveryStatus, WebhookDisabledReason, WebhookEvent
from app.audit.webhooks.sending import Attempt, send
from app.core.audit_trail import AuditAction, record
from app.core.background import Background
from app.core.context import Context
from app.core.database import Tx
from app.core.logs import log
from app.core.models import new_id, now
from app.core.prepared import Prepared, columns_of
from app.core.queue.jobs import job
from app.settings import Settings

RETRY_DELAYS = [
    timedelta(seconds=5),
    *(timedelta(minutes=minutes) for minutes in (5, 30)),
    *(timedelta(hours=hours) for hours in (2, 5, 10, 14, 20, 24)),
]
JITTER = 0.1
LEASE_MARGIN = timedelta(seconds=15)
MAX_LOGGED_ATTEMPTS = 30

_LOCK_IF_READY = Prepared(
    select(*columns_of(Endpoint))
    .where(Endpoint.id == bindparam("endpoint"), Endpoint.disabled_reason.is_(None))
    .where(Endpoint.resting_until.is_(None) | (Endpoint.resting_until <= func.now()))
    .with_for_update(key_share=True)
)
_ITS = select(Delivery.id).where(Delivery.endpoint_id == bindparam("endpoint")).correlate(None)
_BUSY = _ITS.with_only_columns(func.count()).where(Delivery.lease_id.is_not(None), Delivery.due_at > func.now())
_ROOM = func.greatest(bindparam("at_once", type_=Integer) - _BUSY.scalar_subquery(), 0)
_LEASE_DUE = Prepared(
    update(Delivery)
    .where(Delivery.id.in_(_ITS.where(Delivery.due_at <= func.now()).order_by(Delivery.due_at).limit(_ROOM)))
    .values(lease_id=bindparam("lease"), due_at=func.now() + bindparam("length", type_=INTERVAL))
    .returning(*columns_of(Delivery))
)


def lease_length(settings: Settings) -> timedelta:
    return timedelta(seconds=settings.webhook_timeout_seconds) + LEASE_MARGIN


@job("send_webhooks")
async def send_due(ctx: Context, endpoint_id: UUID) -> None:
    length, at_once = lease_length(ctx.settings), ctx.settings.webhook_requests_at_once
    async with ctx.write() as tx:
        endpoint = await _LOCK_IF_READY.first(tx, endpoint=endpoint_id)
        if endpoint is None:
            return
        if leased := await _LEASE_DUE.all(tx, endpoint=endpoint_id, at_once=at_once, lease=new_id(), length=length):
            await send_due.enqueue(tx, endpoint_id, delay=length)
    for delivery in leased:
        ctx.use(Background).start(_attempt_and_go_on(ctx, endpoint, delivery))


async def _attempt_and_go_on(ctx: Context, endpoint: Endpoint, leased: Delivery) -> None:
    await make_attempt(ctx, endpoint, leased)
    await send_due.run(ctx, endpoint.id)  # others may have found no room


async def make_attempt(ctx: Context, sent_to: Endpoint, leased: Delivery) -> None:
    attempt = await send(ctx, sent_to, leased)
    async with ctx.write() as tx:
        endpoint = await tx.scalar(select(Endpoint).filter_by(id=sent_to.id).with_for_update(key_share=True))
        delivery = await tx.scalar(select(Delivery).filter_by(id=leased.id, lease_id=leased.lease_id).with_for_update())
        if endpoint is None or delivery is None:  # deleted, erased or taken over meanwhile
            return
        moved = endpoint.url != sent_to.url  # what a former URL answered says nothing of the present one
        gone = attempt.status_code == HTTPStatus.GONE and not moved
        is_test = delivery.event == WebhookEvent.TEST
        await _settle(tx, delivery, attempt, may_retry=not (is_test or gone))
        if not (is_test or moved):
            await _note_health(tx, endpoint, delivery, attempt)


async def _settle(tx: Tx, delivery: Delivery, attempt: Attempt, *, may_retry: bool) -> None:
    delivery.attempts = [*delivery.attempts, attempt.for_log()][-MAX_LOGGED_ATTEMPTS:]
    delivery.lease_id = delivery.due_at = None
    if attempt.error is None:
        delivery.status = WebhookDeliveryStatus.SUCCEEDED
    elif not may_retry or delivery.failures == len(RETRY_DELAYS):
        delivery.status = WebhookDeliveryStatus.FAILED
    else:
        delay = max(RETRY_DELAYS[delivery.failures] * random.uniform(1 - JITTER, 1 + JITTER), attempt.rest)
        delivery.assign({"failures": delivery.failures + 1, "due_at": func.now() + delay})
        await send_due.enqueue(tx, delivery.endpoint_id, delay=delay)


async def _note_health(tx: Tx, endpoint: Endpoint, delivery: Delivery, attempt: Attempt) -> None:
    endpoint.last_error = attempt.error
    if attempt.error is None:
        endpoint.last_success_at = now()
    elif attempt.status_code == HTTPStatus.GONE:
        await _disable(tx, endpoint, WebhookDisabledReason.GONE)
    elif delivery.status == WebhookDeliveryStatus.FAILED and not (
        endpoint.last_success_at and endpoint.last_success_at > delivery.created_at
    ):
        await _disable(tx, endpoint, WebhookDisabledReason.FAILING)
    elif attempt.rest:
        endpoint.resting_until = func.greatest(Endpoint.resting_until, func.now() + attempt.rest)
        await send_due.enqueue(tx, endpoint.id, delay=attempt.rest)


async def _disable(tx: Tx, endpoint: Endpoint, reason: WebhookDisabledReason) -> None:
    if endpoint.disabled_reason is None:
        endpoint.disabled_reason, public_id = reason, Endpoint.format_id(endpoint.id)
        await record(tx, AuditAction.WEBHOOK_DISABLED, public_id)
        log.warning("A webhook endpoint was disabled", org_id=str(endpoint.org_id), endpoint=public_id, reason=reason)

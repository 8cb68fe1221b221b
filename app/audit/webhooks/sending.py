"""One attempt at a delivery. Of the reply, only its status and `Retry-After` are read."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

from app.audit.webhooks.models import Delivery, Endpoint, payload_of
from app.audit.webhooks.signing import signed_headers
from app.core.context import Context
from app.core.models import now
from app.core.outbound import Outbound, OutboundError

MAX_REST = timedelta(days=1)
DEFAULT_REST = timedelta(seconds=5)

_OVERLOADED = (429, 502, 504)


@dataclass(frozen=True, slots=True)
class Attempt:
    started_at: datetime
    seconds: float
    status_code: int | None
    error: str | None
    rest: timedelta
    """After a failure, how long the endpoint wants no requests."""

    def for_log(self) -> dict[str, Any]:
        return {
            "started_at": self.started_at.isoformat(),
            "duration_ms": round(self.seconds * 1000),
            "status_code": self.status_code,
            "error": self.error,
        }


async def send(ctx: Context, endpoint: Endpoint, delivery: Delivery) -> Attempt:
    body = json.dumps(payload_of(delivery), separators=(",", ":")).encode()
    headers = {"Content-Type": "application/json", **signed_headers(endpoint, Delivery.format_id(delivery.id), body)}
    started_at, started = now(), time.perf_counter()
    status, error, rest = None, None, timedelta()
    try:
        async with ctx.use(Outbound).stream(
            "POST",
            endpoint.url,
            headers=headers,
            content=body,
            timeout_seconds=ctx.settings.webhook_timeout_seconds,
            max_bytes=0,
        ) as response:
            status = response.status
            if status // 100 != 2:
                remark = ", and redirects are not followed" if status // 100 == 3 else ""
                error = f"The endpoint answered {status}{remark}."
                rest = _rest(status, response.headers.get("Retry-After", ""))
    except OutboundError as failure:
        error = f"The request {failure}."
    return Attempt(started_at, time.perf_counter() - started, status, error, rest)


def _rest(status: int, retry_after: str) -> timedelta:
    """The header is either seconds or a date."""
    with suppress(ValueError, OverflowError):
        if retry_after.isdecimal():
            return timedelta(seconds=min(float(retry_after), MAX_REST.total_seconds()))
        until = parsedate_to_datetime(retry_after)
        return min(max(until.replace(tzinfo=until.tzinfo or UTC) - now(), timedelta()), MAX_REST)
    return DEFAULT_REST if status in _OVERLOADED else timedelta()

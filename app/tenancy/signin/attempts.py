"""A count of failed guesses, in the database, so that more servers or a restart allow no more of them."""

import hmac
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from uuid import UUID

from app.core.context import Runtime
from app.core.errors import AppError, ErrorCode
from app.core.keys.keyring import Keyring
from app.core.models import new_id, now

_LOCK = 0x46570020
_OLDEST_COUNTED = """
    SELECT ends_at FROM sign_in_attempts WHERE subject = $1 AND ends_at > $2 ORDER BY ends_at DESC OFFSET $3 LIMIT 1
"""


@asynccontextmanager
async def attempt(runtime: Runtime, *, address: str | None = None, account: str | None = None) -> AsyncIterator[None]:
    """Counts as a failure until it has succeeded, so that attempts made side by side cannot pass the limit."""
    settings, key = runtime.settings, runtime.use(Keyring).derive("sign-in attempts")
    limits = ((address, settings.max_sign_in_failures_per_address), (account, settings.max_sign_in_failures))
    subjects = {hmac.digest(key, who.encode(), "sha256"): limit for who, limit in limits if who is not None}
    attempt_id = await _count(runtime, subjects)
    yield
    async with runtime.db.as_owner() as driver:
        await driver.execute(
            "DELETE FROM sign_in_attempts WHERE subject = ANY($1) AND id = $2", [*subjects], attempt_id
        )


async def _count(runtime: Runtime, limits: dict[bytes, int]) -> UUID:
    attempt_id, moment = new_id(), now()
    async with runtime.db.as_owner() as driver, driver.transaction():
        await driver.execute("SELECT pg_advisory_xact_lock($1)", _LOCK)
        for subject, limit in limits.items():
            if ends_at := await driver.fetchval(_OLDEST_COUNTED, subject, moment, limit - 1):
                seconds = math.ceil((ends_at - moment).total_seconds())
                message = f"Too many attempts have failed. Try again in {math.ceil(seconds / 60)} min."
                raise AppError(ErrorCode.RATE_LIMITED, message, retryAfterSeconds=seconds)
        await driver.execute(
            "INSERT INTO sign_in_attempts (subject, id, ends_at) VALUES (unnest($1::bytea[]), $2, $3)",
            *([*limits], attempt_id, moment + timedelta(minutes=runtime.settings.sign_in_failure_minutes)),
        )
    return attempt_id

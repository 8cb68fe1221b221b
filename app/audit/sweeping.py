"""Deleting what signing in leaves behind. It lives here because the request log decides when a session may go."""

from datetime import timedelta

from sqlalchemy import delete, exists

from app.audit.models import UsageRecord
from app.core.context import Context
from app.core.jobs import chore
from app.core.models import now
from app.tenancy.models import ApiKey

SETTLING = timedelta(days=7)
"""Work that a session began, such as an import, may be logged long after it has ended."""


@chore("sweep_sessions")
async def sweep_sessions(ctx: Context) -> None:
    """The request log finds its member through the session, which therefore stays as long as its requests do."""
    is_logged = exists().where(UsageRecord.key_id == ApiKey.id)
    async with ctx.write() as tx:
        await tx.execute(delete(ApiKey).where(ApiKey.expires_at < now() - SETTLING, ~is_logged))
    async with ctx.runtime.db.as_owner() as driver:
        await driver.execute("DELETE FROM sign_in_attempts WHERE ends_at <= $1", now())

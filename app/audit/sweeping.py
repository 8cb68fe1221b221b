"""Deleting what signing in leaves behind. It lives here because the request log decides when a session may go."""

from datetime import timedelta
from uuid import UUID

from sqlalchemy import ColumnElement, Select, delete, exists, select, text

from app.audit.models import UsageRecord
from app.core.context import Context, Runtime
from app.core.models import now
from app.core.queue.chores import chore
from app.tenancy.models import ApiKey

SETTLING = timedelta(days=7)
"""Work that a session began, such as an import, may be logged long after it has ended."""


def _has_leftovers(_: Runtime) -> list[Select[UUID]]:
    """Attempts belong to no organization, so any one's chore will do for them."""
    has_attempts = text("EXISTS (SELECT FROM sign_in_attempts WHERE ends_at <= now())")
    return [select(ApiKey.org_id).where(_is_spent()), select(ApiKey.org_id).where(has_attempts).limit(1)]


def _is_spent() -> ColumnElement[bool]:
    """The request log finds its member through the session, which therefore stays as long as its requests do."""
    is_logged = exists().where(UsageRecord.org_id == ApiKey.org_id, UsageRecord.key_id == ApiKey.id)
    return (ApiKey.expires_at < now() - SETTLING) & ~is_logged


@chore("sweep_sessions", _has_leftovers)
async def sweep_sessions(ctx: Context) -> None:
    async with ctx.write() as tx:
        await tx.execute(delete(ApiKey).where(_is_spent()))
    async with ctx.runtime.db.as_owner() as driver:
        await driver.execute("DELETE FROM sign_in_attempts WHERE ends_at <= $1", now())

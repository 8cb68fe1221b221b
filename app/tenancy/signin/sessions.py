"""A session is a member's key that expires, and that works only from a cookie.

So whatever holds for keys holds for it: download links, rate limits, usage, the end of streams, and the ledger.
An ended session keeps its row until `audit.sweeping` finds that the request log no longer needs it.
"""

from datetime import timedelta
from uuid import UUID

from sqlalchemy import select

from app.core.audit_trail import AuditAction, record
from app.core.caller import Caller
from app.core.context import Runtime
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid
from app.core.models import now
from app.tenancy.keys import find_key_caller, hash_secret, new_secret, revoke_keys
from app.tenancy.models import ApiKey, Member

_PREFIX = "fws"


async def open_session(tx: Tx, member_id: UUID) -> str:
    secret, ends = new_secret(_PREFIX, tx.caller.org_id), now() + timedelta(hours=tx.limits.settings.session_hours)
    await tx.insert(ApiKey(member_id=member_id, secret_hash=hash_secret(secret), hint="", expires_at=ends))
    await record(tx, AuditAction.SIGNED_IN, Member.format_id(member_id))
    return secret


async def authenticate_session(runtime: Runtime, secret: str, pinned_ref: str | None) -> Caller:
    if caller := await find_key_caller(runtime, _PREFIX, secret, pinned_ref):
        return caller
    raise AppError(ErrorCode.UNAUTHENTICATED, "Your session has ended. Sign in again.")


async def sign_out(tx: Tx) -> None:
    member_id = tx.caller.require_member()
    if not (tx.caller.key_id and tx.caller.session_ends_at):
        raise invalid("This request came with a key, not a session. Use `apiKeyRevoke` to end a key.")
    await revoke_keys(tx, [tx.caller.key_id])
    await record(tx, AuditAction.SIGNED_OUT, Member.format_id(member_id))


async def end_sessions(tx: Tx, member_id: UUID) -> None:
    live = select(ApiKey.id).filter_by(member_id=member_id, revoked_at=None).where(ApiKey.expires_at > now())
    if key_ids := list(await tx.scalars(live)):
        await revoke_keys(tx, key_ids)

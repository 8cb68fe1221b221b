"""API keys: issuing, revoking and checking them. A key is `fw_<organization>_<secret>`, and only its hash is kept."""

import hashlib
import re
import secrets
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import Select, and_, bindparam, select, update

from app.core.audit_trail import AuditAction, record
from app.core.bus import announce
from app.core.caller import Caller
from app.core.context import Runtime
from app.core.database import Tx, among, narrowed
from app.core.errors import AppError, ErrorCode, invalid
from app.core.keys.keyring import Keyring
from app.core.ledger.changes import lasting
from app.core.ledger.models import LedgerEntry
from app.core.models import now
from app.core.prepared import Prepared
from app.tenancy.models import ApiClient, ApiKey, Member, Organization

_SECRET = re.compile(r"([a-z]+)_([0-9a-f]{32})_[0-9a-f]{48}")

IS_LASTING = ApiKey.expires_at.is_(None)
"""A key proper, rather than a session."""

ORGANIZATION = select(
    Organization.id,
    Organization.wrapped_key,
    Organization.default_agent_id,
    Organization.binds_embedder,
    Organization.binds_chat,
).where(Organization.org_id == bindparam("org_id"))
_FIND_ORGANIZATION = Prepared(ORGANIZATION)
_FIND_KEY = Prepared(
    ORGANIZATION.add_columns(
        ApiKey.id.label("key_id"),
        ApiKey.client_id,
        ApiKey.member_id,
        ApiKey.expires_at,
        Member.is_admin,
        Member.may_erase,
    )
    .join(ApiKey, ApiKey.org_id == Organization.org_id)
    .outerjoin(Member, and_(Member.org_id == ApiKey.org_id, Member.id == ApiKey.member_id))
    .where(ApiKey.secret_hash == bindparam("secret_hash"), ApiKey.revoked_at.is_(None))
)


def new_secret(prefix: str, org_id: UUID) -> str:
    return f"{prefix}_{org_id.hex}_{secrets.token_hex(24)}"


def org_id_in(prefix: str, secret: str) -> UUID | None:
    """None unless it has the shape of that kind of secret."""
    shape = _SECRET.fullmatch(secret)
    return UUID(shape[2]) if shape and shape[1] == prefix else None


def hash_secret(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def caller_in(runtime: Runtime, organization: Any, **who: Any) -> Caller:
    keys = runtime.use(Keyring).open_org_keys(organization.id, organization.wrapped_key)
    has_chat_model = organization.binds_chat or bool(runtime.settings.chat_provider)
    return Caller(
        organization.id, keys, organization.default_agent_id, organization.binds_embedder, has_chat_model, **who
    )


async def authenticate(runtime: Runtime, key: str, pinned_ref: str | None) -> Caller:
    if caller := await find_key_caller(runtime, "fw", key, pinned_ref):
        return caller
    raise AppError(ErrorCode.UNAUTHENTICATED, "The key is unknown or revoked. Send `Authorization: Bearer KEY`.")


async def find_key_caller(runtime: Runtime, prefix: str, key: str, pinned_ref: str | None) -> Caller | None:
    """Asks the database every time, so that a revocation holds at once on every server."""
    found = None
    if org_id := org_id_in(prefix, key):
        async with runtime.db.checking_keys(org_id) as driver:
            found = await _FIND_KEY.first(driver, org_id=org_id, secret_hash=hash_secret(key))
    if found is None or (found.expires_at and found.expires_at <= now()):
        return None
    return caller_in(
        runtime,
        found,
        key_id=found.key_id,
        client_id=found.client_id,
        member_id=found.member_id,
        is_admin=bool(found.is_admin),
        may_erase=bool(found.may_erase),
        pinned_ref=pinned_ref,
        session_ends_at=found.expires_at,
    )


async def find_system_caller(runtime: Runtime, org_id: UUID) -> Caller | None:
    """The server itself, acting in an organization, as a job does."""
    async with runtime.db.as_owner() as driver:
        found = await _FIND_ORGANIZATION.first(driver, org_id=org_id)
    return None if found is None else caller_in(runtime, found, is_admin=True, sees_all=True)


def require_present(member: Member) -> Member:
    if member.removed_at:
        raise invalid(f"The member {Member.format_id(member.id)} has been removed.")
    return member


async def create_key(
    tx: Tx, *, client_id: UUID | None = None, member_id: UUID | None = None, name: str | None = None
) -> tuple[ApiKey, str]:
    tx.caller.require_admin()
    tx.limits.check_label("name", name)
    if client_id and not member_id:
        await tx.get_row(ApiClient, client_id)
        owner = ApiClient.format_id(client_id)
    elif member_id and not client_id:
        require_present(await tx.get_row(Member, member_id))
        owner = Member.format_id(member_id)
    else:
        raise invalid("A key has one owner. Give either `apiClientId` or `memberId`.")
    key = new_secret("fw", tx.caller.org_id)
    row = ApiKey(
        client_id=client_id,
        member_id=member_id,
        name=name,
        secret_hash=hash_secret(key),
        hint=key[-4:],
        revoked_at=None,
    )
    await tx.insert(row)
    await record(tx, AuditAction.KEY_CREATED, ApiKey.format_id(row.id), owner)
    return row, key


def select_keys(caller: Caller, *, client_id: UUID | None, member_id: UUID | None) -> Select[ApiKey]:
    caller.require_admin()
    return narrowed(select(ApiKey), client_id=client_id, member_id=member_id).where(IS_LASTING)


async def lock_admin_keys(tx: Tx) -> dict[UUID, UUID]:
    """Each working key of an admin, and whose it is. Locked, so that two admins cannot shut each other out at once."""
    query = select(ApiKey.id, Member.id).join(Member).where(Member.is_admin, IS_LASTING, ApiKey.revoked_at.is_(None))
    return dict((await tx.execute(query.order_by(ApiKey.id).with_for_update(key_share=True))).all())


async def revoke_key(tx: Tx, key_id: UUID) -> ApiKey:
    tx.caller.require_admin()
    if list(await lock_admin_keys(tx)) == [key_id]:
        raise invalid("This is the organization's last admin key. Create another before you revoke it.")
    row = await tx.get_row(ApiKey, key_id)
    if row.revoked_at is None:
        await revoke_keys(tx, [row.id])
        await record(tx, AuditAction.KEY_REVOKED, ApiKey.format_id(row.id))
    return row


async def revoke_keys(tx: Tx, key_ids: list[UUID]) -> None:
    await _revoke(tx, key_ids, now())
    await revocation.note(tx, key_ids=key_ids)


@lasting("keys_revoked")
async def revocation(tx: Tx, entry: LedgerEntry) -> None:
    await _revoke(tx, list(map(UUID, entry.facts["key_ids"])), entry.created_at)


async def _revoke(tx: Tx, key_ids: list[UUID], at: datetime) -> None:
    live = update(ApiKey).where(among(ApiKey.id, key_ids), ApiKey.revoked_at.is_(None))
    await tx.execute(live.values(revoked_at=at).execution_options(synchronize_session="fetch"))
    await announce(tx, *key_ids)

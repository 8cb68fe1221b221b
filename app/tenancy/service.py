"""Organizations, and the members and clients in them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import Select, or_, select, update

from app.core.audit_trail import AuditAction, record
from app.core.bus import announce
from app.core.caller import Caller
from app.core.context import Context, Runtime
from app.core.database import Tx
from app.core.errors import OperatorError, invalid
from app.core.keys.keyring import Keyring
from app.core.ledger.changes import lasting
from app.core.ledger.models import LedgerEntry
from app.core.models import new_id, now
from app.tenancy.keys import IS_LASTING, create_key, find_system_caller, lock_admin_keys, require_present, revoke_keys
from app.tenancy.models import Agent, ApiClient, ApiKey, Member, Organization
from app.tenancy.origins import parse_origin
from app.tenancy.signin.invitations import invite
from app.tenancy.signin.passwords import follow_email

_FIRST_START_LOCK = 0x46570003


@dataclass(frozen=True)
class NewOrganization:
    id: UUID
    admin_key: str
    client_key: str
    invitation_path: str
    """Where the admin sets a password for the console."""


@dataclass(frozen=True)
class NewAdmin:
    org_id: UUID
    key: str
    invitation_path: str
    revoked_keys: int


async def create_organization(runtime: Runtime, name: str) -> NewOrganization:
    """With one admin, one client and the default agent, so that it is usable at once."""
    runtime.db.limits.check_label("name", name)
    keyring, org_id = runtime.use(Keyring), uuid4()
    async with keyring.new_org_key(runtime.db, org_id) as wrapped_key:
        caller = Caller(org_id, keyring.open_org_keys(org_id, wrapped_key), default_agent_id=new_id())
        return await _store_organization(runtime, caller, name, wrapped_key)


async def _store_organization(runtime: Runtime, caller: Caller, name: str, wrapped_key: bytes) -> NewOrganization:
    org_id = caller.org_id
    async with Context(runtime, caller.over_organization()).write() as tx:
        tx.add(Organization(id=org_id, name=name, wrapped_key=wrapped_key, default_agent_id=caller.default_agent_id))
        tx.add(Agent(id=caller.default_agent_id, name="Default"))
        tx.add(ApiClient(id=caller.members_client_id, name=""))
        await record(tx, AuditAction.ORGANIZATION_CREATED, Organization.format_id(org_id))
        admin, admin_key = await create_member(tx, name="Admin", email=None, is_admin=True, may_erase=True)
        _, client_key = await create_client(tx, name="Default")
        invitation = await invite(tx, admin.id)
    return NewOrganization(org_id, admin_key, client_key, invitation.path)


async def create_first_organization(runtime: Runtime) -> NewOrganization | None:
    """Only on an empty database, and only once when several servers start together."""
    async with runtime.db.as_owner() as driver, driver.transaction():
        await driver.execute("SELECT pg_advisory_xact_lock($1)", _FIRST_START_LOCK)
        if await driver.fetchval("SELECT EXISTS (SELECT FROM organizations)"):
            return None
        return await create_organization(runtime, "My organization")


async def list_organizations(runtime: Runtime) -> dict[UUID, str]:
    """For the operator: each one's name."""
    async with runtime.db.as_owner() as driver:
        org_ids = [row[0] for row in await driver.fetch("SELECT id FROM organizations ORDER BY created_at")]
    names = {}
    for org_id in org_ids:
        async with (await _as_operator(runtime, org_id)).read() as tx:
            names[org_id] = (await tx.get_row(Organization, org_id)).name
    return names


async def add_admin(runtime: Runtime, org_id: UUID | None, *, revoke_others: bool = False) -> NewAdmin:
    """The operator's way into an organization that has no working admin key. The only one need not be named."""
    org_id = org_id or await _only_org_id(runtime)
    async with (await _as_operator(runtime, org_id)).write() as tx:
        key_ids = await _revoke_admins_keys(tx) if revoke_others else []
        admin, key = await create_member(tx, name="Recovered admin", email=None, is_admin=True, may_erase=True)
        await record(tx, AuditAction.ADMIN_RECOVERED, Member.format_id(admin.id))
        return NewAdmin(org_id, key, (await invite(tx, admin.id)).path, len(key_ids))


async def _only_org_id(runtime: Runtime) -> UUID:
    async with runtime.db.as_owner() as driver:
        rows = await driver.fetch("SELECT id FROM organizations LIMIT 2")
    if len(rows) != 1:
        raise OperatorError("Name the organization. `forgetwell org list` prints their ids.")
    org_id: UUID = rows[0][0]
    return org_id


async def _revoke_admins_keys(tx: Tx) -> list[UUID]:
    """Their sessions too."""
    live = select(ApiKey.id).join(Member).where(Member.is_admin, ApiKey.revoked_at.is_(None))
    if key_ids := list(await tx.scalars(live.where(or_(IS_LASTING, ApiKey.expires_at > now())))):
        await revoke_keys(tx, key_ids)
        await record(tx, AuditAction.KEY_REVOKED, *map(ApiKey.format_id, key_ids))
    return key_ids


async def _as_operator(runtime: Runtime, org_id: UUID) -> Context:
    if caller := await find_system_caller(runtime, org_id):
        return Context(runtime, caller)
    raise OperatorError("There is no such organization. `forgetwell org list` prints their ids.")


async def create_member(tx: Tx, *, name: str, email: str | None, is_admin: bool, may_erase: bool) -> tuple[Member, str]:
    tx.caller.require_admin()
    tx.limits.check_label("name", name)
    tx.limits.check_label("email", email)
    member = await tx.insert(Member(name=name, email=email, is_admin=is_admin, may_erase=may_erase))
    await record(tx, AuditAction.MEMBER_CREATED, Member.format_id(member.id))
    return member, (await create_key(tx, member_id=member.id))[1]


async def update_member(tx: Tx, member_id: UUID, changes: Mapping[str, Any]) -> Member:
    """`changes` may hold `name`, `email`, `is_admin` and `may_erase`."""
    tx.caller.require_admin()
    if any(value is None for name, value in changes.items() if name != "email"):
        raise invalid("`name`, `isAdmin` and `mayErase` cannot be null. Leave them out to keep them.")
    tx.limits.check_label("name", changes.get("name"))
    tx.limits.check_label("email", changes.get("email"))
    if changes.get("is_admin") is False:
        await require_another_admin(tx, member_id)
    member = await tx.get_row(Member, member_id, lock=True)
    if changes.get("is_admin") or changes.get("may_erase"):
        require_present(member)
    if changes.get("may_erase") is False and changes.get("is_admin", member.is_admin):
        raise invalid("An admin may always erase. To withdraw that, also send `isAdmin: false`.")
    before = _permissions(member)
    member.assign({"may_erase": False, **changes} if member.is_admin and changes.get("is_admin") is False else changes)
    await follow_email(tx, member)
    target = Member.format_id(member.id)
    await record(tx, AuditAction.MEMBER_UPDATED, target)
    for action in sorted(_permissions(member) - before):
        await record(tx, action, target)
    if _permissions(member) != before:
        await _permissions_change.note(tx, member_id=member.id, is_admin=member.is_admin, may_erase=member.may_erase)
    await announce(tx, member.id)  # ends the streams that were opened with other permissions
    return member


@lasting("permissions_set")
async def _permissions_change(tx: Tx, entry: LedgerEntry) -> None:
    facts = entry.facts
    member = update(Member).where(Member.id == UUID(facts.pop("member_id")))
    await tx.execute(member.values(**facts))


def _permissions(member: Member) -> set[AuditAction]:
    """As the changes that would have led to them."""
    may_erase = member.is_admin or member.may_erase
    return {
        AuditAction.ADMIN_GRANTED if member.is_admin else AuditAction.ADMIN_WITHDRAWN,
        AuditAction.ERASURE_PERMISSION_GRANTED if may_erase else AuditAction.ERASURE_PERMISSION_WITHDRAWN,
    }


async def require_another_admin(tx: Tx, member_id: UUID) -> None:
    if set((await lock_admin_keys(tx)).values()) == {member_id}:
        raise invalid("This is the last admin who has a working key. Make another member an admin first.")


async def create_client(tx: Tx, *, name: str) -> tuple[ApiClient, str]:
    tx.caller.require_admin()
    tx.limits.check_label("name", name)
    client = await tx.insert(ApiClient(name=name))
    await record(tx, AuditAction.API_CLIENT_CREATED, ApiClient.format_id(client.id))
    return client, (await create_key(tx, client_id=client.id))[1]


async def update_client(tx: Tx, client_id: UUID, *, name: str | None, origins: list[str] | None) -> ApiClient:
    """None keeps a value as it is."""
    tx.caller.require_admin()
    tx.limits.check_label("name", name)
    client = await tx.get_row(ApiClient, client_id, lock=True)
    if name is not None:
        client.name = name
    if origins is not None:
        tx.limits.check("The number of `allowedOrigins`", len(origins), "max_origins")
        parsed = (parse_origin(tx.limits, f"allowedOrigins[{number}]", given) for number, given in enumerate(origins))
        client.allowed_origins = list(dict.fromkeys(parsed))
        await announce(tx, client.id)  # ends the streams of pages that are no longer allowed
    await record(tx, AuditAction.API_CLIENT_UPDATED, ApiClient.format_id(client.id))
    return client


def select_members(caller: Caller, *, removed: bool) -> Select[Member]:
    caller.require_admin()
    return select(Member).where(Member.removed_at.is_not(None) if removed else Member.removed_at.is_(None))


def select_clients(caller: Caller) -> Select[ApiClient]:
    caller.require_admin()
    return select(ApiClient)

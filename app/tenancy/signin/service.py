"""Signing in. A password is hashed between two transactions, and the second looks again at what the first saw."""

import re
from dataclasses import dataclass, field, replace
from uuid import UUID

from app.core.context import Context, Runtime
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid
from app.core.limits import Limits
from app.tenancy.keys import find_system_caller, org_id_in
from app.tenancy.models import Member, Organization
from app.tenancy.signin import invitations
from app.tenancy.signin.attempts import attempt
from app.tenancy.signin.guard import Guard
from app.tenancy.signin.models import Password
from app.tenancy.signin.passwords import check_new_password, find_password, hash_email, open_hash, set_password
from app.tenancy.signin.sessions import open_session

_EMAIL = re.compile(r"[^@\s]+@[^@\s]+")


@dataclass
class Visitor:
    """In place of a `Context`, for the few operations that come before any key."""

    runtime: Runtime
    address: str
    new_session: str | None = field(default=None, repr=False)

    @property
    def limits(self) -> Limits:
        return self.runtime.db.limits


async def sign_in(visitor: Visitor, organization_id: str | None, email: str, password: str) -> UUID:
    """Returns the organization's id. An unknown organization or address fails as a wrong password does."""
    runtime, guard = visitor.runtime, visitor.runtime.use(Guard)
    visitor.limits.check_label("email", email)
    visitor.limits.check_label("password", password)
    org_id = await _first_org_id(runtime) if organization_id is None else _parse_org_id(organization_id)
    guard.turns.refuse_if_behind(org_id, runtime.settings.overload_seconds)
    async with attempt(runtime, address=visitor.address, account=f"{org_id} {email.strip().casefold()}"):
        ctx, row = await _as_server(runtime, org_id), None
        if ctx:
            async with ctx.read() as tx:
                row = await find_password(tx, email_hash=hash_email(ctx.caller, email))
        if await guard.verify(org_id, open_hash(ctx.caller, row) if ctx else None, password) and ctx and row:
            async with _as_member(ctx, row.member_id).write() as tx:
                if await _lock_if_current(tx, row):
                    visitor.new_session = await open_session(tx, row.member_id)
                    return ctx.caller.org_id
        raise AppError(ErrorCode.UNAUTHENTICATED, "That email and password do not match an account.")


async def read_invitation(visitor: Visitor, secret: str) -> tuple[Context, Member, Organization]:
    async with attempt(visitor.runtime, address=visitor.address):
        ctx = await _as_server(visitor.runtime, org_id_in(invitations.PREFIX, secret))
        if ctx is None:
            raise invitations.dead_invitation()
        async with ctx.read() as tx:
            return ctx, await invitations.get_invited(tx, secret), await tx.get_row(Organization, ctx.caller.org_id)


async def accept_invitation(visitor: Visitor, secret: str, password: str, *, email: str | None) -> UUID:
    """Sets the password and signs in. A member who has no address yet, as the first admin, gives one now."""
    ctx, member, _ = await read_invitation(visitor, secret)
    check_new_password(ctx.limits, "password", password)
    if member.email is None:
        ctx.limits.check_label("email", email)
        if not _EMAIL.fullmatch(email := (email or "").strip()):
            raise invalid("`email` must be the address with which you will sign in.")
    hashed = await ctx.use(Guard).hash(ctx.caller.org_id, password)
    async with _as_member(ctx, member.id).write() as tx:
        member = await tx.get_row(Member, member.id, lock=True)
        await invitations.get_invited(tx, secret)  # only one of two who race finds it still there
        member.email = member.email or email
        await set_password(tx, member, hashed)
        visitor.new_session = await open_session(tx, member.id)
    return ctx.caller.org_id


async def change_password(ctx: Context, current: str, new: str) -> None:
    """Every session ends. A browser that asked gets a new one."""
    member_id, guard = ctx.caller.require_member(), ctx.use(Guard)
    ctx.limits.check_label("currentPassword", current)
    check_new_password(ctx.limits, "newPassword", new)
    wrong = invalid("`currentPassword` is not right. If it is forgotten, ask an admin for a new link.")
    async with attempt(ctx.runtime, account=str(member_id)):
        async with ctx.read() as tx:
            row = await find_password(tx, member_id=member_id)
        if not (await guard.verify(ctx.caller.org_id, open_hash(ctx.caller, row), current) and row):
            raise wrong
    hashed = await guard.hash(ctx.caller.org_id, new)
    async with ctx.write() as tx:
        if not await _lock_if_current(tx, row):
            raise wrong
        await set_password(tx, await tx.get_row(Member, member_id), hashed)
        if ctx.caller.session_ends_at:
            ctx.new_session = await open_session(tx, member_id)


async def _lock_if_current(tx: Tx, password: Password) -> bool:
    """A new password is a new row, written under its member's lock."""
    await tx.get_row(Member, password.member_id, lock=True)
    return bool(await tx.existing(Password, [password.id]))


async def _first_org_id(runtime: Runtime) -> UUID | None:
    async with runtime.db.as_owner() as driver:
        org_id: UUID | None = await driver.fetchval("SELECT id FROM organizations ORDER BY created_at LIMIT 1")
    return org_id


def _parse_org_id(given: str) -> UUID:
    try:
        return Organization.parse_id(given.strip())
    except AppError:
        raise invalid("`organizationId` must be `org_` and 32 characters. An admin can tell you yours.") from None


async def _as_server(runtime: Runtime, org_id: UUID | None) -> Context | None:
    caller = await find_system_caller(runtime, org_id) if org_id else None
    return Context(runtime, caller) if caller else None


def _as_member(ctx: Context, member_id: UUID) -> Context:
    """Still the server, but the audit log names the member."""
    return Context(ctx.runtime, replace(ctx.caller, member_id=member_id))

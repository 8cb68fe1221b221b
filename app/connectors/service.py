"""Adding, changing, pausing and removing connections.

A personal connection is its member's alone, by row-level security. Every member sees the organization's, and its keeper
and the admins manage it.
"""

from dataclasses import asdict, replace
from datetime import datetime
from urllib.parse import urlsplit
from uuid import UUID

from sqlalchemy import Select, delete, func, select, update

from app.connectors.client import connect, list_resources, list_tools
from app.connectors.errors import ConnectionFailed, Unauthorized, needs_authorization
from app.connectors.models import Connection, ConnectionAuth, ConnectionHealth, Credential
from app.connectors.oauth.client import TOKEN, OAuthClient
from app.connectors.sync.models import Sync, SyncStatus
from app.connectors.sync.versions import forget_connection
from app.connectors.tokens import get_credential
from app.core.audit_trail import AuditAction, record
from app.core.caller import Caller
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid
from app.core.ledger.changes import is_overtaken, lasting
from app.core.ledger.models import LedgerEntry
from app.core.models import now
from app.core.outbound import Outbound
from app.tenancy.models import Organization, SpaceKind
from app.tenancy.scope import Scope, ensure_end_user, resolve_scope


def select_connections(caller: Caller) -> Select[Connection]:
    caller.require_member()
    return select(Connection)


def may_manage(caller: Caller, connection: Connection) -> bool:
    """Of a connection that the caller sees."""
    return caller.is_admin or caller.member_id == connection.keeper_id


def origin_of(url: str) -> str:
    """All of a server's URL that is shown: many servers put a key in the path or the query."""
    return urlsplit(url)._replace(path="", query="", fragment="").geturl()


async def get_managed(tx: Tx, connection_id: UUID, *, lock: bool = False) -> Connection:
    tx.caller.require_member()
    connection = await tx.get_row(Connection, connection_id, lock=lock)
    if not may_manage(tx.caller, connection):
        raise AppError(ErrorCode.FORBIDDEN, "The organization's connection is for its keeper or an admin to manage.")
    return connection


async def create_connection(
    tx: Tx,
    outbound: Outbound,
    *,
    name: str,
    url: str,
    for_organization: bool,
    token: str | None,
    oauth: OAuthClient | None,
) -> Connection:
    tx.caller.require_member()
    if for_organization:
        tx.caller.require_admin()
    tx.limits.check_label("name", name)
    outbound.check_given("url", url)
    own = await resolve_scope(tx, Scope(only=SpaceKind.PERSONAL), writing=True)
    owner_id = None if for_organization else await ensure_end_user(tx, own)
    await tx.get_row(Organization, tx.caller.org_id, lock=True)  # two who count at once take turns
    count = await tx.scalar(select(func.count(Connection.id)).filter_by(end_user_id=owner_id)) or 0
    tx.limits.check("The number of connections", count + 1, "max_connections")
    connection = Connection(client_id=own.client_id, end_user_id=owner_id, name=name, url=origin_of(url))
    credential = Credential(url=url)
    _set_secrets(tx, connection, credential, token, oauth)
    credential.connection_id = (await tx.insert(connection)).id
    await tx.insert(credential)
    await audit(tx, AuditAction.CONNECTION_CREATED, connection.id)
    return connection


async def update_connection(
    tx: Tx, connection_id: UUID, *, name: str | None, token: str | None, oauth: OAuthClient | None
) -> Connection:
    """None leaves a setting as it is. The URL never changes, so no secret can be sent elsewhere."""
    connection = await get_managed(tx, connection_id, lock=True)
    tx.limits.check_label("name", name)
    connection.name = name or connection.name
    if token is not None or oauth:
        _set_secrets(tx, connection, await get_credential(tx, connection_id, lock=True), token, oauth)
    await audit(tx, AuditAction.CONNECTION_UPDATED, connection_id)
    return connection


def _set_secrets(
    tx: Tx, connection: Connection, credential: Credential, token: str | None, oauth: OAuthClient | None
) -> None:
    if token is not None and oauth:
        raise invalid("Give `bearerToken` or `oauth`, not both.")
    if token is not None and not TOKEN.fullmatch(token):
        raise invalid("`bearerToken` must be 1 to 16,384 printable ASCII characters, with no spaces and no `Bearer`.")
    if oauth:
        tx.limits.check_label("oauth.clientId", oauth.id)
        tx.limits.check_label("oauth.clientSecret", oauth.secret)
        tx.limits.check_metadata("oauth.scopes", oauth.scopes)
        if oauth.secret and not oauth.id:
            raise invalid("`oauth.clientSecret` needs its `clientId`.")
    credential.assign(dict.fromkeys(("expires_at", "refresh_token", "refreshing_until", "pending")))
    credential.access_token = token
    credential.oauth_client = asdict(replace(oauth, is_given=bool(oauth.id))) if oauth else None
    connection.auth = ConnectionAuth.OAUTH if oauth else ConnectionAuth.BEARER if token else ConnectionAuth.NONE
    connection.health = ConnectionHealth.UNAUTHORIZED if oauth else ConnectionHealth.UNTESTED
    connection.problem, connection.checked_at = needs_authorization().message if oauth else None, None


async def check_connection(ctx: Context, connection_id: UUID) -> Connection:
    """A paused one is tried too, so that a repair can be checked first."""
    async with ctx.read() as tx:
        connection = await get_managed(tx, connection_id)
    failure = None
    try:
        async with connect(ctx, connection) as client:
            await list_tools(ctx, client)
            await list_resources(client, None)
    except ConnectionFailed as error:
        failure = error
    async with ctx.write() as tx:
        connection = await tx.get_row(Connection, connection_id, lock=True)
        note_health(connection, failure)
    return connection


def note_health(connection: Connection, failure: AppError | None) -> None:
    failing = ConnectionHealth.UNAUTHORIZED if isinstance(failure, Unauthorized) else ConnectionHealth.FAILING
    connection.health = failing if failure else ConnectionHealth.HEALTHY
    connection.problem, connection.checked_at = failure.message if failure else None, now()


async def pause_connection(tx: Tx, connection_id: UUID, *, paused: bool = True) -> Connection:
    connection = await get_managed(tx, connection_id, lock=True)
    if paused != bool(connection.paused_at):
        await _set_paused(tx, connection_id, now() if paused else None)
        await audit(tx, AuditAction.CONNECTION_PAUSED if paused else AuditAction.CONNECTION_RESUMED, connection_id)
        await _pausing.note(tx, connection_id=connection_id, paused=paused)
    return connection


@lasting("connection_paused")
async def _pausing(tx: Tx, entry: LedgerEntry) -> None:
    if not await is_overtaken(tx, entry, "connection_id"):
        await _set_paused(tx, UUID(entry.facts["connection_id"]), entry.created_at if entry.facts["paused"] else None)


async def _set_paused(tx: Tx, connection_id: UUID, at: datetime | None) -> None:
    await tx.execute(update(Connection).filter_by(id=connection_id).values(paused_at=at))
    await stop_sync(tx, connection_id)


async def stop_sync(tx: Tx, connection_id: UUID) -> None:
    """Its job finds out at its next write."""
    running = update(Sync).filter_by(connection_id=connection_id, status=SyncStatus.RUNNING)
    await tx.execute(running.values(status=SyncStatus.STOPPED, ended_at=now()))


async def remove_connection(ctx: Context, connection_id: UUID, *, forget: bool) -> None:
    async with ctx.read() as tx:
        await get_managed(tx, connection_id)
    # What it taught may lie in a team that its owner has left.
    async with ctx.over_organization().write() as tx:
        await tx.get_row(Connection, connection_id, lock=True)
        await _remove(tx, connection_id, forget=forget)
        await audit(tx, AuditAction.CONNECTION_REMOVED, connection_id)
        await _removal.note(tx, connection_id=connection_id, forget=forget)


@lasting("connection_removed")
async def _removal(tx: Tx, entry: LedgerEntry) -> None:
    await _remove(tx, UUID(entry.facts["connection_id"]), forget=entry.facts["forget"])


async def _remove(tx: Tx, connection_id: UUID, *, forget: bool) -> None:
    if forget:
        await forget_connection(tx, connection_id)
    await tx.execute(delete(Connection).filter_by(id=connection_id))


async def audit(tx: Tx, action: AuditAction, connection_id: UUID) -> None:
    await record(tx, action, Connection.format_id(connection_id))

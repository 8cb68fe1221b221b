"""The authorization code flow, with PKCE. What it must remember is in the database, so any server can finish it.

Only the member who began it can finish it. Were `state` enough, anyone could send their link to a stranger, whose
consent would put the stranger's mailbox behind the sender's connection.
"""

import hashlib
import secrets
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from dataclasses import asdict
from datetime import timedelta
from uuid import UUID

import httpx

from app.connectors.errors import ConnectionFailed
from app.connectors.models import Connection, ConnectionAuth
from app.connectors.oauth.client import OAuthClient
from app.connectors.oauth.discovery import client_at, discover
from app.connectors.service import audit, check_connection, get_managed
from app.connectors.tokens import get_credential
from app.core.audit_trail import AuditAction
from app.core.context import Context
from app.core.errors import invalid
from app.core.models import now
from app.settings import Settings

CALLBACK_PATH = "/connections/callback"
LIFETIME = timedelta(minutes=15)

_VOID = "This authorization has expired, was used, or was begun by someone else. Use `connectionAuthorize` again."


def callback_url(settings: Settings) -> str:
    return settings.public_origin + CALLBACK_PATH


async def begin_authorization(ctx: Context, connection_id: UUID) -> str:
    """Returns the URL for the member to open. The connection's tokens go on working until they finish."""
    async with ctx.read() as tx:
        connection = await get_managed(tx, connection_id)
        credential = await get_credential(tx, connection_id)
    if connection.auth != ConnectionAuth.OAUTH or not credential.oauth_client:
        raise invalid("This connection does not use OAuth. Give it `oauth` with `connectionUpdate` first.")
    known, redirect_uri = OAuthClient(**credential.oauth_client), callback_url(ctx.settings)
    authority = await discover(ctx, credential.url)
    client = await client_at(ctx, authority, known, redirect_uri)
    state, verifier = f"{Connection.format_id(connection_id)}.{secrets.token_urlsafe(32)}", secrets.token_urlsafe(64)
    async with ctx.write() as tx:
        held = await get_credential(tx, connection_id, lock=True)
        if held.oauth_client != credential.oauth_client:
            raise invalid("The connection's secrets were changed meanwhile. Try again.")
        if known.is_given:
            held.oauth_client = asdict(client)  # from now on, its secret goes to that token endpoint or nowhere
        held.pending = {
            "proof": _proof(ctx, state),
            "until": (now() + LIFETIME).timestamp(),
            "verifier": verifier,
            "redirect_uri": redirect_uri,
            "issuers": [authority.issuer] if authority.names_itself else [authority.issuer, None],
            "client": asdict(client),
        }
    scope = " ".join(client.scopes or authority.scopes)
    query = {
        "response_type": "code",
        "client_id": client.id,
        "redirect_uri": redirect_uri,
        "state": state,
        "code_challenge": urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode(),
        "code_challenge_method": "S256",
        "resource": client.resource,
    } | ({"scope": scope} if scope else {})
    return str(httpx.URL(authority.authorization_url).copy_merge_params(query))


async def finish_authorization(ctx: Context, answer: Mapping[str, str]) -> Connection:
    """`answer` is the query that the authorization server redirected with. The connection is tested at once."""
    state = answer.get("state", "")
    connection_id = Connection.parse_id(state.partition(".")[0])
    async with ctx.write() as tx:
        await get_managed(tx, connection_id)
        credential = await get_credential(tx, connection_id, lock=True)
        pending, credential.pending = credential.pending, None
        if not (pending and secrets.compare_digest(pending["proof"], _proof(ctx, state))):
            raise invalid(_VOID)
    if pending["until"] < now().timestamp():
        raise invalid(_VOID)
    if not answer.get("code"):
        raise ConnectionFailed("Access was not granted. Use `connectionAuthorize` to try again.")
    if answer.get("iss") not in pending["issuers"]:
        raise ConnectionFailed("The answer came from another authorization server than the one that was asked.")
    tokens = await OAuthClient(**pending["client"]).redeem(
        ctx, answer["code"], pending["verifier"], pending["redirect_uri"]
    )
    async with ctx.write() as tx:
        await get_managed(tx, connection_id, lock=True)
        held = await get_credential(tx, connection_id, lock=True)
        if held.oauth_client != credential.oauth_client:
            raise invalid(_VOID)
        held.assign(tokens | {"oauth_client": pending["client"], "refreshing_until": None})
        await audit(tx, AuditAction.CONNECTION_AUTHORIZED, connection_id)
    return await check_connection(ctx, connection_id)


def _proof(ctx: Context, state: str) -> str:
    return ctx.caller.keys.hash("oauth state", f"{ctx.caller.require_member()} {state}").hex()

"""End-user tokens: what a client gives a browser in place of its key.

A token is `fwt_<organization>_<secret>` and says nothing else. Its row derives from its end user's, so an erasure
voids it for good: a ref that comes back is another row.
"""

from datetime import timedelta

from sqlalchemy import LargeBinary, bindparam, type_coerce

from app.core.caller import Caller, Token
from app.core.context import Runtime
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid, void_token
from app.core.models import now
from app.core.prepared import Inserter, Prepared
from app.core.sealing import Sealed
from app.tenancy.keys import ORGANIZATION, caller_in, hash_secret, new_secret, org_id_in
from app.tenancy.models import ApiClient, ApiKey, EndUser, EndUserToken, Organization
from app.tenancy.scope import Scope, ensure_end_user, resolve_scope

USUAL_SECONDS = 15 * 60

_PREFIX = "fwt"
_FIND_TOKEN = Prepared(
    ORGANIZATION.add_columns(
        *EndUserToken.__table__.c["key_id", "client_id", "end_user_id", "expires_at"],
        type_coerce(EndUser.ref, LargeBinary).label("sealed_ref"),  # its key comes with this same row
        ApiClient.allowed_origins,
    )
    .join_from(Organization, EndUserToken, EndUserToken.org_id == Organization.org_id)
    .join_from(EndUserToken, ApiKey)
    .join_from(EndUserToken, EndUser)
    .join_from(EndUser, ApiClient)
    .where(EndUserToken.secret_hash == bindparam("secret_hash"), ApiKey.revoked_at.is_(None))
)
_insert_tokens = Inserter(EndUserToken)


def is_token(secret: str) -> bool:
    return secret.startswith(f"{_PREFIX}_")


async def create_token(tx: Tx, ref: str, seconds: int) -> tuple[EndUserToken, str]:
    caller = tx.caller
    caller.require_unpinned()
    if caller.client_id is None:
        raise AppError(ErrorCode.FORBIDDEN, "This needs the key of the client whose user it is.")
    if seconds < 1:
        raise invalid("`expiresInSeconds` must be at least 1.")
    tx.limits.check("`expiresInSeconds`", seconds, "max_token_seconds")
    end_user_id = await ensure_end_user(tx, await resolve_scope(tx, Scope(ref), writing=True))
    token = new_secret(_PREFIX, caller.org_id)
    values = {"secret_hash": hash_secret(token), "expires_at": now() + timedelta(seconds=seconds)}
    [row] = await _insert_tokens(
        tx, [values], client_id=caller.client_id, end_user_id=end_user_id, key_id=caller.key_id
    )
    return row, token


async def authenticate_token(runtime: Runtime, token: str, named_ref: str | None, origin: str | None) -> Caller:
    found = None
    if org_id := org_id_in(_PREFIX, token):
        async with runtime.db.checking_keys(org_id) as driver:
            found = await _FIND_TOKEN.first(driver, org_id=org_id, secret_hash=hash_secret(token))
    if found is None or found.expires_at <= now():
        raise void_token()
    if origin is not None and origin not in found.allowed_origins:
        raise AppError(ErrorCode.FORBIDDEN, "This page's origin is not among its client's `allowedOrigins`.")
    client = caller_in(runtime, found, key_id=found.key_id)
    column = EndUser.__table__.c.ref.type
    assert isinstance(column, Sealed)
    ref = column.open(client.keys, found.sealed_ref)
    if named_ref not in (None, ref):
        raise AppError(ErrorCode.FORBIDDEN, "X-End-User differs from the token's end user. Leave it out.")
    return client.as_end_user(found.client_id, ref, Token(found.end_user_id, found.expires_at))

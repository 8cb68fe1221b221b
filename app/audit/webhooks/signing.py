"""An endpoint's keys: the secret that signs, per Standard Webhooks, and the key that hashes erased refs.

They are two keys, because a ref is gone once it is hashed, so its hash could not follow a rotation. End users may also
choose their refs, and under the secret a well-chosen ref's hash would be a signature.
"""

import base64
import hmac
import secrets

from app.audit.webhooks.models import Endpoint
from app.core.models import now

_SECRET_PREFIX = "whsec_"


def new_secret() -> str:
    return _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def new_ref_key() -> str:
    return f"whref_{secrets.token_hex(32)}"


def hash_ref(ref_key: str, ref: str) -> str:
    return hmac.digest(ref_key.encode(), ref.encode(), "sha256").hex()


def in_grace(endpoint: Endpoint) -> bool:
    """Whether the secret before the last rotation still signs."""
    return endpoint.old_secret_expires_at is not None and now() < endpoint.old_secret_expires_at


def signed_headers(endpoint: Endpoint, webhook_id: str, body: bytes) -> dict[str, str]:
    timestamp = str(int(now().timestamp()))
    message = f"{webhook_id}.{timestamp}.".encode() + body
    in_force = filter(None, (endpoint.secret, endpoint.old_secret if in_grace(endpoint) else None))
    signatures = " ".join(_sign(secret, message) for secret in in_force)
    return {"webhook-id": webhook_id, "webhook-timestamp": timestamp, "webhook-signature": signatures}


def _sign(secret: str, message: bytes) -> str:
    key = base64.b64decode(secret.removeprefix(_SECRET_PREFIX))
    return f"v1,{base64.b64encode(hmac.digest(key, message, 'sha256')).decode()}"

"""A receipt's signature: a compact JWS with Ed25519. Checking one needs only the public keys."""

import hashlib
import json
import re
import warnings
from typing import Any

from joserfc import jws
from joserfc.errors import JoseError, SecurityWarning
from joserfc.jwk import KeySet, OKPKey

from app.core.errors import OperatorError

MEDIA_TYPE = "forgetwell-receipt+json"

# RFC 9864 prefers the name "Ed25519", but "EdDSA" is the one that every JOSE library verifies.
warnings.filterwarnings("ignore", "EdDSA is deprecated", SecurityWarning)
_RULES = jws.JWSRegistry(algorithms=["EdDSA"])
_RULES.max_payload_length = 2**24
_COMPACT = re.compile(r"eyJ[\w-]{20,400}\.[\w-]++\.[\w-]{86}", re.ASCII)


def sign(claims: dict[str, Any], key: OKPKey) -> str:
    header = {"alg": "EdDSA", "kid": key.kid, "typ": MEDIA_TYPE}
    return jws.serialize_compact(header, json.dumps(claims, separators=(",", ":")), key, registry=_RULES)


def read_claims(token: str) -> Any:
    """Without checking the signature: for a receipt from our own database."""
    return json.loads(jws.extract_compact(token.encode(), registry=_RULES).payload)


def check_signature(token: str, keys: KeySet) -> Any:
    """The claims, or None if the signature does not hold."""
    try:
        return json.loads(jws.deserialize_compact(token, keys, registry=_RULES).payload)
    except (JoseError, ValueError):
        return None


def hash_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def read_keys(public_keys: str) -> KeySet:
    try:
        return KeySet.import_key_set(json.loads(public_keys))
    except (JoseError, ValueError, LookupError, TypeError):
        raise OperatorError("The keys are not a JWK set. Save the server's /.well-known/jwks.json, as UTF-8.") from None


def verify_all(text: str, keys: KeySet) -> dict[str, Any]:
    """Each receipt in a text, with its claims: bare, wrapped over lines, or inside JSON or a page."""
    tokens = _COMPACT.findall(text := "".join(text.split()))
    if not tokens:
        raise OperatorError("The file holds no whole receipt. Save the receipt's `jws` field, as UTF-8.")
    if len(tokens) < text.count(".eyJ"):  # where each one's header meets its claims
        raise OperatorError("NOT VALID. The file also holds a receipt that is cut short or unsigned.")
    receipts = {token: check_signature(token, keys) for token in tokens}
    if None in receipts.values():
        raise OperatorError(
            "NOT VALID. The receipt was altered, or was signed by another server, or by a key that is newer than "
            "this set of keys."
        )
    return receipts

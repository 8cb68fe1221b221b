"""An entry as it is kept outside the database: one line of JSON, authenticated under the ledger's key."""

import hmac
import json
from datetime import datetime
from typing import Any
from uuid import UUID

from app.core.errors import OperatorError
from app.core.ledger.models import LedgerEntry

Key = tuple[UUID, UUID]
"""An entry's organization, and its id."""


def key_of(entry: LedgerEntry) -> Key:
    return entry.org_id, entry.id


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), default=_as_text)


def _as_text(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)


class Lines:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def write(self, entry: LedgerEntry) -> bytes:
        fields = {"org": entry.org_id, "id": entry.id, "at": entry.created_at, "kind": entry.kind, "facts": entry.facts}
        return f"{compact(fields | {'mac': self._mac(fields)})}\n".encode()

    def read(self, line: bytes, where: str) -> LedgerEntry:
        try:
            fields = json.loads(line)
            is_authentic = hmac.compare_digest(fields.pop("mac"), self._mac(fields))
        except (ValueError, LookupError, TypeError, AttributeError):
            is_authentic = False
        if not is_authentic:
            raise OperatorError(
                f"{where} of the ledger is damaged, or was written under another master key. Put back a good copy. "
                "If there is none, remove that entry: it is written again if the database has it, and lost if not."
            )
        return LedgerEntry(
            org_id=UUID(fields["org"]),
            id=UUID(fields["id"]),
            created_at=datetime.fromisoformat(fields["at"]),
            kind=fields["kind"],
            body=compact(fields["facts"]),
            is_appended=True,
        )

    def _mac(self, fields: dict[str, Any]) -> str:
        return hmac.digest(self._secret, compact(fields).encode(), "sha256").hex()

"""Content is readable only inside its organization's transaction.

Each organization has a random key, stored wrapped by the master key. A tenant transaction puts that key in
`current_keys`, and the `Sealed` column types encrypt and decrypt with it, or raise when there is none. A sealed
value is `key version | nonce | AES-256-GCM ciphertext`, with the organization, table and column as associated
data, so a value that is copied elsewhere does not open.
"""

import json
from contextvars import ContextVar
from typing import Any

from sqlalchemy import Dialect, LargeBinary, TypeDecorator

from app.core.keys.ciphers import OrgKeys

current_keys: ContextVar[OrgKeys] = ContextVar("current_keys")


class Sealed(TypeDecorator[Any]):
    """Sealed text. `column` is filled in when the model is declared."""

    impl = LargeBinary
    cache_ok = True

    def __init__(self, column: bytes = b"") -> None:
        super().__init__()
        self.column = column

    def seal(self, keys: OrgKeys, value: Any) -> bytes:
        return keys.seal(value.encode(), self.column)

    def open(self, keys: OrgKeys, sealed: bytes) -> Any:
        return keys.open(sealed, self.column).decode()

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        return None if value is None else self.seal(current_keys.get(), value)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return None if value is None else self.open(current_keys.get(), value)


class SealedBytes(Sealed):
    cache_ok = True

    def seal(self, keys: OrgKeys, value: Any) -> bytes:
        return keys.seal(value, self.column)

    def open(self, keys: OrgKeys, sealed: bytes) -> Any:
        return keys.open(sealed, self.column)


class SealedJson(Sealed):
    cache_ok = True

    def seal(self, keys: OrgKeys, value: Any) -> bytes:
        return super().seal(keys, json.dumps(value, ensure_ascii=False, separators=(",", ":")))

    def open(self, keys: OrgKeys, sealed: bytes) -> Any:
        return json.loads(super().open(keys, sealed))

    def compare_values(self, x: Any, y: Any) -> bool:
        # Python holds 1, 1.0 and True equal, which would make the ORM skip a real change.
        return x is y

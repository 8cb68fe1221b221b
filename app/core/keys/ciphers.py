"""The cryptography under `sealing`. It imports nothing of the database, so a search's workers start quickly."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

KEY_BYTES = 32
_VERSION = b"\x01"
_HEADER_BYTES = len(_VERSION) + 12


def derive_key(secret: bytes, purpose: str) -> bytes:
    return HKDF(SHA256(), KEY_BYTES, salt=None, info=purpose.encode()).derive(secret)


class Cipher:
    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)

    def seal(self, plain: bytes, place: bytes) -> bytes:
        nonce = os.urandom(12)
        return _VERSION + nonce + self._aes.encrypt(nonce, plain, place)

    def open(self, sealed: bytes, place: bytes) -> bytes:
        if not sealed.startswith(_VERSION):
            raise InvalidTag
        return self._aes.decrypt(sealed[1:_HEADER_BYTES], sealed[_HEADER_BYTES:], place)

    def open_all(self, values: Sequence[bytes], place: bytes) -> list[bytes]:
        """For a scan, which would spend a third of its time on calling `open`."""
        decrypt, header, version = self._aes.decrypt, _HEADER_BYTES, _VERSION[0]
        opened = [decrypt(each[1:header], each[header:], place) for each in values if each[0] == version]
        if len(opened) < len(values):
            raise InvalidTag
        return opened


class OrgKeys:
    """One organization's cipher and keyed hashes."""

    def __init__(self, org_id: UUID, secret: bytes) -> None:
        self.org_id = org_id
        self._org = org_id.bytes
        self._secret = secret
        self._cipher = Cipher(derive_key(secret, "sealing"))
        self._hash_key = derive_key(secret, "hashing")
        self._term_hasher = hashlib.blake2s(key=derive_key(secret, "terms"), digest_size=4)

    def __reduce__(self) -> tuple[Any, ...]:
        """For a scan's worker processes."""
        return OrgKeys, (self.org_id, self._secret)

    def seal(self, plain: bytes, column: bytes) -> bytes:
        return self._cipher.seal(plain, self._org + column)

    def open(self, sealed: bytes, column: bytes) -> bytes:
        return self._cipher.open(sealed, self._org + column)

    def open_all(self, values: Sequence[bytes], column: bytes) -> list[bytes]:
        return self._cipher.open_all(values, self._org + column)

    def hash(self, purpose: str, text: str) -> bytes:
        """Stands in for sealed text in a look-up. Hashes for different purposes cannot be linked."""
        return hashlib.blake2s(f"{purpose}\0{text}".encode(), key=self._hash_key, digest_size=16).digest()

    def hash_term(self, term: str) -> int:
        """Short enough for an `integer` column. A rare collision costs ranking a little, and nothing else."""
        hasher = self._term_hasher.copy()
        hasher.update(term.encode())
        return int.from_bytes(hasher.digest(), signed=True)

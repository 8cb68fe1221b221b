"""What makes guessing slow: Argon2, a few hashes at a time."""

import asyncio
import unicodedata
from uuid import UUID

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from app.core.fairness.turns import Turns

_HASHES_AT_ONCE = 2
_hasher = PasswordHasher(parallelism=1)  # one core and 64 MB each


class Guard:
    def __init__(self) -> None:
        self.turns = Turns(_HASHES_AT_ONCE)

    async def hash(self, org_id: UUID | None, password: str) -> bytes:
        async with self.turns.taken(org_id):
            return (await asyncio.to_thread(_hasher.hash, _normal(password))).encode()

    async def verify(self, org_id: UUID | None, hashed: bytes | None, password: str) -> bool:
        """Takes as long with no hash to check, so that the time does not tell who has an account."""
        if hashed is None:
            await self.hash(org_id, password)
            return False
        try:
            async with self.turns.taken(org_id):
                return await asyncio.to_thread(_hasher.verify, hashed, _normal(password))
        except VerificationError:
            return False


def _normal(password: str) -> str:
    """Keyboards differ in how they write an accent."""
    return unicodedata.normalize("NFKC", password)

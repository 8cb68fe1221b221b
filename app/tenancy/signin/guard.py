"""What makes guessing slow: Argon2, and a count of failures. Each process counts by itself."""

import asyncio
import math
import unicodedata
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from uuid import UUID

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from cachetools import LRUCache

from app.core.errors import AppError, ErrorCode
from app.core.models import now
from app.core.turns import Turns
from app.settings import Settings

_HASHES_AT_ONCE = 2
_hasher = PasswordHasher(parallelism=1)  # one core and 64 MB each


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns = Turns(_HASHES_AT_ONCE)
        self._failures: LRUCache[Hashable, list[float]] = LRUCache(100_000)

    def refuse_if_behind(self, org_id: UUID | None) -> None:
        self._turns.refuse_if_behind(org_id, self._settings.overload_seconds)

    async def hash(self, org_id: UUID | None, password: str) -> bytes:
        async with self._turns.taken(org_id):
            return (await asyncio.to_thread(_hasher.hash, _normal(password))).encode()

    async def verify(self, org_id: UUID | None, hashed: bytes | None, password: str) -> bool:
        """Takes as long with no hash to check, so that the time does not tell who has an account."""
        if hashed is None:
            await self.hash(org_id, password)
            return False
        try:
            async with self._turns.taken(org_id):
                return await asyncio.to_thread(_hasher.verify, hashed, _normal(password))
        except VerificationError:
            return False

    @contextmanager
    def attempt(self, *, address: str | None = None, account: Hashable = None) -> Iterator[None]:
        """Counts as a failure until it has succeeded, so that attempts made side by side cannot pass the limit."""
        settings, moment = self._settings, now().timestamp()
        limits = ((address, settings.max_sign_in_failures_per_address), (account, settings.max_sign_in_failures))
        counts = [self._recent(who, limit, moment) for who, limit in limits if who is not None]
        for times in counts:
            times.append(moment)
        yield
        for times in counts:
            if moment in times:
                times.remove(moment)

    def _recent(self, who: Hashable, limit: int, moment: float) -> list[float]:
        since, times = moment - self._settings.sign_in_failure_minutes * 60, self._failures.setdefault(who, [])
        times[:] = (time for time in times if time > since)
        if len(times) >= limit:
            seconds = math.ceil(times[0] - since)
            message = f"Too many attempts have failed. Try again in {math.ceil(seconds / 60)} min."
            raise AppError(ErrorCode.RATE_LIMITED, message, retryAfterSeconds=seconds)
        return times


def _normal(password: str) -> str:
    """Keyboards differ in how they write an accent."""
    return unicodedata.normalize("NFKC", password)

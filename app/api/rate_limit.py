"""A token bucket for each key, one second deep. Each process counts by itself."""

import time
from uuid import UUID

from cachetools import LRUCache

from app.core.errors import AppError, ErrorCode


class RateLimit:
    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._buckets: LRUCache[UUID | None, tuple[float, float]] = LRUCache(10_000)

    def take(self, key_id: UUID | None) -> None:
        now = time.monotonic()
        tokens, then = self._buckets.get(key_id, (self._per_second, now))
        tokens = min(self._per_second, tokens + (now - then) * self._per_second)
        if tokens < 1:
            message = f"This key is over {self._per_second:,} requests a second (FORGETWELL_MAX_REQUESTS_PER_SECOND)."
            raise AppError(ErrorCode.RATE_LIMITED, f"{message} Wait a moment.", retryAfterSeconds=1)
        self._buckets[key_id] = (tokens - 1, now)

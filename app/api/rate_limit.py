"""A token bucket for each key, one second deep. Each process counts by itself.

End-user tokens have a smaller bucket for each end user, so that no browser can use up its client's.
"""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from cachetools import LRUCache

from app.core.caller import Caller
from app.core.errors import AppError, ErrorCode
from app.settings import PREFIX, Settings


class RateLimit:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._buckets: LRUCache[UUID | None, tuple[float, float]] = LRUCache(10_000)
        self._connections: Counter[UUID] = Counter()

    def take(self, caller: Caller | None) -> None:
        """Callers with no key share one bucket."""
        if caller is None:
            who, noun, setting = None, "server", "max_keyless_requests_per_second"
        elif caller.token:
            who, noun, setting = caller.token.end_user_id, "end user", "max_end_user_requests_per_second"
        else:
            who, noun, setting = caller.key_id, "key", "max_requests_per_second"
        now, per_second = time.monotonic(), getattr(self._settings, setting)
        tokens, then = self._buckets.get(who, (per_second, now))
        tokens = min(per_second, tokens + (now - then) * per_second)
        if tokens < 1:
            raise _over(f"This {noun} is over {per_second:,} requests a second", setting, "Wait a moment.")
        self._buckets[who] = (tokens - 1, now)

    @contextmanager
    def connected(self, caller: Caller) -> Iterator[None]:
        """Counts an end user's open socket or event stream."""
        if caller.token is None:
            yield
            return
        who, limit = caller.token.end_user_id, self._settings.max_end_user_connections
        if self._connections[who] >= limit:
            raise _over(f"This end user has {limit:,} connections open", "max_end_user_connections", "Close one.")
        self._connections[who] += 1
        try:
            yield
        finally:
            self._connections[who] -= 1
            if not self._connections[who]:
                del self._connections[who]


def _over(what: str, setting: str, remedy: str) -> AppError:
    return AppError(ErrorCode.RATE_LIMITED, f"{what} ({PREFIX}{setting.upper()}). {remedy}")

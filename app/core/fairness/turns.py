"""Waiting for something that organizations share, such as a connection or a thread, without one starving another."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

from app.core.errors import AppError, ErrorCode

Line = OrderedDict[asyncio.Future[None], float]
"""One owner's waiters, and when each came."""


class Turns:
    """A semaphore with a line for each owner. A free place goes to the owner who holds fewest, and among equals round.

    No owner holds more than `share`, so that one who keeps places for long leaves some to the rest.
    """

    def __init__(self, size: int, share: int | None = None) -> None:
        self._size = size
        self._share = share or size
        self._held: dict[Hashable, int] = {}
        self._lines: OrderedDict[Hashable, Line] = OrderedDict()
        self.in_use = 0

    @property
    def waiting(self) -> int:
        return sum(map(len, self._lines.values()))

    def refuse_if_behind(self, owner: Hashable, seconds: float) -> None:
        """For new work, when the first in its line has waited that long. What has begun is not left half done."""
        if (line := self._lines.get(owner)) and time.monotonic() - next(iter(line.values())) > seconds:
            message = "The server is behind with this organization's earlier requests. Try again in a moment."
            raise AppError(ErrorCode.UNAVAILABLE, message)

    @asynccontextmanager
    async def taken(self, owner: Hashable) -> AsyncIterator[None]:
        await self.take(owner)
        try:
            yield
        finally:
            self.give_back(owner)

    async def take(self, owner: Hashable, timeout_seconds: float | None = None) -> None:
        if self.in_use < self._size and self._held.get(owner, 0) < self._share:
            return self._grant(owner)
        granted = asyncio.get_running_loop().create_future()
        self._lines.setdefault(owner, Line())[granted] = time.monotonic()
        try:
            async with asyncio.timeout(timeout_seconds):
                await granted
        except BaseException:
            if granted.cancelled():
                self._leave_line(owner, granted)
            else:  # its turn came in the same moment
                self.give_back(owner)
            raise

    def give_back(self, owner: Hashable) -> None:
        self.in_use -= 1
        if others := self._held.pop(owner) - 1:
            self._held[owner] = others
        if owner in self._lines:
            self._lines.move_to_end(owner)
        while self.in_use < self._size and (first := self._first_in_turn()):
            self._leave_line(*first)
            if not first[1].cancelled():
                self._grant(first[0])
                first[1].set_result(None)

    def _first_in_turn(self) -> tuple[Hashable, asyncio.Future[None]] | None:
        first, fewest = None, self._share
        for owner, line in self._lines.items():
            if (held := self._held.get(owner, 0)) < fewest:
                first, fewest = (owner, next(iter(line))), held
            if not fewest:  # so however many wait, at most `size` lines are passed
                break
        return first

    def _grant(self, owner: Hashable) -> None:
        self.in_use += 1
        self._held[owner] = self._held.get(owner, 0) + 1

    def _leave_line(self, owner: Hashable, waiter: asyncio.Future[None]) -> None:
        if line := self._lines.get(owner):
            line.pop(waiter, None)
            if not line:
                del self._lines[owner]

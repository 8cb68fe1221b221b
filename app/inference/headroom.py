"""Keeping a burst of calls from passing the spending cap together.

A call's cost is known only once it has ended. Until then it counts as the dearest that this process has seen of its
kind, and a call for which that leaves no room waits for another to end. So calls go one at a time near the cap.
"""

import asyncio
from collections.abc import Hashable
from time import monotonic
from typing import Any

from cachetools import LRUCache

from app.audit.spending import read_month
from app.core.context import Context
from app.inference.calls import Answer, Call, Handler, T

UNTRIED_AT_ONCE = 8
"""Under a cap, while no call of a kind has ended to show what one costs."""
_UNCAPPED_SECONDS = 1


class _Kind:
    """One organization's calls to one model."""

    def __init__(self) -> None:
        self.dearest: float | None = None
        self._under_way = 0
        self._next_in_line, self._one_ended = asyncio.Lock(), asyncio.Event()
        self._uncapped_until = 0.0

    async def begin(self, ctx: Context) -> None:
        async with self._next_in_line:
            while self._under_way and not await self._has_room(ctx):
                await self._one_ended.wait()
            self._under_way += 1

    def end(self) -> None:
        self._under_way -= 1
        self._one_ended.set()

    async def _has_room(self, ctx: Context) -> bool:
        if monotonic() < self._uncapped_until:
            return True
        self._one_ended.clear()
        under_way = self._under_way  # before the read, which may not yet show the cost of one that ends meanwhile
        async with ctx.read() as tx:
            month = await read_month(tx)
        if month.cap is None:
            self._uncapped_until = monotonic() + _UNCAPPED_SECONDS
            return True
        if month.cap_reached:  # so that it is refused without waiting
            return True
        return (
            under_way < UNTRIED_AT_ONCE if self.dearest is None else under_way * self.dearest < month.cap - month.spent
        )


class Headroom:
    def __init__(self) -> None:
        self._kinds: LRUCache[Hashable, _Kind] = LRUCache(10_000)

    def with_turns(self, attempt: Handler[T]) -> Handler[T]:
        async def handle(call: Call[T]) -> Answer[T]:
            kind = self._kind_of(call)
            await kind.begin(call.ctx)
            try:
                return await attempt(call)
            finally:
                kind.end()

        return handle

    def note_cost(self, call: Call[Any], dollars: float) -> None:
        kind = self._kind_of(call)
        kind.dearest = max(kind.dearest or 0, dollars)

    def _kind_of(self, call: Call[Any]) -> _Kind:
        return self._kinds.setdefault((call.ctx.caller.org_id, call.capability, call.model), _Kind())

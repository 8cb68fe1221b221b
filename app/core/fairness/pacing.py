"""Sharing the event loop: one large request must not hold up everyone else's small ones."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar
from uuid import UUID

T = TypeVar("T")

TURN_SECONDS = 0.0002
THREAD_TURN_SECONDS, THREAD_REST_SECONDS = 0.001, 0.0005
"""The rest is long enough for the loop to get on, and to keep Postgres busy while the thread works."""
MOST_REST_SECONDS = 0.02
HEAD_START_SECONDS = 0.01
"""How long a new request goes before other organizations' long work. A recall is over by then."""
LOOK_SECONDS = 0.001
MOST_GIVEN = 0.5
"""The part of its time that long work gives up at most, however busy the others are."""


class Work:
    """The block in which a request or a job is served. Its tasks and threads belong to it too."""

    def __init__(self, org_id: UUID, *, is_request: bool) -> None:
        self._org_id = org_id
        self._is_request = is_request
        self._long_from = time.perf_counter() + HEAD_START_SECONDS
        self._given = 0.0

    def __enter__(self) -> None:
        self._token = _work.set(self)
        if self._is_request:
            _newest[self._org_id] = self

    def __exit__(self, *_: object) -> None:
        _work.reset(self._token)
        if _newest.get(self._org_id) is self:
            del _newest[self._org_id]

    def pauses(self) -> Iterator[float]:
        """Seconds to sleep, for as long as this is long work and in the way."""
        while self._is_in_the_way(moment := time.perf_counter()):
            yield LOOK_SECONDS
            self._given += time.perf_counter() - moment

    def _is_in_the_way(self, moment: float) -> bool:
        return self._given < (moment - self._long_from) * MOST_GIVEN and any(
            moment < theirs._long_from and org_id != self._org_id for org_id, theirs in _newest.copy().items()
        )


_work: ContextVar[Work | None] = ContextVar("work", default=None)
_newest: dict[UUID, Work] = {}
"""Each organization's latest request, while it is under way."""


async def give_way() -> None:
    """Long work stops for another organization's new request, which needs the cores as well as a turn on the loop."""
    for seconds in _pauses():
        await asyncio.sleep(seconds)


def give_way_in_thread() -> None:
    for seconds in _pauses():
        time.sleep(seconds)


def _pauses() -> Iterable[float]:
    return ours.pauses() if (ours := _work.get()) else ()


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """The same items, with other tasks given a turn whenever the work on them has taken a moment.

    For light work this is kinder than a thread, which would make the loop wait for the GIL after every system call.
    """
    turn_ends = time.perf_counter() + TURN_SECONDS
    for item in items:
        if time.perf_counter() > turn_ends:
            await asyncio.sleep(0)
            await give_way()
            turn_ends = time.perf_counter() + TURN_SECONDS
        yield item


async def rest(started: float) -> None:
    """After a step that could not be split up: if it held the loop for long, leave the loop to others for as long."""
    if (took := time.perf_counter() - started) > 10 * TURN_SECONDS:
        await asyncio.sleep(min(took, MOST_REST_SECONDS))
        await give_way()


class _ThreadTurn(threading.local):
    ends = 0.0


_thread_turn = _ThreadTurn()


def share_interpreter() -> None:
    """Call often in a thread's long work. Otherwise the loop waits 5 ms for the GIL after each of its system calls."""
    if time.perf_counter() > _thread_turn.ends and threading.current_thread() is not threading.main_thread():
        time.sleep(THREAD_REST_SECONDS)
        give_way_in_thread()
        _thread_turn.ends = time.perf_counter() + THREAD_TURN_SECONDS

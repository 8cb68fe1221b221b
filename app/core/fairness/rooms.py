"""How much a process has under way, and for whom. What does not fit is refused at once, rather than left to wait.

An organization may fill half of a room, whichever keys it uses, and one end user's tokens a sixteenth. In a full room
only those who hold more than an equal part are refused, so the overload falls on whoever causes it.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Self
from uuid import UUID

from app.core.caller import Caller
from app.core.errors import AppError, ErrorCode
from app.core.fairness.pacing import Work
from app.settings import PREFIX, Settings

REQUEST_BYTES = 2**17
"""A request counts for its body or its answer, whichever is larger, and for at least this."""


class Room:
    def __init__(self, settings: Settings, setting: str, what: str, *, unit: int = 1, least: int = 1) -> None:
        self._size: int = getattr(settings, setting) * unit
        self._least = least
        self._excess = f"too many {what} ({PREFIX}{setting.upper()}). Wait a moment."
        self._organizations: Counter[UUID] = Counter()
        self._end_users: Counter[UUID] = Counter()
        self._total = 0

    def enter(self, caller: Caller) -> "Place":
        self.check(caller)
        return self.place_for(caller)

    def place_for(self, caller: Caller, size: int = 0) -> "Place":
        """For work that has been accepted already."""
        return Place(self, caller, size or self._least)

    def check(self, caller: Caller, own: int = 0, wanted: int = 0) -> None:
        """Whether a place may grow from `own` to `wanted`. One that is its holder's only place always may."""
        wanted = wanted or self._least
        if caller.token and _is_over(self._end_users[caller.token.end_user_id] - own, wanted, self._size // 16):
            raise AppError(ErrorCode.RATE_LIMITED, f"This end user has {self._excess}")
        others = self._organizations[caller.org_id] - own
        if _is_over(others, wanted, self._size // 2):
            raise AppError(ErrorCode.RATE_LIMITED, f"This organization has {self._excess}")
        if self._total - own + wanted > self._size and _is_over(others, wanted, self._equal_part):
            raise AppError(ErrorCode.UNAVAILABLE, f"The server has {self._excess}")

    def count(self, caller: Caller, change: int) -> None:
        self._total += change
        _add(self._organizations, caller.org_id, change)
        if caller.token:
            _add(self._end_users, caller.token.end_user_id, change)

    @property
    def _equal_part(self) -> int:
        return self._size // max(len(self._organizations), 1)


class Place:
    def __init__(self, room: Room, caller: Caller, size: int) -> None:
        self._room, self._caller, self.size = room, caller, size
        room.count(caller, size)

    def grow_to(self, size: int) -> None:
        if size > self.size:
            self._room.check(self._caller, self.size, size)
            self._room.count(self._caller, size - self.size)
            self.size = size

    def leave(self, *_: object) -> None:
        self._room.count(self._caller, -self.size)

    def __enter__(self) -> Self:
        return self

    __exit__ = leave


class Rooms:
    def __init__(self, settings: Settings) -> None:
        self.requests = Room(settings, "max_requests_mb", "requests under way", unit=2**20, least=REQUEST_BYTES)
        self.streams = Room(settings, "max_streams", "sockets and subscriptions open")
        self.runs = Room(settings, "max_runs_at_once", "runs under way")

    @contextmanager
    def serving(self, caller: Caller) -> Iterator[Place]:
        with self.requests.enter(caller) as place, Work(caller.org_id, is_request=True):
            yield place

    def sending(self, caller: Caller, size: int) -> AbstractContextManager[object]:
        """Around sending an event. A short one is covered by its stream's place."""
        if size <= REQUEST_BYTES:
            return nullcontext()
        self.requests.check(caller, wanted=size)
        return self.requests.place_for(caller, size)


def _is_over(others: int, wanted: int, limit: int) -> bool:
    return others > 0 and others + wanted > limit


def _add(counts: Counter[UUID], key: UUID, change: int) -> None:
    if total := counts.pop(key, 0) + change:
        counts[key] = total

"""What the benchmarks ask of a memory store. The peers' environment imports this too: standard library only."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from typing import Concatenate, NamedTuple, ParamSpec, Protocol, TypeVar

TOP_K = 10
BATCH = 100

P = ParamSpec("P")
T = TypeVar("T")


class Note(NamedTuple):
    """One thing to remember."""

    id: str
    text: str
    occurred_at: datetime


class Ask(NamedTuple):
    user: str
    text: str


class Found(NamedTuple):
    ids: list[str]
    embedding_seconds: float  # meaningful only when searches do not overlap


class System(ABC):
    @abstractmethod
    async def add(self, user: str, notes: Sequence[Note]) -> None:
        """One write."""

    @abstractmethod
    async def search(self, ask: Ask) -> Found:
        """The user's TOP_K best notes."""

    @abstractmethod
    async def prepare_erasure(self, user: str) -> Callable[[], Awaitable[object]]:
        """Finds what the user owns, and returns the call that deletes it."""

    @abstractmethod
    async def until_embedded(self, user: str) -> None:
        """Returns once all of the user's notes have vectors."""

    async def load(self, user: str, notes: Sequence[Note]) -> None:
        """Untimed set-up, in which a system may take short cuts."""
        for batch in batched(notes, BATCH):
            await self.add(user, batch)
        await self.until_embedded(user)


class Side(Protocol):
    """A system in a comparison. Workloads run in the process that holds it, so that their timings are its own."""

    name: str
    database_url: str

    async def run(
        self, work: Callable[Concatenate[System, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T: ...


def batched(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]

"""What the peers have in common: they are libraries, and they embed before a write returns."""

from abc import abstractmethod
from collections.abc import Sequence

from benchmarks.peers.embedder import Embedder
from benchmarks.system import Ask, Found, Note, System

CONNECTIONS = 16


class Library(System):
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    @abstractmethod
    async def search_ids(self, ask: Ask) -> list[str]: ...

    async def search(self, ask: Ask) -> Found:
        before = self._embedder.seconds
        ids = await self.search_ids(ask)
        return Found(ids, self._embedder.seconds - before)

    async def until_embedded(self, user: str) -> None:
        pass

    async def load(self, user: str, notes: Sequence[Note]) -> None:
        with self._embedder.knowing([note.text for note in notes]):
            await super().load(user, notes)

"""Hindsight's engine, storing text as it is given. It has no language model, and so no graph, and no reranker."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from hindsight_api import MemoryEngine, RequestContext
from hindsight_api.engine.cross_encoder import RRFPassthroughCrossEncoder
from hindsight_api.engine.embeddings import Embeddings
from hindsight_api.extensions.operation_validator import OperationValidationError

from benchmarks.peers.embedder import DIMENSIONS, Embedder
from benchmarks.peers.library import CONNECTIONS, Library
from benchmarks.system import TOP_K, Ask, Note


class _Embeddings(Embeddings):
    provider_name = "local"
    dimension = DIMENSIONS

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    async def initialize(self) -> None:
        pass

    async def encode(self, texts: list[str]) -> list[list[float]]:
        return self._embedder.embed_batch(texts)


class Hindsight(Library):
    """Each user has a bank."""

    def __init__(self, engine: MemoryEngine, embedder: Embedder) -> None:
        super().__init__(embedder)
        self._engine = engine

    async def add(self, user: str, notes: Sequence[Note]) -> None:
        items = [
            {"content": note.text, "event_date": note.occurred_at, "metadata": {"note": note.id}} for note in notes
        ]
        await self._engine.retain_batch_async(user, items, request_context=RequestContext())

    async def search_ids(self, ask: Ask) -> list[str]:
        try:
            found = await self._engine.recall_async(ask.user, ask.text, request_context=RequestContext())
        except OperationValidationError as error:
            if error.status_code == 404:  # the bank was deleted
                return []
            raise
        return [fact.metadata["note"] for fact in found.results[:TOP_K]]

    async def prepare_erasure(self, user: str) -> Callable[[], Awaitable[object]]:
        return lambda: self._engine.delete_bank(user, request_context=RequestContext())


@asynccontextmanager
async def open_system(database_url: str, embedder: Embedder) -> AsyncIterator[Hindsight]:
    engine = MemoryEngine(
        database_url,
        embeddings=_Embeddings(embedder),
        cross_encoder=RRFPassthroughCrossEncoder(),
        pool_max_size=CONNECTIONS,
    )
    await engine.initialize()
    try:
        yield Hindsight(engine, embedder)
    finally:
        await engine.close()

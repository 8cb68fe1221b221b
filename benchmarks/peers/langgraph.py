"""LangGraph's Postgres store, with its default HNSW index."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from langgraph.store.base import PutOp
from langgraph.store.postgres.aio import AsyncPostgresStore

from benchmarks.peers.embedder import DIMENSIONS, Embedder
from benchmarks.peers.library import CONNECTIONS, Library
from benchmarks.system import TOP_K, Ask, Note


class LangGraph(Library):
    def __init__(self, store: AsyncPostgresStore, embedder: Embedder) -> None:
        super().__init__(embedder)
        self._store = store

    async def add(self, user: str, notes: Sequence[Note]) -> None:
        await self._store.abatch(
            PutOp((user,), note.id, {"text": note.text, "occurred_at": note.occurred_at.isoformat()}) for note in notes
        )

    async def search_ids(self, ask: Ask) -> list[str]:
        return [item.key for item in await self._store.asearch((ask.user,), query=ask.text, limit=TOP_K)]

    async def prepare_erasure(self, user: str) -> Callable[[], Awaitable[object]]:
        # The store deletes only by key, so the keys are listed first.
        items = await self._store.asearch((user,), limit=1_000_000)
        return lambda: self._store.abatch(PutOp(item.namespace, item.key, None) for item in items)


@asynccontextmanager
async def open_system(database_url: str, embedder: Embedder) -> AsyncIterator[LangGraph]:
    index = {"dims": DIMENSIONS, "embed": embedder.embed_batch, "fields": ["text"]}
    pool = {"max_size": CONNECTIONS}
    async with AsyncPostgresStore.from_conn_string(database_url, index=index, pool_config=pool) as store:
        await store.setup()
        yield LangGraph(store, embedder)

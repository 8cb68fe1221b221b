"""mem0 on pgvector, storing text as it is given: with `infer=False` it calls no language model."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from mem0 import Memory

from benchmarks.peers.embedder import DIMENSIONS, Embedder
from benchmarks.peers.library import CONNECTIONS, Library
from benchmarks.system import TOP_K, Ask, Note


class Mem0(Library):
    def __init__(self, memory: Memory, embedder: Embedder) -> None:
        super().__init__(embedder)
        self._memory = memory

    async def add(self, user: str, notes: Sequence[Note]) -> None:
        # Given a list, mem0 also stores its items one by one, but under the same metadata.
        for note in notes:
            metadata = {"note": note.id, "created_at": note.occurred_at.isoformat()}
            self._memory.add(note.text, user_id=user, metadata=metadata, infer=False)

    async def search_ids(self, ask: Ask) -> list[str]:
        found = await asyncio.to_thread(self._memory.search, ask.text, filters={"user_id": ask.user}, top_k=TOP_K)
        return [hit["metadata"]["note"] for hit in found["results"]]

    async def prepare_erasure(self, user: str) -> Callable[[], Awaitable[object]]:
        return lambda: asyncio.to_thread(self._memory.delete_all, user_id=user)


@asynccontextmanager
async def open_system(database_url: str, embedder: Embedder) -> AsyncIterator[Mem0]:
    # mem0 always builds a model client. Its address is a port that we hold and never listen on.
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
        unused = {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": address}}
        table = {"connection_string": database_url, "embedding_model_dims": DIMENSIONS, "maxconn": CONNECTIONS}
        config = {"llm": unused, "embedder": unused, "vector_store": {"provider": "pgvector", "config": table}}
        with Memory.from_config(config) as memory:
            memory.embedding_model = embedder
            memory.entity_store.create_col()  # a first search would create it from several threads at once
            try:
                yield Mem0(memory, embedder)
            finally:
                for store in (memory.vector_store, memory.entity_store):
                    store.connection_pool.close()

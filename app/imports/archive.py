"""Reading an import's archive out of its sealed chunks, on a thread of its own."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import copy_context
from typing import TypeVar

from app.core.context import Context
from app.core.keys.ciphers import OrgKeys
from app.files.chunks import Chunks
from app.imports.models import Import, ImportChunk
from app.imports.reading.export import Export

T = TypeVar("T")

ARCHIVE_CHUNKS = Chunks(ImportChunk)


def hash_source_user(keys: OrgKeys, user: str) -> bytes:
    return keys.hash("source user", user)


class Archive:
    def __init__(self, ctx: Context, row: Import) -> None:
        self._ctx, self._row = ctx, row
        self._loop = asyncio.get_running_loop()
        # Not the loop's own pool, which a long import would keep from requests.
        self._thread = ThreadPoolExecutor(1, "import")
        self._is_closed = False

    def start(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """Anything that touches the export runs here, one thing at a time."""
        return self._loop.run_in_executor(self._thread, copy_context().run, work)

    def open_export(self) -> Export:
        return Export(
            self._ctx.settings,
            self._row.size,
            self._get_chunk,
            by_line=self._row.by_line,
            facts_only=self._row.own_space_id is None,
            is_wanted=self._is_source_user if self._row.source_user_hash else None,
        )

    async def close(self) -> None:
        """Waits for the thread, which would otherwise be left asking a stopped loop for a chunk."""
        self._is_closed = True
        last = self.start(lambda: None)
        self._thread.shutdown(wait=False)
        await last

    def _is_source_user(self, user: str) -> bool:
        return hash_source_user(self._ctx.caller.keys, user) == self._row.source_user_hash

    def _get_chunk(self, number: int) -> bytes:
        if self._is_closed:
            raise CancelledError
        reading = ARCHIVE_CHUNKS.read(self._ctx, self._row.id, number)
        return asyncio.run_coroutine_threadsafe(reading, self._loop).result()


@asynccontextmanager
async def open_archive(ctx: Context, row: Import) -> AsyncIterator[Archive]:
    archive = Archive(ctx, row)
    try:
        yield archive
    finally:
        await archive.close()

"""Embeddings from a model server."""

import asyncio
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple, Self
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from app.audit.origin import Origin
from app.core.context import Context
from app.core.logs import log
from app.inference.bindings import Binding
from app.inference.calls import Call, Handler, ProviderError
from app.inference.local import Vectors
from app.inference.models import Capability, EmbeddingModel
from app.inference.policy import Route

MAX_DIMENSIONS = 16_000  # the most that pgvector stores

Rows = list[Vectors | None]

# The statuses that one text can cause. llama.cpp answers 500 to a text that is too long.
_REJECTIONS = (400, 403, 413, 422, 500)


class _Chunk(NamedTuple):
    text: str
    record_id: UUID | None


_PROBE = _Chunk("hello", None)


@dataclass(frozen=True)
class EmbeddingRequest:
    texts: Sequence[str]
    path = "embeddings"

    def body(self, route: Route) -> dict[str, Any]:
        return {"input": self.texts, "encoding_format": "float"}

    def parse(self, body: dict[str, Any]) -> Rows:
        try:
            by_index = {item.get("index", place): item["embedding"] for place, item in enumerate(body["data"])}
            matrix = np.array([by_index[place] for place in range(len(body["data"]))], np.float64)
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
            raise ProviderError("was answered with malformed embeddings") from None
        if matrix.ndim != 2 or len(matrix) != len(self.texts) or not 0 < matrix.shape[1] <= MAX_DIMENSIONS:
            raise ProviderError(f"was not answered with one vector of 1 to {MAX_DIMENSIONS:,} numbers for each text")
        return [_unit(row) for row in matrix]


class RemoteEmbedder:
    """Sends only to the model that it is named after, so that no vector is filed under another's name."""

    def __init__(self, ctx: Context, binding: Binding, send: Handler[Rows]) -> None:
        self.model = f"{binding.provider.lower()}:{ctx.caller.keys.hash('embedder', binding.target).hex()}"
        self._ctx = ctx
        self._target = binding.target
        self._send = send
        self._origin = Origin()

    def working_for(self, origin: Origin) -> Self:
        embedder = copy(self)
        embedder._origin = origin
        return embedder

    async def embed_query(self, text: str, *, asker_id: UUID | None = None) -> Vectors:
        """One short attempt, on the text's first chunk: someone is waiting, and text search can answer instead."""
        seconds = self._ctx.settings.embeddings_query_timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                return await self._embed_one(self._chunks(text, asker_id)[0])
        except TimeoutError:
            raise ProviderError(f"was not answered within {seconds:g} seconds") from None

    async def embed_documents(self, texts: Sequence[str], *, record_ids: Sequence[UUID]) -> list[Vectors | None]:
        chunks = [self._chunks(*each) for each in zip(texts, record_ids, strict=True)]
        waiting = chain(*chunks)
        rows: Rows = []
        while batch := [*islice(waiting, self._ctx.settings.embeddings_batch_size)]:
            rows += await self._embed_batch(batch)
        embedded = iter(rows)
        return [_stack([*islice(embedded, len(of_text))]) for of_text in chunks]

    async def _embed_batch(self, chunks: Sequence[_Chunk]) -> Rows:
        rows = await self._unless_rejected(chunks, attempts=Call.attempts)
        if rows and any(row is not None for row in rows):
            return rows
        # A server that rejects even this is at fault itself, and halving would only multiply the requests.
        await self._embed_one(_PROBE)
        return rows or await self._embed_halves(chunks)

    async def _embed_one(self, chunk: _Chunk) -> Vectors:
        [vector] = await self._embed([chunk], attempts=1)
        if vector is None:
            raise ProviderError("was answered with a vector that is zero or not finite")
        return vector

    async def _embed_halves(self, rejected: Sequence[_Chunk]) -> Rows:
        """Narrow a rejection down to the texts that cause it."""
        if len(rejected) == 1:
            return [None]
        rows: Rows = []
        for half in (rejected[: len(rejected) // 2], rejected[len(rejected) // 2 :]):
            rows += await self._unless_rejected(half, attempts=1) or await self._embed_halves(half)
        return rows

    async def _unless_rejected(self, chunks: Sequence[_Chunk], *, attempts: int) -> Rows | None:
        try:
            return await self._embed(chunks, attempts=attempts)
        except ProviderError as error:
            if error.status in _REJECTIONS:
                return None
            raise

    async def _embed(self, chunks: Sequence[_Chunk], *, attempts: int) -> Rows:
        request = EmbeddingRequest([chunk.text for chunk in chunks])
        ids = [chunk.record_id for chunk in chunks if chunk.record_id]
        call = Call(self._ctx, Capability.EMBEDDINGS, request, ids, attempts, self._target, origin=self._origin)
        rows = (await self._send(call)).value
        if dimensions := next((len(row) for row in rows if row is not None), None):
            await self._check_dimensions(dimensions)
        return rows

    async def _check_dimensions(self, dimensions: int) -> None:
        """A server can be restarted with another model under the same name."""
        query = select(EmbeddingModel.dimensions).where(EmbeddingModel.name == self.model)
        async with self._ctx.read() as tx:
            known = await tx.scalar(query)
        if known is None:
            async with self._ctx.write() as tx:
                await tx.execute(
                    insert(EmbeddingModel).values(name=self.model, dimensions=dimensions).on_conflict_do_nothing()
                )
                known = await tx.scalar(query)
        if dimensions != known:
            log.warning("An embedding model's vectors changed length. Bind it under a new name")
            raise ProviderError(f"was answered with vectors of {dimensions} numbers, where earlier ones had {known}")

    def _chunks(self, text: str, record_id: UUID | None) -> list[_Chunk]:
        """They overlap, so that a sentence on a boundary is whole in one. Some servers reject a blank one."""
        size = self._ctx.settings.embeddings_chunk_characters
        overlap = size // 8
        chunks = (text[at : at + size] for at in range(0, max(len(text) - overlap, 1), size - overlap))
        return [_Chunk(chunk, record_id) for chunk in chunks if chunk.strip()] or [_Chunk(".", record_id)]


def _unit(row: NDArray[np.float64]) -> Vectors | None:
    with np.errstate(all="ignore"):
        length = np.linalg.norm(row)
    return (row / length).astype(np.float32) if 0 < length < np.inf else None


def _stack(rows: Rows) -> Vectors | None:
    """A long text is still worth finding by the chunks that were accepted."""
    accepted = [row for row in rows if row is not None]
    return np.stack(accepted) if accepted else None

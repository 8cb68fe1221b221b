"""Bytes that are kept as sealed chunks, and taking them in as they arrive."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import ColumnElement, bindparam, delete, select

from app.core.context import Context
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, not_found
from app.core.limits import Limits
from app.core.models import TenantRow
from app.core.prepared import Inserter, Prepared
from app.files.models import CHUNK_BYTES, Chunk
from app.settings import PREFIX


@dataclass(frozen=True)
class Incoming:
    name: str
    claimed_type: str
    data: AsyncIterator[bytes]

    async def in_chunks(self, limits: Limits, size_setting: str) -> AsyncIterator[bytes]:
        waiting, size = bytearray(), 0
        async for piece in self.data:
            size += len(piece)
            limits.check("The file's size in bytes", size, size_setting)
            waiting += piece
            while len(waiting) >= CHUNK_BYTES:
                yield bytes(waiting[:CHUNK_BYTES])
                del waiting[:CHUNK_BYTES]
        if waiting:
            yield bytes(waiting)


class Chunks:
    """One table of chunks, each `part_of` the row whose bytes they are."""

    def __init__(self, model: type[Chunk]) -> None:
        assert model.__store__.part_of
        self._noun, self._column = model.__store__.noun, model.__store__.part_of[0]
        self._insert = Inserter(model)
        whose = model.__table__.c[self._column] == bindparam("whole")
        self._find = Prepared(select(model.data).where(whose, model.number == bindparam("number")))

    async def add(self, tx: Tx, whole_id: UUID, number: int, data: bytes) -> None:
        await self._insert(tx, [{self._column: whole_id, "number": number, "data": data}])

    async def read(self, ctx: Context, whole_id: UUID, number: int) -> bytes:
        """In a transaction of its own, so that a slow reader holds no connection."""
        async with ctx.read() as tx:
            chunk = await self._find.first(tx, whole=whole_id, number=number)
        if chunk is None:
            raise not_found(self._noun)
        return bytes(chunk.data)


@asynccontextmanager
async def uploading(
    ctx: Context, row: TenantRow, seconds_setting: str, is_unfinished: ColumnElement[bool]
) -> AsyncIterator[None]:
    """Around an upload into `row`, which is deleted with its chunks if that fails or takes too long.

    Not if it was finished, as when only the answer to its last commit was lost: a job may be at work on it by then.
    """
    try:
        async with asyncio.timeout(getattr(ctx.settings, seconds_setting)) as deadline:
            yield
    except Exception as error:
        with suppress(Exception):  # the database is away, and a chore will see to it
            async with ctx.write() as tx:
                await tx.execute(delete(type(row)).filter_by(id=row.id).where(is_unfinished))
        if deadline.expired():
            limit = PREFIX + seconds_setting.upper()
            raise AppError(ErrorCode.LIMIT_EXCEEDED, f"The upload took longer than {limit}.", limit=limit) from None
        if isinstance(error, AppError) and error.code is ErrorCode.NOT_FOUND:
            message = "An erasure ran during this upload, so nothing was kept. Send it again if it is still wanted."
            raise AppError(ErrorCode.UNAVAILABLE, message) from None
        raise

"""Taking in a file as it arrives.

Each chunk is sealed and stored in a transaction of its own. The file is acknowledged only once its text is stored
too, so an erasure by name never meets a visible file that it cannot search yet. An erasure deletes an unfinished
upload, whose next write then fails.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sqlalchemy import delete

from app.core.context import Context
from app.core.errors import AppError, ErrorCode
from app.core.jobs import chore
from app.core.models import now
from app.files import service
from app.files.models import CHUNK_BYTES, File
from app.files.reader import Reader
from app.files.reading.media import media_type_of
from app.tenancy.scope import Scope


@dataclass(frozen=True)
class Incoming:
    name: str
    claimed_type: str
    data: AsyncIterator[bytes]


async def upload_file(ctx: Context, scope: Scope, incoming: Incoming) -> File:
    async with ctx.write() as tx:
        file = await service.begin_file(tx, scope, incoming.name)
    try:
        async with asyncio.timeout(ctx.settings.max_upload_seconds) as deadline:
            return await _receive(ctx, file, incoming)
    except Exception as error:
        with suppress(Exception):  # `discard_uploads` will, if the database is away
            async with ctx.write() as tx:
                await tx.execute(delete(File).where(File.id == file.id))
        if deadline.expired():
            limit = "FORGETWELL_MAX_UPLOAD_SECONDS"
            raise AppError(ErrorCode.LIMIT_EXCEEDED, f"The upload took longer than {limit}.", limit=limit) from None
        if isinstance(error, AppError) and error.code is ErrorCode.NOT_FOUND:
            message = "An erasure ran during this upload, so nothing was kept. Send it again if it is still wanted."
            raise AppError(ErrorCode.UNAVAILABLE, message) from None
        raise


async def _receive(ctx: Context, file: File, incoming: Incoming) -> File:
    size, media_type = 0, media_type_of(file.name, claimed=incoming.claimed_type)
    async for chunk in _in_chunks(ctx, incoming.data):
        if size == 0:
            media_type = media_type_of(file.name, chunk, incoming.claimed_type)
        async with ctx.write() as tx:
            await service.add_chunk(tx, await tx.get_row(File, file.id, lock=True), size // CHUNK_BYTES, chunk)
        size += len(chunk)
    get_chunk = partial(service.read_chunk, ctx, file.id)
    reading = await ctx.use(Reader).read(ctx.caller.org_id, media_type, size, get_chunk)
    async with ctx.write() as tx:
        file = await tx.get_row(File, file.id, lock=True)
        await service.finish_file(tx, file, media_type, size, reading)
    return file


async def _in_chunks(ctx: Context, data: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    waiting, size = bytearray(), 0
    async for piece in data:
        size += len(piece)
        ctx.limits.check("The file's size in bytes", size, "max_file_bytes")
        waiting += piece
        while len(waiting) >= CHUNK_BYTES:
            yield bytes(waiting[:CHUNK_BYTES])
            del waiting[:CHUNK_BYTES]
    if waiting:
        yield bytes(waiting)


@chore("discard_uploads")
async def discard_uploads(ctx: Context) -> None:
    """Those that a server left unfinished when it died."""
    overdue = File.created_at < now() - timedelta(seconds=ctx.settings.max_upload_seconds)
    async with ctx.write() as tx:
        await tx.execute(delete(File).where(File.size.is_(None), overdue))

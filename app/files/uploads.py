"""Taking in a file as it arrives.

Each chunk is sealed and stored in a transaction of its own. The file is acknowledged only once its text is stored
too, so an erasure by name never meets a visible file that it cannot search yet. An erasure deletes an unfinished
upload, whose next write then fails.
"""

from datetime import timedelta
from functools import partial

from sqlalchemy import delete, select

from app.core.context import Context
from app.core.models import now
from app.core.queue.chores import chore
from app.files import service
from app.files.chunks import Incoming, uploading
from app.files.models import CHUNK_BYTES, File
from app.files.reader import Reader
from app.files.reading.media import media_type_of
from app.tenancy.scope import Scope


async def upload_file(ctx: Context, scope: Scope, incoming: Incoming) -> File:
    async with ctx.write() as tx:
        file = await service.begin_file(tx, scope, incoming.name)
    async with uploading(ctx, file, "max_upload_seconds", File.size.is_(None)):
        return await _receive(ctx, file, incoming)


async def _receive(ctx: Context, file: File, incoming: Incoming) -> File:
    size, media_type = 0, media_type_of(file.name, claimed=incoming.claimed_type)
    async for chunk in incoming.in_chunks(ctx.limits, "max_file_bytes"):
        if size == 0:
            media_type = media_type_of(file.name, chunk, incoming.claimed_type)
        async with ctx.write() as tx:
            await tx.get_row(File, file.id, lock=True)
            await service.FILE_CHUNKS.add(tx, file.id, size // CHUNK_BYTES, chunk)
        size += len(chunk)
    get_chunk = partial(service.FILE_CHUNKS.read, ctx, file.id)
    reading = await ctx.use(Reader).read(ctx.caller.org_id, media_type, size, get_chunk)
    async with ctx.write() as tx:
        file = await tx.get_row(File, file.id, lock=True)
        await service.finish_file(tx, file, media_type, size, reading)
    return file


@chore("discard_uploads", lambda _: [select(File.org_id).where(File.size.is_(None))])
async def discard_uploads(ctx: Context) -> None:
    """Those that a server left unfinished when it died."""
    overdue = File.created_at < now() - timedelta(seconds=ctx.settings.max_upload_seconds)
    async with ctx.write() as tx:
        await tx.execute(delete(File).where(File.size.is_(None), overdue))

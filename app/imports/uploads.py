"""Taking in an archive, and refusing a wrong one before the request is answered."""

from uuid import UUID

from app.audit.activity import note
from app.audit.models import ActivityKind
from app.audit.origin import Origin
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import invalid
from app.files.chunks import Incoming, uploading
from app.files.models import CHUNK_BYTES
from app.imports.archive import ARCHIVE_CHUNKS, open_archive
from app.imports.jobs import run_import
from app.imports.models import Import, ImportStatus
from app.imports.reading.export import check_start
from app.imports.service import begin_import
from app.inference.gateway import Gateway
from app.inference.models import Capability
from app.tenancy.scope import Scope


async def upload_import(
    ctx: Context, scope: Scope, incoming: Incoming, *, learns: bool, source_user: str | None
) -> Import:
    async with ctx.write() as tx:
        row = await begin_import(tx, scope, incoming.name, learns=learns, source_user=source_user)
        if learns:
            await ctx.use(Gateway).check(tx, Capability.CHAT)
    is_unfinished = Import.status.in_([ImportStatus.UPLOADING, ImportStatus.CANCELLED])
    async with uploading(ctx, row, "max_import_upload_seconds", is_unfinished):
        chunks = incoming.in_chunks(ctx.limits, "max_import_bytes")
        check_start(chunk := await anext(chunks, b""))
        while chunk:
            async with ctx.write() as tx:
                row = await _lock_upload(tx, row.id)
                await ARCHIVE_CHUNKS.add(tx, row.id, row.size // CHUNK_BYTES, chunk)
                row.size += len(chunk)
            chunk = await anext(chunks, b"")
        async with open_archive(ctx, row) as archive:
            await archive.start(lambda: archive.open_export().check())
        async with ctx.write() as tx:
            row = await _lock_upload(tx, row.id)
            row.status = ImportStatus.QUEUED
            await run_import.enqueue(tx, row.id)
            await note(tx, ActivityKind.IMPORT_STARTED, Origin.of(row))
    return row


async def _lock_upload(tx: Tx, import_id: UUID) -> Import:
    row = await tx.get_row(Import, import_id, lock=True)
    if row.status != ImportStatus.UPLOADING:
        raise invalid("The import was cancelled during its upload.")
    return row

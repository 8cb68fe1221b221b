"""Making an export from a preview, and sending it to whoever may still have it."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from uuid import UUID

from sqlalchemy import update

from app.core.audit_trail import AuditAction, record
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import invalid
from app.core.models import now
from app.privacy.export.archive import write_archive
from app.privacy.export.contents import Contents, find_contents
from app.privacy.export.models import Export
from app.privacy.models import PREVIEW_LIFETIME, Preview
from app.privacy.preview.service import as_eraser, get_preview
from app.privacy.receipts.chain import count_issued
from app.tenancy.links import Links
from app.tenancy.models import EndUser

EXPORT_LINKS = Links("/exports/{token}.zip", Export, for_erasers=True)
"""Each is stamped with the number of receipts so far, so that the next erasure ends it."""


async def create_export(
    ctx: Context, token: str, *, leave_out: Sequence[str], release: Sequence[str], leave_out_unreviewed: bool
) -> Export:
    ctx = as_eraser(ctx)
    ctx.limits.check("The number of reviewed records", len(leave_out) + len(release), "max_reviewed_records")
    export = Export(
        left_out_ids=_parse_ids("leaveOutIds", leave_out),
        released_ids=_parse_ids("releaseIds", release),
        leaves_out_unreviewed=leave_out_unreviewed,
        downloaded_at=None,
    )
    async with ctx.read() as tx:
        preview = await get_preview(tx, token)
        contents = await find_contents(tx, export, preview, strictly=True)
    if contents.subject.agent_id:
        raise invalid("This preview is of an agent. An export is about a person.")
    hashes = list(contents.subject.hashes(ctx.caller))
    export.assign({"preview_id": preview.id, "subject_hashes": hashes, "client_ids": contents.subject.client_ids})
    export.assign(contents.counts)
    async with ctx.write() as tx:
        await tx.insert(export)
        await record(tx, AuditAction.EXPORT_CREATED, Export.format_id(export.id), Preview.format_id(preview.id))
    return export


def _parse_ids(field: str, public_ids: Sequence[str]) -> list[UUID]:
    try:
        return [UUID(public_id.partition("_")[2]) for public_id in public_ids]
    except ValueError:
        raise invalid(f"`{field}` takes the ids of records, as the export and `erasureRecords` show them.") from None


async def make_link(ctx: Context, export: Export) -> str | None:
    """None once its preview has expired, or has gone with its subject."""
    if await _find_preview(ctx, export) is None:
        return None
    return EXPORT_LINKS.make(ctx, export.id, await ctx.load(_stamps, export.id) or 0)


async def _stamps(tx: Tx, export_ids: Sequence[UUID]) -> dict[UUID, int]:
    return dict.fromkeys(export_ids, await count_issued(tx))


async def _find_preview(ctx: Context, export: Export) -> Preview | None:
    preview = await ctx.find(Preview, export.preview_id)
    return preview if preview and now() < preview.created_at + PREVIEW_LIFETIME else None


async def open_export(ctx: Context, export: Export, stamp: int) -> AsyncIterator[bytes]:
    """Raises if the link is dead. Nothing is read, or audited, until the first piece is asked for."""
    member_id = await _require_alive(ctx, stamp)
    preview = await _find_preview(ctx, export)
    if preview is None:
        raise EXPORT_LINKS.dead()
    return _send(Context(ctx.runtime, replace(ctx.caller, member_id=member_id)), export, preview, stamp)


async def _send(ctx: Context, export: Export, preview: Preview, stamp: int) -> AsyncIterator[bytes]:
    async with ctx.read() as tx:
        contents = await find_contents(tx, export, preview)
    async with ctx.write() as tx:
        people = map(EndUser.format_id, sorted(contents.reach.owner_ids))
        await record(tx, AuditAction.EXPORT_DOWNLOADED, Export.format_id(export.id), *people)
    async for piece in write_archive(ctx, export, contents):
        await _require_alive(ctx, stamp)
        yield piece
    await _note_downloaded(ctx, export, contents)


async def _require_alive(ctx: Context, stamp: int) -> UUID | None:
    """Returns the member whose link it is."""
    key = await EXPORT_LINKS.require_key(ctx)
    async with ctx.read() as tx:
        if await count_issued(tx) != stamp:
            raise EXPORT_LINKS.dead()
    return key.member_id


async def _note_downloaded(ctx: Context, export: Export, contents: Contents) -> None:
    async with ctx.write() as tx:
        await tx.execute(update(Export).where(Export.id == export.id).values(downloaded_at=now(), **contents.counts))

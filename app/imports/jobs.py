"""Running an import.

Each batch commits together with the import's counts, which say how many entries are done, so after a crash the job
reads past that many and goes on. An erasure cannot commit during a batch's transaction, and one that committed since
the batch was read has it checked again.
"""

from contextlib import aclosing
from datetime import timedelta
from uuid import UUID

from sqlalchemy import delete, select

from app.core.context import Context
from app.core.errors import AppError, ErrorCode
from app.core.failures import explain
from app.core.models import now
from app.core.queue.chores import chore
from app.core.queue.jobs import job
from app.core.suppression import load_suppressions
from app.imports.archive import open_archive
from app.imports.batches import Batch, Batcher
from app.imports.models import UNDER_WAY, Import, ImportStatus
from app.imports.pipeline import Pipeline, analyzing
from app.imports.service import end_import, lock_import
from app.imports.storing import store_batch
from app.memory.embedding import embedding_afterwards
from app.tenancy.models import EndUser
from app.tenancy.scope import require_membership

STALLED_AFTER = timedelta(days=1)


class _Ended(Exception):
    """The import was cancelled."""


@job("run_import", at_once=6, share=2)
async def run_import(ctx: Context, import_id: UUID) -> None:
    try:
        await _run(ctx, import_id)
        failure = None
    except _Ended:
        return
    except Exception as error:
        if (failure := explain(error)).code is ErrorCode.UNAVAILABLE:
            raise
    async with ctx.write() as tx:
        if await tx.existing(Import, [import_id]):  # or its end user has been erased
            await end_import(tx, import_id, ImportStatus.FAILED if failure else ImportStatus.COMPLETED, failure)


async def _run(ctx: Context, import_id: UUID) -> None:
    async with ctx.write() as tx:
        row = await tx.get_row(Import, import_id, lock=True)
        if row.status not in UNDER_WAY:
            raise _Ended
        row.status = ImportStatus.RUNNING
        ref = (await tx.get_row(EndUser, row.end_user_id)).ref if row.end_user_id else None
        suppressions = await load_suppressions(tx, since=row.created_at)
    async with open_archive(ctx, row) as archive:
        export = await archive.start(archive.open_export)
        async with (
            analyzing(ctx.caller.keys, export.total_bytes) as analyze,
            aclosing(Pipeline(archive, Batcher(ctx, row, ref, export), analyze, suppressions)) as pipeline,
        ):
            with embedding_afterwards(row.own_space_id or row.space_id):
                while batch := await pipeline.take():
                    await _store(ctx, row, pipeline, batch)
    if export.damage:
        raise export.damage


async def _store(ctx: Context, row: Import, pipeline: Pipeline, batch: Batch) -> None:
    async with ctx.write() as tx:
        row, spaces = await lock_import(tx, row)
        if row.status != ImportStatus.RUNNING:
            raise _Ended
        if row.entries_done != batch.entries_before:
            raise AppError(ErrorCode.UNAVAILABLE, "Another process, which was taken for dead, is running this import.")
        if team_id := spaces[row.space_id].team_id:
            await require_membership(tx, team_id, row.end_user_id)
        await pipeline.check(batch, await load_suppressions(tx, since=row.created_at))
        await store_batch(tx, row, spaces, batch.items)
        row.progress = batch.progress


@chore("expire_imports", lambda _: [select(Import.org_id).where(Import.ended_at.is_(None))])
async def expire_imports(ctx: Context) -> None:
    """No archive stays for good: not that of an upload whose server died, nor that of a job that keeps dying."""
    overdue = Import.created_at < now() - timedelta(seconds=ctx.settings.max_import_upload_seconds)
    stalled = select(Import.id).where(Import.status == ImportStatus.RUNNING, Import.updated_at < now() - STALLED_AFTER)
    error = AppError(ErrorCode.UNAVAILABLE, "The import made no progress for a day. Import the file again.")
    async with ctx.write() as tx:
        await tx.execute(delete(Import).where(Import.status == ImportStatus.UPLOADING, overdue))
        for import_id in (await tx.scalars(stalled)).all():
            await end_import(tx, import_id, ImportStatus.FAILED, error)

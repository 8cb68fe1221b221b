"""The files that a run is given, and those that it may read."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Select, and_, delete, exists, or_, select

from app.agents.models import Attachment, Run
from app.core.context import Context
from app.core.database import Tx
from app.core.errors import not_found
from app.core.prepared import Inserter
from app.core.queue.chores import chore
from app.files.models import File
from app.files.service import FILES, get_own_files
from app.files.vision import check_describable, describe_image, needs_describing

_insert_attachments = Inserter(Attachment)


async def attach(ctx: Context, tx: Tx, run: Run, file_ids: Sequence[UUID]) -> None:
    """The run must have them among its `read_ids` from the start. They may be any of the caller's end users'."""
    if not file_ids:
        return
    ctx.limits.check("The number of `fileIds`", len(file_ids), "max_run_files")
    files = await get_own_files(tx, file_ids)
    for file in files:
        if file.client_id != run.client_id or (file.agent_id != run.agent_id and not run.team_run_id):
            raise not_found("file with this agent")
        if needs_describing(file):
            await check_describable(ctx, tx, file)
    owners = {"client_id": run.client_id, "end_user_id": run.end_user_id, "run_id": run.id}
    await _insert_attachments(tx, [{"file_id": file.id} for file in files], **owners)


async def list_attached(tx: Tx, run: Run) -> Sequence[File]:
    if not run.read_ids:  # spares most runs a statement
        return []
    return (await tx.scalars(FILES.join(Attachment).where(Attachment.run_id == run.id).order_by(File.id))).all()


async def describe_attached_images(ctx: Context, run: Run) -> None:
    if run.read_ids:
        async with ctx.read() as tx:
            files = await list_attached(tx, run)
        for file in files:
            await describe_image(ctx, file, run_id=run.id)


def select_readable(run: Run) -> Select[File]:
    """Its end user's files with its agent, whatever was attached in its thread, and what its team wrote."""
    attached = select(Attachment.file_id).join(Run).where(Run.conversation_id == run.conversation_id)
    own = and_(File.end_user_id == run.end_user_id, File.agent_id == run.agent_id)
    by_team = [File.run_id.in_(select(Run.id).where(Run.team_run_id == run.team_run_id))] if run.team_run_id else []
    return FILES.where(or_(own, File.id.in_(attached), *by_team))


_IS_UNUSED = and_(
    File.end_user_id.is_(None), ~exists().where(Attachment.org_id == File.org_id, Attachment.file_id == File.id)
)


@chore("discard_unused_files", lambda _: [select(File.org_id).where(_IS_UNUSED)])
async def discard_unused_files(ctx: Context) -> None:
    """A file that outlived its owner's erasure stays only as long as a run uses it."""
    async with ctx.write() as tx:
        await tx.execute(delete(File).where(_IS_UNUSED))

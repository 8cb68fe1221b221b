"""A file's passages as memories."""

from uuid import UUID

from app.audit.activity import note
from app.audit.meter import Meter
from app.audit.models import ActivityKind, UsageKind
from app.audit.origin import Origin
from app.core.context import Context
from app.core.database import Tx
from app.core.models import now
from app.files import service as files
from app.files.models import File
from app.files.vision import describe_image
from app.memory import observers
from app.memory.embedding import SLICE
from app.memory.models import MemoryKind
from app.memory.spaces import lock_spaces, open_space
from app.memory.storing import store_memories
from app.tenancy.models import EndUser
from app.tenancy.scope import Scope, resolve_scope


async def observe_file(ctx: Context, file_id: UUID) -> File:
    """Into its owner's own space, even with an agent that shares facts. A second time adds nothing."""
    async with ctx.write() as tx:
        [file] = await files.get_own_files(tx, [file_id])
    await describe_image(ctx, file)
    added: list[str] = []
    async with ctx.write() as tx:
        assert file.end_user_id
        scope = Scope((await tx.get_row(EndUser, file.end_user_id)).ref, file.agent_id, file.client_id)
        place = await resolve_scope(tx, scope, writing=True)
        await open_space(tx, place)  # every writer locks the space first
        file = await tx.get_row(File, file_id, lock=True)
        if not file.passage_count:
            raise files.has_no_text(file)
        if file.observed_at is None:
            file.observed_at = now()
            shared = {"kind": MemoryKind.PASSAGE, "file_id": file.id}
            for start in range(0, file.passage_count, SLICE):  # indexing a long file at once would stall other requests
                passages = await files.list_passages(tx, file.id, start, SLICE)
                rows = [{"text": each.text, "page": each.page, "occurred_at": file.created_at} for each in passages]
                space = await open_space(tx, place)
                memories = await store_memories(tx, space, rows, **shared)
                for tell in observers.OF_PASSAGES:
                    await tell(tx, space, memories)
                added += (each.text for each in passages)
    await ctx.use(Meter).charge(ctx.caller, UsageKind.FILE_OBSERVE, Origin.of(file, run_id=None), added)
    return file


async def delete_file(tx: Tx, file_id: UUID) -> None:
    """With its memories."""
    file = await files.get_deletable_file(tx, file_id)
    await lock_spaces(tx, file.client_id, file.end_user_id)
    await tx.delete_row(File, file_id)
    await note(tx, ActivityKind.FILE_DELETED, Origin.of(file, run_id=None))

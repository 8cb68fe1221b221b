"""Storing, finding and deleting files."""

import re
from collections.abc import AsyncIterator, Collection, Sequence
from math import ceil
from uuid import UUID

from sqlalchemy import Select, select

from app.core.caller import Caller
from app.core.context import Context
from app.core.database import Tx, among, narrowed
from app.core.errors import AppError, invalid, not_found
from app.core.prepared import Inserter
from app.files.chunks import Chunks
from app.files.models import CHUNK_BYTES, File, FileChunk, FilePassage
from app.files.reader import Reading
from app.files.reading.text import EXPLANATIONS, FileProblem
from app.tenancy.links import Links
from app.tenancy.models import EndUser
from app.tenancy.scope import Scope, ensure_end_user, owned_within, resolve_scope

FILES = select(File).where(File.size.is_not(None))
"""Those whose upload has finished."""
FILE_CHUNKS = Chunks(FileChunk)
FILE_LINKS = Links("/files/{token}", File)

# Control characters, and those that turn text around so that `gnp.exe` reads as `exe.png`.
_UNSAFE_IN_NAME = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_insert_passages = Inserter(FilePassage)


async def begin_file(tx: Tx, scope: Scope, name: str, *, run_id: UUID | None = None) -> File:
    """A file that nobody sees until `finish_file`, but that an erasure reaches already."""
    name = _UNSAFE_IN_NAME.sub("", re.split(r"[/\\]", name)[-1]).strip()
    tx.limits.check_label("filename", name)
    place = await resolve_scope(tx, scope, writing=True)
    owners = {"client_id": place.client_id, "end_user_id": await ensure_end_user(tx, place), "agent_id": place.agent_id}
    return await tx.insert(File(**owners, run_id=run_id, name=name, observed_at=None))


async def finish_file(tx: Tx, file: File, media_type: str, size: int, reading: Reading) -> None:
    file.assign({"media_type": media_type, "size": size})
    await store_text(tx, file, reading)


async def store_text(tx: Tx, file: File, reading: Reading) -> None:
    await _insert_passages(tx, (passage._asdict() for passage in reading.passages), file_id=file.id)
    file.problem = reading.problem
    file.passage_count = sum(passage.position is not None for passage in reading.passages)


async def read_chunks(ctx: Context, file: File) -> AsyncIterator[bytes]:
    for number in range(ceil((file.size or 0) / CHUNK_BYTES)):
        yield await FILE_CHUNKS.read(ctx, file.id, number)


async def get_own_files(tx: Tx, file_ids: Collection[UUID]) -> Sequence[File]:
    """Locked against deletion. An end user may also see files that were lent to them, and these are refused."""
    query = FILES.where(among(File.id, file_ids)).with_for_update(read=True, key_share=True)
    files = (await tx.scalars(query.where(File.end_user_id.in_(select(EndUser.id))).order_by(File.id))).all()
    if len(files) < len(set(file_ids)):
        raise not_found(File.__store__.noun)
    return files


async def get_deletable_file(tx: Tx, file_id: UUID) -> File:
    file = await tx.get_row(File, file_id)
    is_lent = tx.caller.pinned_ref is not None and not await tx.existing(EndUser, [*filter(None, [file.end_user_id])])
    if is_lent or file.size is None:
        raise not_found(File.__store__.noun)
    return file


def select_files(caller: Caller, scope: Scope, *, has_problem: bool | None = None) -> Select[File]:
    query = FILES.where(*owned_within(caller, scope, File.end_user_id))
    if has_problem is not None:
        query = query.where(File.problem.is_not(None) if has_problem else File.problem.is_(None))
    return narrowed(query, agent_id=scope.agent_id)


async def list_passages(tx: Tx, file_id: UUID, start: int, count: int) -> Sequence[FilePassage]:
    query = select(FilePassage).where(FilePassage.file_id == file_id, FilePassage.position >= start)
    return (await tx.scalars(query.order_by(FilePassage.position).limit(count))).all()


def explain_problem(file: File) -> str | None:
    return EXPLANATIONS[FileProblem(file.problem)] if file.problem else None


def has_no_text(file: File) -> AppError:
    return invalid(f"The file {File.format_id(file.id)} cannot be read. {explain_problem(file) or 'It holds no text.'}")

from datetime import datetime
from uuid import UUID

from sqlalchemy.orm import Mapped, mapped_column

from app.core.models import TenantRow, belongs_to, came_from, index, sparse_index
from app.core.registry import Erasure, Store
from app.core.sealing import Sealed, SealedBytes

CHUNK_BYTES = 2**20


class File(TenantRow):
    __tablename__ = "files"
    __store__ = Store(
        "file",
        "fil",
        client="client_id",
        end_user="end_user_id",
        used_by=("attachments", "file_id"),
        unfinished="size IS NULL",
        unsearchable="problem IS NOT NULL",
        readable=("media_type", "problem"),
    )
    __table_args__ = (
        came_from("end_users", "end_user_id"),
        came_from("runs", "run_id"),
        belongs_to("agents", "agent_id"),
        index("end_user_id", "id"),
        index("agent_id"),
        sparse_index("run_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID | None]
    """None once its owner is erased, while someone else's run still uses it."""
    agent_id: Mapped[UUID]
    run_id: Mapped[UUID | None]
    """The run that wrote it."""
    name: Mapped[str] = mapped_column(Sealed)
    media_type: Mapped[str | None]
    """One from our own table, and so never the sender's words."""
    size: Mapped[int | None]
    """None until all of it has arrived and been read. Until then nobody sees the file."""
    problem: Mapped[str | None]
    passage_count: Mapped[int] = mapped_column(default=0)
    observed_at: Mapped[datetime | None]


class Chunk(TenantRow):
    """A piece of an upload. Every chunk but the last is `CHUNK_BYTES` long."""

    __abstract__ = True

    number: Mapped[int]
    data: Mapped[bytes] = mapped_column(SealedBytes)


class FileChunk(Chunk):
    """The original bytes."""

    __tablename__ = "file_chunks"
    __store__ = Store(
        "file",
        erasure=Erasure.BOOKKEEPING,
        unsearched="The text in these bytes is in `file_passages`.",
        part_of=("file_id", "files"),
    )
    __table_args__ = (belongs_to("files", "file_id"), index("file_id", "number", unique=True))

    file_id: Mapped[UUID]


class FilePassage(TenantRow):
    """The extracted text, through which an erasure by name reaches the file."""

    __tablename__ = "file_passages"
    __store__ = Store("passage", "psg", part_of=("file_id", "files"))
    __table_args__ = (belongs_to("files", "file_id"), index("file_id", "position", unique=True))

    file_id: Mapped[UUID]
    position: Mapped[int | None]
    """Counts from 0. None for hidden text, which only erasure reads."""
    page: Mapped[int | None]
    text: Mapped[str] = mapped_column(Sealed)
    seam: Mapped[str | None] = mapped_column(Sealed)
    """The text on both sides of the cut before this passage, in case that split a name."""

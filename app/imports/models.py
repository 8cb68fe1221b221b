from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import LargeBinary, Uuid
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import Mapped, mapped_column

from app.core.models import TenantRow, belongs_to, came_from, index, now, sparse_index
from app.core.registry import Erasure, Store
from app.files.models import Chunk


class ImportStatus(StrEnum):
    UPLOADING = "UPLOADING"
    QUEUED = "QUEUED"
    RUNNING = "RUNNING"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    UNDOING = "UNDOING"
    UNDONE = "UNDONE"


UNDER_WAY = (ImportStatus.UPLOADING, ImportStatus.QUEUED, ImportStatus.RUNNING)
"""An import has its archive in just these."""


class Import(TenantRow):
    """It holds no content, not even the file's name, so an erasure by name has no reason to end it."""

    __tablename__ = "imports"
    __store__ = Store(
        "import",
        "imp",
        Erasure.BOOKKEEPING,
        client="client_id",
        end_user="end_user_id",
        unsearchable=f"status IN {tuple(map(str, UNDER_WAY))}",
        readable=("status", "error", "error_code", "problems"),
    )
    __table_args__ = (
        belongs_to("end_users", "end_user_id"),
        belongs_to("agents", "agent_id"),
        belongs_to("spaces", "space_id"),
        index("end_user_id", "id"),
        index("agent_id"),
        index("space_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID | None]
    """None for an agent's shared facts that nobody authored."""
    agent_id: Mapped[UUID]
    space_id: Mapped[UUID]
    """Where its facts go."""
    own_space_id: Mapped[UUID | None]
    """Where all else goes. None for a scope that takes only facts."""
    key_id: Mapped[UUID | None]
    learns: Mapped[bool]
    by_line: Mapped[bool]
    source_user_hash: Mapped[bytes | None]

    status: Mapped[str]
    error_code: Mapped[str | None]
    error: Mapped[str | None]
    updated_at: Mapped[datetime] = mapped_column(default=now, onupdate=now)
    ended_at: Mapped[datetime | None]
    size: Mapped[int] = mapped_column(default=0)
    progress: Mapped[float] = mapped_column(default=0)

    imported: Mapped[int] = mapped_column(default=0)
    unchanged: Mapped[int] = mapped_column(default=0)
    skipped: Mapped[int] = mapped_column(default=0)
    failed: Mapped[int] = mapped_column(default=0)
    suppressed: Mapped[int] = mapped_column(default=0)
    messages: Mapped[int] = mapped_column(default=0)
    words: Mapped[int] = mapped_column(default=0)
    problems: Mapped[list[Any]] = mapped_column(JSONB, default=list)
    """Each is a reason, a record's number and its UUID."""

    @property
    def entries_done(self) -> int:
        return self.imported + self.unchanged + self.skipped + self.failed + self.suppressed


class ImportChunk(Chunk):
    """The archive, until its import ends."""

    __tablename__ = "import_chunks"
    __store__ = Store(
        "import",
        erasure=Erasure.BOOKKEEPING,
        unsearched="An upload that goes when it has been read. What names an erased person is not taken from it.",
        part_of=("import_id", "imports"),
    )
    __table_args__ = (belongs_to("imports", "import_id"), index("import_id", "number", unique=True))

    import_id: Mapped[UUID]


class ImportMark(TenantRow):
    """What one import added to one conversation, or the one memory that it added.

    It outlives an ordinary deletion of either, which is how the next import knows to leave that deleted.
    """

    __tablename__ = "import_marks"
    __store__ = Store("import", erasure=Erasure.BOOKKEEPING, part_of=("import_id", "imports"))
    __table_args__ = (
        belongs_to("imports", "import_id"),
        came_from("conversations", "conversation_id"),
        came_from("memories", "memory_id"),
        index("import_id", "id"),
        index("item_hash"),
        sparse_index("conversation_id"),
        sparse_index("memory_id"),
    )

    import_id: Mapped[UUID]
    item_hash: Mapped[bytes]
    conversation_id: Mapped[UUID | None]
    memory_id: Mapped[UUID | None]
    message_ids: Mapped[list[UUID]] = mapped_column(ARRAY(Uuid))
    message_hashes: Mapped[list[bytes]] = mapped_column(ARRAY(LargeBinary))

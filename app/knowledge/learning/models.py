from datetime import datetime
from enum import StrEnum
from uuid import UUID

from sqlalchemy import Uuid
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from app.core.models import TenantRow, belongs_to, came_from, index, sparse_index
from app.core.registry import Erasure, Store
from app.core.retention import Expiry, RetentionType
from app.core.sealing import SealedJson


class LearningStatus(StrEnum):
    QUEUED = "QUEUED"
    RUNNING = "RUNNING"
    LEARNED = "LEARNED"
    DUPLICATE = "DUPLICATE"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"


UNDER_WAY = (LearningStatus.QUEUED, LearningStatus.RUNNING)


class Voice(StrEnum):
    USER = "USER"
    ASSISTANT = "ASSISTANT"
    TOOL = "TOOL"
    FILE = "FILE"
    RECALLED = "RECALLED"

    @property
    def teaches(self) -> bool:
        """An assistant and a search both repeat what is remembered, which would feed on itself."""
        return self not in (Voice.ASSISTANT, Voice.RECALLED)


class Exchange(TenantRow):
    """A stretch of a conversation or a file that a model reads at one go, and how that went."""

    __tablename__ = "exchanges"
    __store__ = Store(
        "exchange",
        "exc",
        client="client_id",
        end_user="end_user_id",
        part_of=("conversation_id", "conversations"),
        readable=("status", "error_code", "error_message", "model"),
        expiry=Expiry(RetentionType.KEPT_EXCHANGES, since="ended_at"),
    )
    __table_args__ = (
        belongs_to("spaces", "space_id"),
        belongs_to("conversations", "conversation_id"),
        belongs_to("files", "file_id"),
        belongs_to("end_users", "end_user_id"),
        belongs_to("sync_events", "sync_event_id"),
        sparse_index("sync_event_id"),
        index("status", "is_bulk", "id", postgresql_include=["space_id"]),
        index("space_id"),
        index("end_user_id", "id"),
        sparse_index("conversation_id"),
        sparse_index("file_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID | None]
    """Whose words it holds, and so the author of what it teaches a shared space. None for the organization's syncs."""
    agent_id: Mapped[UUID]
    space_id: Mapped[UUID]
    """Where its facts go."""
    source_space_id: Mapped[UUID]
    """Where its words are remembered, which differs when its facts are shared."""
    conversation_id: Mapped[UUID | None]
    file_id: Mapped[UUID | None]
    sync_event_id: Mapped[UUID | None]
    status: Mapped[str]
    is_bulk: Mapped[bool]
    """Whether it gives way to what is being said now."""
    is_requested: Mapped[bool]
    """Whether someone asked for it to be learned again, which overrides its fingerprints."""
    attempts: Mapped[int]
    error_code: Mapped[str | None]
    error_message: Mapped[str | None]
    model: Mapped[str | None]
    facts_added: Mapped[int]
    ended_at: Mapped[datetime | None]


class ExchangePart(TenantRow):
    """Points to text and holds no copy, so what is deleted is gone from its exchange too.

    It outlives an expired exchange, for its fingerprint to keep the text from being learned again.
    """

    __tablename__ = "exchange_parts"
    __store__ = Store(
        "part",
        erasure=Erasure.BOOKKEEPING,
        client="client_id",
        end_user="end_user_id",
        members_see="end_user_id IS NULL",
        readable=("voice", "tool"),
    )
    __table_args__ = (
        came_from("exchanges", "exchange_id"),
        belongs_to("end_users", "end_user_id"),
        belongs_to("messages", "message_id"),
        belongs_to("memories", "memory_id"),
        belongs_to("file_passages", "passage_id"),
        index("exchange_id", "position"),
        index("end_user_id", "fingerprint"),
        sparse_index("message_id"),
        sparse_index("memory_id"),
        sparse_index("passage_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID | None]
    exchange_id: Mapped[UUID | None]
    position: Mapped[int]
    voice: Mapped[str]
    tool: Mapped[str | None]
    """The name of one of our own tools, for a run's result."""
    message_id: Mapped[UUID | None]
    memory_id: Mapped[UUID | None]
    passage_id: Mapped[UUID | None]
    """The text is in one of these three."""
    start: Mapped[int]
    stop: Mapped[int | None]
    """The characters that it covers, when a long text was cut."""
    fingerprint: Mapped[bytes | None]
    """Set once it has been learned from."""


class FactGround(TenantRow):
    """What stood around a learned fact where it was said. It is its author's alone, even for a shared fact."""

    __tablename__ = "fact_grounds"
    __store__ = Store("ground", "grd", client="client_id", end_user="end_user_id", part_of=("memory_id", "memories"))
    __table_args__ = (
        belongs_to("memories", "memory_id"),
        belongs_to("fact_sources", "source_id"),
        index("memory_id"),
        index("source_id", unique=True),
        index("end_user_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID | None]
    memory_id: Mapped[UUID]
    source_id: Mapped[UUID]
    names: Mapped[list[str]] = mapped_column(SealedJson)
    """Everyone whom its source names, so that an erasure finds "she is ill" after that source is gone."""
    context_ids: Mapped[list[UUID]] = mapped_column(ARRAY(Uuid))
    """The other messages that it took words from. Deleting any of them withdraws the source."""

from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy.orm import Mapped, mapped_column

from app.core.models import TenantRow, belongs_to, index, sparse_index
from app.core.registry import Store
from app.core.retention import Expiry, RetentionType
from app.core.sealing import Sealed, SealedJson


class Role(StrEnum):
    USER = "USER"
    ASSISTANT = "ASSISTANT"
    TOOL = "TOOL"


class Conversation(TenantRow):
    __tablename__ = "conversations"
    __store__ = Store(
        "conversation",
        "cnv",
        client="client_id",
        end_user="end_user_id",
        part_of=("team_run_id", "team_runs"),
        ties=("id", "job_run_id"),
        expiry=Expiry(
            RetentionType.CONVERSATIONS,
            since="updated_at",
            only="team_run_id IS NULL AND job_run_id IS NULL AND NOT EXISTS "
            "(SELECT FROM runs WHERE conversation_id = conversations.id AND ended_at IS NULL)",
        ),
    )
    __table_args__ = (
        belongs_to("end_users", "end_user_id"),
        belongs_to("agents", "agent_id"),
        index("end_user_id", "agent_id", "key_hash", unique=True),
        index("client_id", "id"),
        index("agent_id"),
        belongs_to("team_runs", "team_run_id"),
        sparse_index("team_run_id"),
        belongs_to("job_runs", "job_run_id"),
        sparse_index("job_run_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID]
    agent_id: Mapped[UUID]
    team_run_id: Mapped[UUID | None]
    job_run_id: Mapped[UUID | None]
    key: Mapped[str | None] = mapped_column(Sealed)
    key_hash: Mapped[bytes | None]
    title: Mapped[str | None] = mapped_column(Sealed)
    meta: Mapped[Any] = mapped_column(SealedJson, nullable=True)
    updated_at: Mapped[datetime]
    last_position: Mapped[int]


class Message(TenantRow):
    __tablename__ = "messages"
    __store__ = Store(
        "message",
        "msg",
        client="client_id",
        end_user="end_user_id",
        part_of=("conversation_id", "conversations"),
        readable=("role",),
        expiry=Expiry(RetentionType.CHAT_PROGRESS, only="role = 'TOOL'"),
    )
    __table_args__ = (
        belongs_to("conversations", "conversation_id"),
        belongs_to("runs", "run_id"),
        index("conversation_id", "position", unique=True),
        sparse_index("run_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID]
    conversation_id: Mapped[UUID]
    position: Mapped[int]
    run_id: Mapped[UUID | None]
    role: Mapped[str]
    speaker: Mapped[str | None] = mapped_column(Sealed)
    text: Mapped[str] = mapped_column(Sealed)
    occurred_at: Mapped[datetime]


class RawItem(TenantRow):
    """An imported conversation as its export had it, with the branches and attachments that became no message."""

    __tablename__ = "raw_items"
    __store__ = Store(
        "raw item", "raw", client="client_id", end_user="end_user_id", part_of=("conversation_id", "conversations")
    )
    __table_args__ = (belongs_to("conversations", "conversation_id"), index("conversation_id", unique=True))

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID]
    conversation_id: Mapped[UUID]
    data: Mapped[Any] = mapped_column(SealedJson)

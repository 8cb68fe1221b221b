from datetime import datetime
from enum import StrEnum
from uuid import UUID

from sqlalchemy import Uuid
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from app.core.models import TenantRow, belongs_to, index
from app.core.registry import Store


class RunStatus(StrEnum):
    QUEUED = "QUEUED"
    RUNNING = "RUNNING"
    AWAITING_APPROVAL = "AWAITING_APPROVAL"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"


UNFINISHED = (RunStatus.QUEUED, RunStatus.RUNNING, RunStatus.AWAITING_APPROVAL)


class Run(TenantRow):
    """One turn of an agent. What was said lives in its conversation's messages."""

    __tablename__ = "runs"
    __store__ = Store(
        "run",
        "run",
        client="client_id",
        end_user="end_user_id",
        part_of=("conversation_id", "conversations"),
        readable=("status", "error_code", "error_message"),
    )
    __table_args__ = (
        belongs_to("conversations", "conversation_id"),
        index("conversation_id", "id"),
        index("end_user_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID]
    conversation_id: Mapped[UUID]
    status: Mapped[str]
    thread_history: Mapped[bool]
    recalled_ids: Mapped[list[UUID]] = mapped_column(ARRAY(Uuid), default=list)
    """The memories that its prompt held."""
    prompt_message_ids: Mapped[list[UUID]] = mapped_column(ARRAY(Uuid), default=list)
    """The messages that its prompt held."""
    error_code: Mapped[str | None]
    error_message: Mapped[str | None]
    ended_at: Mapped[datetime | None]

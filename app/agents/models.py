from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import Uuid
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from app.core.models import TenantRow, belongs_to, index, sparse_index
from app.core.registry import Erasure, Store
from app.core.retention import Expiry, RetentionType
from app.core.sealing import Sealed, SealedJson


class RunStatus(StrEnum):
    QUEUED = "QUEUED"
    RUNNING = "RUNNING"
    AWAITING_APPROVAL = "AWAITING_APPROVAL"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"


UNDER_WAY = (RunStatus.QUEUED, RunStatus.RUNNING)
UNFINISHED = (*UNDER_WAY, RunStatus.AWAITING_APPROVAL)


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
        expiry=Expiry(RetentionType.CHAT_RUNS, since="ended_at", only="team_run_id IS NULL AND job_run_id IS NULL"),
    )
    __table_args__ = (
        belongs_to("conversations", "conversation_id"),
        index("conversation_id", "id"),
        index("end_user_id"),
        sparse_index("team_run_id"),
        sparse_index("job_run_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID]
    agent_id: Mapped[UUID]
    conversation_id: Mapped[UUID]
    team_run_id: Mapped[UUID | None]
    job_run_id: Mapped[UUID | None]
    status: Mapped[str]
    thread_history: Mapped[bool]
    uses_tools: Mapped[bool]
    recalled_ids: Mapped[list[UUID] | None] = mapped_column(ARRAY(Uuid))
    """The memories that were recalled for its message. None until that is done."""
    read_ids: Mapped[list[UUID]] = mapped_column(ARRAY(Uuid))
    """Every row whose text its model was shown."""
    lease_id: Mapped[UUID | None]
    """Whoever holds this id executes the run, until `lease_ends_at`."""
    lease_ends_at: Mapped[datetime | None]
    deadline_at: Mapped[datetime]
    """When it times out, or, while it is paused, when its approvals expire."""
    error_code: Mapped[str | None]
    error_message: Mapped[str | None]
    ended_at: Mapped[datetime | None]


_PART_OF_RUN: dict[str, Any] = {"client": "client_id", "end_user": "end_user_id", "part_of": ("run_id", "runs")}


class Attachment(TenantRow):
    """A file that a run was given. It may be another end user's, under the same client."""

    __tablename__ = "attachments"
    __store__ = Store("attachment", erasure=Erasure.BOOKKEEPING, **_PART_OF_RUN)
    __table_args__ = (
        belongs_to("runs", "run_id"),
        belongs_to("files", "file_id"),
        index("run_id", "file_id", unique=True),
        index("file_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID]
    run_id: Mapped[UUID]
    file_id: Mapped[UUID]


class RunStep(TenantRow):
    """One call to the model. Streamed text grows in place, so a name is never split between rows."""

    __tablename__ = "run_steps"
    __store__ = Store(
        "step",
        "stp",
        expiry=Expiry(
            RetentionType.CHAT_PROGRESS,
            since="(SELECT ended_at FROM runs WHERE runs.id = run_id AND job_run_id IS NULL)",
            only="text IS NOT NULL",  # the last step puts the reply in the run's stream
        ),
        **_PART_OF_RUN,
    )
    __table_args__ = (
        belongs_to("runs", "run_id"),
        belongs_to("messages", "message_id"),
        index("run_id", "number", unique=True),
        index("message_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID]
    run_id: Mapped[UUID]
    message_id: Mapped[UUID]
    """The run's message, which the model may have repeated."""
    number: Mapped[int]
    text: Mapped[str | None] = mapped_column(Sealed)
    """None for the last step, whose text became the reply."""
    echo: Mapped[Any] = mapped_column(SealedJson, nullable=True)
    """What the provider wants back with this step's tool calls."""
    tokens: Mapped[int]


class ApprovalLevel(StrEnum):
    AUTOMATIC = "AUTOMATIC"
    ASK = "ASK"
    ALWAYS_ASK = "ALWAYS_ASK"
    OFF = "OFF"


class ApprovalStatus(StrEnum):
    PENDING = "PENDING"
    APPROVED = "APPROVED"
    DENIED = "DENIED"
    EXPIRED = "EXPIRED"


class ToolCall(TenantRow):
    """What the model asked for. One that needs a person's leave is also the approval."""

    __tablename__ = "tool_calls"
    __store__ = Store("approval", "apr", readable=("approval",), **_PART_OF_RUN)
    __table_args__ = (
        belongs_to("runs", "run_id"),
        belongs_to("run_steps", "step_id"),
        index("run_id", "position", unique=True),
        index("step_id"),
        sparse_index("id", "approval", having="approval"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID]
    run_id: Mapped[UUID]
    step_id: Mapped[UUID]
    position: Mapped[int]
    call_id: Mapped[str] = mapped_column(Sealed)
    tool: Mapped[str] = mapped_column(Sealed)
    """Sealed, because a model can make up any name."""
    arguments: Mapped[Any] = mapped_column(SealedJson)
    permitted: Mapped[bool]
    """Whether it was a valid call to a tool that was on, when the model made it."""
    approval: Mapped[str | None]
    expires_at: Mapped[datetime | None]
    succeeded: Mapped[bool | None]
    """None until it has been carried out or refused."""
    note: Mapped[str | None] = mapped_column(Sealed)
    result_ids: Mapped[list[UUID] | None] = mapped_column(ARRAY(Uuid))
    """A result is rows, read afresh for each prompt, so that it holds no copy of what may be deleted."""


class StandingApproval(TenantRow):
    __tablename__ = "standing_approvals"
    __store__ = Store("standing approval", "sta", client="client_id", end_user="end_user_id", readable=("tool",))
    __table_args__ = (
        belongs_to("end_users", "end_user_id"),
        belongs_to("agents", "agent_id"),
        index("end_user_id", "agent_id", "tool", unique=True),
        index("agent_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID]
    agent_id: Mapped[UUID]
    tool: Mapped[str]

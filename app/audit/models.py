"""Activity and usage hold our own ids and numbers, and outlive what those ids point to.

So they have no foreign key to an end user, a conversation or a run. A row can be written after an erasure as safely
as before it: the id is then one that resolves to nothing, and is never given to anyone else.
"""

from datetime import date
from decimal import Decimal
from enum import StrEnum
from uuid import UUID

from sqlalchemy import Index, Numeric
from sqlalchemy.orm import Mapped, mapped_column

from app.core.models import TenantRow, belongs_to, index, sparse_index
from app.core.registry import Erasure, Store
from app.core.retention import Expiry, RetentionType
from app.core.sealing import Sealed

Dollars = Numeric(30, 12)


class ActivityKind(StrEnum):
    MEMORIES_ADDED = "MEMORIES_ADDED"
    MEMORY_UPDATED = "MEMORY_UPDATED"
    MEMORY_DELETED = "MEMORY_DELETED"
    MESSAGES_OBSERVED = "MESSAGES_OBSERVED"
    MESSAGE_DELETED = "MESSAGE_DELETED"
    CONVERSATION_DELETED = "CONVERSATION_DELETED"
    RECALLED = "RECALLED"
    FILE_UPLOADED = "FILE_UPLOADED"
    FILE_OBSERVED = "FILE_OBSERVED"
    FILE_DELETED = "FILE_DELETED"
    IMPORT_STARTED = "IMPORT_STARTED"
    IMPORT_COMPLETED = "IMPORT_COMPLETED"
    IMPORT_FAILED = "IMPORT_FAILED"
    IMPORT_CANCELLED = "IMPORT_CANCELLED"
    IMPORT_UNDONE = "IMPORT_UNDONE"
    RUN_STARTED = "RUN_STARTED"
    RUN_COMPLETED = "RUN_COMPLETED"
    RUN_FAILED = "RUN_FAILED"
    RUN_CANCELLED = "RUN_CANCELLED"
    TOOL_CALLED = "TOOL_CALLED"
    APPROVAL_GRANTED = "APPROVAL_GRANTED"
    APPROVAL_DENIED = "APPROVAL_DENIED"


class UsageKind(StrEnum):
    MODEL_CALL = "MODEL_CALL"
    MEMORY_ADD = "MEMORY_ADD"
    OBSERVE = "OBSERVE"
    RECALL = "RECALL"
    RUN_CREATE = "RUN_CREATE"
    UPLOAD = "UPLOAD"
    FILE_OBSERVE = "FILE_OBSERVE"
    IMPORT = "IMPORT"
    SYNC = "SYNC"


def _listed_by(*columns: str) -> list[Index]:
    return [sparse_index(column, "id") for column in columns]


class Activity(TenantRow):
    __tablename__ = "activities"
    __store__ = Store(
        "activity",
        "act",
        Erasure.BOOKKEEPING,
        impersonal="Our own ids only.",
        client="client_id",
        end_user="end_user_id",
        readable=("kind",),
        expiry=Expiry(RetentionType.REQUEST_LOGS),
    )
    __table_args__ = (
        belongs_to("agents", "agent_id"),
        *_listed_by("agent_id", "client_id", "end_user_id", "conversation_id"),
        index("created_at"),
    )

    kind: Mapped[str]
    client_id: Mapped[UUID | None]
    end_user_id: Mapped[UUID | None]
    agent_id: Mapped[UUID]
    conversation_id: Mapped[UUID | None]
    run_id: Mapped[UUID | None]


class UsageRecord(TenantRow):
    """One model call or charged request. These rows are the request log too."""

    __tablename__ = "usage_records"
    __store__ = Store(
        "usage record",
        "use",
        impersonal="Our own ids, numbers and a model's name.",
        client="client_id",
        end_user="end_user_id",
        readable=("kind", "capability", "provider"),
        expiry=Expiry(RetentionType.REQUEST_LOGS),
    )
    __table_args__ = (
        *_listed_by("agent_id", "client_id", "end_user_id", "run_id"),
        index("created_at"),
        index("key_id"),
    )

    kind: Mapped[str]
    key_id: Mapped[UUID | None]
    client_id: Mapped[UUID | None]
    end_user_id: Mapped[UUID | None]
    agent_id: Mapped[UUID | None]
    run_id: Mapped[UUID | None]
    input_words: Mapped[int]
    output_words: Mapped[int]

    # Only a model call has these.
    capability: Mapped[str | None]
    provider: Mapped[str | None]
    model: Mapped[str | None] = mapped_column(Sealed)
    succeeded: Mapped[bool | None]
    duration_ms: Mapped[int | None]
    input_tokens: Mapped[int | None]
    output_tokens: Mapped[int | None]
    estimated: Mapped[bool | None]
    cost: Mapped[Decimal | None] = mapped_column(Dollars)


class UsageDay(TenantRow):
    """The sums of one UTC day's records, kept by the statement that inserts them."""

    __tablename__ = "usage_days"
    __store__ = Store("usage total", impersonal="Our own ids and sums.", client="client_id", readable=("kind",))
    __table_args__ = (index("day", "client_id", "agent_id", "kind", unique=True, postgresql_nulls_not_distinct=True),)

    day: Mapped[date]
    client_id: Mapped[UUID | None]
    agent_id: Mapped[UUID | None]
    kind: Mapped[str]
    requests: Mapped[int]
    model_calls: Mapped[int]
    unpriced_calls: Mapped[int]
    input_words: Mapped[int]
    output_words: Mapped[int]
    input_tokens: Mapped[int]
    output_tokens: Mapped[int]
    cost: Mapped[Decimal] = mapped_column(Dollars)


class Spending(TenantRow):
    """The organization's one row, whose `id` is its `org_id`: its cap, and the last month in which it spent."""

    __tablename__ = "spending"
    __store__ = Store("spending", "spn", impersonal="Amounts of money.")

    monthly_cap: Mapped[Decimal | None] = mapped_column(Dollars)
    month: Mapped[date]
    spent: Mapped[Decimal] = mapped_column(Dollars)
    unpriced_calls: Mapped[int]

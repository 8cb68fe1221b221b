from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any
from uuid import UUID

from sqlalchemy import text
from sqlalchemy.orm import Mapped, mapped_column

from app.connectors.models import OF_MEMBER_OR_ORGANIZATION
from app.core.models import TenantRow, belongs_to, index, sparse_index
from app.core.registry import Erasure, Store
from app.core.retention import Expiry, RetentionType
from app.core.sealing import Sealed, SealedJson
from app.memory.models import OfSpace


class SyncStatus(StrEnum):
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    STOPPED = "STOPPED"


class SyncEventKind(StrEnum):
    ADDED = "ADDED"
    CHANGED = "CHANGED"


class Sync(TenantRow):
    """One go through a connection's sources. Whoever changes it locks the connection first."""

    __tablename__ = "syncs"
    __store__ = Store(
        "sync", "syn", **OF_MEMBER_OR_ORGANIZATION, readable=("status", "problem"), lifetime=timedelta(days=30)
    )
    __table_args__ = (belongs_to("connections", "connection_id"), index("connection_id", "id"))

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID | None]
    connection_id: Mapped[UUID]
    status: Mapped[str]
    problem: Mapped[str | None]
    ended_at: Mapped[datetime | None]
    runner_id: Mapped[UUID | None]
    """The run of its job that may write. A job that was handed out twice has two."""
    progress: Mapped[dict[str, Any] | None] = mapped_column(SealedJson)
    """By source, its `Bookmark`, or None once it is done."""
    added: Mapped[int] = mapped_column(default=0)
    changed: Mapped[int] = mapped_column(default=0)
    unchanged: Mapped[int] = mapped_column(default=0)
    suppressed: Mapped[int] = mapped_column(default=0)
    withheld: Mapped[int] = mapped_column(default=0)
    unreadable: Mapped[int] = mapped_column(default=0)
    gone: Mapped[int] = mapped_column(default=0)


class SyncItem(TenantRow):
    """What is known of one item at the source. It outlives the item's text, so that what was removed stays out."""

    __tablename__ = "sync_items"
    __store__ = Store("item", erasure=Erasure.BOOKKEEPING, impersonal="Keyed hashes in place of ids and text.")
    __table_args__ = (
        belongs_to("connections", "connection_id"),
        index("connection_id", "key_hash", unique=True),
        index("connection_id", postgresql_where=text("is_suppressed")),
    )

    connection_id: Mapped[UUID]
    source_hash: Mapped[bytes]
    key_hash: Mapped[bytes]
    seen_in: Mapped[UUID]
    """The last pass through its source that met it."""
    fingerprint: Mapped[bytes | None]
    event_id: Mapped[UUID | None]
    """Of the last version that was recorded. That event may have been erased, or have expired."""
    is_suppressed: Mapped[bool]
    is_deleted: Mapped[bool]
    """Someone deleted it here, so no version of it is recorded again."""
    is_gone: Mapped[bool]
    """It left the source, and was ended or deleted here for that."""


_IS_RESTED_ON = """EXISTS (
    SELECT FROM fact_sources JOIN memories AS fact ON fact.id = memory_id
    WHERE fact_sources.sync_event_id = sync_events.id AND (
        fact.superseded_by_id IS NOT NULL
        OR EXISTS (SELECT FROM contradictions WHERE first_id = fact.id)
        OR EXISTS (SELECT FROM contradictions WHERE second_id = fact.id)
        OR EXISTS (SELECT FROM commitments WHERE fact_id = fact.id)
        OR EXISTS (SELECT FROM recorded_values WHERE fact_id = fact.id)))"""


class SyncEvent(OfSpace, TenantRow):
    """One version of an item, whole, so that an erasure which finds a name anywhere in it takes all of its passages."""

    __tablename__ = "sync_events"
    __store__ = Store(
        "sync event",
        "sev",
        client="client_id",
        end_user="end_user_id",
        shared_when_unowned=True,
        author="author_id",
        readable=("kind",),
        expiry=Expiry(RetentionType.SYNC_EVENTS, only=f"NOT is_superseded AND NOT {_IS_RESTED_ON}"),
    )
    __table_args__ = (
        belongs_to("spaces", "space_id"),
        belongs_to("end_users", "author_id"),
        index("space_id"),
        sparse_index("author_id"),
        index("connection_id", "id"),
        index("item_id"),
    )

    author_id: Mapped[UUID | None]
    """In a shared space, the member whose own connection brought it."""
    connection_id: Mapped[UUID]
    item_id: Mapped[UUID]
    """Neither is a key, as an event can outlive both."""
    kind: Mapped[str]
    source_id: Mapped[str | None] = mapped_column(Sealed)
    title: Mapped[str | None] = mapped_column(Sealed)
    data: Mapped[Any] = mapped_column(SealedJson)
    arguments: Mapped[dict[str, Any] | None] = mapped_column(SealedJson)
    """Of the tool call that returned it, so that an erasure of whom that asked about takes the answer."""
    ended_at: Mapped[datetime | None]
    is_superseded: Mapped[bool]

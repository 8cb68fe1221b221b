from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial
from typing import Any
from uuid import UUID

from sqlalchemy import BigInteger, Integer, Uuid
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column
from sqlalchemy.types import UserDefinedType

from app.core.models import TenantRow, belongs_to, index, sparse_index
from app.core.registry import Erasure, Store
from app.core.retention import Expiry, RetentionType
from app.core.sealing import Sealed, SealedJson
from app.tenancy.models import SpaceKind


class MemoryKind(StrEnum):
    FACT = "FACT"
    MESSAGE = "MESSAGE"
    PASSAGE = "PASSAGE"


class HalfVec(UserDefinedType[Any]):
    """pgvector's own SQLAlchemy type sends text. Ours leaves values to its binary asyncpg codec."""

    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "halfvec"


_UNIQUE_WITH_NULLS: dict[str, Any] = {"unique": True, "postgresql_nulls_not_distinct": True}


class Space(TenantRow):
    """The memories that are searched together. Whoever changes one of them locks this row first."""

    __tablename__ = "spaces"
    __store__ = Store(
        "space",
        erasure=Erasure.BOOKKEEPING,
        client="client_id",
        end_user="end_user_id",
        shared_when_unowned=True,
        members_see="end_user_id IS NULL"
        " AND (team_id IS NULL OR team_id IN (SELECT team_id FROM memberships WHERE member_id = {me}))",
        readable=("embedding_model",),
    )
    __table_args__ = (
        belongs_to("end_users", "end_user_id"),
        belongs_to("agents", "agent_id"),
        belongs_to("team_runs", "team_run_id"),
        sparse_index("team_run_id"),
        belongs_to("member_teams", "team_id"),
        sparse_index("team_id"),
        index("end_user_id", "agent_id", "client_id", "team_run_id", "team_id", **_UNIQUE_WITH_NULLS),
        index("agent_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID | None]
    """None for the facts that an agent shares among one client's users, and for those that members share."""
    agent_id: Mapped[UUID | None]
    """None for members' spaces, which every agent reads."""
    team_id: Mapped[UUID | None]
    """The team whose space it is. Members' space with no team and no end user is the organization's."""
    team_run_id: Mapped[UUID | None]
    """Set, in place of an agent, for what a team run's agents save."""
    version: Mapped[int] = mapped_column(default=0)
    """Counts changes. Each added or changed memory takes the next number, so a cache can ask for what is new."""
    size: Mapped[int] = mapped_column(default=0)
    deletions: Mapped[int] = mapped_column(default=0)
    """A trigger keeps this and `size` right, whichever way a memory is deleted."""
    embedding_model: Mapped[str | None]
    backlog_after: Mapped[int | None]
    """Memories of a later version may lack a vector from `embedding_model`, and a job is queued. None when none do."""
    given_up_at: Mapped[datetime | None]
    """Since when the backlog has passed over texts that the model rejects."""

    @property
    def kind(self) -> SpaceKind:
        if self.team_run_id:
            return SpaceKind.TEAM_RUN
        if self.agent_id:
            return SpaceKind.END_USER if self.end_user_id else SpaceKind.SHARED_AGENT
        return SpaceKind.PERSONAL if self.end_user_id else SpaceKind.TEAM if self.team_id else SpaceKind.ORGANIZATION


class Memory(TenantRow):
    __tablename__ = "memories"
    __store__ = Store(
        "memory",
        "mem",
        client="client_id",
        end_user="end_user_id",
        shared_when_unowned=True,
        author="author_id",
        part_of=("conversation_id", "conversations"),
        rests_on=("fact_sources", "memory_id"),
        readable=("kind", "embedding_model"),
        expiry=Expiry(RetentionType.MEMORIES, since="updated_at"),
    )
    __table_args__ = (
        belongs_to("spaces", "space_id"),
        belongs_to("messages", "source_message_id"),
        belongs_to("end_users", "author_id"),
        belongs_to("files", "file_id"),
        sparse_index("file_id"),
        sparse_index("author_id"),
        belongs_to("sync_events", "sync_event_id"),
        sparse_index("sync_event_id"),
        index("space_id", "position", unique=True),
        index("space_id", "version"),
        sparse_index("source_message_id"),
        sparse_index("superseded_by_id"),
        sparse_index("space_id", "text_hash", having="text_hash"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID | None]
    author_id: Mapped[UUID | None]
    """Who added a shared fact, so that erasing them reaches it. Once several have said it, only its sources tell."""
    space_id: Mapped[UUID]
    position: Mapped[int]
    """The version that it was added at."""
    version: Mapped[int]
    kind: Mapped[str]
    conversation_id: Mapped[UUID | None]
    source_message_id: Mapped[UUID | None]
    """Set for a MESSAGE, which is part of its conversation. A FACT stands alone, and has `FactSource`s."""
    file_id: Mapped[UUID | None]
    page: Mapped[int | None]
    sync_event_id: Mapped[UUID | None]
    """Where a PASSAGE is from."""
    text: Mapped[str] = mapped_column(Sealed)
    speaker: Mapped[str | None] = mapped_column(Sealed)
    tags: Mapped[list[str] | None] = mapped_column(SealedJson)
    meta: Mapped[Any] = mapped_column(SealedJson, nullable=True)
    occurred_at: Mapped[datetime]
    updated_at: Mapped[datetime]
    rewritten_at: Mapped[datetime | None]
    """When its text last changed. A reply from before then may quote what was taken out."""
    learned: Mapped[bool | None]
    """True for a FACT that a model drew from its sources."""
    text_hash: Mapped[bytes | None]
    """Finds a FACT that is said again."""
    valid_from: Mapped[datetime | None]
    """When a FACT became true."""
    stated_to: Mapped[datetime | None]
    stated_at: Mapped[datetime | None]
    """The end that it was given outright, and when it was given."""
    valid_to: Mapped[datetime | None]
    retired_at: Mapped[datetime | None]
    superseded_by_id: Mapped[UUID | None]
    """Its earliest end, when that became known, and its successor. The SQL function `settle_facts` keeps all three."""
    tag_hashes: Mapped[list[int]] = mapped_column(ARRAY(BigInteger), deferred=True)
    terms: Mapped[list[int]] = mapped_column(ARRAY(Integer), deferred=True)
    embedding_model: Mapped[str | None]
    vectors: Mapped[list[Any] | None] = mapped_column(ARRAY(HalfVec), deferred=True)
    """One for each chunk of the text."""


class OfSpace:
    """A row about a space's facts, which is visible to whoever sees them."""

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID | None]
    space_id: Mapped[UUID]


_about_facts = partial(
    Store, erasure=Erasure.BOOKKEEPING, client="client_id", end_user="end_user_id", shared_when_unowned=True
)


class FactSource(OfSpace, TenantRow):
    """One occasion on which a fact was said. With no message, file or sync event, it lets the fact stand by itself."""

    __tablename__ = "fact_sources"
    # One who has left a team can still delete a conversation and let the team keep the facts from it.
    __store__ = _about_facts("source", author="author_id", members_see="author_id = {me}")
    __table_args__ = (
        belongs_to("memories", "memory_id"),
        belongs_to("messages", "message_id"),
        belongs_to("files", "file_id"),
        belongs_to("end_users", "author_id"),
        belongs_to("sync_events", "sync_event_id"),
        sparse_index("sync_event_id"),
        sparse_index("connection_id"),
        index("memory_id"),
        sparse_index("message_id"),
        sparse_index("file_id"),
        sparse_index("author_id"),
    )

    memory_id: Mapped[UUID]
    author_id: Mapped[UUID | None]
    """Set in a shared space."""
    message_id: Mapped[UUID | None]
    file_id: Mapped[UUID | None]
    page: Mapped[int | None]
    sync_event_id: Mapped[UUID | None]
    connection_id: Mapped[UUID | None]
    """Takes the place of a sync event that has expired, so that its connection can still take the fact back."""
    said_at: Mapped[datetime]


class Supersession(OfSpace, TenantRow):
    """One fact ends another.

    It has no key to either, since a cascade would cut a chain in two. A trigger on memories deletes it with them, and
    joins up the facts on both sides.
    """

    __tablename__ = "supersessions"
    __store__ = _about_facts("supersession")
    __table_args__ = (
        belongs_to("spaces", "space_id"),
        index("space_id"),
        index("older_id", "newer_id", unique=True),
        index("newer_id"),
    )

    older_id: Mapped[UUID]
    newer_id: Mapped[UUID]
    effective_at: Mapped[datetime]
    """When the older one stopped being true. `created_at` is when that became known."""


class Contradiction(OfSpace, TenantRow):
    """Two facts that cannot both be true, of which neither was allowed to end the other."""

    __tablename__ = "contradictions"
    __store__ = _about_facts("contradiction", "ctr")
    __table_args__ = (
        belongs_to("memories", "first_id"),
        belongs_to("memories", "second_id"),
        index("first_id", "second_id", unique=True),
        index("second_id"),
        index("space_id", "id"),
    )

    first_id: Mapped[UUID]
    second_id: Mapped[UUID]
    """In the order stored."""
    decided_at: Mapped[datetime | None]
    kept_id: Mapped[UUID | None]
    """None for one that was dismissed."""


class MemoryBatch(TenantRow):
    """What an idempotency key stored, so that a retry gets the same answer."""

    __tablename__ = "memory_batches"
    __store__ = Store(
        "batch",
        erasure=Erasure.BOOKKEEPING,
        client="client_id",
        end_user="end_user_id",
        shared_when_unowned=True,
        lifetime=timedelta(hours=24),
    )
    __table_args__ = (
        belongs_to("spaces", "space_id"),
        belongs_to("end_users", "end_user_id"),
        index("space_id", "key_hash", unique=True),
        index("end_user_id"),
    )

    client_id: Mapped[UUID]
    end_user_id: Mapped[UUID | None]
    space_id: Mapped[UUID]
    key_hash: Mapped[bytes]
    fingerprint: Mapped[bytes]
    memory_ids: Mapped[list[UUID]] = mapped_column(ARRAY(Uuid))

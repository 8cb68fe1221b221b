"""The graph's tables.

Everything hangs from a mention, and a mention from a fact. So only mentions point at memories, which keeps deleting a
memory cheap, and merging or splitting entities is a matter of moving mentions. An entity holds no text of its own.
"""

from datetime import datetime
from enum import StrEnum
from functools import partial
from typing import Any
from uuid import UUID

from sqlalchemy import Integer
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from app.core.models import TenantRow, belongs_to, index, sparse_index
from app.core.registry import Erasure, Store
from app.core.sealing import Sealed
from app.memory.models import HalfVec, OfSpace

_in_space = partial(Store, client="client_id", end_user="end_user_id", shared_when_unowned=True)
_part_of_fact = partial(_in_space, author="author_id", part_of=("fact_id", "memories"))


class EntityKind(StrEnum):
    PERSON = "PERSON"
    COMPANY = "COMPANY"
    PLACE = "PLACE"
    THING = "THING"
    COMMITMENT = "COMMITMENT"


class AliasKind(StrEnum):
    """In the order in which they are preferred as the shown name."""

    NAME = "NAME"
    SHORT_NAME = "SHORT_NAME"  # one word of a person's name, or a nickname, which strangers have too
    ADDRESS = "ADDRESS"
    LOGIN = "LOGIN"
    PHONE = "PHONE"
    IDENTIFIER = "IDENTIFIER"


class AliasOrigin(StrEnum):
    """The most trusted first."""

    GIVEN = "GIVEN"
    LEARNED = "LEARNED"
    DERIVED = "DERIVED"


class ValueKind(StrEnum):
    AMOUNT = "AMOUNT"
    COUNT = "COUNT"
    DATE = "DATE"


class Entity(OfSpace, TenantRow):
    __tablename__ = "entities"
    __store__ = _in_space("entity", "ent", rests_on=("mentions", "entity_id"), readable=("kind",))
    __table_args__ = (belongs_to("spaces", "space_id"), index("space_id", "id"))

    kind: Mapped[str]


class Mention(OfSpace, TenantRow):
    __tablename__ = "mentions"
    __store__ = _in_space("mention", erasure=Erasure.BOOKKEEPING, author="author_id", ties=("entity_id", "fact_id"))
    __table_args__ = (
        belongs_to("entities", "entity_id"),
        belongs_to("memories", "fact_id"),
        belongs_to("end_users", "author_id"),
        belongs_to("fact_sources", "source_id"),
        sparse_index("source_id"),
        index("entity_id", "fact_id"),
        index("fact_id"),
        sparse_index("author_id"),
    )

    entity_id: Mapped[UUID]
    fact_id: Mapped[UUID | None]
    """None for what was written about the entity through the API, which stands until it is deleted."""
    author_id: Mapped[UUID | None]
    """Who contributed it to a shared space."""
    is_about: Mapped[bool]
    """False when it is the fact's source that names the entity. Only an erasure follows such a link."""
    source_id: Mapped[UUID | None]
    """That source, since another may keep the fact alive."""


class Alias(OfSpace, TenantRow):
    """A name, address or identifier. The same text has a row for each way in which it arose."""

    __tablename__ = "aliases"
    __store__ = _in_space(
        "alias",
        "als",
        part_of=("entity_id", "entities"),
        rests_on=("alias_sources", "alias_id"),
        readable=("kind", "origin", "embedding_model"),
    )
    __table_args__ = (
        belongs_to("entities", "entity_id"),
        index("entity_id", "text_hash", "kind", "origin", unique=True),
        index("space_id", "text_hash"),
        sparse_index("space_id", "version", having="version"),
    )

    entity_id: Mapped[UUID]
    kind: Mapped[str]
    origin: Mapped[str]
    text: Mapped[str] = mapped_column(Sealed)
    text_hash: Mapped[bytes]
    """From `aliases.hash_alias`."""
    word_hashes: Mapped[list[int]] = mapped_column(ARRAY(Integer), deferred=True)
    chosen_at: Mapped[datetime | None]
    """When it was made the entity's shown name."""
    version: Mapped[int | None]
    """Its place in the space's embedding backlog. Only names have one: their vectors are the entity's embedding."""
    embedding_model: Mapped[str | None]
    vectors: Mapped[list[Any] | None] = mapped_column(ARRAY(HalfVec), deferred=True)


class AliasSource(TenantRow):
    __tablename__ = "alias_sources"
    __store__ = Store("source of an alias", erasure=Erasure.BOOKKEEPING, part_of=("mention_id", "mentions"))
    __table_args__ = (
        belongs_to("aliases", "alias_id"),
        belongs_to("mentions", "mention_id"),
        index("alias_id"),
        index("mention_id"),
    )

    alias_id: Mapped[UUID]
    mention_id: Mapped[UUID]


class Statement(OfSpace):
    """Something that a fact says. It has the fact's times, and copies the ids of its mentions' fact and entities."""

    fact_id: Mapped[UUID]
    author_id: Mapped[UUID | None]
    owns_fact: Mapped[bool]
    """Whether the fact is a sentence that was generated for it, and so is deleted with it."""
    fingerprint: Mapped[bytes]
    """Keeps a fact that is read again from saying the same thing twice."""


class Relationship(Statement, TenantRow):
    __tablename__ = "relationships"
    __store__ = _part_of_fact("relationship", "rel")
    __table_args__ = (
        belongs_to("mentions", "subject_mention_id"),
        belongs_to("mentions", "object_mention_id"),
        index("subject_mention_id"),
        index("object_mention_id"),
        index("subject_id", "id"),
        index("object_id", "id"),
        index("space_id", "id"),
    )

    subject_id: Mapped[UUID]
    subject_mention_id: Mapped[UUID]
    object_id: Mapped[UUID]
    object_mention_id: Mapped[UUID]
    predicate: Mapped[str] = mapped_column(Sealed)
    predicate_hash: Mapped[bytes]


class RecordedValue(Statement, TenantRow):
    __tablename__ = "recorded_values"
    __store__ = _part_of_fact("recorded value", "val", readable=("kind",))
    __table_args__ = (
        belongs_to("mentions", "entity_mention_id"),
        index("entity_mention_id"),
        index("entity_id", "id"),
        index("space_id", "id"),
    )

    entity_id: Mapped[UUID]
    entity_mention_id: Mapped[UUID]
    kind: Mapped[str]
    attribute: Mapped[str] = mapped_column(Sealed)
    attribute_hash: Mapped[bytes]
    value: Mapped[str] = mapped_column(Sealed)
    """A decimal number, or an ISO 8601 date."""
    unit: Mapped[str | None] = mapped_column(Sealed)


class Commitment(Statement, TenantRow):
    __tablename__ = "commitments"
    __store__ = _part_of_fact("commitment", "cmt")
    __table_args__ = (
        belongs_to("mentions", "entity_mention_id"),
        belongs_to("mentions", "promiser_mention_id"),
        belongs_to("mentions", "promisee_mention_id"),
        index("entity_mention_id"),
        index("promiser_mention_id"),
        index("promisee_mention_id"),
        index("entity_id"),
        index("promiser_id"),
        index("promisee_id"),
        index("space_id", "id"),
    )

    entity_id: Mapped[UUID]
    """The entity that mirrors it."""
    entity_mention_id: Mapped[UUID]
    promiser_id: Mapped[UUID]
    promiser_mention_id: Mapped[UUID]
    promisee_id: Mapped[UUID | None]
    promisee_mention_id: Mapped[UUID | None]
    text: Mapped[str] = mapped_column(Sealed)
    due_at: Mapped[datetime | None]
    done_at: Mapped[datetime | None]


AnyStatement = Relationship | RecordedValue | Commitment

ROLES: dict[type[AnyStatement], tuple[str, ...]] = {
    Relationship: ("subject", "object"),
    RecordedValue: ("entity",),
    Commitment: ("entity", "promiser", "promisee"),
}
"""The parts that entities play in each kind of statement. Each has two columns, `…_id` and `…_mention_id`."""

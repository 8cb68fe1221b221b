"""Which rows of the graph a list holds. Time is the facts' own: a row is there for as long as its fact is."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar
from uuid import UUID

from sqlalchemy import ColumnElement, Select, and_, exists, or_, select, true

from app.core.database import Tx, among
from app.core.models import now
from app.knowledge.graph.aliases import hash_alias
from app.knowledge.graph.models import (
    ROLES,
    Alias,
    AnyStatement,
    Commitment,
    Entity,
    EntityKind,
    Mention,
    RecordedValue,
    Relationship,
)
from app.memory.history import Moment
from app.memory.models import Memory


def holds(fact_id: Any, moment: Moment) -> ColumnElement[bool]:
    return exists().where(Memory.id == fact_id, *moment.conditions()).correlate_except(Memory)


def is_mentioned(moment: Moment) -> ColumnElement[bool]:
    """On `Entity`. One that only a source names is kept for erasure's sake, and is in no list."""
    stands = and_(Mention.fact_id.is_(None), Mention.created_at <= moment.known_at if moment.known_at else true())
    return exists().where(Mention.entity_id == Entity.id, Mention.is_about, stands | holds(Mention.fact_id, moment))


def time_of(moment: Moment) -> datetime:
    return min(filter(None, (moment.as_of, moment.known_at)), default=None) or now()


def select_entities(
    tx: Tx, space_ids: Sequence[UUID], moment: Moment, kind: EntityKind | None, name: str | None = None
) -> Select[Entity]:
    tx.limits.check_label("name", name)
    query = select(Entity).where(among(Entity.space_id, space_ids), is_mentioned(moment))
    if name is not None:
        same = Alias.text_hash == hash_alias(tx.caller.keys, name)
        query = query.where(Entity.id.in_(select(Alias.entity_id).where(among(Alias.space_id, space_ids), same)))
    return query.where(Entity.kind == kind) if kind else query


@dataclass(frozen=True)
class Facts:
    model: ClassVar = Memory

    moment: Moment

    def of_entity(self, tx: Tx, entity_id: Any) -> Select[Any]:
        about = select(Mention.fact_id).where(Mention.entity_id == entity_id, Mention.is_about)
        return select(Memory).where(Memory.id.in_(about.correlate_except(Mention)), *self.moment.conditions())


@dataclass(frozen=True)
class Statements:
    model: type[AnyStatement]
    moment: Moment
    label: str | None = None
    """A relationship's predicate, or a value's attribute."""
    role: str | None = None
    """The part that the entity plays, or None for any."""
    is_open: bool | None = None
    is_overdue: bool | None = None

    def in_spaces(self, tx: Tx, space_ids: Sequence[UUID]) -> Select[Any]:
        return self.select(tx).where(among(self.model.space_id, space_ids))

    def of_entity(self, tx: Tx, entity_id: Any) -> Select[Any]:
        roles = [self.role] if self.role else ROLES[self.model]
        return self.select(tx).where(or_(*(getattr(self.model, f"{role}_id") == entity_id for role in roles)))

    def select(self, tx: Tx) -> Select[Any]:
        query: Select[Any] = select(self.model).where(holds(self.model.fact_id, self.moment))
        if self.label is not None:
            column = Relationship.predicate_hash if self.model is Relationship else RecordedValue.attribute_hash
            tx.limits.check_label(column.key.removesuffix("_hash"), self.label)
            query = query.where(column == hash_alias(tx.caller.keys, self.label))
        at = time_of(self.moment)
        is_open = Commitment.done_at.is_(None) | (Commitment.done_at > at)
        is_overdue = is_open & Commitment.due_at.is_not(None) & (Commitment.due_at < at)
        for wanted, condition in ((self.is_open, is_open), (self.is_overdue, is_overdue)):
            if wanted is not None:
                query = query.where(condition if wanted else ~condition)
        return query


Listing = Facts | Statements

"""Storing what a model has learned. What is said again makes no new fact, only one more source.

The caller has just opened the space, and so holds its lock: two jobs that learn the same thing take turns.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, select, update

from app.core.database import Tx, among
from app.core.models import new_id
from app.memory import history
from app.memory.models import FactSource, Memory, MemoryKind, Space
from app.memory.sources import Source, store_sources
from app.memory.storing import hash_text, store_memories


@dataclass(frozen=True)
class LearnedFact:
    text: str
    source: Source
    occurred_at: datetime | None = None
    valid_from: datetime | None = None
    """Both are by default the time when it was said."""


class Stored(NamedTuple):
    id: UUID
    is_new: bool


@dataclass
class _Fact:
    """One that is stored, or about to be."""

    id: UUID
    text: str
    valid_from: datetime
    valid_to: datetime | None
    author_id: UUID | None
    has_labels: bool = False
    sources: list[Source] = field(default_factory=list)

    def has(self, source: Source) -> bool:
        return any(each.place == source.place for each in self.sources)

    def may_take(self, source: Source) -> bool:
        """One author's tags and metadata must go with them, so nobody else's source may keep that fact alive."""
        authors = {self.author_id, *(each.author_id for each in self.sources)}
        return not self.has_labels or authors <= {None, source.author_id}

    def is_repeated_by(self, source: Source) -> bool:
        """The same words after it has ended are another fact: people do move back."""
        is_then = not self.valid_to or self.valid_to > source.said_at
        return self.has(source) or (is_then and self.may_take(source))


async def store_learned(tx: Tx, space: Space, facts: Sequence[LearnedFact]) -> list[Stored]:
    """Returns, for each fact, the memory that now holds it."""
    hashes = [hash_text(tx.caller.keys, fact.text) for fact in facts]
    alike: defaultdict[bytes, list[_Fact]] = defaultdict(list)
    for known in await _load(tx, space, Memory.text_hash.in_(hashes)):
        alike[hash_text(tx.caller.keys, known.text)].append(known)

    rows, holders = [_new_row(space, fact) for fact in facts], []
    new: dict[UUID, _Fact] = {}
    for fact, text_hash, row in zip(facts, hashes, rows, strict=True):
        holder = next((known for known in alike[text_hash] if known.is_repeated_by(fact.source)), None)
        if holder is None:
            holder = new[row["id"]] = _Fact(row["id"], fact.text, row["valid_from"], None, row["author_id"])
            holder.sources.append(fact.source)
            alike[text_hash].append(holder)
        holders.append(holder)
    if new:
        await store_memories(tx, space, [row for row in rows if row["id"] in new], kind=MemoryKind.FACT, learned=True)
        await store_sources(tx, space, [(holder.id, source) for holder in new.values() for source in holder.sources])

    for fact, holder, row in zip(facts, holders, rows, strict=True):
        await _add_source(tx, space, holder, fact.source, row["valid_from"])
    return [Stored(holder.id, is_new=holder.id == row["id"]) for holder, row in zip(holders, rows, strict=True)]


async def add_source(tx: Tx, space: Space, memory_id: UUID, source: Source) -> UUID | None:
    """For a known fact that was said again in other words. Returns the fact that has the source now.

    That is a copy, if the known one has another author's labels, and None if the space has no such fact.
    """
    for known in await _load(tx, space, Memory.id == memory_id):
        if not known.may_take(source):
            return (await store_learned(tx, space, [LearnedFact(known.text, source)]))[0].id
        await _add_source(tx, space, known, source, source.said_at)
        return known.id
    return None


def _new_row(space: Space, fact: LearnedFact) -> dict[str, Any]:
    said_at = fact.source.said_at
    return {
        "id": new_id(),
        "text": fact.text,
        "occurred_at": fact.occurred_at or said_at,
        "valid_from": fact.valid_from or said_at,
        "author_id": None if space.end_user_id else fact.source.author_id,
    }


async def _load(tx: Tx, space: Space, condition: ColumnElement[bool]) -> list[_Fact]:
    """Earliest first."""
    columns = Memory.__table__.c["id", "text", "valid_from", "valid_to", "author_id", "tags", "meta"]
    query = select(*columns).where(Memory.space_id == space.id, Memory.kind == MemoryKind.FACT, condition)
    facts = {
        row.id: _Fact(
            row.id, row.text, row.valid_from, row.valid_to, row.author_id, bool(row.tags) or row.meta is not None
        )
        for row in await tx.execute(query.order_by(Memory.valid_from, Memory.position))
    }
    if facts:
        columns = FactSource.__table__.c[
            "memory_id", "said_at", "author_id", "message_id", "file_id", "page", "sync_event_id"
        ]
        for row in await tx.execute(select(*columns).where(among(FactSource.memory_id, facts))):
            facts[row.memory_id].sources.append(Source(*row[1:]))
    return list(facts.values())


async def _add_source(tx: Tx, space: Space, known: _Fact, source: Source, valid_from: datetime) -> None:
    if known.has(source):
        return
    this, added = update(Memory).where(Memory.id == known.id), [source]
    if known.author_id not in (None, source.author_id):
        await tx.execute(this.values(author_id=None))  # or erasing the first to say it would take it from the others
    if valid_from < known.valid_from:
        await tx.execute(this.where(Memory.learned.is_(True), ~history.ENDED_ANOTHER).values(valid_from=valid_from))
    if not known.sources:  # it stood by itself, and must go on doing so
        added.append(Source(known.valid_from, known.author_id))
    known.sources += added
    await store_sources(tx, space, [(known.id, each) for each in added])

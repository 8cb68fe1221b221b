"""Adding facts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import select

from app.conversations.models import Message
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid, not_found
from app.core.fairness.pacing import paced
from app.core.models import now
from app.memory import history
from app.memory.models import Memory, MemoryBatch, MemoryKind, Space
from app.memory.sources import Source, store_sources
from app.memory.spaces import open_scope, owners_of
from app.memory.storing import check_fields, store_memories
from app.tenancy.scope import Scope


@dataclass(frozen=True)
class NewFact:
    text: str
    occurred_at: datetime | None = None
    tags: list[str] | None = None
    meta: Any = None
    source_message_id: UUID | None = None
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    supersedes: Sequence[UUID] = ()
    contradicts: Sequence[UUID] = ()


async def add_facts(tx: Tx, scope: Scope, facts: Sequence[NewFact], idempotency_key: str | None = None) -> list[Memory]:
    tx.limits.check_batch("memories", facts)
    tx.limits.check_label("idempotencyKey", idempotency_key)
    async for number, fact in paced(enumerate(facts)):
        check_fields(tx.limits, f"memories[{number}].", vars(fact))
    space, writer_id = await open_scope(tx, scope)
    if idempotency_key is None:
        return await store_facts(tx, space, writer_id, facts)

    key_hash = tx.caller.keys.hash("idempotency key", f"{writer_id} {idempotency_key}")
    fingerprint = tx.caller.keys.hash("batch", json.dumps([vars(fact) for fact in facts], sort_keys=True, default=str))
    batch = await tx.scalar(select(MemoryBatch).filter_by(space_id=space.id, key_hash=key_hash))
    if batch:
        return await _replay(tx, batch, fingerprint)
    memories = await store_facts(tx, space, writer_id, facts)
    owners, ids = owners_of(space) | {"end_user_id": writer_id}, [memory.id for memory in memories]
    tx.add(MemoryBatch(**owners, key_hash=key_hash, fingerprint=fingerprint, memory_ids=ids))
    return memories


async def _replay(tx: Tx, batch: MemoryBatch, fingerprint: bytes) -> list[Memory]:
    if batch.fingerprint != fingerprint:
        raise invalid("This `idempotencyKey` was used for other memories. Use a new key for a new batch.")
    found = await tx.list_rows(Memory, batch.memory_ids)
    if len(found) < len(batch.memory_ids):
        raise AppError(ErrorCode.NOT_FOUND, "This batch was stored before, and some of it has since been deleted.")
    return sorted(found, key=lambda memory: memory.position)


async def store_facts(tx: Tx, space: Space, writer_id: UUID | None, facts: Sequence[NewFact]) -> list[Memory]:
    sources = await _find_sources(tx, writer_id, {fact.source_message_id for fact in facts if fact.source_message_id})
    rival_ids = [rival_id for fact in facts for rival_id in (*fact.supersedes, *fact.contradicts)]
    tx.limits.check("The number of facts to supersede or contradict", len(rival_ids), "max_rival_facts")
    if rival_ids and len(await history.facts_among(tx, space, rival_ids)) < len(set(rival_ids)):
        raise not_found("fact in this scope")
    rows = [_fact_row(number, fact, sources.get(fact.source_message_id)) for number, fact in enumerate(facts)]
    author_id = None if space.end_user_id else writer_id
    memories = await store_memories(tx, space, rows, kind=MemoryKind.FACT, author_id=author_id)
    stored = {memory.id: fact for memory, fact in zip(memories, facts, strict=True)}
    said = [(key, sources[fact.source_message_id]) for key, fact in stored.items() if fact.source_message_id]
    await store_sources(tx, space, said)
    if not rival_ids:
        return memories
    for memory_id, fact in stored.items():
        await history.supersede(tx, space, memory_id, fact.supersedes, by=writer_id)
        await history.contradict(tx, space, memory_id, fact.contradicts)
    return sorted(await tx.list_rows(Memory, list(stored)), key=lambda memory: memory.position)  # some may have ended


async def _find_sources(tx: Tx, writer_id: UUID | None, message_ids: set[UUID]) -> dict[UUID | None, Source]:
    found = await tx.list_rows(Message, list(message_ids)) if message_ids else ()
    if sum(message.end_user_id == writer_id for message in found) < len(message_ids):
        raise not_found("message in this scope")
    return {message.id: Source.of_message(message) for message in found}


def _fact_row(number: int, fact: NewFact, source: Source | None) -> dict[str, Any]:
    said_at = source.said_at if source else now()
    occurred_at = fact.occurred_at or said_at
    # A plan for next month is true from the day that it is made.
    valid_from = fact.valid_from or min(occurred_at, said_at)
    if fact.valid_to and fact.valid_to < valid_from:
        raise invalid(f"`memories[{number}].validTo` is before its `validFrom`. Give an earlier `validFrom`.")
    row = {"text": fact.text, "occurred_at": occurred_at, "tags": fact.tags, "meta": fact.meta}
    return row | history.period_columns(valid_from, fact.valid_to)

"""Adding, changing and deleting memories."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from sqlalchemy import select

from app.audit.activity import note
from app.audit.models import ActivityKind
from app.audit.origin import Origin
from app.conversations import service as conversations
from app.conversations.models import Conversation, Message
from app.conversations.service import NewMessage
from app.core.bus import announce
from app.core.database import Tx
from app.core.errors import AppError, ErrorCode, invalid, not_found
from app.core.fairness.pacing import paced
from app.core.keys.ciphers import OrgKeys
from app.core.limits import Limits
from app.core.models import now
from app.core.prepared import Inserter
from app.core.queue.jobs import JOBS
from app.core.text.words import normalize
from app.memory import history, observers
from app.memory.filters import hash_tags
from app.memory.models import Memory, MemoryBatch, MemoryKind, Space
from app.memory.ranking import terms_of
from app.memory.sources import Source, release_facts, store_sources
from app.memory.spaces import list_space_ids, lock_spaces, open_scope, open_space, owners_of, take_versions
from app.tenancy.models import EndUser
from app.tenancy.scope import Scope, resolve_scope

OFF_LOOP_CHARACTERS = 5_000

ON_REWRITE: list[Callable[[Tx, UUID], Awaitable[None]]] = []
"""How the folders above this one drop what they read from a fact, when its text changes."""

_OF_FACTS = {"text", "occurred_at", "valid_from"}
"""The columns that only a fact may change."""

_insert_memories = Inserter(Memory)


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


async def observe(
    tx: Tx, scope: Scope, conversation_key: str | None, new: Sequence[NewMessage]
) -> tuple[Conversation, list[Message]]:
    """Store messages, and make each recallable as it was said."""
    conversations.check_messages(tx, new)
    place = await resolve_scope(tx, scope, writing=True)
    space = await open_space(tx, place)
    assert space.end_user_id
    conversation = await conversations.open_conversation(tx, place, space.end_user_id, conversation_key, room=len(new))
    messages = await conversations.append_messages(tx, conversation, new)
    await remember_messages(tx, space, messages)
    for tell in observers.OF_MESSAGES:
        await tell(tx, space, messages)
    return conversation, messages


async def remember_messages(tx: Tx, space: Space, messages: Sequence[Message]) -> None:
    await store_memories(tx, space, [memory_of(said) for said in messages], kind=MemoryKind.MESSAGE)


def memory_of(said: Message) -> dict[str, Any]:
    return {
        "text": said.text,
        "speaker": said.speaker,
        "occurred_at": said.occurred_at,
        "source_message_id": said.id,
        "conversation_id": said.conversation_id,
    }


async def store_memories(tx: Tx, space: Space, rows: Sequence[dict[str, Any]], **shared: Any) -> list[Memory]:
    """Into a space that was just opened. A row may bring its `terms`."""
    versions = await take_versions(tx, space, changed=len(rows), added=len(rows))
    numbered = [
        row | await _search_columns(tx, shared | row, row.get("terms")) | {"position": version, "version": version}
        async for row, version in paced(zip(rows, versions, strict=True))
    ]
    return await _insert_memories(tx, numbered, **owners_of(space), updated_at=now(), **shared)


async def update_memory(tx: Tx, memory_id: UUID, changes: Mapping[str, Any], *, keep_derived: bool = False) -> Memory:
    """`changes` may hold `text`, `occurred_at`, `valid_from`, `tags` and `meta`."""
    if any(changes.get(name, "") is None for name in _OF_FACTS):
        raise invalid("`text`, `occurredAt` and `validFrom` cannot be null. Leave them out to keep them.")
    check_fields(tx.limits, "", changes)
    space = await begin_change(tx, memory_id, ActivityKind.MEMORY_UPDATED)
    memory = await tx.get_row(Memory, memory_id, lock=True)
    if memory.kind != MemoryKind.FACT and changes.keys() & _OF_FACTS:
        raise invalid(f"A {memory.kind} memory stays as it came. Change only its tags and metadata, or delete it.")
    if memory.valid_from == memory.occurred_at and not memory.valid_to and "occurred_at" in changes:
        changes = {"valid_from": min(changes["occurred_at"], now()), **changes}  # it was the default, and follows
    if "valid_from" in changes:
        await history.move_start(tx, memory, changes["valid_from"])
    [version] = await take_versions(tx, space, changed=1, added=0)
    values = {
        **changes,
        **await _search_columns(tx, {**vars(memory), **changes}),
        "version": version,
        "updated_at": now(),
    }
    if changes.get("text", memory.text) != memory.text:
        values |= {"vectors": None, "embedding_model": None, "rewritten_at": now()}
        for drop in () if keep_derived else ON_REWRITE:
            await drop(tx, memory_id)
    memory.assign(values)
    return memory


async def delete_memory(tx: Tx, memory_id: UUID) -> None:
    await begin_change(tx, memory_id, ActivityKind.MEMORY_DELETED)
    memory = await tx.get_row(Memory, memory_id)
    await tx.delete_row(Memory, memory_id)
    for tell in observers.OF_DELETED_MEMORY:
        await tell(tx, memory)


async def delete_in_scope(tx: Tx, scope: Scope, memory_id: UUID) -> None:
    """For a model's tool. The end user may see their memories with every agent, but one agent may not."""
    space_ids = await list_space_ids(tx, scope)
    if (await tx.get_row(Memory, memory_id)).space_id not in space_ids:
        raise not_found(Memory.__store__.noun)
    await delete_memory(tx, memory_id)


async def begin_change(tx: Tx, memory_id: UUID, kind: ActivityKind) -> Space:
    """Check that the caller may change the memory, lock its space, and note the activity."""
    memory = await tx.get_row(Memory, memory_id)
    space = await tx.get_row(Space, memory.space_id, lock=True)
    authors = set() if memory.end_user_id else await history.authors_of(tx, memory_id)
    author_id = authors.pop() if len(authors) == 1 else None
    await require_changeable(tx, memory.end_user_id, author_id)
    await note(tx, kind, Origin.of(memory, agent_id=space.agent_id, end_user_id=memory.end_user_id or author_id))
    return space


async def require_changeable(tx: Tx, end_user_id: UUID | None, author_id: UUID | None) -> None:
    """A shared row is its author's to change, and its client's or an admin's."""
    caller = tx.caller
    is_one_person = caller.pinned_ref is not None or (caller.member_id is not None and not caller.is_admin)
    if end_user_id is None and is_one_person and not await tx.existing(EndUser, [author_id] if author_id else []):
        others = "an admin" if caller.self_id else "a request that is not pinned"
        raise AppError(
            ErrorCode.FORBIDDEN, f"Someone else added this shared fact. Only they or {others} can change it."
        )


async def delete_message(tx: Tx, message_id: UUID) -> None:
    """With its memory, and every fact that has no other source."""
    message = await tx.get_row(Message, message_id)
    await lock_spaces(tx, message.client_id, message.end_user_id)
    thread = await tx.get_row(Conversation, message.conversation_id)
    await note(tx, ActivityKind.MESSAGE_DELETED, Origin.of(message, agent_id=thread.agent_id))
    await remove_message(tx, message)
    if message.run_id:  # by name, as runs lie above this folder
        await JOBS["watch_run"].enqueue(tx, message.run_id)
    await announce(tx, message.end_user_id)


async def remove_message(tx: Tx, message: Message) -> None:
    """For a caller that has locked its spaces."""
    for tell in observers.OF_DELETED_MESSAGE:
        await tell(tx, message)
    await tx.delete_row(Message, message.id)
    await conversations.drop_raw_items(tx, [message.conversation_id])


async def delete_conversation(tx: Tx, conversation_id: UUID, *, forget_facts: bool) -> None:
    conversation = await tx.get_row(Conversation, conversation_id)
    await lock_spaces(tx, conversation.client_id, conversation.end_user_id)
    if not forget_facts:
        await release_facts(tx, select(Message.id).where(Message.conversation_id == conversation_id))
    await note(tx, ActivityKind.CONVERSATION_DELETED, Origin.of(conversation, conversation_id=conversation_id))
    await tx.delete_row(Conversation, conversation_id)
    await announce(tx, conversation.end_user_id)  # stops its runs, and their streams


def check_fields(limits: Limits, path: str, fields: Mapping[str, Any]) -> None:
    if "text" in fields:
        limits.check_text(f"{path}text", fields["text"])
    limits.check_metadata(f"{path}metadata", fields.get("meta"))
    tags = fields.get("tags") or ()
    limits.check(f"The number of `{path}tags`", len(tags), "max_tags")
    for number, tag in enumerate(tags):
        limits.check_label(f"{path}tags[{number}]", tag)


async def _search_columns(tx: Tx, row: Mapping[str, Any], terms: list[int] | None = None) -> dict[str, Any]:
    keys = tx.caller.keys
    find = partial(
        terms_of, row["text"], speaker=row.get("speaker"), occurred_at=row["occurred_at"], hash=keys.hash_term
    )
    if terms is None:
        terms = await asyncio.to_thread(find) if len(row["text"]) > OFF_LOOP_CHARACTERS else find()
    text_hash = hash_text(keys, row["text"]) if row["kind"] == MemoryKind.FACT else None
    return {"terms": terms, "tag_hashes": hash_tags(keys, row.get("tags") or ()), "text_hash": text_hash}


def hash_text(keys: OrgKeys, text: str) -> bytes:
    """The same whatever the case, spacing or final stop. Other signs count: "-5" is not "5", nor "C#" "C++"."""
    return keys.hash("fact", " ".join(normalize("NFKC", text).casefold().split()).rstrip(" .!。"))

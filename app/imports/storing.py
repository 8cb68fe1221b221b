"""Storing what is new in a batch. The caller holds the spaces' locks, so no other import can add the same meanwhile."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, LargeBinary, any_, bindparam, select

from app.conversations import bulk
from app.conversations.models import Message
from app.core.database import Tx
from app.core.prepared import Inserter, Prepared, columns_of
from app.core.text.words import count_words
from app.imports.batches import Ready, ReadyMessage
from app.imports.models import Import, ImportMark
from app.imports.reading.items import Note, Reason, Thread
from app.knowledge.learning.queueing import queue_messages
from app.memory.facts import NewFact, store_facts
from app.memory.messages import memory_of
from app.memory.models import MemoryKind, Space
from app.memory.storing import store_memories

PROBLEMS_PER_REASON = 100

_MARKS = Prepared(
    select(*columns_of(ImportMark)).where(ImportMark.item_hash == any_(bindparam("hashes", type_=ARRAY(LargeBinary))))
)
_insert_marks = Inserter(ImportMark)


async def store_batch(tx: Tx, row: Import, spaces: dict[UUID | None, Space], items: Sequence[Ready]) -> None:
    waiting = [ready for ready in items if not (ready.reason or ready.is_suppressed)]
    for distinct in _rounds(waiting):
        await _store(tx, row, spaces, distinct)
    row.suppressed += sum(ready.is_suppressed for ready in items)
    _report(row, (ready for ready in items if not ready.is_suppressed))


def _rounds(items: Iterable[Ready]) -> Iterable[list[Ready]]:
    """A file may hold an item twice. The second waits until the first is stored, and then adds only what is new."""
    rounds: defaultdict[int, list[Ready]] = defaultdict(list)
    seen: Counter[bytes] = Counter()
    for ready in items:
        rounds[seen[ready.hash]].append(ready)
        seen[ready.hash] += 1
    return rounds.values()


async def _store(tx: Tx, row: Import, spaces: dict[UUID | None, Space], items: list[Ready]) -> None:
    marks: defaultdict[bytes, list[ImportMark]] = defaultdict(list)
    for mark in await _MARKS.all(tx, hashes=[ready.hash for ready in items]):
        marks[mark.item_hash].append(mark)
    threads: list[tuple[Ready, bulk.Addition]] = []
    notes: defaultdict[UUID | None, dict[bytes, Note]] = defaultdict(dict)
    for ready in items:
        item, earlier = ready.entry.item, marks[ready.hash]
        known = {each for mark in earlier for each in mark.message_hashes}
        ready.messages = [each for each in ready.messages if each.hash not in known]
        if any(not (mark.conversation_id or mark.memory_id) for mark in earlier):
            ready.reason = Reason.DELETED
        elif isinstance(item, Thread) and ready.messages:
            threads.append((ready, await _addition(tx, ready, item, earlier)))
        elif isinstance(item, Note) and not earlier:
            notes[row.own_space_id if item.is_personal else row.space_id][ready.hash] = item
        else:
            row.unchanged += 1
    if threads:
        await _store_threads(tx, row, spaces[row.own_space_id], threads)
    for space_id, by_hash in notes.items():
        await _store_notes(tx, row, spaces[space_id], by_hash)


async def _addition(tx: Tx, ready: Ready, thread: Thread, earlier: list[ImportMark]) -> bulk.Addition:
    # The newer raw item would bring back the text of a message that has been deleted here.
    added_before = [message_id for mark in earlier for message_id in mark.message_ids]
    is_whole = len(await tx.existing(Message, added_before)) == len(added_before)
    messages = [each.message for each in ready.messages]
    return bulk.Addition(ready.key, ready.title, thread.occurred_at, messages, thread.raw if is_whole else None)


async def _store_threads(tx: Tx, row: Import, space: Space, threads: list[tuple[Ready, bulk.Addition]]) -> None:
    assert row.end_user_id
    additions = [addition for _, addition in threads]
    stored = await bulk.add_to_conversations(tx, row.client_id, row.end_user_id, row.agent_id, additions)
    said: list[tuple[Message, ReadyMessage]] = []
    marks: list[dict[str, Any]] = []
    for (ready, _), messages in zip(threads, stored, strict=True):
        said += zip(messages, ready.messages, strict=True)
        marks.append(
            {
                "item_hash": ready.hash,
                "conversation_id": messages[0].conversation_id,
                "message_ids": [message.id for message in messages],
                "message_hashes": [each.hash for each in ready.messages],
            }
        )
    memories = [memory_of(message) | {"terms": ready.terms} for message, ready in said]
    await store_memories(tx, space, memories, kind=MemoryKind.MESSAGE)
    await _insert_marks(tx, marks, import_id=row.id)
    if row.learns:
        await queue_messages(tx, space, [message for message, _ in said], is_bulk=True)
    row.imported += len(threads)
    row.messages += len(said)
    row.words += sum(ready.words for _, ready in said)


async def _store_notes(tx: Tx, row: Import, space: Space, notes: dict[bytes, Note]) -> None:
    facts = [NewFact(note.text, note.occurred_at, note.tags, note.meta) for note in notes.values()]
    memories = await store_facts(tx, space, row.end_user_id, facts)
    marks = ({"item_hash": each, "memory_id": memory.id} for each, memory in zip(notes, memories, strict=True))
    await _insert_marks(tx, marks, import_id=row.id, message_ids=[], message_hashes=[])
    row.imported += len(facts)
    row.words += sum(count_words(fact.text) for fact in facts)


def _report(row: Import, items: Iterable[Ready]) -> None:
    listed = Counter(reason for reason, *_ in row.problems)
    for ready in items:
        if reason := ready.reason:
            row.failed += reason.is_failure
            row.skipped += not reason.is_failure
        elif isinstance(ready.entry.item, Thread) and ready.entry.item.has_unknown_parts:
            reason = Reason.PARTLY_READ
        else:
            continue
        listed[reason] += 1
        if listed[reason] <= PROBLEMS_PER_REASON:
            row.problems = [*row.problems, [reason, ready.entry.record_number, ready.entry.uuid]]

"""Putting history right by hand: ending a fact, bringing one back, and deciding contradictions."""

from datetime import datetime
from enum import StrEnum
from uuid import UUID

from sqlalchemy import Select, delete, exists, or_, select, update

from app.audit.models import ActivityKind
from app.core.database import Tx, among
from app.core.errors import invalid
from app.core.models import now
from app.memory import history
from app.memory.changes import begin_change
from app.memory.models import Contradiction, Memory, MemoryKind, Space, Supersession
from app.memory.spaces import list_space_ids
from app.tenancy.scope import Scope


class ContradictionStatus(StrEnum):
    OPEN = "OPEN"
    RESOLVED = "RESOLVED"
    DISMISSED = "DISMISSED"
    LAPSED = "LAPSED"


async def end_fact(tx: Tx, memory_id: UUID, at: datetime | None) -> Memory:
    fact = await _begin(tx, memory_id)
    if at and fact.valid_from and at < fact.valid_from:
        raise invalid("`at` is before the fact's `validFrom`. Give that very time to say that it was never true.")
    if at is None and fact.stated_to and fact.stated_to <= now():
        return fact  # a repeated request must not move the end
    return await _state_end(tx, fact, at or now())


async def reinstate_fact(tx: Tx, memory_id: UUID) -> Memory:
    """As if nothing had ever ended it. A contradiction that it lost is open again."""
    fact = await _begin(tx, memory_id)
    await tx.execute(delete(Supersession).where(Supersession.older_id == memory_id))
    involved = or_(Contradiction.first_id == memory_id, Contradiction.second_id == memory_id)
    lost = update(Contradiction).where(involved, Contradiction.kept_id != memory_id)
    await tx.execute(lost.values(decided_at=None, kept_id=None))
    return await _state_end(tx, fact, None)


async def _begin(tx: Tx, memory_id: UUID) -> Memory:
    await begin_change(tx, memory_id, ActivityKind.MEMORY_UPDATED)
    memory = await tx.get_row(Memory, memory_id, lock=True)
    if memory.kind != MemoryKind.FACT:
        raise invalid(f"Only a FACT is true for a time. A {memory.kind} memory can be deleted.")
    return memory


async def _state_end(tx: Tx, fact: Memory, at: datetime | None) -> Memory:
    fact.assign({"stated_to": at, "stated_at": at and now(), "updated_at": now()})
    await tx.flush()
    await history.settle(tx, [fact.id])
    return await tx.get_row(Memory, fact.id, lock=True)


async def select_contradictions(tx: Tx, scope: Scope, status: ContradictionStatus | None) -> Select[Contradiction]:
    query = select(Contradiction).where(among(Contradiction.space_id, await list_space_ids(tx, scope)))
    first_ended, second_ended = (
        exists().where(Memory.id == side, Memory.valid_to <= now())
        for side in (Contradiction.first_id, Contradiction.second_id)
    )
    undecided = Contradiction.decided_at.is_(None)
    conditions = {
        ContradictionStatus.OPEN: undecided & ~first_ended & ~second_ended,
        ContradictionStatus.LAPSED: undecided & (first_ended | second_ended),
        ContradictionStatus.RESOLVED: Contradiction.kept_id.is_not(None),
        ContradictionStatus.DISMISSED: ~undecided & Contradiction.kept_id.is_(None),
    }
    return query.where(conditions[status]) if status else query


async def decide_contradiction(tx: Tx, contradiction_id: UUID, kept_id: UUID | None) -> Contradiction:
    """Keep one fact and end the other, or with None keep both. This replaces any earlier decision."""
    found = await tx.get_row(Contradiction, contradiction_id)
    pair = {found.first_id, found.second_id}
    if kept_id and kept_id not in pair:
        raise invalid("`keep` must be one of the contradiction's two facts.")
    # One may give way to someone else's fact, but not end it, nor wave its objection away.
    for memory_id in pair - {kept_id}:
        await begin_change(tx, memory_id, ActivityKind.MEMORY_UPDATED)
    found = await tx.get_row(Contradiction, contradiction_id, lock=True)
    if found.decided_at and found.kept_id == kept_id:
        return found
    if found.kept_id:
        await tx.execute(
            delete(Supersession).where(Supersession.newer_id == found.kept_id, among(Supersession.older_id, pair))
        )
        await history.settle(tx, pair)
    if kept_id:
        [loser_id], space = pair - {kept_id}, await tx.get_row(Space, found.space_id)
        if not await history.overrule(tx, space, loser_id=loser_id, winner_id=kept_id):
            raise invalid("The other fact has since superseded the one to keep. Call `memoryReinstate` on it first.")
    found.assign({"decided_at": now(), "kept_id": kept_id})
    return found

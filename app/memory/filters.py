"""Narrowing a space's memories, for lists and recall alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import InstrumentedAttribute

from app.core.database import Tx
from app.core.errors import invalid
from app.core.keys.ciphers import OrgKeys
from app.memory.history import PRESENT, Moment
from app.memory.models import Memory, MemoryKind
from app.memory.spaces import list_spaces
from app.tenancy.scope import Scope, resolve_scope


def hash_tags(keys: OrgKeys, tags: Iterable[str]) -> list[int]:
    return [int.from_bytes(keys.hash("tag", tag)[:8], signed=True) for tag in tags]


@dataclass(frozen=True)
class MemoryFilter:
    tags: Sequence[str] | None = None
    any_tags: Sequence[str] | None = None
    kind: MemoryKind | None = None
    learned: bool | None = None
    since: datetime | None = None
    until: datetime | None = None
    moment: Moment = PRESENT

    def conditions(self, tx: Tx) -> list[ColumnElement[bool]]:
        return self.narrowing(tx) + (PRESENT.conditions() if self.moment == PRESENT else [])

    def narrowing(self, tx: Tx) -> list[ColumnElement[bool]]:
        """All the conditions but that of being current, which a space's index can tell by itself."""
        if self.since and self.until and self.since > self.until:
            raise invalid("`since` is later than `until`. Swap them.")
        tx.limits.check("The number of tags to filter by", len(self.tags or ()) + len(self.any_tags or ()), "max_tags")
        for tag in (*(self.tags or ()), *(self.any_tags or ())):
            tx.limits.check("The length of a tag to filter by", len(tag), "max_label_characters")
        conditions = [] if self.moment == PRESENT else self.moment.conditions()
        if self.tags:
            conditions.append(Memory.tag_hashes.contains(hash_tags(tx.caller.keys, self.tags)))
        if self.any_tags is not None:
            conditions.append(Memory.tag_hashes.overlap(hash_tags(tx.caller.keys, self.any_tags)))
        if self.kind:
            conditions.append(Memory.kind == self.kind)
        if self.learned is not None:
            conditions.append(Memory.learned.is_(True) if self.learned else Memory.learned.is_not(True))
        if self.since:
            conditions.append(Memory.occurred_at >= self.since)
        if self.until:
            conditions.append(Memory.occurred_at < self.until)
        return conditions


async def select_memories(
    tx: Tx, scope: Scope, only: MemoryFilter
) -> tuple[Select[Memory], InstrumentedAttribute[Any]]:
    """The query, and the column that puts it in the order stored."""
    place = await resolve_scope(tx, scope, writing=False, for_facts=True)
    space_ids = [space.id for space in await list_spaces(tx, place)]
    # Positions are indexed, but count within one space only.
    key = Memory.id if (place.shares_facts and place.ref) or place.member_id else Memory.position
    return select(Memory).where(Memory.space_id.in_(space_ids), *only.conditions(tx)), key

"""What questions are made from, and what they come out as."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from uuid import UUID

from sqlalchemy import select, true

from app.core.database import Tx, among
from app.core.text.words import words
from app.knowledge.learning.secrets import excerpt_without_secrets
from app.memory.models import Memory, MemoryKind, Space

SAMPLE = 30
RECENT = 500
EXCERPT_CHARACTERS = 400


@dataclass(frozen=True)
class Suggestion:
    text: str
    memory_id: UUID | None
    from_model: bool = False


async def sample_memories(tx: Tx, spaces: Sequence[Space]) -> Sequence[Memory]:
    """Of each space's recent memories that are not ending: the newest facts, and then the newest of the rest."""
    recent = select(Memory.id).where(Memory.space_id == Space.id, Memory.valid_to.is_(None)).correlate(Space)
    newest = recent.order_by(Memory.position.desc()).limit(RECENT).lateral()
    ids = select(newest.c.id).join_from(Space, newest, true()).where(among(Space.id, [space.id for space in spaces]))
    query = select(Memory).where(Memory.id.in_(ids)).order_by(Memory.kind != MemoryKind.FACT, Memory.id.desc())
    return (await tx.scalars(query.limit(SAMPLE))).all()


def excerpt_of(memory: Memory) -> str:
    return excerpt_without_secrets(memory.text, EXCERPT_CHARACTERS)


def in_turns(lists: Iterable[Sequence[Suggestion]]) -> list[Suggestion]:
    """One from each list in turn, for variety, and none twice."""
    distinct: dict[tuple[str, ...], Suggestion] = {}
    for suggestion in filter(None, chain.from_iterable(zip_longest(*lists))):
        distinct.setdefault(tuple(words(suggestion.text)), suggestion)
    return list(distinct.values())

"""Questions with no model: the newest of the graph and of the memories, put into set forms. Nothing is stored."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import regex
from sqlalchemy import ColumnElement, exists, select

from app.core.database import Tx, among, grouped
from app.core.text.words import words
from app.knowledge.graph.aliases import best_first
from app.knowledge.graph.models import ROLES, Alias, AnyStatement, Commitment, RecordedValue, Relationship
from app.knowledge.learning.secrets import HIDDEN
from app.knowledge.suggestions.material import Suggestion, excerpt_of, in_turns, sample_memories
from app.memory.history import PRESENT
from app.memory.models import Memory, MemoryKind, Space
from app.memory.ranking.dates import DATE_WORDS
from app.memory.ranking.stems import STOP_WORDS

_LONGEST_TOPIC = 60
_MIRRORS_COMMITMENT = exists().where(Commitment.entity_id.in_([Relationship.subject_id, Relationship.object_id]))
_FORMS: dict[type[AnyStatement], tuple[str, list[ColumnElement[bool]]]] = {
    Commitment: ("What has {promiser} promised?", [Commitment.done_at.is_(None)]),
    Relationship: ("How is {subject} connected to {object}?", [~_MIRRORS_COMMITMENT]),
    RecordedValue: ("What is the {attribute} of {entity}?", []),
}
# Capitals within a sentence, or a possessive or a full name at its start.
_NAME = regex.compile(r"(?<=\p{Ll},? )\p{Lu}\p{Ll}+(?:[ -]\p{Lu}\p{Ll}+)*|^\p{Lu}\p{Ll}+(?=['’]s\b)")
_PIECE = re.compile(r"\w[\w'’+#-]*|[^\w\s]")


async def fill_templates(tx: Tx, spaces: Sequence[Space], limit: int) -> list[Suggestion]:
    found = in_turns(await _from_graph(tx, spaces, limit))
    if len(found) < limit:
        asked = {each.memory_id for each in found}
        topics = [(_topic_of(memory), memory.id) for memory in await sample_memories(tx, spaces)]
        found += (
            Suggestion(f"What do we know about {topic}?", memory_id)
            for topic, memory_id in topics
            if topic and memory_id not in asked
        )
    return found


async def _from_graph(tx: Tx, spaces: Sequence[Space], limit: int) -> list[list[Suggestion]]:
    statements: dict[type[AnyStatement], Sequence[Any]] = {}
    for model, (_, conditions) in _FORMS.items():
        current = select(model).join(Memory, Memory.id == model.fact_id).where(*PRESENT.conditions(), *conditions)
        query = current.where(among(model.space_id, [space.id for space in spaces])).order_by(model.id.desc())
        statements[model] = (await tx.scalars(query.limit(limit))).all()
    entity_ids = {entity_id for rows in statements.values() for row in rows for entity_id in _entities_of(row).values()}
    aliases = await grouped(tx, select(Alias.entity_id, Alias).where(among(Alias.entity_id, entity_ids)))
    names = {entity_id: best_first(found)[0].text for entity_id, found in aliases.items()}

    def ask(row: AnyStatement) -> Suggestion:
        named = {role: names.get(entity_id, "someone") for role, entity_id in _entities_of(row).items()}
        return Suggestion(_FORMS[type(row)][0].format_map(vars(row) | named), row.fact_id)

    return [list(map(ask, rows)) for rows in statements.values()]


def _entities_of(row: AnyStatement) -> dict[str, Any]:
    return {role: entity_id for role in ROLES[type(row)] if (entity_id := getattr(row, f"{role}_id"))}


def _topic_of(memory: Memory) -> str | None:
    """A name in it, or else the words that a fact ends on, since English tends to end on what is new."""
    text = excerpt_of(memory).replace(HIDDEN, "")
    topic = next((name for name in _NAME.findall(text) if _tells_something(name)), None)
    if topic is None and memory.kind == MemoryKind.FACT:
        pieces = _PIECE.findall(text)
        runs = [list(run) for tells, run in groupby(pieces[1:] or pieces, _tells_something) if tells]
        topic = f"“{' '.join(runs[-1][-2:])}”" if runs else None
    return topic if topic and len(topic) <= _LONGEST_TOPIC else None


def _tells_something(piece: str) -> bool:
    return any(
        not (word in STOP_WORDS or word.isdigit() or {word, word.removesuffix("s")} & DATE_WORDS)
        for word in words(piece)
    )

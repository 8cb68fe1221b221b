"""Recording what facts say. This is the one way into the graph, for learning and for the API alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from sqlalchemy import delete, select

from app.core.database import Tx, among
from app.core.errors import not_found
from app.core.fairness.pacing import paced
from app.core.keys.ciphers import OrgKeys
from app.core.text.words import words
from app.knowledge.graph.aliases import Spelling, form_of, hash_alias
from app.knowledge.graph.drafts import (
    EntityRef,
    FactGraph,
    NewCommitment,
    NewEntity,
    NewRelationship,
    NewStatement,
    NewValue,
)
from app.knowledge.graph.models import (
    ROLES,
    AliasKind,
    AliasOrigin,
    AnyStatement,
    Commitment,
    EntityKind,
    Mention,
    RecordedValue,
    Relationship,
)
from app.knowledge.graph.writer import GraphWriter
from app.memory.changes import ON_REWRITE
from app.memory.models import Memory, MemoryKind

PROMISED, PROMISED_TO = "promised", "promised to"
"""The relationships that join a commitment's entity to its two parties."""

_End = tuple[UUID, UUID]
"""An entity's id, and its mention's."""


@dataclass(frozen=True)
class Recorded:
    entity_ids: list[UUID]
    """One for each of the fact's `entities`."""
    statement_ids: list[UUID]
    """One for each of its `statements`."""


async def record_facts(
    tx: Tx,
    space_id: UUID,
    graphs: Sequence[FactGraph],
    *,
    author_id: UUID | None,
    source_space_id: UUID | None = None,
    origin: AliasOrigin = AliasOrigin.LEARNED,
) -> list[Recorded]:
    """Resolve and store what some facts of one space say. Recording the same for a fact again adds nothing.

    `author_id` is the end user who contributes this, if the space is shared. `source_space_id` is the space of the
    facts' source, where those whom it names are kept: it must be given for a shared space, whose readers may not
    learn who else came up in a private message. Lock both first, with `lock_spaces`.
    """
    async for graph in paced(graphs):
        graph.check(tx.limits)
    if not any(graph.entities or graph.statements or graph.named for graph in graphs):
        return [Recorded([], []) for _ in graphs]
    writer = await GraphWriter.open(tx, space_id, author_id, origin)
    texts = await _fact_texts(tx, space_id, [graph.fact_id for graph in graphs])
    meanings = [_meanings(graph) for graph in graphs]
    named = [ref for graph in graphs for ref in graph.named]
    is_together = source_space_id in (None, space_id)
    assert not (named and is_together and writer.is_shared), "A private source's names would be shared."

    about = [ref for meant in meanings for ref in meant.values()]
    await writer.resolve([*about, *(named if is_together else ())])
    await writer.read_mentions(texts)
    recorder = _Recorder(writer, await _stored_statements(writer))
    recorded = [
        recorder.record(graph, meant, texts[graph.fact_id])
        async for graph, meant in paced(zip(graphs, meanings, strict=True))
    ]
    if named and source_space_id and not is_together:
        await writer.save()
        writer = await GraphWriter.open(tx, source_space_id, author_id, origin)
        await writer.resolve(named)
        await writer.read_mentions(texts)
    async for graph in paced(graphs):
        for ref in graph.named:
            writer.mention(writer.known[ref], graph.fact_id, writer.spell(ref), is_about=False)
    await writer.save()
    return recorded


async def _fact_texts(tx: Tx, space_id: UUID, fact_ids: Sequence[UUID]) -> dict[UUID, str]:
    query = select(Memory.id, Memory.text, Memory.space_id, Memory.kind).where(among(Memory.id, fact_ids))
    texts = {row.id: row.text for row in await tx.execute(query) if row[2:] == (space_id, MemoryKind.FACT)}
    if not texts.keys() >= set(fact_ids):
        raise not_found("fact in this scope")
    return texts


def _meanings(graph: FactGraph) -> dict[EntityRef, EntityRef]:
    """What each of a fact's references stands for: a bare name is the one listed entity that has it."""
    listed: dict[NewEntity, list[EntityRef]] = {}
    for ref in dict.fromkeys(graph.entities):
        if isinstance(ref, NewEntity):
            listed.setdefault(replace(ref, aliases=()), []).append(ref)
    only: dict[EntityRef, EntityRef] = {bare: refs[0] for bare, refs in listed.items() if len(refs) == 1}
    return {ref: only.get(ref, ref) for ref in graph.about}


async def _stored_statements(writer: GraphWriter) -> dict[bytes, UUID]:
    stored: dict[bytes, UUID] = {}
    for model, roles in ROLES.items() if writer.old_mention_ids else ():
        mentioned = among(getattr(model, f"{roles[0]}_mention_id"), writer.old_mention_ids)
        rows = await writer.tx.execute(select(model.fingerprint, model.id).where(mentioned))
        stored |= {row.fingerprint: row.id for row in rows}
    return stored


@dataclass
class _Recorder:
    writer: GraphWriter
    stored: dict[bytes, UUID]

    def record(self, graph: FactGraph, meant: Mapping[EntityRef, EntityRef], text: str) -> Recorded:
        ends = {ref: self._mention(meaning, graph.fact_id, text) for ref, meaning in meant.items()}
        statement_ids = [
            self._state(graph, statement, {role: ends[ref] for role, ref in statement.roles.items()})
            for statement in graph.statements
        ]
        return Recorded([ends[ref][0] for ref in graph.entities], statement_ids)

    def _mention(self, ref: EntityRef, fact_id: UUID, text: str) -> _End:
        entity = self.writer.known[ref]
        aliases = self.writer.spell(ref) if isinstance(ref, NewEntity) else _used_in(text, entity.aliases.values())
        return entity.id, self.writer.mention(entity, fact_id, aliases)

    def _state(self, graph: FactGraph, statement: NewStatement, ends: Mapping[str, _End]) -> UUID:
        keys, (model, gist) = self.writer.tx.caller.keys, _gist(statement)
        fingerprint = keys.hash(model.__store__.noun, repr([*(end[1] for end in ends.values()), *gist]))
        if fingerprint not in self.stored:
            if isinstance(statement, NewCommitment):
                ends = {**ends, "entity": self._mirror(graph.fact_id, statement, ends)}
            whose = {"fact_id": graph.fact_id, "owns_fact": graph.is_generated, "author_id": self.writer.author_id}
            columns = whose | _columns(ends) | columns_for(keys, statement)
            self.stored[fingerprint] = self.writer.add(model, **columns, fingerprint=fingerprint)
        return self.stored[fingerprint]

    def _mirror(self, fact_id: UUID, new: NewCommitment, parties: Mapping[str, _End]) -> _End:
        entity = self.writer.create(EntityKind.COMMITMENT)
        name = Spelling(new.text.strip(), AliasKind.NAME, self.writer.origin)
        mirror = entity.id, self.writer.mention(entity, fact_id, [name])
        joins = [(parties["promiser"], PROMISED, mirror), (mirror, PROMISED_TO, parties.get("promisee"))]
        for start, predicate, end in joins:
            if end:
                join = NewRelationship(start[0], predicate, end[0])
                self._state(FactGraph(fact_id), join, {"subject": start, "object": end})
        return mirror


def _gist(statement: NewStatement) -> tuple[type[AnyStatement], list[str | None]]:
    """Its table, and what makes it the same as another about the same entities."""
    match statement:
        case NewRelationship():
            return Relationship, [form_of(statement.predicate)]
        case NewValue():
            return RecordedValue, [form_of(statement.attribute), statement.written, statement.unit]
        case NewCommitment():
            return Commitment, [form_of(statement.text)]


def _columns(ends: Mapping[str, _End]) -> dict[str, UUID]:
    return {
        f"{role}_{name}": end[place] for role, end in ends.items() for place, name in enumerate(("id", "mention_id"))
    }


def columns_for(keys: OrgKeys, statement: NewStatement) -> dict[str, Any]:
    """What a statement's row holds, besides its entities."""
    match statement:
        case NewRelationship(predicate=predicate):
            return {"predicate": predicate.strip(), "predicate_hash": hash_alias(keys, predicate)}
        case NewValue(attribute=attribute):
            value = {"kind": statement.kind, "value": statement.written, "unit": statement.unit}
            return {"attribute": attribute.strip(), "attribute_hash": hash_alias(keys, attribute), **value}
        case NewCommitment():
            return {"text": statement.text.strip(), "due_at": statement.due_at, "done_at": statement.done_at}


def _used_in(text: str, aliases: Iterable[Spelling]) -> list[Spelling]:
    """A fact that is tied to an entity by id keeps alive only the names that it spells out."""
    said = f" {' '.join(words(text))} "
    return [alias for alias in aliases if f" {' '.join(words(alias.text))} " in said]


async def _drop_what_was_read(tx: Tx, fact_id: UUID) -> None:
    """The links to those whom its source names stay, as the fact still came from there."""
    await tx.execute(delete(Mention).where(Mention.fact_id == fact_id, Mention.is_about))


ON_REWRITE.append(_drop_what_was_read)

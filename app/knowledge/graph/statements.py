"""Writing relationships, values and commitments through the API, with no model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from sqlalchemy import delete, select, update

from app.core.database import Tx
from app.core.errors import invalid, not_found
from app.core.models import now
from app.knowledge.graph.aliases import Spelling, best_first
from app.knowledge.graph.drafts import FactGraph, NewCommitment, NewEntity, NewStatement, check_parts, draft_of
from app.knowledge.graph.listings import Statements
from app.knowledge.graph.loaders import aliases_by_entity
from app.knowledge.graph.models import (
    ROLES,
    Alias,
    AliasKind,
    AliasOrigin,
    AliasSource,
    AnyStatement,
    Commitment,
    Entity,
    Mention,
    RecordedValue,
    Relationship,
)
from app.knowledge.graph.recording import columns_for, record_facts
from app.knowledge.graph.sentences import NAMELESS, sentence_for
from app.knowledge.graph.writer import GraphWriter
from app.memory import history
from app.memory.changes import delete_memory, require_changeable, update_memory
from app.memory.facts import NewFact, add_facts
from app.memory.models import Memory, MemoryKind, Space
from app.memory.spaces import open_scope
from app.tenancy.scope import Scope

S = TypeVar("S", bound=AnyStatement)


@dataclass(frozen=True)
class Basis:
    """The fact that a new statement rests on: one that exists, or else a sentence that is true for this period."""

    fact_id: UUID | None = None
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    supersedes: bool = False
    """Whether it ends the facts that give the same entity another value for this attribute or predicate."""

    def check(self) -> None:
        if self.fact_id and (self.valid_from or self.valid_to):
            raise invalid("With `factId` the times are that fact's. Leave out `validFrom` and `validTo`.")
        if self.valid_to and self.valid_to < (self.valid_from or now()):
            raise invalid("`validTo` is before `validFrom`, which is now by default. Give an earlier `validFrom`.")


async def adopt_fact(tx: Tx, space: Space, fact_id: UUID) -> None:
    """Before more is rested on a fact. If it was generated for one statement, it now outlives that one."""
    fact = await tx.get_row(Memory, fact_id)
    if fact.space_id != space.id or fact.kind != MemoryKind.FACT:
        raise not_found("fact in this scope")
    await require_changeable(tx, fact.end_user_id, fact.author_id)
    mentions = select(Mention.id).where(Mention.fact_id == fact_id)
    for model, roles in ROLES.items():
        rests_on_it = getattr(model, f"{roles[0]}_mention_id").in_(mentions)
        await tx.execute(update(model).where(rests_on_it, model.owns_fact).values(owns_fact=False))


async def create_statement(
    tx: Tx, scope: Scope, model: type[S], new: NewStatement, basis: Basis
) -> tuple[S, Memory | None]:
    """Returns it, and its fact if that was generated."""
    basis.check()
    check_parts(tx.limits, [*new.roles.values(), new])
    space, writer_id = await open_scope(tx, scope)
    generated = None
    if fact_id := basis.fact_id:
        await adopt_fact(tx, space, fact_id)
    else:
        text = sentence_for(new, await _given_names(tx, new))
        fact = NewFact(text, occurred_at=basis.valid_from, valid_from=basis.valid_from, valid_to=basis.valid_to)
        [generated] = await add_facts(tx, scope, [fact])
        fact_id = generated.id
    graph = FactGraph(fact_id, statements=[new], is_generated=generated is not None)
    [recorded] = await record_facts(tx, space.id, [graph], author_id=writer_id, origin=AliasOrigin.GIVEN)
    row = await tx.get_row(model, recorded.statement_ids[0])
    if basis.supersedes:
        await history.supersede(tx, space, fact_id, await _rival_fact_ids(tx, row), by=writer_id)
    return row, generated


async def update_statement(tx: Tx, model: type[S], row_id: UUID, changes: Mapping[str, Any]) -> S:
    """Correct it in place. `changes` are to its draft's fields, or `done`. A generated fact is rewritten to agree."""
    row, space = await _lock(tx, model, row_id)
    old = draft_of(row)
    if isinstance(old, NewCommitment) and "done" in changes:
        changes = {"done_at": (old.done_at or now()) if changes["done"] else None, **changes}
    new = replace(old, **{name: value for name, value in changes.items() if name != "done"})
    new.check(tx.limits)
    columns = columns_for(tx.caller.keys, new)
    if isinstance(row, Commitment) and columns["text"] != row.text:
        await _rename_mirror(tx, space, row, columns["text"])
    row.assign(columns)
    if row.owns_fact:
        names = await _mentioned_names(tx, row)
        if (text := sentence_for(new, names)) != sentence_for(old, names):
            await update_memory(tx, row.fact_id, {"text": text}, keep_derived=True)
    return row


async def delete_statement(tx: Tx, model: type[AnyStatement], row_id: UUID) -> None:
    row, _ = await _lock(tx, model, row_id)
    if row.owns_fact:
        await delete_memory(tx, row.fact_id)
    elif isinstance(row, Commitment):
        await tx.delete_row(Entity, row.entity_id)
    else:
        await tx.delete_row(model, row_id)


async def _lock(tx: Tx, model: type[S], row_id: UUID) -> tuple[S, Space]:
    row = await tx.get_row(model, row_id)
    await require_changeable(tx, row.end_user_id, row.author_id)
    space = await tx.get_row(Space, row.space_id, lock=True)
    return await tx.get_row(model, row_id, lock=True), space


async def _given_names(tx: Tx, new: NewStatement) -> dict[str, str]:
    ids = [ref for ref in new.roles.values() if isinstance(ref, UUID)]
    shown = {key: aliases[0].text for key, aliases in (await aliases_by_entity(tx, ids)).items()} if ids else {}
    return {
        role: ref.name if isinstance(ref, NewEntity) else shown.get(ref, NAMELESS) for role, ref in new.roles.items()
    }


async def _mentioned_names(tx: Tx, row: AnyStatement) -> dict[str, str]:
    """The names that its fact used, so that a rewrite copies in none that rests on another fact."""
    names = {}
    for role in ROLES[type(row)]:
        if mention_id := getattr(row, f"{role}_mention_id"):
            used = await tx.scalars(select(Alias).join(AliasSource).where(AliasSource.mention_id == mention_id))
            names[role] = next((alias.text for alias in best_first(used)), NAMELESS)
    return names


async def _rival_fact_ids(tx: Tx, row: AnyStatement) -> set[UUID]:
    """Those that hold now, and those that held when it began, in case it came late."""
    if isinstance(row, Relationship):
        rivals, entity_id = Statements(Relationship, history.PRESENT, row.predicate, "subject"), row.subject_id
    else:
        assert isinstance(row, RecordedValue)
        rivals, entity_id = Statements(RecordedValue, history.PRESENT, row.attribute), row.entity_id
    then = replace(rivals, moment=history.Moment(as_of=(await tx.get_row(Memory, row.fact_id)).valid_from))
    return {rival.fact_id for each in (rivals, then) for rival in await tx.scalars(each.of_entity(tx, entity_id))}


async def _rename_mirror(tx: Tx, space: Space, row: Commitment, text: str) -> None:
    await tx.execute(delete(Alias).where(Alias.entity_id == row.entity_id))
    writer = GraphWriter(tx, space, row.author_id, AliasOrigin.GIVEN)
    await writer.resolve([row.entity_id])
    writer.rest(writer.known[row.entity_id], Spelling(text, AliasKind.NAME, writer.origin), row.entity_mention_id)
    await writer.save()

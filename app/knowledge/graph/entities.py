"""Creating, changing, merging, splitting and deleting entities through the API."""

from collections.abc import Collection, Sequence
from uuid import UUID

from sqlalchemy import delete, select, update

from app.audit.activity import note
from app.audit.models import ActivityKind
from app.audit.origin import Origin
from app.core.audit_trail import AuditAction, record
from app.core.database import Tx, among
from app.core.errors import invalid, not_found
from app.core.models import now
from app.knowledge.graph.aliases import collect_aliases
from app.knowledge.graph.drafts import NewAlias, NewEntity, check_description
from app.knowledge.graph.models import ROLES, Alias, AliasOrigin, AliasSource, Commitment, Entity, EntityKind, Mention
from app.knowledge.graph.moving import move_mentions
from app.knowledge.graph.resolution import Known
from app.knowledge.graph.statements import adopt_fact
from app.knowledge.graph.writer import GraphWriter
from app.memory.changes import require_changeable
from app.memory.models import Memory, Space
from app.memory.spaces import open_scope
from app.tenancy.scope import Scope


async def create_entity(tx: Tx, scope: Scope, new: NewEntity, *, fact_id: UUID | None, is_distinct: bool) -> Entity:
    new.check(tx.limits)
    space, writer_id = await open_scope(tx, scope)
    if fact_id:
        await adopt_fact(tx, space, fact_id)
    writer = GraphWriter(tx, space, writer_id, AliasOrigin.GIVEN)
    if not is_distinct:
        await writer.resolve([new])
        await writer.read_mentions([fact_id] if fact_id else [])
    entity = writer.known.get(new) or writer.create(new.kind)
    writer.mention(entity, fact_id, writer.spell(new))
    await writer.save()
    return await tx.get_row(Entity, entity.id)


async def update_entity(
    tx: Tx,
    entity_id: UUID,
    *,
    name: str | None,
    kind: EntityKind | None,
    adding: Sequence[NewAlias],
    removing: Collection[UUID],
) -> Entity:
    entity, space = await _lock(tx, entity_id)
    author_id = await _require_own(tx, entity)
    tx.limits.check_label("name", name)
    check_description(tx.limits, kind, adding)
    if removing or kind not in (None, entity.kind):
        dropping = {alias.text_hash for alias in await _get_aliases(tx, entity, removing)}
        entity.kind = kind or entity.kind
        writer, known = await _writer_for(tx, space, entity, author_id)
        await move_mentions(writer, await _mention_ids(tx, [entity.id]), known, dropping=dropping)
    if name or adding:
        await _give(*await _writer_for(tx, space, entity, author_id), name, adding)
    if removing and not await tx.scalar(select(Alias.id).where(Alias.entity_id == entity.id).limit(1)):
        raise invalid("That would leave the entity with no name. Give it another, or delete it.")
    return entity


async def delete_entity(tx: Tx, entity_id: UUID, *, forget_facts: bool) -> None:
    """With what is stated about it, and the facts that were generated for that."""
    entity, space = await _lock(tx, entity_id)
    author_id = await _require_own(tx, entity)
    about = select(Mention.fact_id).where(Mention.entity_id == entity_id, Mention.is_about)
    fact_ids = set(await tx.scalars(about)) if forget_facts else set()
    for model, roles in ROLES.items():
        for role in roles:
            generated = select(model.fact_id).where(getattr(model, f"{role}_id") == entity_id, model.owns_fact)
            fact_ids.update(await tx.scalars(generated))
    facts = among(Memory.id, filter(None, fact_ids))
    for fact_author_id in await tx.scalars(select(Memory.author_id).where(facts).distinct()):
        await require_changeable(tx, entity.end_user_id, fact_author_id)
    is_party = (Commitment.promiser_id == entity_id) | (Commitment.promisee_id == entity_id)
    mirror_ids = await tx.scalars(select(Commitment.entity_id).where(is_party))
    await tx.execute(delete(Entity).where(among(Entity.id, [entity_id, *mirror_ids])))
    if await tx.scalar(delete(Memory).where(facts).returning(Memory.id)):
        await note(tx, ActivityKind.MEMORY_DELETED, Origin.of(space, end_user_id=space.end_user_id or author_id))


async def merge_entities(tx: Tx, into_id: UUID, other_ids: Collection[UUID]) -> Entity:
    tx.limits.check_batch("entityIds", other_ids)
    entity, space = await _lock(tx, into_id, as_curator=True)
    if into_id in other_ids:
        raise invalid("An entity cannot be merged into itself. Take `intoId` out of `entityIds`.")
    others = await tx.list_rows(Entity, list(other_ids))
    if len(others) < len(set(other_ids)):
        raise not_found(Entity.__store__.noun)
    for other in others:
        _require_no_mirror(other)
        if other.space_id != space.id:
            raise invalid("Only entities of one space can be merged, since each space has its own readers.")
    writer, known = await _writer_for(tx, space, entity)
    await move_mentions(writer, await _mention_ids(tx, other_ids), known)
    await tx.execute(delete(Entity).where(among(Entity.id, other_ids)))
    await record(tx, AuditAction.ENTITIES_MERGED, *map(Entity.format_id, [into_id, *other_ids]))
    return entity


async def split_entity(
    tx: Tx, entity_id: UUID, *, fact_ids: Collection[UUID], alias_ids: Collection[UUID]
) -> tuple[Entity, Entity]:
    """Move some facts, and all that some aliases came with, to a new entity. Returns the old and the new."""
    entity, space = await _lock(tx, entity_id, as_curator=True)
    mentions = (await tx.execute(select(Mention.id, Mention.fact_id).where(Mention.entity_id == entity_id))).all()
    if not {mention.fact_id for mention in mentions}.issuperset(fact_ids):
        raise not_found("fact about this entity")
    hashes = [alias.text_hash for alias in await _get_aliases(tx, entity, alias_ids)]
    sources = select(AliasSource.mention_id).join(Alias).where(Alias.entity_id == entity_id)
    chosen = set(await tx.scalars(sources.where(Alias.text_hash.in_(hashes))))
    leaving = {*fact_ids, *(each.fact_id for each in mentions if each.id in chosen and each.fact_id)}
    chosen.update(mention.id for mention in mentions if mention.fact_id in leaving)
    if not 0 < len(chosen) < len(mentions):
        raise invalid("A split must move something, and leave something. Choose other `factIds` or `aliasIds`.")
    writer = GraphWriter(tx, space, None, AliasOrigin.GIVEN)
    new = writer.create(EntityKind(entity.kind))
    await move_mentions(writer, chosen, new)
    await record(tx, AuditAction.ENTITY_SPLIT, Entity.format_id(entity_id), Entity.format_id(new.id))
    return entity, await tx.get_row(Entity, new.id)


async def _lock(tx: Tx, entity_id: UUID, *, as_curator: bool = False) -> tuple[Entity, Space]:
    entity = await tx.get_row(Entity, entity_id)
    is_personal = entity.end_user_id is not None and entity.end_user_id == tx.caller.member_id
    if as_curator and not is_personal:
        tx.caller.require_admin()
    _require_no_mirror(entity)
    space = await tx.get_row(Space, entity.space_id, lock=True)
    return await tx.get_row(Entity, entity_id, lock=True), space


def _require_no_mirror(entity: Entity) -> None:
    if entity.kind == EntityKind.COMMITMENT:
        raise invalid("This entity mirrors a commitment. Change or delete the commitment instead.")


async def _require_own(tx: Tx, entity: Entity) -> UUID | None:
    """A shared entity is everyone's who contributed to it. Returns its author, if it has just the one."""
    author_ids = (await tx.scalars(select(Mention.author_id).where(Mention.entity_id == entity.id).distinct())).all()
    for author_id in author_ids:
        await require_changeable(tx, entity.end_user_id, author_id)
    return author_ids[0] if len(author_ids) == 1 else None


async def _writer_for(tx: Tx, space: Space, entity: Entity, author_id: UUID | None = None) -> tuple[GraphWriter, Known]:
    writer = GraphWriter(tx, space, author_id, AliasOrigin.GIVEN)
    await writer.resolve([entity.id])
    return writer, writer.known[entity.id]


async def _give(writer: GraphWriter, entity: Known, name: str | None, aliases: Sequence[NewAlias]) -> None:
    await writer.read_mentions(())
    spelled = collect_aliases([*([NewAlias(name)] if name else []), *aliases], entity.kind, AliasOrigin.GIVEN)
    name_id = writer.rest(entity, spelled[0], writer.mention(entity, None, spelled))
    await writer.save()
    if name:  # with its text, as the new name may differ from the old only in case or accents
        await writer.tx.execute(update(Alias).where(Alias.id == name_id).values(text=spelled[0].text, chosen_at=now()))


async def _mention_ids(tx: Tx, entity_ids: Collection[UUID]) -> Sequence[UUID]:
    return (await tx.scalars(select(Mention.id).where(among(Mention.entity_id, entity_ids)))).all()


async def _get_aliases(tx: Tx, entity: Entity, alias_ids: Collection[UUID]) -> list[Alias]:
    found = [alias for alias in await tx.list_rows(Alias, list(alias_ids)) if alias.entity_id == entity.id]
    if len(found) < len(set(alias_ids)):
        raise not_found("alias of this entity")
    return found

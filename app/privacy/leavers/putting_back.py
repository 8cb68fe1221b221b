"""Undoing a handover, by moving back the rows that are still there.

The team may have built on them meanwhile. A fact that someone else has also said stays with the team, an entity that
both sides mention becomes two, and what links a returning fact to one that stays is dropped.
"""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import ColumnElement, and_, delete, false, func, or_, select, update

from app.connectors.sync.models import SyncEvent
from app.core import fence
from app.core.audit_trail import AuditAction, record
from app.core.context import Context
from app.core.database import Tx, among
from app.core.errors import invalid
from app.core.ledger.changes import lasting
from app.core.ledger.models import LedgerEntry
from app.core.registry import Store
from app.knowledge.graph.models import AliasOrigin, Entity, EntityKind, Mention
from app.knowledge.graph.moving import move_mentions
from app.knowledge.graph.writer import GraphWriter
from app.memory import history
from app.memory.models import FactSource, Memory, Space, Supersession
from app.memory.moving import all_shareable, move_rows
from app.memory.spaces import open_space
from app.privacy.erasure.service import close_fence
from app.privacy.leavers.leaving import counts_of, over_members, subject_claim
from app.privacy.leavers.models import Handover
from app.privacy.leavers.personal import personal_place
from app.privacy.models import Receipt, ReceiptKind
from app.privacy.receipts import chain
from app.tenancy.models import Member


async def can_put_back(ctx: Context, receipt_id: UUID) -> bool:
    async with over_members(ctx).read() as tx:
        return await tx.scalar(select(Handover.id).filter_by(receipt_id=receipt_id)) is not None


async def put_back(ctx: Context, receipt_id: UUID) -> Receipt:
    ctx = over_members(ctx)
    async with ctx.write(fence.try_erasing) as tx:
        await close_fence(tx)
        if (await tx.get_row(Receipt, receipt_id)).kind == ReceiptKind.ERASURE:
            raise invalid("An erasure cannot be undone.")
        if not (handover := await _take_handover(tx, receipt_id)):
            raise invalid("There is nothing to put back: that has been done, or the member has been erased since.")
        member_id, moved = handover.end_user_id, await _undo(tx, handover)
        told = {
            "putBack": Receipt.format_id(receipt_id),
            "moved": counts_of(moved),
            "memoriesNotReturned": len(handover.memory_ids) - moved.get(Memory.__store__, 0),
        }
        statement = {"subject": subject_claim(tx, member_id), "leaver": told}
        receipt = await chain.issue(ctx, tx, ReceiptKind.HANDOVER, statement)
        await _handover_put_back.note(tx, receipt_id=receipt_id)
        targets = (Member.format_id(member_id), *map(Receipt.format_id, (receipt_id, receipt.id)))
        await record(tx, AuditAction.HANDOVER_PUT_BACK, *targets)
    return receipt


@lasting("handover_put_back")
async def _handover_put_back(tx: Tx, entry: LedgerEntry) -> None:
    if handover := await _take_handover(tx, UUID(entry.facts["receipt_id"])):
        await _undo(tx, handover)


async def _take_handover(tx: Tx, receipt_id: UUID) -> Handover | None:
    return await tx.scalar(delete(Handover).filter_by(receipt_id=receipt_id).returning(Handover))


async def _undo(tx: Tx, handover: Handover) -> dict[Store, int]:
    member_id = handover.end_user_id
    await tx.execute(update(Member).where(Member.id == member_id).values(removed_at=None))
    said_by_others = select(FactSource.id).where(
        FactSource.memory_id == Memory.id, FactSource.author_id.is_distinct_from(member_id)
    )
    memories = select(Memory.id, Memory.space_id).where(among(Memory.id, handover.memory_ids), ~said_by_others.exists())
    memory_spaces = dict((await tx.execute(memories)).all())
    theirs = among(Mention.fact_id, memory_spaces) | among(Mention.id, handover.mention_ids)
    mention_spaces = dict((await tx.execute(select(Mention.id, Mention.space_id).where(theirs))).all())
    # They are all in one space: the one that they were handed to, or the organization's if that team was deleted.
    if not (space_id := next(iter((memory_spaces | mention_spaces).values()), None)):
        return {}
    await _split_entities(tx, space_id, list(mention_spaces))
    await _cut_history(tx, space_id, list(memory_spaces))
    entity_ids = await tx.scalars(select(Mention.entity_id).where(among(Mention.id, mention_spaces)))
    older = select(Supersession.id).where(among(Supersession.older_id, memory_spaces))
    synced = select(Memory.sync_event_id).where(among(Memory.id, memory_spaces))
    taught = select(FactSource.sync_event_id).where(among(FactSource.memory_id, memory_spaces))
    returning = {
        Memory.__store__: list(memory_spaces),
        SyncEvent.__store__: list(filter(None, await tx.scalars(synced.union(taught)))),
        Mention.__store__: list(mention_spaces),
        Entity.__store__: entity_ids.all(),
        Supersession.__store__: (await tx.scalars(older)).all(),
    }
    rows = await _with_derived(tx, space_id, returning)
    source = await tx.get_row(Space, space_id, lock=True)
    return await move_rows(tx, source, await open_space(tx, await personal_place(tx, member_id)), rows)


async def _split_entities(tx: Tx, space_id: UUID, mention_ids: Sequence[UUID]) -> None:
    """The team keeps the entity, with its id, and the returning mentions get a new one."""
    is_returning = among(Mention.id, mention_ids)
    mixed = (
        select(Entity.kind, func.array_agg(Mention.id).filter(is_returning))
        .join_from(Entity, Mention)
        .where(Entity.space_id == space_id)
        .group_by(Entity.org_id, Entity.id)
        .having(func.bool_or(is_returning), ~func.bool_and(is_returning))
    )
    for kind, returning in await tx.execute(mixed):
        writer = await GraphWriter.open(tx, space_id, None, AliasOrigin.GIVEN)
        await move_mentions(writer, returning, writer.create(EntityKind(kind)))


async def _cut_history(tx: Tx, space_id: UUID, memory_ids: Sequence[UUID]) -> None:
    """A fact that was ended by one on the other side is current again."""
    across = among(Supersession.older_id, memory_ids) != among(Supersession.newer_id, memory_ids)
    cut = delete(Supersession).where(Supersession.space_id == space_id, across)
    await history.settle(tx, await tx.scalars(cut.returning(Supersession.older_id)))


async def _with_derived(
    tx: Tx, space_id: UUID, returning: dict[Store, Sequence[UUID]]
) -> dict[Store, ColumnElement[bool]]:
    """A row follows its sources in the space. One whose sources are parting is deleted."""
    shareable = all_shareable()
    for store in shareable:
        if store not in returning:
            columns = [(column, returning.get(source, ())) for column, source in store.sources if source in shareable]
            some = and_(store.table.c.space_id == space_id, or_(false(), *(among(*each) for each in columns)))
            stays = or_(false(), *(~among(*each) & each[0].is_not(None) for each in columns))
            await tx.execute(delete(store.table).where(some, stays))
            returning[store] = (await tx.scalars(select(store.table.c.id).where(some))).all()
    return {store: among(store.table.c.id, returning[store]) for store in shareable}

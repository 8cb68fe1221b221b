"""Embedding memories after they are saved.

A space has one job at a time, which works through its backlog a slice at a go. Small backlogs have a lane of their
own, so a bulk write never stands in front of someone's single message.
"""

import asyncio
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from pgvector import HalfVector
from sqlalchemy import bindparam, case, func, null, or_, select, update

from app.core.context import Context
from app.core.database import Tx, among
from app.core.errors import AppError, ErrorCode
from app.core.jobs import chore, job
from app.core.prepared import Prepared
from app.inference.gateway import Embedder, Gateway, Origin
from app.memory.models import Memory, Space
from app.memory.ranking import embedding_text

SLICE = 64
SLICES_PER_TURN = 8
LINGER_SECONDS = 0.02

_SPACE = Prepared(select(Space.__table__).where(Space.id == bindparam("space")))
_WAITING = Prepared(
    select(Memory.id, Memory.version, Memory.text, Memory.speaker)
    .where(
        Memory.space_id == bindparam("space"),
        Memory.version > bindparam("after"),
        Memory.embedding_model.is_distinct_from(bindparam("model")),
    )
    .order_by(Memory.version)
    .limit(SLICE)
)
_SAME_MODEL = (Space.id == bindparam("space"), Space.embedding_model == bindparam("model"))
_ADVANCE = Prepared(
    update(Space)
    .where(*_SAME_MODEL)
    .values(
        version=Space.version + bindparam("changed"),
        # A duplicate of this job may have closed the backlog already.
        backlog_after=case(
            (Space.backlog_after.is_(None), null()), else_=bindparam("through", type_=Space.version.type)
        ),
    )
    .returning(Space.version)
)
_STORE = Prepared(
    update(Memory)
    .where(Memory.id == bindparam("memory"), Memory.version == bindparam("seen"))
    .values(
        version=bindparam("version"),
        embedding_model=bindparam("embedding_model"),
        vectors=bindparam("vectors"),
        written_xid=Memory.__table__.c.written_xid,  # no content changes, so an erasure need not look again
    )
)
_CLOSE = Prepared(
    update(Space)
    .where(*_SAME_MODEL, Space.version == bindparam("seen"))
    .values(backlog_after=null())
    .returning(Space.id)
)


async def schedule_embedding(tx: Tx, space_id: UUID, *, waiting: int) -> None:
    await (embed_few if waiting < SLICE else embed_many).enqueue(tx, space_id)


@job("embed_few")
async def embed_few(ctx: Context, space_id: UUID) -> None:
    while (done := await _embed_slice(ctx, space_id)) is not None:
        if done == SLICE:
            await _requeue(ctx, space_id)
            return
        await asyncio.sleep(LINGER_SECONDS)  # lets a stream of single writes share one job


@job("embed_many", at_once=8)
async def embed_many(ctx: Context, space_id: UUID) -> None:
    for _ in range(SLICES_PER_TURN):
        if await _embed_slice(ctx, space_id) is None:
            return
    await _requeue(ctx, space_id)


async def _requeue(ctx: Context, space_id: UUID) -> None:
    async with ctx.write() as tx:
        await embed_many.enqueue(tx, space_id)


@chore("reembed")
async def reembed(ctx: Context) -> None:
    """Start over in each space whose vectors are not from the organization's current model."""
    async with ctx.write() as tx:
        if embedder := await ctx.use(Gateway).find_embedder(ctx, tx):
            stale = select(Space.id).where(Space.embedding_model.is_distinct_from(embedder.model))
            if space_ids := (await tx.scalars(stale)).all():
                await _switch_model(tx, space_ids, embedder)
                await embed_many.enqueue(tx, *space_ids)


async def count_progress(ctx: Context) -> tuple[int, int]:
    """How many memories the caller reaches, and how many of them have no vector from the current model."""
    ctx.caller.require_end_user_access()
    async with ctx.read() as tx:
        embedder = await ctx.use(Gateway).find_embedder(ctx, tx)
        total = int(await tx.scalar(select(func.sum(Space.size))) or 0)
        if embedder is None:
            return total, total
        behind = or_(Space.backlog_after.is_not(None), Space.embedding_model.is_distinct_from(embedder.model))
        waiting = (
            select(func.count())
            .join_from(Space, Memory)
            .where(behind, Memory.embedding_model.is_distinct_from(embedder.model))
        )
        return total, await tx.scalar(waiting) or 0


async def _switch_model(tx: Tx, space_ids: Sequence[UUID], embedder: Embedder | None) -> None:
    """With no embedder the backlog is closed, and `reembed` opens it again once there is one."""
    values = {"embedding_model": embedder and embedder.model, "backlog_after": embedder and 0}
    await tx.execute(update(Space).where(among(Space.id, space_ids)).values(values))


async def _embed_slice(ctx: Context, space_id: UUID) -> int | None:
    """Return how many memories it took on, or None when the backlog is gone."""
    async with ctx.write() as tx:
        space = await _SPACE.first(tx, space=space_id)
        if space is None or space.backlog_after is None:
            return None
        embedder = await ctx.use(Gateway).find_embedder(ctx, tx)
        if embedder is None:
            await _switch_model(tx, [space_id], None)
            return None
        after = space.backlog_after
        if embedder.model != space.embedding_model:
            await _switch_model(tx, [space_id], embedder)
            after = 0
        waiting = await _WAITING.all(tx, space=space_id, after=after, model=embedder.model)
        if not waiting:
            return None if await _CLOSE.first(tx, space=space_id, model=embedder.model, seen=space.version) else 0

    texts = [embedding_text(memory.text, memory.speaker) for memory in waiting]
    vectors = await embedder.working_for(Origin.of(space)).embed_documents(texts)
    async with ctx.write() as tx:
        await _store(tx, space_id, embedder.model, waiting, vectors)
    if all(chunks is None for chunks in vectors):
        raise AppError(ErrorCode.PROVIDER_FAILED, "The embedding model rejected every text.")
    return len(waiting)


async def _store(tx: Tx, space_id: UUID, model: str, memories: Sequence[Any], vectors: Sequence[Any]) -> None:
    """Each memory takes a new version. For one that failed, that is a place at the back of the backlog."""
    space = await _ADVANCE.first(tx, space=space_id, model=model, changed=len(memories), through=memories[-1].version)
    if space is None:  # erased, or moved to another model, meanwhile
        return
    rows = (
        {
            "memory": memory.id,
            "seen": memory.version,
            "version": version,
            "embedding_model": None if chunks is None else model,
            "vectors": None if chunks is None else [HalfVector(chunk) for chunk in chunks],
        }
        for version, (memory, chunks) in enumerate(
            zip(memories, vectors, strict=True), space.version - len(memories) + 1
        )
    )
    await _STORE.run_many(tx, rows)

"""Embedding memories, and whatever else a space holds, after they are saved.

Each space has a backlog, which a job works through a slice at a time. After a small write the writer's own process
embeds it at once, and the job only checks a moment later. So a bulk write never stands in front of a single message.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from itertools import chain
from typing import Any, NamedTuple
from uuid import UUID
from weakref import WeakValueDictionary

from pgvector import HalfVector
from sqlalchemy import ColumnElement, Select, bindparam, case, func, null, or_, select, update

from app.core.background import Background
from app.core.context import Context, Runtime
from app.core.database import Tx, among
from app.core.errors import AppError, ErrorCode
from app.core.logs import log
from app.core.models import TenantRow, now
from app.core.prepared import Prepared
from app.core.queue.chores import chore
from app.core.queue.jobs import job
from app.inference.gateway import Embedder, Gateway, Origin
from app.inference.jobs import model_setup
from app.memory.models import Memory, Space
from app.memory.ranking import embedding_text
from app.tenancy.models import Organization

SLICE = 64
SLICES_PER_TURN = 8
LINGER_SECONDS = 0.02
"""Lets a stream of single writes share a slice."""
CHECK_AFTER = timedelta(seconds=1)
MOST_FAILURES = 8
"""Of the job, in a row, before it gives up on texts that the model rejects. That takes two or three minutes."""
TRY_AGAIN_AFTER = timedelta(days=1)
"""For texts that were given up. A model that is short of memory rejects texts that it takes on another day."""

_LOCK = Prepared(select(Space.__table__).where(Space.id == bindparam("space")).with_for_update(key_share=True))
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
_CLOSE = Prepared(update(Space).where(Space.id == bindparam("space")).values(backlog_after=null()))

_asked_again: dict[UUID, bool] = {}
"""The spaces that this process is about to embed, and whether each was written to since it last looked."""
_filling: list[UUID] = []
"""The spaces into which this process is writing in bulk."""
_turns: WeakValueDictionary[UUID, asyncio.Lock] = WeakValueDictionary()


class _SourceDeleted(Exception):
    pass


class Embedded:
    """A table in the backlog. Its rows have `space_id`, `embedding_model`, `vectors` and a `version` of the space's."""

    def __init__(self, model: type[TenantRow], content: Sequence[Any], text_of: Callable[..., str]) -> None:
        columns = model.__table__.c
        self.model = model
        self._text_of = text_of
        self._waiting = Prepared(
            select(columns.id, columns.version, *content)
            .where(
                columns.space_id == bindparam("space"),
                columns.version > bindparam("after"),
                columns.embedding_model.is_distinct_from(bindparam("model")),
            )
            .order_by(columns.version)
            .limit(SLICE)
        )
        self.store = Prepared(
            update(model)
            .where(columns.id == bindparam("row"), columns.version == bindparam("seen"))
            .values(
                version=bindparam("version"),
                embedding_model=bindparam("embedding_model"),
                vectors=bindparam("vectors"),
                written_xid=columns.written_xid,  # no content changes, so an erasure need not look again
            )
        )

    async def list_waiting(self, tx: Tx, space_id: UUID, after: int, model: str) -> list["_Waiting"]:
        rows = await self._waiting.all(tx, space=space_id, after=after, model=model)
        return [_Waiting(version, row_id, self._text_of(*content), self) for row_id, version, *content in rows]


class _Waiting(NamedTuple):
    version: int
    id: UUID
    text: str
    table: Embedded


EMBEDDED = [Embedded(Memory, [Memory.text, Memory.speaker], embedding_text)]
"""The folders above this one add theirs."""


async def schedule_embedding(tx: Tx, space: Space, *, written: int) -> None:
    is_small = written < SLICE
    if space.backlog_after is None:
        await embed_backlog.enqueue(tx, space.id, delay=CHECK_AFTER if is_small else timedelta())
    if is_small:
        tx.after_commit.append(partial(_ask, space.id))


@contextmanager
def embedding_afterwards(space_id: UUID) -> Iterator[None]:
    """Around a long bulk write. Embedding cannot keep up with one, and would only slow it."""
    _filling.append(space_id)
    try:
        yield
    finally:
        _filling.remove(space_id)


def _ask(space_id: UUID, ctx: Context) -> None:
    if space_id not in _asked_again:
        ctx.use(Background).start(_embed_soon(Context(ctx.runtime, ctx.caller), space_id))
    _asked_again[space_id] = True


async def _embed_soon(ctx: Context, space_id: UUID) -> None:
    try:
        while _asked_again[space_id]:
            await asyncio.sleep(LINGER_SECONDS)
            _asked_again[space_id] = False
            if await _embed_slice(ctx, space_id, may_close=False) == SLICE:
                return  # more than a few are waiting, which is the job's work
    except AppError:
        pass  # the job will try again
    finally:
        del _asked_again[space_id]


@job("embed_backlog", at_once=32, share=4)
async def embed_backlog(ctx: Context, space_id: UUID) -> None:
    can_wait, was_short = space_id in _filling, False
    for _ in range(SLICES_PER_TURN):
        if can_wait:
            break
        if (done := await _embed_slice(ctx, space_id, may_close=True)) is None:
            return
        # Two short slices running are a trickle of small writes, which their writers embed.
        can_wait, was_short = was_short and done < SLICE, done < SLICE
    async with ctx.write() as tx:
        # Behind the other spaces that wait.
        await embed_backlog.enqueue(tx, space_id, delay=CHECK_AFTER if can_wait else timedelta())


def _is_due_again() -> ColumnElement[bool]:
    return (Space.given_up_at <= now() - TRY_AGAIN_AFTER) & Space.backlog_after.is_(None)


def _behind_the_model(runtime: Runtime) -> list[Select[UUID]]:
    """A new binding or policy queues the chore by itself. A provider's model has a name that SQL cannot work out."""
    gateway, spaces = runtime.use(Gateway), select(Space.org_id)
    found = [spaces.where(Space.embedding_model.is_(None) | _is_due_again())]
    if gateway.local and gateway.platform.embeds_in_process:
        unbound = spaces.join(Organization, Organization.org_id == Space.org_id).where(~Organization.binds_embedder)
        found.append(unbound.where(Space.embedding_model != gateway.local.model))
    return found


@chore("reembed", _behind_the_model, setup=model_setup)
async def reembed(ctx: Context) -> None:
    """Start over in each space whose vectors are not from the organization's current model, or which gave some up."""
    async with ctx.write() as tx:
        if embedder := await ctx.use(Gateway).find_embedder(ctx, tx):
            stale = select(Space.id).where(Space.embedding_model.is_distinct_from(embedder.model) | _is_due_again())
            if space_ids := (await tx.scalars(stale.with_for_update(key_share=True))).all():
                await _switch_model(tx, space_ids, embedder)
                await embed_backlog.enqueue(tx, *space_ids)


async def count_progress(ctx: Context) -> tuple[int, int]:
    """How many memories the caller reaches, and how many of them have no vector from the current model."""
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
    values = {"embedding_model": embedder and embedder.model, "backlog_after": embedder and 0, "given_up_at": None}
    await tx.execute(update(Space).where(among(Space.id, space_ids)).values(values))


async def _embed_slice(ctx: Context, space_id: UUID, *, may_close: bool) -> int | None:
    """Return how many rows it took on, or None when there are none. Only the job may close the backlog."""
    async with _turns.setdefault(space_id, asyncio.Lock()):
        async with ctx.write() as tx:
            embedder, waiting = await _next_slice(ctx, tx, space_id, may_close=may_close)
        if not (embedder and waiting):
            return None
        ctx.before_sending = partial(_require_all, waiting)
        try:
            vectors = await embedder.embed_documents(
                [each.text for each in waiting], record_ids=[each.id for each in waiting]
            )
        except _SourceDeleted:
            return 0
        is_rejected = all(chunks is None for chunks in vectors)
        async with ctx.write() as tx:
            if is_rejected and ctx.failures >= MOST_FAILURES:
                await _ADVANCE.all(tx, space=space_id, model=embedder.model, changed=0, through=waiting[-1].version)
                await tx.execute(update(Space).filter_by(id=space_id, given_up_at=None).values(given_up_at=now()))
                return len(waiting)  # words still find them
            await _store(tx, space_id, embedder.model, waiting, vectors)
    if is_rejected:
        record_ids = [each.table.model.format_id(each.id) for each in waiting]
        log.warning("The embedding model rejected every text", record_ids=record_ids)
        raise AppError(ErrorCode.PROVIDER_FAILED, "The embedding model rejected every text.")
    return len(waiting)


async def _next_slice(
    ctx: Context, tx: Tx, space_id: UUID, *, may_close: bool
) -> tuple[Embedder | None, list[_Waiting]]:
    space = await _LOCK.first(tx, space=space_id)
    if space is None or space.backlog_after is None:
        return None, []
    embedder, after = await ctx.use(Gateway).find_embedder(ctx, tx), space.backlog_after
    if embedder is None or embedder.model != space.embedding_model:
        await _switch_model(tx, [space_id], embedder)
        after = 0
    found = [await table.list_waiting(tx, space_id, after, embedder.model) for table in EMBEDDED] if embedder else []
    waiting = sorted(chain(*found))[:SLICE]
    if may_close and not waiting:
        await _CLOSE.all(tx, space=space_id)
    return embedder and embedder.working_for(Origin.of(space)), waiting


async def _require_all(waiting: Sequence[_Waiting], tx: Tx) -> None:
    for table in EMBEDDED:
        ids = [each.id for each in waiting if each.table is table]
        if len(await tx.existing(table.model, ids)) < len(ids):
            raise _SourceDeleted


async def _store(tx: Tx, space_id: UUID, model: str, waiting: Sequence[_Waiting], vectors: Sequence[Any]) -> None:
    """Each row takes a new version. For one that failed, that is a place at the back of the backlog."""
    space = await _ADVANCE.first(tx, space=space_id, model=model, changed=len(waiting), through=waiting[-1].version)
    if space is None:  # erased, or moved to another model, meanwhile
        return
    numbered = list(enumerate(zip(waiting, vectors, strict=True), space.version - len(waiting) + 1))
    for table in EMBEDDED:
        rows = (
            {
                "row": each.id,
                "seen": each.version,
                "version": version,
                "embedding_model": None if chunks is None else model,
                "vectors": None if chunks is None else [HalfVector(chunk) for chunk in chunks],
            }
            for version, (each, chunks) in numbered
            if each.table is table
        )
        await table.store.run_many(tx, rows)

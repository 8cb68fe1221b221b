"""Finding the memories that answer a question: embed it, rank the space's index, and open the best rows."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, Uuid, bindparam, func, select, true
from sqlalchemy.dialects.postgresql import ARRAY

from app.core.context import Context
from app.core.database import Tx
from app.core.errors import AppError
from app.core.logs import log
from app.core.models import now
from app.core.prepared import Prepared, any_of
from app.inference.gateway import Embedder, Gateway, Origin
from app.inference.local import LocalEmbedder
from app.inference.transmissions import stand_in_id
from app.memory.candidates import count_pending, index_candidates, is_embedded
from app.memory.echoes import find_echoes
from app.memory.filters import MemoryFilter
from app.memory.history import PRESENT
from app.memory.index_cache import GuardedIndex, IndexCache, list_positions, search
from app.memory.models import Memory, Space
from app.memory.ranking import SPAN, Question, Ranked, Signal, rank, span_positions
from app.memory.ranking.arrays import Ints
from app.memory.spaces import list_spaces
from app.tenancy.scope import Scope, find_end_user_id, resolve_scope

QUERY_END_CHARACTERS = 2_000
"""Of a long query only the two ends are read, which is where its point usually is."""

_SHOWN = ("id", "position", "kind", "text", "speaker", "tags", "meta", "source_message_id", "author_id", "space_id")
_TIMES = ("occurred_at", "created_at", "updated_at", "valid_from", "valid_to", "retired_at")
_READ = select(*Memory.__table__.c[*_SHOWN, *_TIMES, "file_id", "page", "learned", "superseded_by_id"])
_PLACES = (
    func.unnest(bindparam("spaces", type_=ARRAY(Uuid)), bindparam("positions", type_=ARRAY(BigInteger)))
    .table_valued("space_id", "position")
    .render_derived()
)
# As an ordered range, because a plan that is made while the table is small takes any index for a plain equality.
_AT_PLACE = (
    _READ.where(Memory.space_id == _PLACES.c.space_id, Memory.position.between(_PLACES.c.position, _PLACES.c.position))
    .order_by(Memory.position)
    .limit(1)
    .lateral()
)
_ROWS = Prepared(select(_AT_PLACE).select_from(_PLACES.join(_AT_PLACE, true())))
_BY_ID = Prepared(_READ.where(Memory.id == any_of("ids")))
_UNFILTERED = MemoryFilter()


class RecallMode(StrEnum):
    HYBRID = "HYBRID"
    TEXT = "TEXT"


@dataclass(frozen=True, slots=True)
class Hit:
    memory: Memory
    score: float
    signals: Mapping[Signal, float]


@dataclass(frozen=True, slots=True)
class Recalled:
    hits: Sequence[Hit]
    mode: RecallMode
    pending: int
    origin: Origin


async def recall(
    ctx: Context, scope: Scope, query: str, *, limit: int, only: MemoryFilter = _UNFILTERED, run_id: UUID | None = None
) -> Recalled:
    ctx.limits.check_text("query", query)
    ctx.limits.check_limit(limit)
    if len(query) > 2 * QUERY_END_CHARACTERS:
        query = f"{query[:QUERY_END_CHARACTERS]} {query[-QUERY_END_CHARACTERS:]}"

    embedder, asker_id = await find_asking_embedder(ctx, scope, run_id)
    embedding = asyncio.ensure_future(embed_question(ctx, embedder, query, asker_id))
    # The longest step gets under way first. Another server is waited for here, with no transaction open.
    await (asyncio.sleep(0) if isinstance(embedder, LocalEmbedder) else embedding)
    async with ctx.read() as tx:
        return await _search(ctx, tx, scope, query, limit, only, embedder.model if embedder else None, embedding)


async def _search(
    ctx: Context,
    tx: Tx,
    scope: Scope,
    query: str,
    limit: int,
    only: MemoryFilter,
    model: str | None,
    embedding: Awaitable[NDArray[np.float32] | None],
) -> Recalled:
    """The question is read, and the indexes are brought up to date, while it is embedded."""
    question = Question.parse(query, now=now(), hash=ctx.caller.keys.hash_term)
    conditions = only.narrowing(tx)
    spaces, origin = await locate(tx, scope)
    cached = await ctx.use(IndexCache).find(tx, spaces, model)
    vector = await embedding

    indexes, pending = [], 0
    for space, index in zip(spaces, cached, strict=True):
        if index is None:
            with ctx.timed("scan"):
                index = GuardedIndex(await index_candidates(tx, space, only.conditions(tx), question, model, vector))
            pending += await count_pending(tx, space, model)
        else:
            pending += 0 if is_embedded(space, model) else index.index.pending
        indexes.append(index)
    allowed = await _allowed(tx, spaces, conditions) if conditions else None
    current_at = now().timestamp() if only.moment == PRESENT else None
    ranking = partial(rank, question=question, vector=vector, among=allowed, current_at=current_at)

    async def find_best(count: int) -> list[Hit]:
        return await _open(tx, spaces, await search(indexes, partial(ranking, limit=count)))

    mode = RecallMode.TEXT if vector is None else RecallMode.HYBRID
    return Recalled(await _without_echoes(tx, find_best, limit, only), mode, pending, origin)


async def _without_echoes(
    tx: Tx, find_best: Callable[[int], Awaitable[list[Hit]]], limit: int, only: MemoryFilter
) -> list[Hit]:
    """The best hits, where a message that only says what its facts do gives its place to the next."""
    asked = limit
    hits = found = await find_best(asked)
    dropped: dict[UUID, Memory] = {}
    while more := await find_echoes(tx, [*(hit.memory for hit in hits), *dropped.values()], only) - dropped.keys():
        dropped |= {hit.memory.id: hit.memory for hit in hits if hit.memory.id in more}
        if len(found) == asked and asked - len(dropped) < limit:
            asked = limit + 2 * len(dropped)
            found = await find_best(asked)
        hits = [hit for hit in found if hit.memory.id not in dropped][:limit]
    return hits


async def _allowed(tx: Tx, spaces: Sequence[Space], conditions: Sequence[ColumnElement[bool]]) -> Ints:
    found = await list_positions(tx, spaces, conditions)
    return span_positions([found.get(space.id, np.empty(0, np.int64)) for space in spaces])


async def locate(tx: Tx, scope: Scope) -> tuple[list[Space], Origin]:
    """The spaces to search, and who is asking. An end user's own space says that with no further statement."""
    place = await resolve_scope(tx, scope, writing=False, for_facts=True)
    spaces = await list_spaces(tx, place)
    end_user_id = next((space.end_user_id for space in spaces if space.end_user_id), place.member_id)
    if place.ref and not end_user_id:
        end_user_id = await find_end_user_id(tx, place)
    return spaces, Origin.of(place, end_user_id=end_user_id)


async def find_asking_embedder(
    ctx: Context, scope: Scope, run_id: UUID | None = None
) -> tuple[Embedder | None, UUID | None]:
    """The embedder for a scope's question, and the id that stands for an asker who is no end user yet."""
    gateway = ctx.use(Gateway)
    embedder: Embedder | None = gateway.local_for(ctx)
    asker_id = None
    if not gateway.embeds_in_process(ctx.caller):
        async with ctx.read() as tx:
            embedder = await gateway.find_embedder(ctx, tx)
            if embedder:
                _, origin = await locate(tx, scope)
                embedder = embedder.working_for(replace(origin, run_id=run_id))
                if not origin.end_user_id and origin.client_id and (ref := scope.ref or ctx.caller.pinned_ref):
                    asker_id = stand_in_id(ctx.caller, origin.client_id, ref)
    return embedder, asker_id


async def embed_question(
    ctx: Context, embedder: Embedder | None, text: str, asker_id: UUID | None
) -> NDArray[np.float32] | None:
    try:
        with ctx.timed("embed"):
            return await embedder.embed_query(text, asker_id=asker_id) if embedder else None
    except AppError as error:
        log.warning("Recall fell back to text search", code=error.code)
        return None


async def _open(tx: Tx, spaces: Sequence[Space], ranked: Sequence[Ranked]) -> list[Hit]:
    """Text always comes from the database, as the caller, so what was deleted a moment ago is never returned."""
    places = [(spaces[each.position // SPAN].id, each.position % SPAN) for each in ranked]
    rows = await _ROWS.all(tx, spaces=[at[0] for at in places], positions=[at[1] for at in places]) if places else []
    owners = {space.id: space.end_user_id for space in spaces if space.client_id != tx.caller.members_client_id}
    tx.end_users_read.update(filter(None, (owners[row.space_id] or row.author_id for row in rows if owners)))
    found = {(row.space_id, row.position): row for row in rows}
    return [Hit(found[at], each.score, each.signals) for at, each in zip(places, ranked, strict=True) if at in found]


async def list_memories(tx: Tx, ids: Sequence[UUID]) -> list[Memory]:
    """Those of an earlier recall's memories that still exist."""
    return await _BY_ID.all(tx, ids=ids) if ids else []

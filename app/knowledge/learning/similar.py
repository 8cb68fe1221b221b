"""Finding the known facts that a new one may repeat or contradict."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Select, or_, select

from app.core.context import Context
from app.core.database import Tx, among
from app.core.errors import AppError
from app.inference.gateway import Gateway, Origin
from app.knowledge.learning.grounding import Fact, stems
from app.knowledge.learning.models import Exchange
from app.knowledge.learning.sending import Shown
from app.memory.candidates import distance_to
from app.memory.history import PRESENT
from app.memory.models import FactSource, Memory, MemoryKind

NEAREST = 5
LEAST_COSINE = 0.2
"""Low, as "lives in Dunmere" is not very near "moved to Askholt", and a miss costs more than a needless call."""
UNEMBEDDED = 100
"""How many of the newest facts are compared here because they have no vector yet."""


@dataclass(frozen=True)
class Known:
    id: UUID
    text: str = field(compare=False)
    since: datetime = field(compare=False)
    author_id: UUID | None = field(compare=False)


Similar = list[Known | int]
"""Stored facts, and the places of new ones that the same exchange said earlier."""


async def find_similar(ctx: Context, exchange: Exchange, facts: Sequence[Fact], shown: Shown) -> list[Similar]:
    """For each fact, nearest first."""
    of_space = select(*Memory.__table__.c["id", "text", "valid_from", "author_id"]).where(
        Memory.space_id == exchange.space_id, Memory.kind == MemoryKind.FACT
    )
    current = of_space.where(*PRESENT.conditions())
    newest = current.order_by(Memory.position.desc()).limit(UNEMBEDDED)
    async with ctx.read() as tx:
        embedder = await ctx.use(Gateway).find_embedder(ctx, tx)
        lacking = newest.where(Memory.embedding_model.is_distinct_from(embedder.model)) if embedder else newest
        loose = await _read(tx, lacking)
        # What these lines taught before counts even if it is history by now, or learning again would bring it back.
        taught = await _read(tx, of_space.where(Memory.id.in_(_taught_by(facts))).limit(UNEMBEDDED))
    loose = list(dict.fromkeys(loose + taught))

    vectors: dict[int, NDArray[np.float32]] = {}
    texts = [fact.text for fact in facts]
    if embedder:
        ctx.before_sending = shown.with_facts(known.id for known in loose).require
        row_ids = [fact.source.row.id for fact in facts] + [known.id for known in loose]
        with suppress(AppError):
            embedder = embedder.working_for(Origin.of(exchange))
            chunks = await embedder.embed_documents(texts + [known.text for known in loose], record_ids=row_ids)
            vectors = {place: each[0] for place, each in enumerate(chunks) if each is not None}
        if not vectors.keys() >= set(range(len(facts))):  # words will have to do
            async with ctx.read() as tx:
                loose = list(dict.fromkeys(loose + await _read(tx, newest)))

    closeness = partial(_closeness, [*map(stems, texts), *(stems(known.text) for known in loose)], vectors)
    found = []
    async with ctx.read() as tx:
        for place, fact in enumerate(facts):
            scores: dict[Known | int, float] = {
                known: closeness(place, at) for at, known in enumerate(loose, len(facts))
            }
            scores |= {at: closeness(place, at) for at in range(place) if facts[at].source is not fact.source}
            if embedder and (vector := vectors.get(place)) is not None:
                scores |= await _nearest(tx, current.where(Memory.embedding_model == embedder.model), vector)
            near = [each for each in scores if scores[each] >= LEAST_COSINE]
            found.append(sorted(near, key=scores.__getitem__, reverse=True)[:NEAREST])
    return found


def _taught_by(facts: Sequence[Fact]) -> Select[UUID]:
    passages = [fact.source.passage for fact in facts if fact.source.passage]
    from_files = among(FactSource.file_id, (each.file_id for each in passages if each.file_id))
    from_messages = among(FactSource.message_id, (fact.source.row.id for fact in facts))
    ended = select(FactSource.memory_id).join(Memory).where(Memory.valid_to.is_not(None))
    return ended.where(or_(from_messages, from_files))


def _closeness(words: list[set[str]], vectors: dict[int, NDArray[np.float32]], a: int, b: int) -> float:
    """With no vectors nothing is ruled out, since facts that share no word may still conflict."""
    if a in vectors and b in vectors:
        return float(vectors[a] @ vectors[b])
    return LEAST_COSINE + (1 - LEAST_COSINE) * len(words[a] & words[b]) / (len(words[a] | words[b]) or 1)


async def _read(tx: Tx, query: Select[*tuple[Any, ...]]) -> list[Known]:
    return [Known(*row) for row in await tx.execute(query)]


async def _nearest(tx: Tx, query: Select[*tuple[Any, ...]], vector: NDArray[np.float32]) -> dict[Known | int, float]:
    distance = distance_to(vector).label("distance")
    rows = await tx.execute(query.add_columns(distance).order_by(distance).limit(NEAREST))
    return {Known(*row[:-1]): -row.distance for row in rows}

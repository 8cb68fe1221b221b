"""For a space too large to cache: Postgres scans it for the likeliest memories, and only those are ranked."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pgvector import HalfVector
from sqlalchemy import BigInteger, ColumnElement, Float, Integer, any_, func, literal, select, union
from sqlalchemy.dialects.postgresql import ARRAY

from app.core.database import Tx
from app.memory.index_cache import ENTRIES, entry_of
from app.memory.models import HalfVec, Memory, Space
from app.memory.ranking import Question, SpaceIndex

CANDIDATES = 200
NEIGHBOURS = 2


def distance_to(vector: NDArray[np.float32]) -> ColumnElement[float]:
    """The cosine of a memory's nearest chunk, negated."""
    chunk = func.unnest(Memory.vectors).column_valued("chunk")
    return select(
        func.min(chunk.op("<#>", return_type=Float)(literal(HalfVector(vector), HalfVec())))
    ).scalar_subquery()


async def index_candidates(
    tx: Tx,
    space: Space,
    conditions: Sequence[ColumnElement[bool]],
    question: Question,
    model: str | None,
    vector: NDArray[np.float32] | None,
) -> SpaceIndex:
    allowed = select(Memory.position).where(Memory.space_id == space.id, *conditions).limit(CANDIDATES)
    asked = literal(list(question.terms), ARRAY(Integer))
    term = func.unnest(Memory.terms).column_valued("term")
    shared_terms = select(func.count(term.distinct())).where(term == any_(asked)).scalar_subquery()
    sources = [allowed.where(Memory.terms.overlap(asked)).order_by(shared_terms.desc(), Memory.position.desc())]
    if vector is not None:
        sources.append(allowed.where(Memory.embedding_model == model).order_by(distance_to(vector)))
    # With what was stored around them, or two far-apart messages would be taken for neighbours.
    found = await tx.scalars(union(*sources))
    around = {position + step for position in found for step in range(-NEIGHBOURS, NEIGHBOURS + 1)}
    query = ENTRIES.where(
        Memory.space_id == space.id, Memory.position == any_(literal(list(around), ARRAY(BigInteger))), *conditions
    )
    index = SpaceIndex()
    index.put([entry_of(row) for row in await tx.execute(query, {"model": model})])
    return index


def is_embedded(space: Space, model: str | None) -> bool:
    """Then nothing waits, though the model may have rejected some texts for good."""
    return model is not None and model == space.embedding_model and space.backlog_after is None


async def count_pending(tx: Tx, space: Space, model: str | None) -> int:
    query = select(func.count()).where(Memory.space_id == space.id)
    if model is not None:
        query = query.where(Memory.embedding_model.is_distinct_from(model))
        if model == space.embedding_model:
            query = query.where(
                Memory.version > (space.version if space.backlog_after is None else space.backlog_after)
            )
    return await tx.scalar(query) or 0

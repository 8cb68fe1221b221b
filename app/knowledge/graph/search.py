"""Finding entities by name and by meaning. A space's names are few, so Postgres scores them all."""

from pgvector import HalfVector
from sqlalchemy import ARRAY, ColumnElement, Float, Integer, any_, case, func, literal, select

from app.core.context import Context
from app.core.database import among
from app.knowledge.graph.aliases import hash_alias, hash_words
from app.knowledge.graph.listings import select_entities
from app.knowledge.graph.models import Alias, Entity, EntityKind
from app.memory.history import Moment
from app.memory.models import HalfVec
from app.memory.recall import embed_question, find_asking_embedder
from app.memory.spaces import list_space_ids
from app.tenancy.scope import Scope

EXACT_SCORE = 3
"""More than shared words and meaning can add up to."""


async def search_entities(
    ctx: Context, scope: Scope, query: str, moment: Moment, *, kind: EntityKind | None, limit: int
) -> list[tuple[Entity, float]]:
    """Best first. Each has the score of its best alias."""
    ctx.limits.check_label("query", query)
    ctx.limits.check_limit(limit)
    embedder, asker_id = await find_asking_embedder(ctx, scope)
    vector = await embed_question(ctx, embedder, query, asker_id)

    keys = ctx.caller.keys
    score = case((Alias.text_hash == hash_alias(keys, query), EXACT_SCORE), else_=0) + _overlap(hash_words(keys, query))
    if embedder and vector is not None:
        distance = Alias.vectors[1].op("<#>", return_type=Float)(literal(HalfVector(vector), HalfVec()))
        score += case((Alias.embedding_model == embedder.model, func.greatest(-distance, 0)), else_=0)
    async with ctx.read() as tx:
        space_ids = await list_space_ids(tx, scope)
        scores = select(Alias.entity_id, func.max(score).label("score")).where(among(Alias.space_id, space_ids))
        best = scores.group_by(Alias.entity_id).subquery()
        found = select_entities(tx, space_ids, moment, kind).join(best, best.c.entity_id == Entity.id)
        ranked = found.add_columns(best.c.score).where(best.c.score > 0).order_by(best.c.score.desc(), Entity.id)
        return [(row[0], row[1]) for row in await tx.execute(ranked.limit(limit))]


def _overlap(asked: list[int]) -> ColumnElement[float]:
    """The share of their words that an alias and the query have in common."""
    word = func.unnest(Alias.word_hashes).column_valued("word")
    shared = select(func.count(word)).where(word == any_(literal(asked, ARRAY(Integer)))).scalar_subquery()
    return 2 * shared.cast(Float) / (func.cardinality(Alias.word_hashes) + max(len(asked), 1))

"""Moving mentions between entities, which is all that a merge or a split is."""

from collections import defaultdict
from collections.abc import Collection
from uuid import UUID

from sqlalchemy import delete, select, update

from app.core.database import among
from app.core.fairness.pacing import paced
from app.knowledge.graph.aliases import Spelling, respell
from app.knowledge.graph.models import ROLES, Alias, AliasSource, Mention
from app.knowledge.graph.resolution import Known
from app.knowledge.graph.writer import GraphWriter


async def move_mentions(
    writer: GraphWriter, mention_ids: Collection[UUID], target: Known, *, dropping: Collection[bytes] = ()
) -> None:
    """With their statements, and their aliases but for those with a hash in `dropping`. Saves the writer.

    Aliases are worked out afresh for the target, so moving an entity's mentions onto itself brings them up to date.
    """
    tx = writer.tx
    query = select(AliasSource.id, AliasSource.mention_id, Alias).join(Alias).order_by(Alias.id)
    sources = (await tx.execute(query.where(among(AliasSource.mention_id, mention_ids)))).all()
    dropped = {Spelling.of(alias).form for _, _, alias in sources if alias.text_hash in dropping}
    held: defaultdict[UUID, list[Spelling]] = defaultdict(list)
    for _, mention_id, alias in sources:
        held[mention_id].append(Spelling.of(alias))
    async for mention_id, aliases in paced(held.items()):
        for spelling in respell(aliases, target.kind, without=dropped):
            writer.rest(target, spelling, mention_id)
    await writer.save()

    await tx.execute(update(Mention).where(among(Mention.id, mention_ids)).values(entity_id=target.id))
    for model, roles in ROLES.items():
        for role in roles:
            moved = among(getattr(model, f"{role}_mention_id"), mention_ids)
            await tx.execute(update(model).where(moved).values({f"{role}_id": target.id}))
    # Last, as each alias goes with its last source.
    await tx.execute(delete(AliasSource).where(among(AliasSource.id, (source.id for source in sources))))

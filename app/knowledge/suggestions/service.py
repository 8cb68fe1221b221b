"""Questions that a scope's memories can answer.

A model is asked about one space at a time, and its answer is stored in that space, so only those who can read the
memories can read the questions. The row is written before the call and filled in after it. That keeps a second request
from asking too, and if a memory goes meanwhile, the row goes with it and there is nothing to fill in.
"""

import asyncio
from collections.abc import Sequence
from copy import copy
from datetime import timedelta
from uuid import UUID

from sqlalchemy import delete, insert, select, update

from app.core.context import Context
from app.core.database import Tx, among
from app.core.errors import AppError
from app.core.logs import log
from app.core.models import now
from app.inference.gateway import Capability, Gateway, Origin
from app.knowledge.suggestions.asking import build_prompt, read_questions
from app.knowledge.suggestions.material import Suggestion, in_turns, sample_memories
from app.knowledge.suggestions.models import SuggestionSet, SuggestionSource
from app.knowledge.suggestions.templates import fill_templates
from app.memory.models import Memory, Space
from app.memory.recall import locate
from app.memory.spaces import owners_of
from app.tenancy.scope import Scope

CALLS_PER_REQUEST = 3
"""A member may read many spaces. The rest have their turn at later requests."""
RETRY_AFTER = timedelta(minutes=5)


async def suggest_questions(ctx: Context, scope: Scope, limit: int) -> list[Suggestion]:
    ctx.limits.check_limit(limit)
    async with ctx.read() as tx:
        spaces, origin = await locate(tx, scope)
        due = await _find_due(ctx, tx, spaces) if await _may_ask(ctx, tx) else []
    await asyncio.gather(*(_generate(ctx, space.id, origin) for space in due[:CALLS_PER_REQUEST]))
    async with ctx.read() as tx:
        found = await _list_stored(tx, spaces)
        if len(found) < limit:
            found = in_turns([found + await fill_templates(tx, spaces, limit)])
    return found[:limit]


async def _may_ask(ctx: Context, tx: Tx) -> bool:
    try:
        await ctx.use(Gateway).check(tx, Capability.CHAT)
    except AppError:  # no model, or the policy or the spending cap forbids it
        return False
    return True


async def _find_due(ctx: Context, tx: Tx, spaces: Sequence[Space]) -> list[Space]:
    sets = {each.space_id: each for each in await _list_sets(tx, spaces)}
    refresh_after = timedelta(seconds=ctx.settings.suggestion_refresh_seconds)

    def is_due(space: Space) -> bool:
        if not (stored := sets.get(space.id)):
            return space.size > 0
        age = now() - stored.created_at
        return (
            age > RETRY_AFTER
            if stored.questions is None
            else age > refresh_after and space.version > stored.space_version
        )

    return list(filter(is_due, spaces))


async def _generate(ctx: Context, space_id: UUID, origin: Origin) -> None:
    """A failure leaves the templates to answer."""
    try:
        async with ctx.write() as tx:
            space = await tx.get_row(Space, space_id, lock=True)
            if not (await _find_due(ctx, tx, [space]) and (memories := await sample_memories(tx, [space]))):
                return
            set_id = await _start_set(tx, space, memories)

        async def require_set(tx: Tx) -> None:
            await tx.get_row(SuggestionSet, set_id)

        guarded = copy(ctx)
        guarded.before_sending = require_set
        reply = await ctx.use(Gateway).chat(
            guarded,
            build_prompt(memories),
            record_ids=[memory.id for memory in memories],
            max_output_tokens=ctx.settings.max_reply_tokens,
            origin=origin,
        )
        questions = [] if reply.is_refusal else read_questions(reply.text)
        async with ctx.write() as tx:
            await tx.execute(update(SuggestionSet).where(SuggestionSet.id == set_id).values(questions=questions))
    except AppError as error:
        log.warning("Suggested questions fell back to templates", code=error.code)


async def _start_set(tx: Tx, space: Space, memories: Sequence[Memory]) -> UUID:
    await tx.execute(delete(SuggestionSet).where(SuggestionSet.space_id == space.id))
    new = await tx.insert(SuggestionSet(**owners_of(space), space_version=space.version))
    sources = [{"set_id": new.id, "memory_id": each.id, "number": number} for number, each in enumerate(memories, 1)]
    await tx.execute(insert(SuggestionSource), sources)
    return new.id


async def _list_sets(tx: Tx, spaces: Sequence[Space]) -> Sequence[SuggestionSet]:
    query = select(SuggestionSet).where(among(SuggestionSet.space_id, [space.id for space in spaces]))
    return (await tx.scalars(query.order_by(SuggestionSet.end_user_id.nulls_last(), SuggestionSet.space_id))).all()


async def _list_stored(tx: Tx, spaces: Sequence[Space]) -> list[Suggestion]:
    if not (sets := [each for each in await _list_sets(tx, spaces) if each.questions]):
        return []
    sources = await tx.scalars(select(SuggestionSource).where(among(SuggestionSource.set_id, [it.id for it in sets])))
    memory_ids = {(source.set_id, source.number): source.memory_id for source in sources}
    return in_turns(
        [Suggestion(text, memory_ids.get((each.id, number)), from_model=True) for text, number in each.questions]
        for each in sets
    )

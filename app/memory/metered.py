"""Adding and recalling at a caller's request, on any interface: the service, and its count in usage and activity."""

from collections.abc import Sequence
from dataclasses import replace

from app.audit.meter import Meter
from app.audit.models import UsageKind
from app.audit.origin import Origin
from app.core.context import Context
from app.memory import facts
from app.memory.context_block import within_budget
from app.memory.filters import MemoryFilter
from app.memory.models import Memory
from app.memory.recall import Recalled, recall
from app.tenancy.scope import Scope


async def add_facts(
    ctx: Context, scope: Scope, new: Sequence[facts.NewFact], idempotency_key: str | None = None
) -> list[Memory]:
    async with ctx.write() as tx:
        rows = await facts.add_facts(tx, scope, new, idempotency_key)
    agent_id, end_user_id = scope.agent_id or ctx.caller.default_agent_id, rows[0].end_user_id or rows[0].author_id
    origin = Origin.of(rows[0], agent_id=agent_id, end_user_id=end_user_id)
    await ctx.use(Meter).charge(ctx.caller, UsageKind.MEMORY_ADD, origin, (fact.text for fact in new))
    return rows


async def recall_within(
    ctx: Context, scope: Scope, query: str, *, limit: int, only: MemoryFilter, max_tokens: int | None
) -> Recalled:
    recalled = await recall(ctx, scope, query, limit=limit, only=only)
    hits = within_budget(recalled.hits, max_tokens)
    await ctx.use(Meter).charge(
        ctx.caller, UsageKind.RECALL, recalled.origin, [query], (hit.memory.text for hit in hits)
    )
    return replace(recalled, hits=hits)

from datetime import date
from typing import Annotated, Any, NewType, Self
from uuid import UUID

import strawberry
from sqlalchemy import func, select

from app.audit.graphql.usage import KindFilter
from app.audit.models import UsageKind
from app.audit.usage import UsageGroup, select_totals
from app.core.graphql import After, Before, Connection, First, Info, Last, about, connection_of, described, publish_enum
from app.core.paging import Window
from app.core.registry import id_in, parse_id_in
from app.tenancy.graphql.types import AgentFilter, ApiClient, ClientFilter

Count = NewType("Count", int)
CountScalar = strawberry.scalar(name="Count", description="A whole number that can outgrow `Int`.", serialize=int)

publish_enum(
    UsageGroup,
    "What to sum usage by.",
    DAY="The day, in UTC.",
    AGENT="The agent.",
    CLIENT="The API client.",
    KIND="Model calls, and each kind of request.",
)


@strawberry.type(description="The sums of a group of usage records. What it was not grouped by is null.")
class UsageTotal:
    day: date | None = described("The day, in UTC.")
    agent_id: strawberry.ID | None = described("The agent, which may no longer exist.")
    kind: UsageKind | None = described("The kind of usage.")
    requests: Count = described("Charged requests.")
    model_calls: Count = described("Attempts at model calls.")
    unpriced_calls: Count = described("Those of them whose cost is unknown, and so is not in `cost`.")
    input_words: Count = described("Words sent to this server and to models. Group or filter by kind to part them.")
    output_words: Count = described("Words returned by recall and by models.")
    input_tokens: Count = described("Tokens sent to models.")
    output_tokens: Count = described("Tokens that models wrote.")
    cost: float = described("What the model calls cost, in US dollars.")
    client_id: strawberry.Private[UUID | None]

    @classmethod
    def of(cls, row: Any) -> Self:
        fields = {name: getattr(row, name) for name in cls.__annotations__}
        fields.update(agent_id=id_in("agents", row.agent_id), kind=row.kind and UsageKind(row.kind))
        return cls(**fields)

    @strawberry.field(description="The client.")
    async def api_client(self, info: Info) -> ApiClient | None:
        return await ApiClient.find(info.context, self.client_id)


@strawberry.type
class UsageTotalQueries:
    @strawberry.field(description="Sums of usage, oldest day first. A client gets its own. Not for a pinned request.")
    async def usage_totals(
        self,
        info: Info,
        group_by: Annotated[
            list[UsageGroup] | None, about("One total for each combination. By default, one in all.")
        ] = None,
        first_day: Annotated[date | None, about("From this day on, in UTC, written as 2025-02-03.")] = None,
        last_day: Annotated[date | None, about("Up to and including this day.")] = None,
        kind: KindFilter = None,
        agent_id: AgentFilter = None,
        api_client_id: ClientFilter = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[UsageTotal] | None:
        ctx = info.context
        only = {"agent_id": parse_id_in("agents", agent_id), "client_id": parse_id_in("api_clients", api_client_id)}
        totals = select_totals(ctx.caller, group_by or (), first_day, last_day, kind=kind, **only)
        window = Window.of(ctx.limits, first, after, last, before)
        async with ctx.read() as tx:
            found = (await tx.execute(window.narrow(select(totals), totals.c.place))).all()

        async def count() -> int | None:
            async with ctx.read() as tx:
                return await tx.scalar(select(func.count()).select_from(totals))

        return connection_of(window.page(found), UsageTotal.of, "place", count)

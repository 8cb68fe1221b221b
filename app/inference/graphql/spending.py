from datetime import date
from typing import Self

import strawberry

from app.audit import models
from app.audit.spending import read_month
from app.core.context import Context
from app.core.errors import invalid
from app.core.graphql import Info, SingletonNode, described, public_id
from app.inference import service
from app.inference.gateway import Gateway


@strawberry.type(description="What the organization's model calls have cost this month, and its cap.")
class Spending(SingletonNode):
    model = models.Spending

    month: date = described("The month's first day. Months are in UTC.")
    spent: float = described("US dollars so far.")
    monthly_cap: float | None = described("US dollars. Null for no cap.")
    cap_reached: bool = described("Whether model calls are being refused with `LIMIT_EXCEEDED`.")
    unpriced_calls: int = described("This month's calls whose cost is unknown, and so is not in `spent`.")

    @classmethod
    async def read(cls, ctx: Context) -> Self:
        ctx.caller.require_admin()
        async with ctx.read() as tx:
            month = await read_month(tx)
        return cls(
            id=public_id(cls.model, ctx.caller.org_id),
            month=month.first_day,
            spent=float(month.spent),
            monthly_cap=None if month.cap is None else float(month.cap),
            cap_reached=month.cap_reached,
            unpriced_calls=month.unpriced_calls,
        )


@strawberry.type
class SpendingQueries:
    @strawberry.field(description="This month's spending on models, and the cap. For admins.")
    async def spending(self, info: Info) -> Spending | None:
        return await Spending.read(info.context)


@strawberry.input(description="A monthly spending cap.")
class SpendingCapSetInput:
    monthly_cap: float | None = described(
        "US dollars for each month in UTC. It must be given: null lifts the cap, and 0 stops all calls.",
        default=strawberry.UNSET,
    )


@strawberry.type(description="The cap was set.")
class SpendingCapSetPayload:
    spending: Spending = described("After the change.")


@strawberry.type
class SpendingMutations:
    @strawberry.mutation(
        description="Refuse model calls once the month's cost reaches an amount. Every hosted model but OpenRouter's "
        "must have `prices` first. For admins."
    )
    async def spending_cap_set(self, info: Info, input: SpendingCapSetInput) -> SpendingCapSetPayload | None:
        if input.monthly_cap is strawberry.UNSET:  # GraphQL cannot require a field that may be null
            raise invalid("Give `monthlyCap`: an amount in dollars, or null to lift the cap.")
        async with info.context.write() as tx:
            await service.set_spending_cap(tx, info.context.use(Gateway).platform, input.monthly_cap)
        return SpendingCapSetPayload(spending=await Spending.read(info.context))

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Self

import strawberry

from app.core.errors import invalid
from app.core.graphql import (
    After,
    Before,
    Connection,
    First,
    Info,
    Last,
    Node,
    about,
    described,
    paginate,
    public_id,
    publish_enum,
)
from app.core.retention import RetentionType
from app.privacy.graphql.receipts import StoreCount
from app.privacy.retention import models, rules, sweep
from app.privacy.retention.due import preview_expiry

publish_enum(
    RetentionType,
    "A kind of record with a retention period of its own.",
    CONVERSATIONS="Threads, with their messages and runs, from their last change. Facts learned from them stay.",
    CHAT_RUNS="Finished runs and team runs, with their message and reply, from their end. Facts stay.",
    CHAT_PROGRESS="Finished runs' steps and tool calls, and `TOOL` messages. The reply stays.",
    JOB_RUNS="Scheduled jobs' finished runs, with their output, from their end. Each job's latest stays.",
    SYNC_EVENTS="Synced items, but not history, nor what a commitment, contradiction or value rests on. Facts stay.",
    KEPT_EXCHANGES="What facts were learned from, kept to be read again. What was learned stays.",
    MEMORIES="Memories of every kind, with what rests on them in the graph, from their last change.",
    REQUEST_LOGS="Usage records and activity. The daily totals stay.",
    AUDIT_LOG="Audit events, and the records of sweeps. Receipts stay.",
)


@strawberry.type(description="How long one type is kept.")
class RetentionRule:
    type: RetentionType = described("The type.")
    days: int | None = described("Null if it is kept.")
    default_days: int | None = described("What holds until an admin chooses. Null if that is to keep it.")
    allowed_days: list[int] = described("The periods to choose from. Keeping it is always allowed.")

    @classmethod
    def of(cls, kind: RetentionType, days: int | None) -> Self:
        return cls(
            type=kind, days=days, default_days=rules.DEFAULT_DAYS.get(kind), allowed_days=rules.periods_for(kind)
        )


@strawberry.type(description="Records of one type that have expired, with their parts.")
class RetentionRemoval:
    type: RetentionType = described("The type.")
    total: int = described("Records in all.")
    stores: list[StoreCount] = described("The records by store.")

    @classmethod
    def of(cls, kind: RetentionType, counts: Mapping[str, int]) -> Self:
        stores = [StoreCount(store=store, count=count) for store, count in sorted(counts.items())]
        return cls(type=kind, total=sum(counts.values()), stores=stores)


@strawberry.type(description="One pass that removed what had expired.")
class RetentionSweep(Node):
    model = models.Sweep
    for_admins = True

    started_at: datetime = described("When it began.")
    ended_at: datetime | None = described("Null while it is under way.")
    removed: list[RetentionRemoval] = described("So far, for each type that lost records.")

    @classmethod
    def of(cls, row: models.Sweep) -> Self:
        removed = [RetentionRemoval.of(kind, row.removed[kind]) for kind in RetentionType if kind in row.removed]
        return cls(id=public_id(cls.model, row.id), started_at=row.created_at, ended_at=row.ended_at, removed=removed)


@strawberry.type
class RetentionQueries:
    @strawberry.field(description="How long each type is kept. For admins.")
    async def retention_rules(self, info: Info) -> list[RetentionRule] | None:
        async with info.context.read() as tx:
            return [RetentionRule.of(kind, days) for kind, days in (await rules.read_days(tx)).items()]

    @strawberry.field(description="What a period would remove if it were applied now. Changes nothing. For admins.")
    async def retention_preview(
        self,
        info: Info,
        type: Annotated[RetentionType, about("The type.")],
        days: Annotated[int, about("One of its `allowedDays`.")],
    ) -> RetentionRemoval | None:
        return RetentionRemoval.of(type, await preview_expiry(info.context, type, days))

    @strawberry.field(description="The sweeps, newest first. For admins.")
    async def retention_sweeps(
        self, info: Info, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[RetentionSweep] | None:
        query = sweep.select_sweeps(info.context.caller)
        return await paginate(info.context, RetentionSweep, query, (first, after, last, before), descending=True)


@strawberry.input(description="A retention period.")
class RetentionRuleSetInput:
    type: RetentionType = described("The type.")
    days: int | None = described(
        "One of the type's `allowedDays`. It must be given: null keeps the records.", default=strawberry.UNSET
    )


@strawberry.type(description="The period was set.")
class RetentionRuleSetPayload:
    rule: RetentionRule = described("After the change.")


@strawberry.type(description="A sweep is under way.")
class RetentionSweepStartPayload:
    sweep: RetentionSweep = described("The new one, or the one that was running already.")


@strawberry.type
class RetentionMutations:
    @strawberry.mutation(
        description="Choose how long a type is kept. The next sweep removes what is older, for good. For admins."
    )
    async def retention_rule_set(self, info: Info, input: RetentionRuleSetInput) -> RetentionRuleSetPayload | None:
        if input.days is strawberry.UNSET:
            raise invalid("Give `days`: a period, or null to keep the records.")
        async with info.context.write() as tx:
            await rules.set_days(tx, input.type, input.days)
        return RetentionRuleSetPayload(rule=RetentionRule.of(input.type, input.days))

    @strawberry.mutation(description="Sweep now, without waiting for the night. It cannot be undone. For admins.")
    async def retention_sweep_start(self, info: Info) -> RetentionSweepStartPayload | None:
        async with info.context.write() as tx:
            return RetentionSweepStartPayload(sweep=RetentionSweep.of(await sweep.start_sweep(tx)))

from datetime import datetime
from typing import Any, Self
from uuid import UUID

import strawberry

from app.core.graphql import Info, described
from app.privacy.leavers import left_behind
from app.privacy.leavers.left_behind import Acting
from app.privacy.leavers.putting_back import can_put_back
from app.tenancy import models
from app.tenancy.graphql.types import Member


@strawberry.type(description="Something that a member set up, and that goes on acting without them.")
class LeftBehind:
    record_id: strawberry.ID = described("The thing's own id.")
    store: str = described(
        "What it is: `api_keys`, `connections`, `provider_bindings`, `scheduled_jobs` or `webhook_endpoints`."
    )
    label: str = described(
        "A key's last four characters, a binding's model, a job's or connection's name, or an endpoint's URL."
    )
    created_at: datetime = described("When it was set up.")
    keeper_id: strawberry.Private[UUID]

    @classmethod
    def of(cls, row: Acting) -> Self:
        return cls(
            record_id=strawberry.ID(row.public_id),
            store=row.store.name,
            label=row.label,
            created_at=row.created_at,
            keeper_id=row.keeper_id,
        )

    @strawberry.field(description="The member who set it up, or to whom it was last reassigned.")
    async def keeper(self, info: Info) -> Member | None:
        return await Member.find(info.context, self.keeper_id)


@strawberry.type(description="The member whom a receipt is about, as things stand now. `claims` says how they stood.")
class Leaver:
    receipt_id: strawberry.Private[UUID]
    member_id: strawberry.Private[UUID]

    @classmethod
    def of(cls, receipt_id: UUID, claims: Any) -> Self | None:
        if "leaver" not in claims:
            return None
        return cls(receipt_id=receipt_id, member_id=models.Member.parse_id(claims["subject"]["memberId"]))

    @strawberry.field(description="Their account.")
    async def member(self, info: Info) -> Member | None:
        return await Member.find(info.context, self.member_id)

    @strawberry.field(description="Whether `handoverPutBack` takes this receipt. For admins.")
    async def can_put_back(self, info: Info) -> bool:
        return await can_put_back(info.context, self.receipt_id)

    @strawberry.field(description="What they set up that still acts, and has not been reassigned.")
    async def left_behind(self, info: Info) -> list[LeftBehind]:
        return list(map(LeftBehind.of, await info.context.load(left_behind.acting_by_keeper, self.member_id) or ()))


@strawberry.type
class LeftBehindQueries:
    @strawberry.field(description="What removed members set up that still acts, oldest first. For admins.")
    async def left_behind(self, info: Info) -> list[LeftBehind] | None:
        async with info.context.read() as tx:
            return list(map(LeftBehind.of, await left_behind.list_left_behind(tx)))


@strawberry.input(description="Things that leavers set up, and who is to answer for them.")
class LeftBehindReassignInput:
    ids: list[strawberry.ID] = described("From `leftBehind`.")
    member_id: strawberry.ID = described("Their new keeper, who gains no permission by it.")


@strawberry.input(description="Things that leavers set up, which are to stop.")
class LeftBehindStopInput:
    ids: list[strawberry.ID] = described("From `leftBehind`.")


@strawberry.type(description="What is still to be decided.")
class LeftBehindPayload:
    remaining: list[LeftBehind] = described("As `leftBehind` now lists it.")


@strawberry.type
class LeftBehindMutations:
    @strawberry.mutation(description="Give what a leaver set up a new keeper. It acts as before. For admins.")
    async def left_behind_reassign(self, info: Info, input: LeftBehindReassignInput) -> LeftBehindPayload | None:
        async with info.context.write() as tx:
            await left_behind.reassign(tx, input.ids, models.Member.parse_id(input.member_id))
            return LeftBehindPayload(remaining=list(map(LeftBehind.of, await left_behind.list_left_behind(tx))))

    @strawberry.mutation(
        description="Stop what a leaver set up: revoke a key, unbind a provider, disable an endpoint, pause a job "
        "or a connection. For admins."
    )
    async def left_behind_stop(self, info: Info, input: LeftBehindStopInput) -> LeftBehindPayload | None:
        async with info.context.write() as tx:
            await left_behind.stop(tx, input.ids)
            return LeftBehindPayload(remaining=list(map(LeftBehind.of, await left_behind.list_left_behind(tx))))

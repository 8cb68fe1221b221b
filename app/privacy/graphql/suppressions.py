from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

import strawberry

from app.core import suppression
from app.core.graphql import (
    After,
    Before,
    Connection,
    First,
    Info,
    Last,
    about,
    described,
    paginate,
    parse_optional_id,
    public_id,
    publish_enum,
)
from app.core.text.matching import IdentifierKind
from app.privacy.erasure.suppressions import lift_suppression, select_suppressions
from app.privacy.graphql.previews import SubjectInput
from app.privacy.graphql.receipts import DeskNode
from app.privacy.models import Receipt
from app.tenancy.models import ApiClient


class SuppressionKind(StrEnum):
    NAME = IdentifierKind.NAME
    ADDRESS = IdentifierKind.ADDRESS
    PHONE = IdentifierKind.PHONE
    REF = suppression.REF


publish_enum(
    SuppressionKind,
    "What a suppression keeps out.",
    NAME="Items that hold a name.",
    ADDRESS="Items that hold an email address.",
    PHONE="Items that hold a phone number.",
    REF="One end user's items from before their erasure.",
)


@strawberry.type(description="Keeps an erased person out of imports. It holds a keyed hash, and no name.")
class Suppression(DeskNode):
    model = suppression.Suppression

    kind: SuppressionKind = described("What it keeps out.")
    created_at: datetime = described("When the erasure ran.")
    receipt_id: strawberry.ID = described("That erasure's receipt.")
    api_client_id: strawberry.ID | None = described("For a ref, whose it is. Null if it holds for every client.")
    lifted_at: datetime | None = described("When it was lifted. Null while it holds.")

    @classmethod
    def of(cls, row: suppression.Suppression) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            kind=SuppressionKind(row.kind),
            created_at=row.created_at,
            receipt_id=public_id(Receipt, row.receipt_id),
            api_client_id=public_id(ApiClient, row.client_id) if row.client_id else None,
            lifted_at=row.lifted_at,
        )


@strawberry.type
class SuppressionQueries:
    @strawberry.field(description="Suppressions, newest first. For admins, and members who may erase.")
    async def suppressions(
        self,
        info: Info,
        subject: Annotated[SubjectInput | None, about("Only those of any of these names, or of this ref.")] = None,
        receipt_id: Annotated[strawberry.ID | None, about("Only those of this erasure.")] = None,
        include_lifted: Annotated[bool, about("Also those that no longer hold.")] = False,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[Suppression] | None:
        sought, of_receipt = subject.parse() if subject else None, parse_optional_id(Receipt, receipt_id)
        query = select_suppressions(info.context, sought, of_receipt, include_lifted=include_lifted)
        return await paginate(info.context, Suppression, query, (first, after, last, before), descending=True)


@strawberry.input(description="A suppression to lift.")
class SuppressionLiftInput:
    id: strawberry.ID = described("From `suppressions`.")


@strawberry.type(description="A lifted suppression.")
class SuppressionLiftPayload:
    suppression: Suppression = described("With its `liftedAt`.")


@strawberry.type
class SuppressionMutations:
    @strawberry.mutation(
        description="Let imports bring this in again. It undoes no erasure. For admins, and members who may erase."
    )
    async def suppression_lift(self, info: Info, input: SuppressionLiftInput) -> SuppressionLiftPayload | None:
        async with info.context.write() as tx:
            row = await lift_suppression(tx, Suppression.model.parse_id(input.id))
        return SuppressionLiftPayload(suppression=Suppression.of(row))

from datetime import date, datetime
from typing import Annotated, Any, Self
from uuid import UUID

import strawberry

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
from app.privacy.export.models import Export
from app.privacy.graphql.exports import DataExport
from app.privacy.graphql.names import ChoicesArgument, parse_choices
from app.privacy.graphql.previews import ErasurePreview, SubjectInput
from app.privacy.graphql.progress import ProgressKey
from app.privacy.graphql.receipts import DeskNode, ErasureReceipt
from app.privacy.models import Receipt
from app.privacy.people.subject import Subject
from app.privacy.preview.service import as_eraser, preview_erasure
from app.privacy.requests import models, service
from app.privacy.requests.deadlines import today
from app.privacy.requests.models import ExtensionReason, PrivacyRequestKind, PrivacyRequestState, RefusalReason
from app.tenancy.models import ApiClient, Member

publish_enum(
    PrivacyRequestKind, "What a person asks for.", ACCESS="A copy of what is held about them.", ERASURE="Its deletion."
)
publish_enum(
    PrivacyRequestState,
    "Where a request stands. In any state but `OPEN` it is closed for good, and names nobody.",
    OPEN="An answer is owed.",
    COMPLETED="A receipt or an export answered it.",
    REFUSED="The organization declined it.",
    WITHDRAWN="The person took it back, or it was registered by mistake.",
)
publish_enum(
    ExtensionReason,
    "Why an answer needs longer.",
    COMPLEX="The request is complex.",
    NUMEROUS="There are many requests.",
)
publish_enum(
    RefusalReason,
    "Why a request was declined.",
    IDENTITY_NOT_SHOWN="The asker did not show that they are the person.",
    UNFOUNDED_OR_EXCESSIVE="The request is plainly unfounded or excessive.",
    EXEMPT="An exemption applies, such as a legal duty to keep the records.",
)

WHO = "For admins, and members who may erase."
NOTE = "A note to add. Notes are deleted when the request closes."


@strawberry.type(description="Whom an open request is about.")
class PrivacyRequestSubject:
    end_user_ref: str | None = described("Their ref.")
    api_client_ids: list[strawberry.ID] = described("Whose ref it is. Empty if no client had it.")
    member_id: strawberry.ID | None = described("In place of a ref, for a member.")
    identifiers: list[str] = described("Their names, addresses and phone numbers, as they were typed.")


@strawberry.type(description="A note on an open request.")
class PrivacyRequestNote:
    text: str = described("As it was written.")
    created_at: datetime = described("When.")
    member_id: strawberry.ID = described("By whom.")


@strawberry.type(description="More time to answer a request.")
class PrivacyRequestExtension:
    months: int = described("Months beyond the first, in all.")
    reason: ExtensionReason = described("Why, as last given.")
    extended_at: datetime = described("When it was last extended.")


@strawberry.type(description="A person's request for access or erasure.")
class PrivacyRequest(DeskNode):
    model = models.PrivacyRequest

    kind: PrivacyRequestKind = described("What they ask for.")
    state: PrivacyRequestState = described("Where it stands.")
    created_at: datetime = described("When it was registered.")
    received_on: date = described("The day on which it arrived.")
    due_on: date = described("The last day to answer: one calendar month after `receivedOn`, and any extension.")
    overdue: bool = described("Whether it is open, and `dueOn` has passed in UTC.")
    refusal_reason: RefusalReason | None = described("Set when it is `REFUSED`.")
    closed_at: datetime | None = described("Null while it is open.")
    row: strawberry.Private[Any]

    @classmethod
    def of(cls, row: models.PrivacyRequest) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            kind=PrivacyRequestKind(row.kind),
            state=PrivacyRequestState(row.state),
            created_at=row.created_at,
            received_on=row.received_on,
            due_on=row.due_on,
            overdue=row.closed_at is None and row.due_on < today(),
            refusal_reason=RefusalReason(row.refusal_reason) if row.refusal_reason else None,
            closed_at=row.closed_at,
            row=row,
        )

    @strawberry.field(description="Whom it is about. Null once it is closed.")
    def subject(self) -> PrivacyRequestSubject | None:
        if self.row.subject is None:
            return None
        subject = Subject.load(self.row.subject)
        return PrivacyRequestSubject(
            end_user_ref=None if subject.is_member else subject.ref,
            api_client_ids=[] if subject.is_member else [public_id(ApiClient, each) for each in subject.client_ids],
            member_id=public_id(Member, subject.member_id) if subject.member_id else None,
            identifiers=subject.typed,
        )

    @strawberry.field(description="Oldest first. Empty once it is closed.")
    def notes(self) -> list[PrivacyRequestNote]:
        return [
            PrivacyRequestNote(
                text=note["text"],
                created_at=datetime.fromisoformat(note["at"]),
                member_id=public_id(Member, UUID(note["member_id"])),
            )
            for note in self.row.notes or ()
        ]

    @strawberry.field(description="Null if it was never extended.")
    def extension(self) -> PrivacyRequestExtension | None:
        if not (months := self.row.extension_months):
            return None
        reason = ExtensionReason(self.row.extension_reason)
        return PrivacyRequestExtension(months=months, reason=reason, extended_at=self.row.extended_at)

    @strawberry.field(description="The receipt that answered an erasure request.")
    async def receipt(self, info: Info) -> ErasureReceipt | None:
        return await ErasureReceipt.find(info.context, self.row.receipt_id)

    @strawberry.field(description="The export that answered an access request.")
    async def export(self, info: Info) -> DataExport | None:
        return await DataExport.find(info.context, self.row.export_id)


@strawberry.type
class RequestQueries:
    @strawberry.field(description=f"One request, or `NOT_FOUND`. {WHO}")
    async def privacy_request(self, info: Info, id: strawberry.ID) -> PrivacyRequest | None:
        return await PrivacyRequest.fetch(info.context, id)

    @strawberry.field(description=f"The register of requests, the last registered first. {WHO}")
    async def privacy_requests(
        self,
        info: Info,
        subject: Annotated[SubjectInput | None, about("Only those that gave any of these, closed ones too.")] = None,
        kind: Annotated[PrivacyRequestKind | None, about("Only those of this kind.")] = None,
        state: Annotated[PrivacyRequestState | None, about("Only those in this state.")] = None,
        overdue: Annotated[bool | None, about("Only those that are, or are not, open past their due date.")] = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[PrivacyRequest] | None:
        query = service.select_requests(
            info.context, subject=subject.parse() if subject else None, kind=kind, state=state, overdue=overdue
        )
        return await paginate(info.context, PrivacyRequest, query, (first, after, last, before), descending=True)

    @strawberry.field(description=f"`erasurePreview` of an open request's subject, to erase or export from. {WHO}")
    async def privacy_request_preview(
        self, info: Info, id: strawberry.ID, choices: ChoicesArgument = None, progress_key: ProgressKey = None
    ) -> ErasurePreview | None:
        subject = await service.read_subject(info.context, models.PrivacyRequest.parse_id(id))
        return ErasurePreview.of(await preview_erasure(info.context, subject, parse_choices(choices), progress_key))


@strawberry.input(description="A request that has arrived.")
class PrivacyRequestCreateInput:
    kind: PrivacyRequestKind = described("What the person asks for.")
    subject: SubjectInput = described("Who they are.")
    received_on: date | None = described("The day on which it arrived; today in UTC by default.", default=None)
    note: str | None = described(NOTE, default=None)


@strawberry.input(description="Changes to an open request. What is left out stays as it is.")
class PrivacyRequestUpdateInput:
    id: strawberry.ID = described("The request.")
    subject: SubjectInput | None = described("Replaces the subject whole.", default=None)
    received_on: date | None = described("Corrects the day, and with it the due date.", default=None)
    note: str | None = described(NOTE, default=None)


@strawberry.input(description="More time for an open request.")
class PrivacyRequestExtendInput:
    id: strawberry.ID = described("The request.")
    reason: ExtensionReason = described("Why. It stays when the request closes.")
    months: int = described("Calendar months to add. A request can have two in all.", default=2)
    note: str | None = described(NOTE, default=None)


@strawberry.input(description="How an open request ended. Give exactly one field besides `id`.")
class PrivacyRequestCloseInput:
    id: strawberry.ID = described("The request.")
    receipt_id: strawberry.ID | None = described("The receipt that answers an erasure request.", default=None)
    export_id: strawberry.ID | None = described("The downloaded export that answers an access request.", default=None)
    refusal_reason: RefusalReason | None = described("Why it was declined.", default=None)
    withdrawn: bool = described("The person took it back, or it was registered by mistake.", default=False)


@strawberry.type(description="A request that was registered or changed.")
class PrivacyRequestPayload:
    request: PrivacyRequest = described("As it is now.")


@strawberry.type
class RequestMutations:
    @strawberry.mutation(description=f"Register an access or erasure request. {WHO}")
    async def privacy_request_create(
        self, info: Info, input: PrivacyRequestCreateInput
    ) -> PrivacyRequestPayload | None:
        async with as_eraser(info.context).write() as tx:
            row = await service.create_request(
                tx, input.kind, input.subject.parse(), received_on=input.received_on, note=input.note
            )
        return PrivacyRequestPayload(request=PrivacyRequest.of(row))

    @strawberry.mutation(description=f"Add a note to an open request, or correct it. {WHO}")
    async def privacy_request_update(
        self, info: Info, input: PrivacyRequestUpdateInput
    ) -> PrivacyRequestPayload | None:
        async with as_eraser(info.context).write() as tx:
            row = await service.update_request(
                tx,
                models.PrivacyRequest.parse_id(input.id),
                subject=input.subject.parse() if input.subject else None,
                received_on=input.received_on,
                note=input.note,
            )
        return PrivacyRequestPayload(request=PrivacyRequest.of(row))

    @strawberry.mutation(description=f"Move an open request's due date. Telling the person is up to you. {WHO}")
    async def privacy_request_extend(
        self, info: Info, input: PrivacyRequestExtendInput
    ) -> PrivacyRequestPayload | None:
        async with as_eraser(info.context).write() as tx:
            row = await service.extend_request(
                tx, models.PrivacyRequest.parse_id(input.id), months=input.months, reason=input.reason, note=input.note
            )
        return PrivacyRequestPayload(request=PrivacyRequest.of(row))

    @strawberry.mutation(description=f"Close a request for good, which deletes its subject and notes. {WHO}")
    async def privacy_request_close(self, info: Info, input: PrivacyRequestCloseInput) -> PrivacyRequestPayload | None:
        async with as_eraser(info.context).write() as tx:
            row = await service.close_request(
                tx,
                models.PrivacyRequest.parse_id(input.id),
                receipt_id=parse_optional_id(Receipt, input.receipt_id),
                export_id=parse_optional_id(Export, input.export_id),
                refusal_reason=input.refusal_reason,
                withdrawn=input.withdrawn,
            )
        return PrivacyRequestPayload(request=PrivacyRequest.of(row))

from datetime import datetime
from typing import Annotated, Any, Self

import strawberry

from app.core.errors import invalid
from app.core.graphql import After, Before, Connection, First, Info, Last, about, connection_of, described
from app.core.paging import Window
from app.privacy.graphql.names import ChoicesArgument, ErasureEntity, ErasureWarning, IdentifierReach, parse_choices
from app.privacy.graphql.progress import ProgressKey
from app.privacy.people.subject import Subject
from app.privacy.preview.service import (
    MOST_ENTITIES,
    MOST_OTHERS,
    Previewed,
    Record,
    RecordFilter,
    list_records,
    preview_erasure,
)
from app.privacy.preview.warnings import list_warnings
from app.tenancy.models import Agent, ApiClient, Member

STORE = "A name from the store registry, among them `memories`, `conversations`, `messages`, `runs` and `files`."


@strawberry.input(description="An end user or a member, a person's names and addresses, or both.")
class SubjectInput:
    end_user_ref: str | None = described("Reaches all that this end user owns, in every agent.", default=None)
    api_client_ids: list[strawberry.ID] | None = described(
        "Whose ref it is. Needed when several clients use it.", default=None
    )
    identifiers: list[str] | None = described(
        "Names, email addresses and phone numbers, sought in everyone's records. A comma separates two.", default=None
    )
    member_id: strawberry.ID | None = described(
        "In place of a ref: a member's personal records, what they authored and their request logs. The account stays.",
        default=None,
    )

    def parse(self) -> Subject:
        if self.member_id is not None:
            if self.end_user_ref is not None or self.api_client_ids:
                raise invalid("`memberId` cannot go with `endUserRef` or `apiClientIds`. Erase each by itself.")
            return Subject.of_member(Member.parse_id(self.member_id), self.identifiers)
        return Subject(
            self.end_user_ref, list(map(ApiClient.parse_id, self.api_client_ids or ())), self.identifiers or []
        )


@strawberry.type(description="What would go from one store.")
class StorePreview:
    store: str = described(STORE)
    count: int = described("Records.")
    samples: list[str] = described("Excerpts from a few of them.")


@strawberry.type(description="Where an identifier stands in an excerpt, counted in Unicode code points from 0.")
class ExcerptMatch:
    start: int = described("Its first character.")
    end: int = described("The character after its last.")
    identifier: str = described("Which one it is.")


@strawberry.type(description="One record that would go.")
class ErasureRecord:
    record_id: strawberry.ID = described("The record's own id.")
    store: str = described(STORE)
    excerpt: str = described("Its text around the first match.")
    matches: list[ExcerptMatch] = described("The places in `excerpt` to highlight, in order.")
    names_subject: bool = described("False for a record that only goes with another, as a reply does with its thread.")
    belongs_to_other: bool = described("Whether it is someone's other than the end user named by ref.")
    end_user_ref: str | None = described("The ref of the end user whose record it is, or the id of the member.")

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(
            record_id=strawberry.ID(record.store.format_id(record.id)),
            store=record.store.name,
            excerpt=record.excerpt.text,
            matches=[ExcerptMatch(**vars(span)) for span in record.excerpt.spans],
            names_subject=record.is_match,
            belongs_to_other=record.is_others,
            end_user_ref=record.owner_ref,
        )


@strawberry.input(description="Which of a preview's records to list. What is left out does not narrow them.")
class ErasureRecordFilter:
    store: str | None = described(STORE, default=None)
    names_subject: bool | None = described("Only those that do, or do not, name the subject.", default=None)
    belongs_to_other: bool | None = described("Only those that are, or are not, someone else's.", default=None)


@strawberry.type(description="Someone other than the subject who would lose records.")
class AffectedPerson:
    end_user_ref: str = described("The end user's ref, or the member's id.")
    records: int = described("How many they would lose.")


async def _records(info: Info, token: str, wanted: RecordFilter, *paging: Any) -> Connection[ErasureRecord]:
    page, total = await list_records(info.context, token, wanted, Window.of(info.context.limits, *paging))

    async def count() -> int:
        return total

    return connection_of(page, ErasureRecord.of, "id", count)


@strawberry.type(description="What an erasure would delete. Nothing has been deleted.")
class ErasurePreview:
    token: str = described("Pass it to `erasureExecute`. It works once.")
    expires_at: datetime = described("When the token stops working, an hour after the preview.")
    total: int = described("Records that would go.")
    others_affected: int = described("End users and members, other than the subject, who would lose records.")
    others_records: int = described(
        "Their whole records that would go: conversations count, and their messages do not."
    )
    others: list[AffectedPerson] = described(f"The {MOST_OTHERS} of those people who would lose the most.")
    stores: list[StorePreview] = described("The records by store.")
    identifiers: list[IdentifierReach] = described("Each identifier, typed or learned, with what it reaches.")
    entities: list[ErasureEntity] = described(f"The first {MOST_ENTITIES:,} members and entities that were found.")
    entity_count: int = described("How many were found.")
    warnings: list[ErasureWarning] = described("What to look at before erasing.")
    kept_ids: list[strawberry.ID] = described(
        "Members, clients, keys, agents and scheduled jobs that name the subject. They would stay, the jobs paused."
    )
    still_in_use_ids: list[strawberry.ID] = described(
        "Files that would stay, without an erased owner, because a run outside the erasure uses them."
    )

    @classmethod
    def of(cls, previewed: Previewed) -> Self:
        reach = previewed.survey.reach
        return cls(
            token=previewed.token,
            expires_at=previewed.expires_at,
            total=reach.total,
            others_affected=reach.others_affected,
            others_records=len(reach.others_record_ids),
            others=[AffectedPerson(end_user_ref=ref, records=records) for ref, records in previewed.others],
            stores=[
                StorePreview(store=store.name, count=len(rows), samples=previewed.samples[store])
                for store, rows in reach.records.items()
            ],
            identifiers=list(map(IdentifierReach.of, previewed.survey.identifiers)),
            entities=[ErasureEntity.of(*each) for each in previewed.entities],
            entity_count=len(previewed.survey.profiles),
            warnings=[ErasureWarning(kind=kind, message=message) for kind, message in list_warnings(previewed.survey)],
            kept_ids=list(map(strawberry.ID, previewed.kept_ids)),
            still_in_use_ids=list(map(strawberry.ID, reach.spared_ids)),
        )

    @strawberry.field(description="The records, oldest first. Fetch later pages with `erasureRecords`.")
    async def records(
        self, info: Info, first: First = None, after: After = None, last: Last = None, before: Before = None
    ) -> Connection[ErasureRecord]:
        return await _records(info, self.token, RecordFilter(), first, after, last, before)


@strawberry.type
class PreviewQueries:
    @strawberry.field(description="Search for a person, and delete nothing. For admins, and members who may erase.")
    async def erasure_preview(
        self,
        info: Info,
        subject: Annotated[SubjectInput, about("Who to look for.")],
        choices: ChoicesArgument = None,
        progress_key: ProgressKey = None,
    ) -> ErasurePreview | None:
        previewed = await preview_erasure(info.context, subject.parse(), parse_choices(choices), progress_key)
        return ErasurePreview.of(previewed)

    @strawberry.field(
        description="What would go with an agent. To delete it, pass the token to `erasureExecute`. "
        "For admins, and members who may erase."
    )
    async def agent_delete_preview(self, info: Info, id: strawberry.ID) -> ErasurePreview | None:
        return ErasurePreview.of(await preview_erasure(info.context, Subject(None, [], [], Agent.parse_id(id))))

    @strawberry.field(description="A page of a preview's records, without searching again.")
    async def erasure_records(
        self,
        info: Info,
        preview_token: Annotated[str, about("From `erasurePreview`.")],
        filter: Annotated[ErasureRecordFilter | None, about("Only some of them.")] = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[ErasureRecord] | None:
        wanted = RecordFilter(**vars(filter)) if filter else RecordFilter()
        return await _records(info, preview_token, wanted, first, after, last, before)

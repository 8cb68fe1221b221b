from datetime import datetime
from typing import Annotated, Self

import strawberry
from sqlalchemy import select

from app.core.graphql import After, Before, Connection, First, Info, Last, about, described, paginate, public_id
from app.privacy.export import service
from app.privacy.export.models import Export
from app.privacy.graphql.previews import SubjectInput
from app.privacy.graphql.receipts import DeskNode
from app.privacy.people import finding


@strawberry.type(description="A copy of what is held about a person. Only this record of it is kept, with no name.")
class DataExport(DeskNode):
    model = Export

    created_at: datetime = described("When it was made.")
    total: int = described("Records in it, as of when it was made or last downloaded.")
    to_review: int = described("Those that are other people's, and were neither released nor left out.")
    left_out: int = described("Records that are not in it.")
    downloaded_at: datetime | None = described("When it was last sent to its end.")
    row: strawberry.Private[Export]

    @classmethod
    def of(cls, row: Export) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            created_at=row.created_at,
            total=row.total,
            to_review=row.to_review,
            left_out=row.left_out,
            downloaded_at=row.downloaded_at,
            row=row,
        )

    @strawberry.field(
        description="The zip's path on this server, signed and short-lived. Any erasure ends it. "
        "Null once the export's preview has expired or its subject is erased."
    )
    async def download_url(self, info: Info) -> str | None:
        return await service.make_link(info.context, self.row)


@strawberry.type
class ExportQueries:
    @strawberry.field(description="Exports, newest first. For admins, and members who may erase.")
    async def data_exports(
        self,
        info: Info,
        subject: Annotated[SubjectInput | None, about("Only exports that searched for any of these.")] = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[DataExport] | None:
        info.context.caller.require_eraser()
        query = select(Export).where(*finding.about(info.context, Export, subject.parse() if subject else None))
        return await paginate(info.context, DataExport, query, (first, after, last, before), descending=True)


@strawberry.input(description="What to export, and what a review of other people's records decided.")
class DataExportCreateInput:
    preview_token: str = described("From `erasurePreview` or `privacyRequestPreview`. Exporting does not spend it.")
    leave_out_ids: list[strawberry.ID] | None = described(
        "Records to leave out, each with its parts and what was derived from it. This wins over `releaseIds`.",
        default=None,
    )
    release_ids: list[strawberry.ID] | None = described(
        "Other people's records that are cleared for release, each with its parts.", default=None
    )
    leave_out_unreviewed: bool = described(
        "Leave out, rather than mark for review, other people's records that are not in `releaseIds`.", default=False
    )


@strawberry.type(description="An export that is ready to download.")
class DataExportCreatePayload:
    export: DataExport = described("The export.")


@strawberry.type
class ExportMutations:
    @strawberry.mutation(description="Export what a preview reaches. For admins, and members who may erase.")
    async def data_export_create(self, info: Info, input: DataExportCreateInput) -> DataExportCreatePayload | None:
        row = await service.create_export(
            info.context,
            input.preview_token,
            leave_out=input.leave_out_ids or (),
            release=input.release_ids or (),
            leave_out_unreviewed=input.leave_out_unreviewed,
        )
        return DataExportCreatePayload(export=DataExport.of(row))

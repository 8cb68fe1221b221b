import strawberry

from app.audit.meter import Meter
from app.audit.models import UsageKind
from app.audit.origin import Origin
from app.core.errors import AppError, ErrorCode
from app.core.graphql import Info, described
from app.files import models
from app.files.graphql import File, Upload
from app.files.uploads import upload_file
from app.memory.files import delete_file, observe_file
from app.tenancy.graphql.types import ScopeInput


@strawberry.input(description="A file to keep.")
class FileUploadInput:
    scope: ScopeInput = described("Whose file.")
    file: Upload = described("Its name and bytes.")
    observe: bool = described("Also do what `fileObserve` does.", default=False)


@strawberry.type(description="A stored file.")
class FileUploadPayload:
    file: File = described("Check its `problem`: a file that cannot be read is stored all the same.")
    observe_error_code: ErrorCode | None = described("Why it was not observed, if that was asked for.", default=None)
    observe_error_message: str | None = described("The cause and the remedy, in words.", default=None)


@strawberry.input(description="A file to make recallable.")
class FileObserveInput:
    id: strawberry.ID = described("The file.")


@strawberry.type(description="An observed file.")
class FileObservePayload:
    file: File = described("As it now is.")


@strawberry.input(description="A file to delete.")
class FileDeleteInput:
    id: strawberry.ID = described("The file.")


@strawberry.type(description="A deleted file.")
class FileDeletePayload:
    deleted_id: strawberry.ID = described("The id that it had.")


@strawberry.type
class FileMutations:
    @strawberry.mutation(description="Store a file and read its text. `UNAVAILABLE` if an erasure ran meanwhile.")
    async def file_upload(self, info: Info, input: FileUploadInput) -> FileUploadPayload | None:
        row = await upload_file(info.context, input.scope.parse(), await input.file.open())
        await info.context.use(Meter).charge(info.context.caller, UsageKind.UPLOAD, Origin.of(row))
        try:
            return FileUploadPayload(file=File.of(await observe_file(info.context, row.id) if input.observe else row))
        except AppError as error:
            if error.code is ErrorCode.NOT_FOUND:  # erased since
                raise
            return FileUploadPayload(
                file=File.of(row), observe_error_code=error.code, observe_error_message=error.message
            )

    @strawberry.mutation(
        description="Make a file's passages recallable, once. An image is first described by the VISION model. "
        "`INVALID_INPUT` says why a file has no text."
    )
    async def file_observe(self, info: Info, input: FileObserveInput) -> FileObservePayload | None:
        return FileObservePayload(file=File.of(await observe_file(info.context, models.File.parse_id(input.id))))

    @strawberry.mutation(description="Delete a file for good, with its text and its memories.")
    async def file_delete(self, info: Info, input: FileDeleteInput) -> FileDeletePayload | None:
        async with info.context.write() as tx:
            await delete_file(tx, models.File.parse_id(input.id))
        return FileDeletePayload(deleted_id=input.id)

from datetime import datetime
from typing import Annotated, Protocol, Self, runtime_checkable
from uuid import UUID

import strawberry

from app.core.errors import not_found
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
from app.files import models, service
from app.files.chunks import Incoming
from app.files.reading.text import EXPLANATIONS, FileProblem
from app.files.service import FILE_LINKS
from app.tenancy.graphql.types import AgentFilter, ClientFilter, EndUser, EndUserFilter, PersonalFilter, ScopeInput
from app.tenancy.models import Agent


@runtime_checkable
class Upload(Protocol):
    """A part of the request that has not been read yet."""

    async def open(self) -> Incoming: ...


def _parse_upload(value: object) -> Upload:
    if not isinstance(value, Upload):
        raise ValueError("Send the file as a part of a multipart/form-data request, and name it in `map`.")
    return value


UploadScalar = strawberry.scalar(
    name="Upload",
    description="A file, sent by the GraphQL multipart request specification.",
    serialize=str,
    parse_value=_parse_upload,
)

publish_enum(
    FileProblem,
    "Why a file's text could not be read, or not all of it. An erasure by name cannot search what was not read.",
    **{problem.name: explanation for problem, explanation in EXPLANATIONS.items()},
)


@strawberry.type(description="One end user's file with one agent. Its bytes are kept as they came.")
class File(Node):
    model = models.File

    name: str = described("As it was uploaded, without any folder or control characters.")
    media_type: str = described(
        "By its first bytes for a PDF or image, else by its name or a known type that it came with."
    )
    size: int = described("In bytes.")
    problem: FileProblem | None = described("Null when all of its text was read.")
    problem_message: str | None = described("The cause and the remedy, in words.")
    passage_count: int = described("How many passages its text has. Observing it adds that many memories.")
    created_at: datetime = described("When its upload began.")
    observed_at: datetime | None = described("When its passages were made recallable.")
    agent_id: strawberry.ID = described("The agent that it is with.")
    row_id: strawberry.Private[UUID]
    end_user_id: strawberry.Private[UUID | None]

    @classmethod
    def of(cls, row: models.File) -> Self:
        if row.size is None or row.media_type is None:
            raise not_found(cls.model.__store__.noun)
        return cls(
            id=public_id(cls.model, row.id),
            name=row.name,
            media_type=row.media_type,
            size=row.size,
            problem=FileProblem(row.problem) if row.problem else None,
            problem_message=service.explain_problem(row),
            passage_count=row.passage_count,
            created_at=row.created_at,
            observed_at=row.observed_at,
            agent_id=public_id(Agent, row.agent_id),
            row_id=row.id,
            end_user_id=row.end_user_id,
        )

    @strawberry.field(description="A path on this server, signed and short-lived, so that it works in an img tag.")
    def download_url(self, info: Info) -> str:
        return FILE_LINKS.make(info.context, self.row_id)

    @strawberry.field(description="Its owner's ref. Null once they are erased, and to a request pinned to another.")
    async def end_user_ref(self, info: Info) -> str | None:
        end_user = await EndUser.find(info.context, self.end_user_id)
        return end_user.ref if end_user else None


@strawberry.type
class FileQueries:
    @strawberry.field(description="One file, or `NOT_FOUND`.")
    async def file(self, info: Info, id: strawberry.ID) -> File | None:
        return await File.fetch(info.context, id)

    @strawberry.field(description="The files that the key reaches, oldest first. An unknown ref has none.")
    async def files(
        self,
        info: Info,
        end_user_ref: EndUserFilter = None,
        personal: PersonalFilter = None,
        agent_id: AgentFilter = None,
        api_client_id: ClientFilter = None,
        has_problem: Annotated[bool | None, about("Only those that could not be read in full, or could.")] = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[File] | None:
        scope = ScopeInput(
            end_user_ref=end_user_ref, personal=personal, agent_id=agent_id, api_client_id=api_client_id
        ).parse()
        query = service.select_files(info.context.caller, scope, has_problem=has_problem)
        return await paginate(info.context, File, query, (first, after, last, before))

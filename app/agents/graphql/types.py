from datetime import datetime
from typing import Self
from uuid import UUID

import strawberry
from strawberry.scalars import JSON

from app.agents import loaders, models
from app.agents.approvals import status_of
from app.agents.graphql.agents import Agent
from app.agents.models import ApprovalStatus, RunStatus
from app.conversations.graphql import Conversation
from app.conversations.models import Role
from app.core.context import Context
from app.core.errors import ErrorCode, not_found
from app.core.graphql import Info, Node, described, public_id, publish_enum
from app.files.graphql import File
from app.tenancy.graphql.types import EndUser

publish_enum(
    ApprovalStatus,
    "What has become of an approval.",
    PENDING="It waits for `approvalDecide`.",
    APPROVED="The call was allowed.",
    DENIED="The call was refused, and the model was told so.",
    EXPIRED="Its time ran out, or its run ended first.",
)
publish_enum(
    RunStatus,
    "How far a run has come.",
    QUEUED="Stored, and about to start.",
    RUNNING="Waiting for the model, or carrying out a tool call.",
    AWAITING_APPROVAL="Paused until someone decides on a tool call.",
    COMPLETED="It has a reply.",
    FAILED="It ended with `errorCode`.",
    CANCELLED="It was stopped: on request, by an erasure, or because its approvals expired.",
)


@strawberry.type(description="One message to an agent, and its reply.")
class Run(Node):
    model = models.Run

    status: RunStatus = described("How far it has come.")
    error_code: ErrorCode | None = described("Why it failed.")
    error_message: str | None = described("The cause and the remedy, in words. Also set when a reply was cut off.")
    created_at: datetime = described("When it was created.")
    ended_at: datetime | None = described("When it completed, failed or was cancelled.")
    row_id: strawberry.Private[UUID]
    conversation_id: strawberry.Private[UUID]
    agent_id: strawberry.Private[UUID]

    @classmethod
    def of(cls, row: models.Run) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            status=RunStatus(row.status),
            error_code=ErrorCode(row.error_code) if row.error_code else None,
            error_message=row.error_message,
            created_at=row.created_at,
            ended_at=row.ended_at,
            row_id=row.id,
            conversation_id=row.conversation_id,
            agent_id=row.agent_id,
        )

    @strawberry.field(description="The model's answer, once the run has completed.")
    async def reply(self, info: Info) -> str | None:
        return await self.load_reply(info.context)

    async def load_reply(self, ctx: Context) -> str | None:
        message = await ctx.load(loaders.messages_by_run, self.row_id, Role.ASSISTANT)
        return message.text if message else None

    @strawberry.field(description="The thread that holds its message and reply.")
    async def conversation(self, info: Info) -> Conversation | None:
        return await Conversation.find(info.context, self.conversation_id)

    @strawberry.field(description="The agent that answers.")
    async def agent(self, info: Info) -> Agent | None:
        return await Agent.find(info.context, self.agent_id)

    @strawberry.field(description="The files that it was given, as far as they still exist.")
    async def attached_files(self, info: Info) -> list[File]:
        return list(map(File.of, await info.context.load(loaders.attached_files_by_run, self.row_id) or ()))

    @strawberry.field(description="The files that it wrote, as far as they still exist.")
    async def written_files(self, info: Info) -> list[File]:
        return list(map(File.of, await info.context.load(loaders.written_files_by_run, self.row_id) or ()))

    @strawberry.field(description="What the model asked for, in order.")
    async def tool_calls(self, info: Info) -> list["ToolCall"]:
        return [ToolCall.of(call) for call in await info.context.load(loaders.calls_by_run, self.row_id) or ()]

    @strawberry.field(description="The calls that it is waiting on. It goes on when all are decided.")
    async def pending_approvals(self, info: Info) -> list["Approval"]:
        calls = await info.context.load(loaders.calls_by_run, self.row_id) or ()
        return [Approval.of(call) for call in calls if call.approval and status_of(call) is ApprovalStatus.PENDING]


_ARGUMENTS = "As the model gave them: an object, or text if they were malformed."


@strawberry.type(description="A model's request to use a tool.")
class ToolCall:
    position: int = described("Counts the run's calls from 1.")
    tool: str = described("The tool's name.")
    arguments: JSON = described(_ARGUMENTS)
    succeeded: bool | None = described("Null until it has been carried out or refused.")
    note: str | None = described("What the model was told, apart from any stored text that was found.")

    @classmethod
    def of(cls, row: models.ToolCall) -> Self:
        return cls(
            position=row.position, tool=row.tool, arguments=row.arguments, succeeded=row.succeeded, note=row.note
        )


@strawberry.type(description="A tool call that needs a person's leave. If approved, exactly these arguments run, once.")
class Approval(Node):
    model = models.ToolCall

    tool: str = described("The tool's name.")
    arguments: JSON = described("As the model gave them.")
    status: ApprovalStatus = described("What has become of it.")
    created_at: datetime = described("When it was asked for.")
    expires_at: datetime | None = described("When its run is cancelled, if nobody has decided.")
    run_id: strawberry.Private[UUID]

    @classmethod
    def of(cls, row: models.ToolCall) -> Self:
        if row.approval is None:
            raise not_found(cls.model.__store__.noun)
        return cls(
            id=public_id(cls.model, row.id),
            tool=row.tool,
            arguments=row.arguments,
            status=status_of(row),
            created_at=row.created_at,
            expires_at=row.expires_at,
            run_id=row.run_id,
        )

    @strawberry.field(description="The run that asked.")
    async def run(self, info: Info) -> Run | None:
        return await Run.find(info.context, self.run_id)


@strawberry.type(description="Leave for one agent to use one tool for one end user without asking.")
class StandingApproval(Node):
    model = models.StandingApproval

    tool: str = described("The tool's name.")
    created_at: datetime = described("When it was given.")
    agent_id: strawberry.Private[UUID]
    end_user_id: strawberry.Private[UUID]

    @classmethod
    def of(cls, row: models.StandingApproval) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            tool=row.tool,
            created_at=row.created_at,
            agent_id=row.agent_id,
            end_user_id=row.end_user_id,
        )

    @strawberry.field(description="The agent that it covers.")
    async def agent(self, info: Info) -> Agent | None:
        return await Agent.find(info.context, self.agent_id)

    @strawberry.field(description="The end user whom it covers.")
    async def end_user(self, info: Info) -> EndUser | None:
        return await EndUser.find(info.context, self.end_user_id)

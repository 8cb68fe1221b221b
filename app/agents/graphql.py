from datetime import datetime
from typing import Self
from uuid import UUID

import strawberry

from app.agents import loaders, models, runs
from app.agents.models import RunStatus
from app.conversations.graphql import Conversation
from app.conversations.models import Role
from app.core.errors import ErrorCode
from app.core.graphql import Info, Node, described, public_id, publish_enum
from app.memory.graphql.mutations import CONVERSATION_KEY
from app.tenancy.graphql.types import ScopeInput

publish_enum(
    RunStatus,
    "How far a run has come.",
    QUEUED="Stored, and about to start.",
    RUNNING="Waiting for the model.",
    AWAITING_APPROVAL="Paused until someone decides on a tool call.",
    COMPLETED="It has a reply.",
    FAILED="It ended with `errorCode`.",
    CANCELLED="It was stopped, as when something that it read was erased.",
)


@strawberry.type(description="One message to an agent, and its reply.")
class Run(Node):
    model = models.Run

    status: RunStatus = described("How far it has come.")
    error_code: ErrorCode | None = described("Why it failed.")
    error_message: str | None = described("The cause and the remedy, in words.")
    created_at: datetime = described("When it was created.")
    ended_at: datetime | None = described("When it completed, failed or was cancelled.")
    row_id: strawberry.Private[UUID]
    conversation_id: strawberry.Private[UUID]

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
        )

    @strawberry.field(description="The model's answer, once the run has completed.")
    async def reply(self, info: Info) -> str | None:
        message = await info.context.load(loaders.messages_by_run, self.row_id, Role.ASSISTANT)
        return message.text if message else None

    @strawberry.field(description="The thread that holds its message and reply.")
    async def conversation(self, info: Info) -> Conversation | None:
        return await Conversation.find(info.context, self.conversation_id)


@strawberry.type
class RunQueries:
    @strawberry.field(description="One run, or `NOT_FOUND`.")
    async def run(self, info: Info, id: strawberry.ID) -> Run | None:
        return await Run.fetch(info.context, id)


@strawberry.input(description="A message to an agent.")
class RunCreateInput:
    scope: ScopeInput = described("Whose memory the agent draws on, and whose thread it is.")
    message: str = described("What the user says.")
    conversation_key: str | None = described(CONVERSATION_KEY, default=None)
    thread_history: bool = described("Show the model the thread's newest messages too.", default=False)
    wait: bool = described("Return when the run has ended or paused. False returns at once.", default=True)


@strawberry.type(description="A new run.")
class RunCreatePayload:
    run: Run = described("Check its `status`: a run that fails after it has started is not an error.")


@strawberry.type
class RunMutations:
    @strawberry.mutation(
        description="Recall, ask the chat model and store the exchange, which does not become a memory by itself. "
        "`MODEL_NOT_BOUND` and `INFERENCE_POLICY_UNSATISFIED` store and send nothing."
    )
    async def run_create(self, info: Info, input: RunCreateInput) -> RunCreatePayload | None:
        run = await runs.create_run(
            info.context,
            input.scope.parse(),
            input.message,
            conversation_key=input.conversation_key,
            thread_history=input.thread_history,
            wait=input.wait,
        )
        return RunCreatePayload(run=Run.of(run))

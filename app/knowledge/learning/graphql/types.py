from datetime import datetime
from typing import Self
from uuid import UUID

import strawberry

from app.conversations.graphql import Conversation, Message
from app.core.errors import ErrorCode
from app.core.graphql import Info, Node, described, public_id, publish_enum
from app.files.graphql import File
from app.knowledge.learning import models
from app.knowledge.learning.models import LearningStatus, Voice
from app.knowledge.learning.transcript import Line, lines_by_exchange

publish_enum(
    LearningStatus,
    "How far learning from an exchange has come.",
    QUEUED="It waits for its turn.",
    RUNNING="A model is reading it, or will try again shortly.",
    LEARNED="Its facts are stored, if it had any.",
    DUPLICATE="It holds only what was learned from or recalled before, so no model was called.",
    FAILED="Nothing was learned, and `errorMessage` says why. It can be tried again.",
    CANCELLED="All that it could teach was deleted first, or its member has left.",
)
publish_enum(
    Voice,
    "Where a line of an exchange is from.",
    USER="A user's message.",
    ASSISTANT="An assistant's message. It gives context, and teaches nothing.",
    TOOL="A tool's result.",
    FILE="A passage of an observed file, or of a synced item.",
    RECALLED="What a run's tool found in memory, in earlier runs or in someone else's file. It is kept, but not sent.",
)


@strawberry.type(description="A message, a passage or a tool's result, or the part of one that an exchange covers.")
class ExchangeLine:
    voice: Voice = described("Where it is from.")
    speaker: str | None = described("Who said it.")
    tool: str | None = described("The tool of a run that returned it.")
    text: str = described("Its text.")
    occurred_at: datetime = described("The time that its relative dates are resolved against.")
    message: Message | None = described("The message that it is from.")

    @classmethod
    def of(cls, line: Line) -> Self:
        return cls(
            voice=line.voice,
            speaker=line.speaker,
            tool=line.part.tool if line.part else None,
            text=line.text,
            occurred_at=line.said_at,
            message=Message.of(line.message) if line.message else None,
        )


@strawberry.type(description="A stretch of a conversation or a file that facts are learned from.")
class Exchange(Node):
    model = models.Exchange

    status: LearningStatus = described("How far it has come.")
    attempts: int = described("How often it has been tried since it was last queued.")
    error_code: ErrorCode | None = described(
        "Why the last attempt failed. With `LEARNED`, its facts were stored without being compared with known ones."
    )
    error_message: str | None = described("The cause and the remedy, in words. It never quotes the exchange.")
    learned_by: str | None = described("The model that last learned from it.")
    facts_added: int = described("How many new facts it has made, over all the times that it was learned.")
    created_at: datetime = described("When it was first queued.")
    ended_at: datetime | None = described("When learning ended.")
    row_id: strawberry.Private[UUID]
    conversation_id: strawberry.Private[UUID | None]
    file_id: strawberry.Private[UUID | None]

    @classmethod
    def of(cls, row: models.Exchange) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            status=LearningStatus(row.status),
            attempts=row.attempts,
            error_code=ErrorCode(row.error_code) if row.error_code else None,
            error_message=row.error_message,
            learned_by=row.model,
            facts_added=row.facts_added,
            created_at=row.created_at,
            ended_at=row.ended_at,
            row_id=row.id,
            conversation_id=row.conversation_id,
            file_id=row.file_id,
        )

    @strawberry.field(description="Its transcript and tool results, in order, less whatever has been deleted since.")
    async def lines(self, info: Info) -> list[ExchangeLine]:
        return [ExchangeLine.of(line) for line in await info.context.load(lines_by_exchange, self.row_id) or ()]

    @strawberry.field(description="The conversation that it is from.")
    async def conversation(self, info: Info) -> Conversation | None:
        return await Conversation.find(info.context, self.conversation_id)

    @strawberry.field(description="The observed file that it is from.")
    async def file(self, info: Info) -> File | None:
        return await File.find(info.context, self.file_id)


@strawberry.type(description="How many kept exchanges have each status.")
class LearningProgress:
    queued: int = described("Those that wait for their turn.")
    running: int = described("Those that are being learned.")
    learned: int = described("Those whose facts are stored.")
    duplicate: int = described("Those that had been learned before.")
    failed: int = described("Those that `learningQueue` can try again.")
    cancelled: int = described("Those whose text was deleted first.")

from datetime import datetime
from typing import Self
from uuid import UUID

import strawberry
from strawberry.scalars import JSON

from app.conversations.graphql import Message
from app.core.graphql import Info, Node, described, public_id, publish_enum
from app.memory import models
from app.memory.models import MemoryKind

publish_enum(
    MemoryKind,
    "Where a memory came from.",
    FACT="A statement that was added or learned.",
    MESSAGE="One observed message, recallable as it was said.",
)


@strawberry.type(description="Something that recall can find.")
class Memory(Node):
    model = models.Memory

    kind: MemoryKind = described("Where it came from.")
    text: str = described("Its text, as it was given.")
    speaker: str | None = described("Who said it, for a `MESSAGE`.")
    occurred_at: datetime = described("The time that it refers to.")
    created_at: datetime = described("When it was stored.")
    updated_at: datetime = described("When it was last changed.")
    tags: list[str] = described("The caller's own labels, returned unchanged.")
    metadata: JSON | None = described("The caller's own data, returned unchanged.")
    source_message_id: strawberry.Private[UUID | None]

    @classmethod
    def of(cls, row: models.Memory) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            kind=MemoryKind(row.kind),
            text=row.text,
            speaker=row.speaker,
            occurred_at=row.occurred_at,
            created_at=row.created_at,
            updated_at=row.updated_at,
            tags=row.tags or [],
            metadata=row.meta,
            source_message_id=row.source_message_id,
        )

    @strawberry.field(description="The message that it is, or came from. Null once that conversation is deleted.")
    async def source_message(self, info: Info) -> Message | None:
        return await Message.find(info.context, self.source_message_id)
